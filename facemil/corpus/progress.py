"""Telling the caller how a run goes, and heeding their wish to stop."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from facemil.corpus.job import Outcome
from facemil.corpus.schedule import Event
from facemil.errors import Cancelled


class Progress(NamedTuple):
    """News of one episode, and of the run."""

    episode: str
    seconds: float  # of its video, read so far
    total: float | None  # its length, if that is known yet
    done: bool  # this is the last news of it
    finished: int  # episodes that are done
    episodes: int


def follow(
    events: Iterable[Event],
    episodes: int,
    progress: Callable[[Progress], object] | None,
    cancel: Callable[[], bool] | None,
) -> dict[str, Outcome]:
    """Each episode's outcome."""
    outcomes: dict[str, Outcome] = {}
    positions: dict[str, tuple[float, float | None]] = {}
    for event in events:
        if event:
            job, news = event
            if isinstance(news, Outcome):
                outcomes[job.episode] = news
            else:
                positions[job.episode] = news
            if progress:
                position = positions.get(job.episode, (0.0, None))
                progress(Progress(job.episode, *position, job.episode in outcomes, len(outcomes), episodes))
        heed(cancel)
    return outcomes


def heed(cancel: Callable[[], bool] | None) -> None:
    if cancel and cancel():
        raise Cancelled("the run was cancelled; the same call resumes it")
