"""`facemil.run`: from videos to a folder of tables, doing only what the folder lacks.

A run keeps no record of how far it got. It resumes like this:

1. It locks the output folder, and clears away what a killed run left half written (folder.py).
2. It asks the store what it holds of each video (store.py). Videos that are there are not decoded again.
3. Workers decode the others in parts of a few shots, and save each part as soon as it is done (worker.py).
   So within a video they read only the stretches that no saved part covers. When the parts cover the whole
   video, they are joined into its footage and removed.
4. It finds the cast from the store alone, and replaces the tables together (folder.py).

A stop at any point loses only the parts that were being decoded. A method with its own `analyse` is given
whole videos, so it loses the videos that it was reading.
"""

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from facemil._text import check_encoding
from facemil.cast.listing import check_threshold
from facemil.corpus.corrections.file import FILE, CorrectionsFile
from facemil.corpus.episodes import EpisodeReader, with_aliases
from facemil.corpus.folder import LATEST, STORE, Folder, read_index
from facemil.corpus.inputs import EpisodeFiles, find_episodes
from facemil.corpus.latest import Run, StoredEpisode
from facemil.corpus.options import Options, PathOption, folders_gallery, folders_method
from facemil.corpus.paths import PathLike, absolute
from facemil.corpus.schedule import TIMEOUT_SECONDS, Progress, Schedule
from facemil.corpus.speech import TranscribingJob
from facemil.corpus.state import State, read_what_is_left
from facemil.corpus.store import Store, is_whole
from facemil.corpus.worker import Job, Outcome
from facemil.dialogue.lines import join_notes
from facemil.errors import InputError, StoreError, VideoError
from facemil.export import OUTPUT_FILES
from facemil.faces.models import Models
from facemil.faces.protocols import Descriptor, Detector
from facemil.method import Method, check_parts
from facemil.result import Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

log = logging.getLogger(__name__)


def run(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    add: bool = False,
    subtitles: PathLike | None = None,
    transcript: PathLike | None = None,
    language: str | Literal[False] | None = None,
    encoding: str | None = None,
    aliases: PathOption = None,
    characters: PathOption = None,
    corrections: PathOption = None,
    gallery: PathOption = None,
    transcribe: bool | None = None,
    method: str | Method = "default",
    models: PathLike | Models = "auto",
    detector: Detector | None = None,
    descriptor: Descriptor | None = None,
    threshold: float | None = None,
    jobs: int | None = None,
    threads: int | None = None,
    executor: "Executor | None" = None,
    scheduler: str | None = None,
    timeout: float = TIMEOUT_SECONDS,
    progress: Callable[[Progress], object] | None = None,
    cancel: Callable[[], bool] | None = None,
) -> Result:
    """Find and name the cast of some videos, write the tables, and return the `Result`.

    inputs: one or more videos, folders, patterns or manifests.
    out: the output folder. A run into a folder that has been used does only what is missing.
    add: keep the episodes that `out` has. Their videos are not needed.
    language, aliases, characters, corrections, gallery, transcribe: the folder remembers these. None
        keeps what it has, and False clears it.
    detector, descriptor: your own, in place of those of `models`.
    executor: any `concurrent.futures` executor to read the videos on.
    progress: is called with a `Progress` as each episode is read.
    cancel: is called often. `Cancelled` is raised soon after it returns true.

    The other options are those of `facemil run`, in docs/cli.md. An episode that fails is marked so in the
    result. `VideoError` is raised only when they all do.
    """
    schedule = Schedule(jobs, threads, executor, scheduler, timeout, progress, cancel)
    _check_types(add, method, models, encoding)
    check_threshold(threshold)
    check_encoding(encoding)
    check_parts(method, detector, descriptor)
    out = absolute(out)
    with ExitStack() as stack:
        # Check all that was given before any work. A new folder is made only if it all holds.
        folder = stack.enter_context(Folder(out)) if (out / STORE).is_dir() else None
        index, state = read_index(out), read_what_is_left(out)
        options = Options.resolve(
            index,
            state,
            language=language,
            aliases=aliases,
            characters=characters,
            corrections=corrections,
            gallery=gallery,
            transcribe=transcribe,
        )
        earlier = _episodes_to_keep(state) if add else ()
        known_ids = {episode.video: episode.id for episode in earlier}
        sources, notes = find_episodes(_as_list(inputs), subtitles, transcript, options.language, known_ids)
        parts, models_record = folders_method(method, models, detector, descriptor, index, out / STORE)
        _check_can_be_kept(earlier, sources, state, parts)
        faces = folders_gallery(options.path("gallery"), gallery, state, parts, notes)
        job = _transcribing_job(models_record, options.language) if options.transcribe else Job
        _announce(sources, notes)

        folder = folder or stack.enter_context(Folder(out))
        folder.check([*OUTPUT_FILES, *(f"faces/{source.id}.csv" for source in sources)])
        if "models" not in index:  # so that a first run that is stopped resumes with the same models
            with folder.writing() as change:
                change.index["first_run"] = models_record

        # Put in the store what it lacks.
        store = Store(folder.store, parts.key, options.language)
        work = [job(source.id, source.video, not source.subtitles, parts, store) for source in sources]
        outcomes = _decode_missing(work, schedule)
        reader = EpisodeReader(store, encoding, options.aliases, options.transcribe)
        found = []
        for source in sources:
            schedule.check_cancelled()
            found.append(reader.read(source, outcomes[source.id]))

        # Find the cast from the store, and write it.
        latest = Run(
            number=max(state.run.number, index.get("run", 0)) + 1,
            episodes=_joined([with_aliases(episode, options.aliases) for episode in earlier], found, sources),
            method=method if isinstance(method, str) else None,
            threshold=threshold,
            gallery=faces,
            characters=options.characters,
            aliases=options.aliases,
            corrections=options.path("corrections"),
            notes=tuple(filter(None, [models_record.get("models_note"), *notes])),
        )
        if not found or any(episode.fingerprint for episode in found):
            settings = {"options": options.stored, **models_record}
            return _write_results(folder, state, latest, parts, schedule.cores, settings)
        # Empty tables say why nothing was read, but are worth less than those of an earlier run.
        if not (folder.store / LATEST).exists():
            _write_results(folder, state, latest, parts, schedule.cores, {})
    others = f" (nor could the other {len(found) - 1})" if len(found) > 1 else ""
    raise VideoError(f"{found[0].id} could not be read{others}: {found[0].message}")


def _decode_missing(jobs: Sequence[Job], schedule: Schedule) -> dict[str, Outcome]:
    """Each episode's outcome. Only the videos that the store lacks go to a worker."""
    to_do, done = [], []
    for job in jobs:
        if outcome := job.stored_outcome():
            done.append((job, outcome))
        else:
            to_do.append(job)
    return schedule.run(to_do, done)


def _transcribing_job(models_record: Mapping[str, str], language: str | None) -> Callable[..., Job]:
    from facemil.dialogue.speech import prepare_speech_model

    place = models_record.get("models", "hub")
    folder = None if place in ("hub", "builtin") else Path(place)
    return partial(TranscribingJob, model=prepare_speech_model(folder, language))


def _write_results(
    folder: Folder, state: State, latest: Run, method: Method, cores: int, settings: Mapping[str, object]
) -> Result:
    """Find the cast of `latest`, and write its records and tables at once. The index gains `settings`."""
    file = CorrectionsFile(state.out / FILE).reread()  # the user may have saved it during the run
    corrections = file.with_extra(latest.corrections)
    # A row that was typed since the last command is about the people that the tables showed then.
    is_same_extra = latest.corrections == state.run.corrections
    state = state.with_corrections(corrections if is_same_extra else file.corrections)
    state = state.with_proposal(latest, corrections, method, cores)
    for note in state.notes_on_corrections:
        log.warning("%s", note)
    with folder.writing() as change:
        state.save(change)
        state.write_tables(change, faces=True)
        change.index |= settings
        change.index.pop("first_run", None)
    return state.result


def _episodes_to_keep(state: State) -> tuple[StoredEpisode, ...]:
    latest = state.out / STORE / LATEST
    if not state.run.number and (latest.exists() or len(state.cast.remembered)):
        raise StoreError(f"{latest} is missing or damaged: run on all the videos once, without --add")
    return state.run.episodes


def _check_can_be_kept(
    earlier: Sequence[StoredEpisode], sources: Sequence[EpisodeFiles], state: State, method: Method
) -> None:
    """Refuse to add to episodes whose stored faces are gone, or cannot be compared with the new ones."""
    given_again = {source.video for source in sources}
    kept = [episode for episode in earlier if episode.fingerprint and episode.video not in given_again]
    if kept and not state.corpus.episodes:
        for episode in kept:
            if not is_whole(state.out / STORE / "footage" / episode.footage_file):
                raise StoreError(
                    f"what was stored of {episode.id} is missing or damaged: add {episode.video} again"
                )
    if kept and isinstance(method, Method) and state.run.space not in ("", method.space.name):
        raise InputError(
            f"the episodes in {state.out} were read with other models ({state.run.space}): "
            "give the same --models and --method, or run on all the videos without --add"
        )


def _joined(
    earlier: Sequence[StoredEpisode], found: Sequence[StoredEpisode], sources: Sequence[EpisodeFiles]
) -> tuple[StoredEpisode, ...]:
    """The earlier episodes, then those `found` in `sources`. A known video keeps its place and its id."""
    episodes = list(earlier)
    place_of_path = {episode.video: place for place, episode in enumerate(earlier)}
    place_of_contents = {each.fingerprint: place for place, each in enumerate(earlier) if each.fingerprint}
    for episode, source in zip(found, sources, strict=True):
        place = place_of_path.get(episode.video, place_of_contents.get(episode.fingerprint))
        if place is None:
            episodes.append(episode)
        elif episode.fingerprint or not earlier[place].fingerprint:
            episodes[place] = _in_place_of(earlier[place], episode, source)
        else:
            log.warning("%s could not be read again, so it stays as it was: %s", episode.id, episode.message)
    return tuple(episodes)


def _in_place_of(old: StoredEpisode, new: StoredEpisode, source: EpisodeFiles) -> StoredEpisode:
    """`new` under the id of `old`. If it is the same video and now has no lines, it keeps the old ones."""
    new = new._replace(id=old.id)
    if new.dialogue is not None or old.dialogue is None or new.fingerprint != old.fingerprint:
        return new
    if not (source.subtitles or source.transcripts):
        return new._replace(dialogue=old.dialogue, message=old.message)
    message = join_notes(new.message, "the lines that were read before are used")
    log.warning("%s: %s", old.id, message)
    return new._replace(dialogue=old.dialogue, message=message)


def _check_types(add: object, method: object, models: object, encoding: object) -> None:
    if not isinstance(add, bool):
        raise InputError(f"add must be True or False, not {add!r}")
    if not (isinstance(method, str) or hasattr(method, "identify")):
        raise InputError(f"method must be 'default', 'papers' or a Method, not {method!r}")
    if not isinstance(models, str | os.PathLike | Models):
        raise InputError(f"models must be 'auto', 'hub', 'builtin', a folder or Models, not {models!r}")
    if not isinstance(encoding, str | None):
        raise InputError(f"encoding must be a name such as 'cp1252', not {encoding!r}")


def _as_list(inputs: object) -> list[PathLike]:
    is_one = isinstance(inputs, str | bytes) or hasattr(inputs, "read")
    return list(inputs) if isinstance(inputs, Iterable) and not is_one else [inputs]  # type: ignore[list-item]


def _announce(sources: Sequence[EpisodeFiles], notes: Sequence[str]) -> None:
    for source in sources:
        if files := source.subtitles + source.transcripts:
            log.info("%s: %s with %s", source.id, source.video.name, ", ".join(path.name for path in files))
        elif len(sources) > 1:
            log.info("%s: %s with no subtitle or transcript file", source.id, source.video.name)
    for note in notes:
        log.warning("%s", note)
