"""`facemil.run`: from videos to a folder of tables, doing only what the folder lacks.

A run keeps no record of how far it got. It resumes like this:

1. It locks the output folder, and clears away what a killed run left half written (folder.py).
2. It asks the store what it holds of each video (store.py). Videos that are there are not decoded again.
3. Workers decode the others, and each saves its video as soon as it is done.
4. It finds the cast from the store alone, and replaces the tables together (folder.py).

A stop at any point loses only the videos that were being decoded.
"""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from facemil._text import check_encoding
from facemil.cast.listing import check_threshold
from facemil.corpus import latest
from facemil.corpus.corrections.file import read_corrections
from facemil.corpus.episodes import EpisodeReader
from facemil.corpus.folder import Folder
from facemil.corpus.gallery import read_gallery
from facemil.corpus.inputs import EpisodeFiles, find_episodes
from facemil.corpus.latest import write_results
from facemil.corpus.paths import PathLike, absolute
from facemil.corpus.people import Memory
from facemil.corpus.schedule import TIMEOUT_SECONDS, Progress, Schedule
from facemil.corpus.store import Store
from facemil.corpus.worker import Job, Outcome
from facemil.dialogue import read_aliases
from facemil.errors import VideoError
from facemil.export import OUTPUT_FILES
from facemil.faces.models import Models, choose_models
from facemil.faces.protocols import Descriptor, Detector
from facemil.method import Method, check_parts, make_method
from facemil.result import Result

if TYPE_CHECKING:
    from concurrent.futures import Executor

log = logging.getLogger(__name__)

MOST_FILES_LISTED = 10


def run(
    inputs: PathLike | Iterable[PathLike],
    out: PathLike,
    *,
    subtitles: PathLike | None = None,
    transcript: PathLike | None = None,
    language: str | None = None,
    encoding: str | None = None,
    aliases: PathLike | None = None,
    corrections: PathLike | None = None,
    gallery: PathLike | None = None,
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
    """Find and name the cast of videos, folders, patterns or manifests, and write the tables to `out`.

    The options are those of `facemil run` (docs/cli.md). Besides them, `executor` is any
    `concurrent.futures` executor to read the videos on, `progress` hears of each episode as it goes,
    and `Cancelled` is raised soon after `cancel()` is true. An episode that fails is marked so in the
    result; `VideoError` is raised only when they all do.
    """
    schedule = Schedule(jobs, threads, executor, scheduler, timeout, progress, cancel)
    check_threshold(threshold)
    check_encoding(encoding)
    check_parts(method, detector, descriptor)
    out = absolute(out)
    sources, unpaired = find_episodes(_as_list(inputs), subtitles, transcript, language)
    corrections_file = None if corrections is None else absolute(corrections)
    other_names = {} if aliases is None else read_aliases(absolute(aliases))
    read_corrections(out, corrections_file)  # whatever would stop the run at its end stops it now
    with Folder(out) as folder:
        folder.check([*OUTPUT_FILES, *(f"faces/{source.id}.csv" for source in sources)])
        Memory(folder.store)  # likewise: it refuses a damaged file
        name = method if isinstance(method, str) else None
        if isinstance(method, str):
            if method == "default" and not (detector and descriptor):
                models = _models(folder, models)
            method = make_method(method, models, detector=detector, descriptor=descriptor)
        photographs, notes = ({}, []) if gallery is None else read_gallery(absolute(gallery), method)
        notes += _unpaired_notes(unpaired)
        _announce(sources, notes)

        store = Store(folder.store, method.key, language)
        work = [Job(source.id, source.video, not source.subtitles, method, store) for source in sources]
        outcomes = _decode_missing(work, schedule)
        read, episodes = EpisodeReader(store, len(sources), encoding, other_names), []
        for source in sources:
            schedule.check_cancelled()
            episodes.append(read(source, outcomes[source.id]))

        fingerprints = {source.id: found for source in sources if (found := outcomes[source.id].fingerprint)}
        evidence = latest.Evidence(
            episodes, fingerprints, name, method.key, threshold, photographs, corrections_file, notes
        )
        # Empty tables say why nothing was read, but are worth less than those of an earlier run.
        if fingerprints or not (folder.store / latest.FILE).exists():
            result = write_results(folder, evidence, method, schedule.cores)
    if not fingerprints:
        others = f" (nor could the other {len(episodes) - 1})" if len(episodes) > 1 else ""
        raise VideoError(f"{episodes[0].id} could not be read{others}: {episodes[0].message}")
    return result


def _decode_missing(jobs: Sequence[Job], schedule: Schedule) -> dict[str, Outcome]:
    """Each episode's outcome. Only the videos that the store lacks go to a worker."""
    to_do, done = [], []
    for job in jobs:
        if outcome := job.stored_outcome():
            done.append((job, outcome))
        else:
            to_do.append(job)
    return schedule.run(to_do, done)


def _as_list(inputs: PathLike | Iterable[PathLike]) -> list[PathLike]:
    single = isinstance(inputs, str | bytes | os.PathLike) or hasattr(inputs, "read")
    return [inputs] if single else list(inputs)  # type: ignore[list-item, arg-type]


def _models(folder: Folder, choice: PathLike | Models) -> Models:
    """With "auto", what the folder used before: a change of network must not decode everything again."""
    if isinstance(choice, Models):
        return choice
    if choice == "auto":
        choice = folder.index.get("models") or os.environ.get("FACEMIL_MODELS") or "auto"
    models = choose_models(choice)
    place = "hub" if choice in ("auto", "hub") else str(absolute(choice))
    folder.record(models="builtin" if models.name == "builtin" else place)
    return models


def _unpaired_notes(paths: Sequence[Path]) -> list[str]:
    rest = len(paths) - MOST_FILES_LISTED
    listed = ", ".join(map(str, paths[:MOST_FILES_LISTED])) + (f" and {rest} more" if rest > 0 else "")
    return [f"paired with no video: {listed}; name each after its video, or use a manifest"] if paths else []


def _announce(sources: Sequence[EpisodeFiles], notes: Sequence[str]) -> None:
    for source in sources:
        if files := source.subtitles + source.transcripts:
            log.info("%s: %s with %s", source.id, source.video.name, ", ".join(path.name for path in files))
        elif len(sources) > 1:
            log.info("%s: %s with no subtitle or transcript file", source.id, source.video.name)
    for note in notes:
        log.warning("%s", note)
