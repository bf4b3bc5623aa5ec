"""`facemil.run`: from videos to a folder of tables, doing only what the folder lacks."""

import codecs
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from facemil.corpus import latest, schedule
from facemil.corpus.conclude import conclude
from facemil.corpus.corrections import read_corrections
from facemil.corpus.episodes import EpisodeReader
from facemil.corpus.folder import Folder
from facemil.corpus.gallery import read_gallery
from facemil.corpus.inputs import PathLike, Source, absolute, find_sources
from facemil.corpus.job import Job, Outcome
from facemil.corpus.people import Memory
from facemil.corpus.store import Store
from facemil.dialogue import read_aliases
from facemil.errors import Cancelled, InputError, VideoError
from facemil.export import OUTPUT_FILES
from facemil.export.result import Result
from facemil.faces.models import Models, choose_models
from facemil.faces.protocols import Descriptor, Detector
from facemil.method import Method, make_method

if TYPE_CHECKING:
    from concurrent.futures import Executor

log = logging.getLogger(__name__)

MOST_FILES_LISTED = 10


class Progress(NamedTuple):
    """News of one episode, and of the run."""

    episode: str
    seconds: float  # of its video, read so far
    total: float | None  # its length, if that is known yet
    done: bool  # this is the last news of it
    finished: int  # episodes that are done
    episodes: int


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
    timeout: float = 300.0,
    progress: Callable[[Progress], object] | None = None,
    cancel: Callable[[], bool] | None = None,
) -> Result:
    """Find and name the cast of videos, folders, patterns or manifests, and write the tables to `out`.

    The options are those of `facemil run` (docs/cli.md). Besides them, `executor` is any
    `concurrent.futures` executor to read the videos on, `progress` hears of each episode as it goes,
    and `Cancelled` is raised soon after `cancel()` is true. An episode that fails is marked so in the
    result; `VideoError` is raised only when they all do.
    """
    cores = schedule.budget(jobs, threads)
    _check(threshold, timeout, encoding)
    if executor and scheduler:
        raise InputError("give an executor or a scheduler, not both")
    if (detector or descriptor) and not isinstance(method, str):
        raise InputError("a Method has its own detector and descriptor: give them to make_method")
    out = absolute(out)
    sources, unpaired = find_sources(_as_list(inputs), subtitles, transcript, language)
    corrections_file = None if corrections is None else absolute(corrections)
    other_names = {} if aliases is None else read_aliases(absolute(aliases))
    read_corrections(out, corrections_file)
    with Folder(out) as folder, ExitStack() as stack:
        # Whatever would stop the run at its end stops it now.
        folder.check([*OUTPUT_FILES, *(f"faces/{source.id}.csv" for source in sources)])
        Memory(folder.store)
        name = method if isinstance(method, str) else None
        if isinstance(method, str):
            models = models if detector and descriptor else _models(folder, models)
            method = make_method(method, models, detector=detector, descriptor=descriptor)
        photographs, notes = ({}, []) if gallery is None else read_gallery(absolute(gallery), method)
        notes += _announce(sources, unpaired, notes)

        store = Store(folder.store, method.key, language)
        work = [Job(source.id, source.video, not source.subtitles, method, store) for source in sources]
        outcomes = {job.episode: outcome for job in work if (outcome := job.stored())}
        work = [job for job in work if job.episode not in outcomes]
        if work and scheduler:
            executor = stack.enter_context(schedule.dask_executor(scheduler))
        if executor:
            events = schedule.on_executor(
                [replace(job, threads=threads or 1) for job in work], executor, timeout
            )
        else:
            processes, each = schedule.share(cores, len(work), jobs, threads)
            events = schedule.on_processes([replace(job, threads=each) for job in work], processes, timeout)
        _follow(stack.enter_context(closing(events)), outcomes, len(sources), progress, cancel)

        read = EpisodeReader(store, len(sources), encoding, other_names)
        episodes = []
        for source in sources:
            _heed(cancel)
            episodes.append(read(source, outcomes[source.id]))
        fingerprints = {source.id: found for source in sources if (found := outcomes[source.id].fingerprint)}
        evidence = latest.Evidence(
            episodes, fingerprints, name, method.key, threshold, photographs, corrections_file, notes
        )
        if fingerprints:
            return conclude(folder, evidence, method, cores)
        if not (
            folder.store / latest.FILE
        ).exists():  # else the earlier tables are worth more than empty ones
            conclude(folder, evidence, method, cores)
    others = f" (nor could the other {len(episodes) - 1})" if len(episodes) > 1 else ""
    raise VideoError(f"{episodes[0].id} could not be read{others}: {episodes[0].message}")


def _as_list(inputs: PathLike | Iterable[PathLike]) -> list[PathLike]:
    single = isinstance(inputs, str | bytes | os.PathLike) or hasattr(inputs, "read")
    return [inputs] if single else list(inputs)  # type: ignore[list-item, arg-type]


def _check(threshold: float | None, timeout: float, encoding: str | None) -> None:
    if threshold is not None and not 0 < threshold <= 2:
        raise InputError(f"threshold is a cosine distance, above 0 and at most 2, not {threshold}")
    if not timeout > 0:
        raise InputError(f"timeout must be more than 0 seconds, not {timeout}")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}: give one such as utf-8 or cp1252") from None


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


def _announce(sources: Sequence[Source], unpaired: Sequence[Path], notes: Sequence[str]) -> list[str]:
    """Say what goes with what. Returns the note on what goes with nothing, if any."""
    for source in sources:
        files = ", ".join(path.name for path in source.subtitles + source.transcripts)
        log.info("%s: %s with %s", source.id, source.video.name, files or "no subtitle or transcript file")
    more = []
    if unpaired:
        rest = len(unpaired) - MOST_FILES_LISTED
        listed = ", ".join(map(str, unpaired[:MOST_FILES_LISTED])) + (f" and {rest} more" if rest > 0 else "")
        more = [f"paired with no video, so not used: {listed}; name each after its video, or use a manifest"]
    for note in (*notes, *more):
        log.warning("%s", note)
    return more


def _follow(
    events: Iterable[schedule.Event],
    outcomes: dict[str, Outcome],
    episodes: int,
    progress: Callable[[Progress], object] | None,
    cancel: Callable[[], bool] | None,
) -> None:
    """Add each job's outcome as it comes."""
    tell = progress or (lambda _: None)
    for finished, episode in enumerate(outcomes, 1):
        tell(Progress(episode, 0.0, None, True, finished, episodes))
    positions: dict[str, tuple[float, float | None]] = {}
    for event in events:
        if event:
            job, news = event
            if isinstance(news, Outcome):
                outcomes[job.episode] = news
            else:
                positions[job.episode] = news
            seconds, total = positions.get(job.episode, (0.0, None))
            tell(Progress(job.episode, seconds, total, job.episode in outcomes, len(outcomes), episodes))
        _heed(cancel)


def _heed(cancel: Callable[[], bool] | None) -> None:
    if cancel and cancel():
        raise Cancelled("the run was cancelled; the same call resumes it")
