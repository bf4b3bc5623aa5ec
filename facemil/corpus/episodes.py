"""An episode from its stored footage and its dialogue files, less any time that the user skips."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, owners, ranges
from facemil._text import MAX_BYTES
from facemil.corpus.folder import checksum
from facemil.corpus.inputs import EpisodeFiles
from facemil.corpus.latest import Run, StoredEpisode
from facemil.corpus.paths import printable
from facemil.corpus.remembered import Skips, Video
from facemil.corpus.speech import has_own_cues, stored_speech
from facemil.corpus.store import Store, load_footage
from facemil.corpus.worker import Outcome, one_line
from facemil.dialogue import Cues, Dialogue, name_key, read_dialogue
from facemil.dialogue.lines import COLUMNS, join_notes
from facemil.errors import DialogueError, StoreError
from facemil.naming.timing import retime
from facemil.result import Episode
from facemil.tracks import CONTEXT_COLUMNS, Footage, Tracks

log = logging.getLogger(__name__)


LATE_SECONDS = 5  # a last line may be a little out of time


@dataclass(frozen=True)
class EpisodeReader:
    """Completes an episode whose video is in the store, by reading its dialogue."""

    store: Store
    encoding: str | None
    aliases: Mapping[str, str]
    transcribe: bool

    def read(self, source: EpisodeFiles, outcome: Outcome) -> StoredEpisode:
        if outcome.fingerprint is None:
            return StoredEpisode(source.id, source.video, "failed", printable(outcome.problem))
        footage_file = self.store.footage_path(outcome.fingerprint).name
        footage = load_footage(self.store.root, footage_file, source.id)
        files = [(str(path), _contents(path)) for path in source.subtitles + source.transcripts]
        sources = files, len(source.subtitles), self.encoding, dict(self.aliases), self.transcribe
        read = partial(self._dialogue, source, outcome.fingerprint, footage)
        try:
            dialogue = self.store.dialogue(outcome.fingerprint, sources, read)
            remark = dialogue.note
        except StoreError:
            raise
        except Exception as error:  # whatever is wrong with one file costs its names, and nothing else
            log.debug("The dialogue of %s failed", source.id, exc_info=True)
            dialogue, remark = None, f"no names from dialogue: {one_line(error)}"
        status, message = "partial" if footage.damage else "ok", printable(join_notes(footage.damage, remark))
        return StoredEpisode(
            source.id, source.video, status, message, dialogue, outcome.fingerprint, footage_file
        )

    def _dialogue(self, source: EpisodeFiles, fingerprint: str, footage: Footage) -> Dialogue:
        """From the first files that go together, such as the subtitles in the transcript's language."""
        subtitles: Sequence[Path | Cues] = source.subtitles
        is_speech = self.transcribe and not subtitles and not has_own_cues(self.store, fingerprint)
        if is_speech:  # it is on the picture's clock already
            subtitles = [stored_speech(self.store, fingerprint)]
        elif not subtitles:
            if (cues := self.store.cues(fingerprint)) is None:
                raise DialogueError("found no subtitles beside the video or inside it")
            subtitles = [cues]
        with_transcript = list(product(subtitles, source.transcript_choices))
        alone = [(each, None) for each in subtitles]  # lines with no speakers still say who is mentioned
        rate = footage.rate[0] / footage.rate[1]
        problems = []
        for chosen, transcript in [*with_transcript, *alone]:
            try:
                dialogue = read_dialogue(
                    chosen, transcript, encoding=self.encoding, aliases=self.aliases, rate=rate
                )
            except DialogueError as error:
                problems.append(error)
                continue
            notes = []
            if len(with_transcript or alone) > 1:
                files = (chosen, *transcript) if isinstance(transcript, tuple) else (chosen, transcript)
                used = " and ".join(path.name for path in files if isinstance(path, Path))
                notes.append(used and f"used {used}")
            if with_transcript and transcript is None:
                notes.append(f"no names from the transcript: {problems[0]}")
            dialogue = replace(dialogue, note=join_notes(*notes, dialogue.note))
            return dialogue if is_speech else _with_overrun(retime(dialogue, footage.tracks), footage)
        raise problems[0]


def with_aliases(episode: StoredEpisode, aliases: Mapping[str, str]) -> StoredEpisode:
    """An episode whose files are not read again, with its speakers called as the aliases say."""
    if episode.dialogue is None or not aliases:
        return episode
    renamed = {speaker: aliases.get(name_key(speaker), speaker) for speaker in episode.dialogue.names}
    speakers = np.array([renamed.get(speaker, speaker) for speaker in episode.dialogue.speaker], object)
    return episode._replace(dialogue=replace(episode.dialogue, speaker=speakers))


def _with_overrun(dialogue: Dialogue, footage: Footage) -> Dialogue:
    """Subtitles for a longer cut inflate the counts of lines, so the note says so."""
    late = (dialogue.start > footage.seconds + LATE_SECONDS).sum()
    if not late or footage.damage:
        return dialogue
    note = f"{late} of the {len(dialogue)} lines come after the video's end, and are still counted"
    return replace(dialogue, note=join_notes(dialogue.note, note))


def _contents(path: Path) -> bytes:
    """A hash of the file. A pipe, or a file that cannot be read, matches nothing from before."""
    with suppress(OSError):
        if path.is_file():
            return checksum(path, MAX_BYTES + 1)
    return os.urandom(16)


def load_episodes(store: Path, stored: Sequence[StoredEpisode]) -> tuple[Episode, ...]:
    """The episodes with their footage. Raises StoreError if some of it is missing or damaged."""
    episodes = []
    for each in stored:
        footage = (
            load_footage(store, each.footage_file, each.id, among=len(stored)) if each.fingerprint else None
        )
        episodes.append(Episode(each.id, each.video, each.status, each.message, footage, each.dialogue))
    return tuple(episodes)


def videos_with_tracks(
    run: Run, episodes: Sequence[Episode], skips: Mapping[str, Skips]
) -> list[tuple[Video, Tracks]]:
    """What the folder remembers of each episode that was read. `episodes` are without the `skips`."""
    videos, found = run.videos, []
    for stored, episode in zip(run.episodes, episodes, strict=True):
        if episode.footage:
            has_dialogue = episode.dialogue is not None
            video = Video(
                *videos[episode.id], episode.id, stored.footage_file, skips.get(episode.id, ()), has_dialogue
            )
            found.append((video, episode.footage.tracks))
    return found


class _JoinedTracks(Tracks):
    """Tracks whose embeddings and context are joined on first use.

    The tables need neither, so a correction on 100,000 tracks saves half its memory and a third of its time.
    """

    WIDE_COLUMNS = ("features", *CONTEXT_COLUMNS)
    _parts: Sequence[Tracks]

    @classmethod
    def of(cls, parts: Sequence[Tracks]) -> Tracks:
        narrow = Tracks.concatenate(
            [
                replace(part, **{name: getattr(part, name)[:, :0] for name in cls.WIDE_COLUMNS})
                for part in parts
            ]
        )
        joined = object.__new__(cls)
        vars(joined).update(
            {name: value for name, value in vars(narrow).items() if name not in cls.WIDE_COLUMNS}
        )
        vars(joined)["_parts"] = parts
        return joined

    def __getattr__(self, name: str) -> NDArray:
        """Python calls this only for an attribute that is not there yet."""
        if name not in self.WIDE_COLUMNS:
            raise AttributeError(f"Tracks has no attribute {name!r}")
        vars(self).update(vars(Tracks.concatenate(self._parts)))
        return vars(self)[name]


def all_tracks(episodes: Sequence[Episode]) -> Tracks:
    """The episodes' tracks end to end."""
    if parts := [episode.footage.tracks for episode in episodes if episode.footage]:
        return _JoinedTracks.of(parts)
    return Tracks.from_arrays(np.zeros((0, 1)), [0], start=[], end=[], episode=[])


def leave_out(episode: Episode, skips: Skips) -> Episode:
    """The episode with no face and no line inside the ranges."""
    if not skips or episode.footage is None:
        return episode
    dialogue = episode.dialogue
    if dialogue is not None:
        kept = ~_within((dialogue.start + dialogue.end) / 2, skips)
        dialogue = replace(dialogue, **{name: getattr(dialogue, name)[kept] for name in COLUMNS})
    return replace(episode, footage=_cut(episode.footage, skips), dialogue=dialogue)


def _cut(footage: Footage, skips: Skips) -> Footage:
    """Shots and tracks are cut where a range starts or ends, so that shot time leaves it out too."""
    tracks, shots = footage.tracks, footage.shots
    cuts = np.unique(np.append(shots, np.clip(skips, shots[0, 0], shots[-1, 1])))
    shots = np.column_stack([cuts[:-1], cuts[1:]])
    shot, offsets = ranges(
        np.searchsorted(cuts[1:], tracks.start, "right"), np.searchsorted(cuts[:-1], tracks.end)
    )
    origin = owners(offsets)
    pieces = tracks.take(origin)
    start, end = np.maximum(pieces.start, shots[shot, 0]), np.minimum(pieces.end, shots[shot, 1])
    piece = owners(pieces.face_offsets)
    inside = (start[piece] <= pieces.times) & (pieces.times < end[piece]) & ~_within(pieces.times, skips)
    sizes = np.bincount(piece[inside], minlength=len(pieces))
    pieces = replace(
        pieces,
        shot=shot.astype(np.int32),
        start=start,
        end=end,
        face_offsets=offsets_of(sizes),
        times=pieces.times[inside],
        boxes=pieces.boxes[inside],
        lips=pieces.lips[inside],
    )
    portraits = [np.frombuffer(footage.portrait(track), np.uint8) for track in origin[sizes > 0]]
    return replace(
        footage,
        tracks=pieces.take(sizes > 0),
        shots=shots,
        portraits=np.concatenate([np.zeros(0, np.uint8), *portraits]),
        portrait_offsets=offsets_of([len(each) for each in portraits]),
    )


def _within(times: NDArray, skips: Skips) -> NDArray:
    return np.logical_or.reduce([(start <= times) & (times < end) for start, end in skips])
