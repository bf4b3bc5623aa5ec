"""Opening a finished run's folder, to read it, correct it, export it or forget episodes. No video is read."""

import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facemil.corpus.corrections.apply import Decision
from facemil.corpus.corrections.commands import (
    Edit,
    describe_change,
    edits_of_tracks,
    edits_of_words,
    rows_of,
)
from facemil.corpus.corrections.file import FILE, CorrectionsFile, keys_of
from facemil.corpus.folder import JOURNAL, STORE, Change, Folder, read_index
from facemil.corpus.latest import PEOPLE
from facemil.corpus.paths import PathLike, absolute
from facemil.corpus.state import State, read_state, require_run
from facemil.corpus.store import CHECKSUM_BYTES, files_of
from facemil.errors import InputError, StoreError
from facemil.export import Who, export_files, write_outputs
from facemil.result import Result

if TYPE_CHECKING:
    from facemil.method import Method

log = logging.getLogger(__name__)


def load(out: PathLike) -> Result:
    """Return the result of the latest run into the folder `out`, with its corrections."""
    out = absolute(out)
    state = _read_without_lock(out)
    if _tables_lag(read_index(out), state):
        # The result is right even if the tables cannot be mended now, as in a read-only folder.
        with suppress(StoreError), Folder(out, wait=False) as folder:
            state = _read_and_mend(folder, state)
    return state.result


def correct(
    out: PathLike, action: str | None = None, *values: object, method: "Method | None" = None
) -> Result:
    """Correct the run in `out` as `facemil correct` does, and make its tables again.

    action, values: the command's words, as in `correct(out, "name", 3, "Ann")` or `correct(out, "undo")`.
        With none, corrections.csv is applied as it stands.
    method: the `Method` that the run was given, if any. It is needed only when the skips change.

    Returns the new result, and logs what changed.
    """
    if not isinstance(action, str | None):
        raise InputError(f"the action must be a word such as 'name', not {action!r}")
    if wrong := [
        value for value in values if value is None or isinstance(value, bytes | list | tuple | dict | set)
    ]:
        raise InputError(f"each value must be a word or a number, not {wrong[0]!r}")
    out = absolute(out)
    require_run(out)
    with Folder(out) as folder:
        saved = read_state(out)
        draft = _Draft(saved, method)
        if action == "undo" and not values:
            draft.undo()
        elif action is not None:
            words = [str(value) for value in values]
            draft.add(edits_of_words(draft.state.result, draft.state.corpus.places, action, words))
        with folder.writing() as change:
            draft.save(change)
            draft.state.write_tables(change, faces=draft.state.corpus is not saved.corpus or action is None)
    result = draft.state.result
    for note in draft.state.notes_on_corrections:
        log.warning("%s", note)
    log.info("%s", describe_change(saved.result, result))
    return result


def forget(out: PathLike, *episodes: str) -> Result:
    """Remove the faces of these episodes from the store, the tables, the report and the exports in `out`.

    episodes: ids from episodes.csv, or of episodes that the latest run left out.

    Returns the new result, in which the other episodes' people are as they were.
    """
    if not episodes or not all(isinstance(id, str) and id for id in episodes):
        raise InputError("give the id of each episode to forget, as text")
    out = absolute(out)
    require_run(out)
    with Folder(out) as folder:
        saved = read_state(out)
        fingerprints = [fingerprint for id in episodes for fingerprint in _videos_called(saved, id)]
        state = saved.without(episodes, fingerprints)
        with folder.writing(replaces=("exports/", "evaluation/")) as change:
            for path in [*{path for each in fingerprints for path in files_of(folder.store, each)}]:
                change.remove_from_store(path)
            state.save(change)
            state.write_tables(change, faces=True)
        for copy in folder.store.glob("set-aside-*/report.html"):
            log.warning("%s is an old report, and may still show these faces: delete it", copy)
    log.info("forgot %s; videos removed from the store: %d", ", ".join(episodes), len(set(fingerprints)))
    return state.result


def export_result(
    out: PathLike,
    format: str,
    *,
    episodes: str | Sequence[str] = (),
    font: PathLike | None = None,
    people: Who | Iterable[Who] = (),
    speaking: Who | None = None,
    max_gap: float = 0.0,
) -> list[Path]:
    """Write the run in `out` in another tool's format, under exports/, and return the files' paths.

    format: one of those in docs/outputs.md, such as "parquet" or "vtt".
    episodes: ids of the episodes to export, for the formats that have a file for each. By default, all.
    font: a font file, for the names in a video.
    people, speaking, max_gap: which intervals become "clips", as in `Result.find`.
    """
    out = absolute(out)
    require_run(out)
    paths = []
    with Folder(out) as folder:
        result = _read_and_mend(folder).result
        for name, content in export_files(result, format, episodes, font, people, speaking, max_gap):
            # One at a time, so that an error in a later video loses none of those before it.
            with folder.writing() as write:
                write(f"exports/{name}", content)
            paths.append(out / "exports" / name)
    if not paths:
        lacking = "dialogue" if format == "vtt" else "a video that was read"
        raise InputError(f"there is nothing to export: none of these episodes has {lacking}")
    return paths


class Editor:
    """A folder that is held open for many quick edits, as by the review app. Threads may share one.

    Each edit is saved before its call returns, and the tables follow with `write_tables`. The folder is
    locked only within a call, and what others have changed in between is taken in first.
    """

    def __init__(self, out: PathLike, method: "Method | None" = None) -> None:
        self.out = absolute(out)
        self._method = method
        self._turn = threading.RLock()
        require_run(self.out)
        self._signature = _signature(self.out)
        self._state = _read_without_lock(self.out)
        self._file = CorrectionsFile(self.out / FILE)
        self.refresh()

    @property
    def result(self) -> Result:
        """The result with every edit so far. Its episodes and tracks stay the same objects across edits."""
        return self._state.result

    @property
    def can_undo(self) -> bool:
        return bool(self._file.corrections)

    def refresh(self) -> bool:
        """Take in what others have changed, and return whether there was anything."""
        with self._turn:
            earlier = self._state
            self._file = self._file.reread()
            if _signature(self.out) != self._signature or not _is_applied(earlier, self._file):
                with self._editing():
                    pass
            return self._state is not earlier

    def apply(self, action: str, tracks: Sequence[int], name: str = "", other: int | None = None) -> str:
        """Make one edit, which `undo` takes back whole, and return a sentence on what it changed.

        tracks, other: indices into `result.tracks`.
        action:
            "name", "ignore", "confirm", "merge": the people of `tracks`.
            "ignore track", "confirm track": those tracks alone.
            "move": those tracks alone go to the person of `other`, or else to the one called `name`.
            "split": the tracks become one new person. With `other`, a track and `other` are two people.
        """
        seen = self._state.corpus

        def add(draft: _Draft) -> None:
            if draft.state.corpus is not seen:
                raise InputError(f"another command has changed the tracks in {self.out}: look again")
            draft.add(edits_of_tracks(draft.state.result, action, tracks, name, other))

        return self._edit(add)

    def undo(self) -> str:
        """Take back the latest edit, and return a sentence on what that changed."""
        return self._edit(_Draft.undo)

    def write_tables(self) -> None:
        """Bring the tables and the report up to date. Edits need not wait while they are made."""
        while _tables_lag(index := read_index(self.out), state := self._state):
            files: dict[str, bytes] = {}
            write_outputs(state.result, files.__setitem__, faces=bool(index.get("was_lost")))
            with self._turn, Folder(self.out) as folder:
                self._reload()
                if self._state is state:
                    with folder.writing() as change:
                        for name, content in files.items():
                            change(name, content)
                        state.tables_written(change)

    def _edit(self, make: Callable[["_Draft"], None]) -> str:
        with self._editing() as draft:
            before = draft.state.result
            make(draft)
        return describe_change(before, draft.state.result)

    @contextmanager
    def _editing(self) -> Iterator["_Draft"]:
        with self._turn, Folder(self.out) as folder:
            self._reload()
            draft = _Draft(self._state, self._method, self._file)
            yield draft
            if draft.state is not self._state:
                with folder.writing() as change:
                    draft.save(change)
                    if draft.state.corpus is not self._state.corpus:  # later commands keep faces/ as it is
                        draft.state.write_tables(change, faces=True)
            self._state, self._file = draft.state, draft.file
            self._signature = _signature(self.out)

    def _reload(self) -> None:
        if (signature := _signature(self.out)) != self._signature:
            self._state = read_state(self.out, self._state)
            self._signature = signature


class _Draft:
    """A folder's state and corrections file, while a command changes them and holds the lock.

    It starts from the file as it is on disk, so what the user has changed there by hand comes first.
    """

    def __init__(self, state: State, method: "Method | None", file: CorrectionsFile | None = None) -> None:
        self.state = state
        self.file = self._saved_file = (file or CorrectionsFile(state.out / FILE)).reread()
        self._method = method
        if not _is_applied(state, self.file):
            self._apply({})

    def add(self, edits: Sequence[Edit]) -> None:
        places = self.state.corpus.places
        self.file = self.file.with_rows(rows_of(edits, self.state.result, places))
        # The tracks are known, so the rows need not look for them.
        keys = keys_of(self.file.corrections)[-len(edits) :]
        tracks = [tuple(places.remembered_of_track[list(edit.tracks)].tolist()) for edit in edits]
        self._apply({key: Decision(tracks=each) for key, each in zip(keys, tracks, strict=True)})

    def undo(self) -> None:
        self.file = self.file.without_last_step()
        self._apply({})

    def save(self, change: Change) -> None:
        if self.file is not self._saved_file and self.file.content is not None:
            if self._saved_file.reread() is not self._saved_file:
                raise StoreError(f"{self.file.path} was saved by another program just now: try again")
            change.write_users_file(FILE, self.file.content, self._saved_file.content)
        self.state.save(change)

    def _apply(self, decisions: dict[str, Decision]) -> None:
        earlier = self.state
        corrections = self.file.with_extra(earlier.run.corrections)
        state = earlier.with_corrections(corrections, decisions)
        if state.needs_proposal(earlier):
            state = state.with_proposal(state.run, corrections, self._method or _method_of(state), None)
        self.state = state


def _is_applied(state: State, file: CorrectionsFile) -> bool:
    rows = file.with_extra(state.run.corrections)
    return [each.cells for each in rows] == [each.cells for each in state.cast.corrections]


def _method_of(state: State) -> "Method":
    from facemil.method import make_method

    if state.run.method is None:
        raise StoreError(f"{state.out} was made with a Method of the caller's own: pass it as method")
    return make_method(state.run.method, "builtin")  # no model is run


def _read_without_lock(out: Path) -> State:
    """Readers need no lock, unless they meet a change that is being made, or that was cut short."""
    require_run(out)
    if not (out / STORE / JOURNAL).exists():
        with suppress(StoreError):
            return read_state(out)
    with Folder(out):
        return read_state(out)


def _read_and_mend(folder: Folder, earlier: State | None = None) -> State:
    """The folder's state. If an editor was stopped before it wrote the tables, they are written now."""
    state = read_state(folder.out, earlier)
    if _tables_lag(folder.index, state):
        with folder.writing() as change:
            state.write_tables(change, faces=False)
    return state


def _tables_lag(index: dict[str, Any], state: State) -> bool:
    return index.get("tables", 0) != state.revision


def _signature(out: Path) -> bytes:
    """The checksum of people.npy, which every change to the cast writes."""
    if (out / STORE / JOURNAL).exists():
        return os.urandom(CHECKSUM_BYTES)
    with suppress(OSError), (out / STORE / PEOPLE).open("rb") as file:
        file.seek(-CHECKSUM_BYTES, os.SEEK_END)
        return file.read()
    return b""


def _videos_called(state: State, id: str) -> list[str]:
    """The fingerprints of all videos that have had this id, except those that the run has under another."""
    in_run = {episode.id: episode for episode in state.run.episodes}
    left_out = [video for video in state.cast.remembered.videos if video not in state.corpus.videos]
    earlier = [video.fingerprint for video in left_out if video.episode == id]
    if id not in in_run and not earlier:
        known = ", ".join(sorted({video.episode for video in left_out} - {""}))
        hint = f"; from earlier runs it also holds {known}" if known else ""
        raise InputError(f"{state.out} has no episode {id!r}: see episodes.csv{hint}")
    present = [in_run[id].fingerprint] if id in in_run and in_run[id].fingerprint else []
    others = {episode.fingerprint for episode in in_run.values()}
    return present + [fingerprint for fingerprint in earlier if fingerprint not in others]
