"""Spreading jobs over local processes or an executor's workers, and reporting how they go.

There is a job for each video. When fewer videos are left than workers, a job answers with a `Split`. The
spans of its video then become jobs of their own. When they are all done, it runs again to join them.
"""

import logging
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from math import ceil
from multiprocessing.connection import wait
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from facemil._threads import thread_count, usable_cores
from facemil.corpus.folder import temporary
from facemil.corpus.worker import ALIVE, Job, Outcome, Position, Split, Worker, one_line
from facemil.errors import Cancelled, FacemilError, InputError, StoreError
from facemil.video.parts import Span

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 300.0
TICK_SECONDS = 0.1  # how often a run looks for a wish to cancel
CONNECT_SECONDS = 10  # to a Dask scheduler

# News of a job, or None when a tick passes with no news.
Event = tuple[Job, Outcome | Split | Position] | None


class Progress(NamedTuple):
    """News of one episode, and of the run."""

    episode: str
    seconds: float  # of its video, read so far
    total: float | None  # its length, if that is known yet
    done: bool  # this is the last news of it
    finished: int  # episodes that are done
    episodes: int


@dataclass(frozen=True)
class Schedule:
    """Where jobs run, on how many cores, and who hears of them. The fields are options of `facemil.run`."""

    jobs: int | None = None
    threads: int | None = None
    executor: "Executor | None" = None
    scheduler: str | None = None
    timeout: float = TIMEOUT_SECONDS
    progress: Callable[[Progress], object] | None = None
    cancel: Callable[[], bool] | None = None

    def __post_init__(self) -> None:
        for name, value in (("jobs", self.jobs), ("threads", self.threads)):
            if value is not None and not (isinstance(value, Integral) and value >= 1):
                raise InputError(f"{name} must be a whole number from 1, not {value!r}")
        if not (isinstance(self.timeout, Real) and self.timeout > 0):
            raise InputError(f"timeout must be more than 0 seconds, not {self.timeout!r}")
        for name, function in (("progress", self.progress), ("cancel", self.cancel)):
            if function is not None and not callable(function):
                raise InputError(f"{name} must be a function, not {function!r}")
        if self.executor is not None and not hasattr(self.executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures executor, not {self.executor!r}")
        if not isinstance(self.scheduler, str | None):
            raise InputError(f"scheduler must be an address, not {self.scheduler!r}")
        if self.executor and self.scheduler:
            raise InputError("give an executor or a scheduler, not both")

    @property
    def cores(self) -> int:
        """How many cores the run may keep busy."""
        if self.jobs and self.threads:
            wanted = self.jobs * self.threads
        else:
            wanted = max(self.jobs or self.threads or 1, thread_count(None))
        return min(wanted, usable_cores())

    def share(self, videos: int) -> tuple[int, int]:
        """How many processes, and threads in each, for whole videos. Processes come first."""
        wanted = self.jobs or self.cores // (self.threads or 1)
        processes = max(min(wanted, videos, self.cores), 1)
        threads = min(self.threads or self.cores, self.cores // processes)
        return processes, threads

    def run(self, to_do: Sequence[Job], done: Sequence[tuple[Job, Outcome]]) -> dict[str, Outcome]:
        """Run the jobs `to_do`, and return the outcome of each episode, with those already `done`."""
        outcomes: dict[str, Outcome] = {}
        positions: dict[str, Position] = {}

        def report(job: Job, news: Outcome | Split | Position) -> None:
            if isinstance(news, Outcome):
                outcomes[job.episode] = news
            elif isinstance(news, Position) and news != ALIVE:
                positions[job.episode] = news
            if self.progress:
                seconds, total = positions.get(job.episode, (0.0, None))
                is_done = job.episode in outcomes
                episodes = len(to_do) + len(done)
                self.progress(Progress(job.episode, seconds, total, is_done, len(outcomes), episodes))

        for job, outcome in done:
            report(job, outcome)
            self.check_cancelled()
        if to_do:
            with closing(self._events(to_do)) as events:
                for event in events:
                    if event:
                        report(*event)
                    self.check_cancelled()
        return outcomes

    def check_cancelled(self) -> None:
        if self.cancel and self.cancel():
            raise Cancelled("the run was cancelled; the same call resumes it")

    def _events(self, jobs: Sequence[Job]) -> Generator[Event, None, None]:
        """Runs the jobs, and gives news of whole episodes. Closing it stops them."""
        with ExitStack() as stack:
            executor, workers = self.executor, getattr(self.executor, "_max_workers", 0)
            if self.scheduler:
                executor, workers = stack.enter_context(_dask_executor(self.scheduler))
            if executor:
                threads = self.threads or 1
                queue = _Queue(jobs, self.jobs or workers or self.cores, threads, threads)
                events = _on_executor(queue, executor, self.timeout, jobs[0].store.root)
            else:
                processes, span_threads = self.share(self.cores)
                _, threads = self.share(len(jobs))
                queue = _Queue(jobs, processes, threads, span_threads)
                events = _on_processes(queue.take, processes, self.timeout)
            for event in stack.enter_context(closing(events)):
                yield event and queue.handle(*event)


@dataclass
class _SplitVideo:
    """A video whose spans are being read."""

    job: Job  # to run again afterwards
    seconds: float
    reached: dict[Span, float]  # for each span that is not done, how far it has been read
    failure: Outcome | None = None

    @property
    def position(self) -> Position:
        unread = sum(max(min(span.stop, self.seconds) - time, 0) for span, time in self.reached.items())
        return Position(max(self.seconds - unread, 0), self.seconds)


class _Queue:
    """The jobs that wait for one of the `workers`. It turns news of spans into news of their episodes."""

    def __init__(self, jobs: Sequence[Job], workers: int, threads: int, span_threads: int) -> None:
        self._workers = workers
        self._span_threads = span_threads
        self._new = deque(replace(job, threads=threads) for job in jobs)
        self._begun: deque[Job] = deque()  # spans, and jobs that join them
        self._split: dict[str, _SplitVideo] = {}

    def take(self) -> Job | None:
        """The next job to start, if any waits."""
        if self._begun:
            return self._begun.popleft()
        if not self._new:
            return None
        workers = ceil(self._workers / len(self._new))
        return replace(self._new.popleft(), workers=workers)

    def handle(self, job: Job, news: Outcome | Split | Position) -> Event:
        """Queue what follows from `news` of a job, and return what it means for the episode."""
        if isinstance(news, Split):
            reached = {span: span.start for span in news.spans}
            self._split[job.episode] = _SplitVideo(job, news.seconds, reached)
            shared = replace(job, threads=self._span_threads, has_spare_core=job.threads > self._span_threads)
            self._begun += [replace(shared, span=span) for span in news.spans]
            return job, self._split[job.episode].position
        if job.span is None:
            return job, news

        video = self._split[job.episode]
        if isinstance(news, Position):
            video.reached[job.span] = max(video.reached[job.span], news.seconds)
            return job, video.position
        del video.reached[job.span]
        if news.problem:  # the other spans are still read and stored, for the next run
            video.failure = video.failure or news
        if video.reached:
            return job, video.position
        del self._split[job.episode]
        if video.failure:
            return job, video.failure
        self._begun.append(replace(video.job, attempt=video.job.attempt + 1))
        return job, video.position


def _on_processes(
    take: Callable[[], Job | None], processes: int, timeout: float
) -> Generator[Event, None, None]:
    """Run the jobs that `take` gives, until none is running and it gives none."""
    busy: list[Worker] = []
    idle: list[Worker] = []
    try:
        while True:
            starting = []
            while len(busy) < processes and (job := take()):
                busy.append(idle.pop() if idle else Worker())
                starting.append((busy[-1], job))
            for worker, job in starting:  # this may wait for the worker, so all are started first
                worker.begin(job)
            if not busy:
                break
            before = time.monotonic()
            ready = wait([worker.connection for worker in busy], TICK_SECONDS)
            # Time that this process itself spends suspended is not the workers' silence.
            waited = min(time.monotonic() - before, 2 * TICK_SECONDS)
            for worker in list(busy):
                has_news = worker.connection in ready
                news = worker.receive() if has_news else worker.check_timeout(waited, timeout)
                if isinstance(news, Outcome | Split):
                    busy.remove(worker)
                    if not worker.connection.closed:
                        idle.append(worker)
                yield None if news is None else (worker.job, news)
    finally:
        for worker in busy + idle:
            worker.stop(grace_seconds=1 if worker in idle else 0)


def _on_executor(
    queue: _Queue, executor: "Executor", timeout: float, store: Path
) -> Generator[Event, None, None]:
    from concurrent import futures

    # A future that has started cannot be cancelled, so tasks go on only while this file exists.
    keep_going = temporary(store)
    keep_going.touch()
    pending = {}
    try:
        while True:
            while job := queue.take():
                pending[executor.submit(_supervise, job.pickled(), timeout, keep_going)] = job
            if not pending:
                break
            done, _ = futures.wait(pending, TICK_SECONDS, futures.FIRST_COMPLETED)
            # wait() overlooks a future that was cancelled from outside before any worker took it.
            for future in done or [future for future in pending if future.cancelled()]:
                yield pending.pop(future), _outcome_of(future)
            yield None
    finally:
        for future in pending:
            future.cancel()
        keep_going.unlink(missing_ok=True)


def _outcome_of(future: "Future[Outcome | Split]") -> Outcome | Split:
    try:
        return future.result()
    except FacemilError:
        raise
    except Exception as error:  # each executor has its own errors for a lost worker
        return Outcome(None, _why_lost(error))


def _why_lost(error: Exception) -> str:
    kind = type(error).__name__
    causes = {
        "KilledWorker": "the Dask workers that took it died, perhaps at their limit of memory or time",
        "CancelledError": "its task was cancelled, perhaps because the scheduler or the executor stopped",
        "BrokenProcessPool": "a process of the executor died, perhaps for lack of memory",
    }
    return f"its worker was lost: {causes.get(kind, one_line(error))} ({kind}); run again"


def _supervise(pickled_job: bytes, timeout: float, keep_going: Path) -> Outcome | Split:
    """An executor's task: one job in a process of its own, so that a crash spares the executor's worker."""
    if not keep_going.exists():
        out = keep_going.parents[1]
        raise StoreError(f"the worker on {os.uname().nodename} cannot see {out}: use shared storage")
    only_job = iter([pickle.loads(pickled_job)])
    with closing(_on_processes(lambda: next(only_job, None), 1, timeout)) as events:
        for event in events:
            if event and isinstance(event[1], Outcome | Split):
                return event[1]
            if not keep_going.exists():
                break
    return Outcome(None, "the run was stopped")


@contextmanager
def _dask_executor(address: str) -> Iterator[tuple[Any, int]]:
    """A Dask cluster as an executor, and how many tasks it runs at once."""
    try:
        from distributed import Client
        from distributed.comm import resolve_address
    except ImportError as error:
        raise InputError("a scheduler needs Dask: pip install 'facemil[dask]'") from error
    try:
        resolve_address(address)  # a Client that is given a malformed one hangs as it closes
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        slots = sum(client.nthreads().values())
        if not slots:
            log.warning("%s has no workers yet: waiting for them", address)
        yield client.get_executor(pure=False), slots
