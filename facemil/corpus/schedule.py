"""Spreading jobs over local processes, or over an executor's workers."""

import logging
import os
import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from facemil._threads import thread_count, usable_cores
from facemil.corpus.folder import temporary
from facemil.corpus.job import Job, Outcome
from facemil.corpus.worker import Worker, pickled
from facemil.errors import FacemilError, InputError, StoreError

if TYPE_CHECKING:
    from concurrent.futures import Executor

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 300.0
TICK_SECONDS = 0.1
CONNECT_SECONDS = 10

# A job with its outcome, or with its seconds done and in all; None when a tick passes with no news.
Event = tuple[Job, Outcome | tuple[float, float | None]] | None


@dataclass(frozen=True)
class Schedule:
    """Where jobs run, and on how many cores. The fields are options of `facemil.run`."""

    jobs: int | None = None
    threads: int | None = None
    executor: "Executor | None" = None
    scheduler: str | None = None
    timeout: float = TIMEOUT_SECONDS

    def __post_init__(self) -> None:
        for name, value in (("jobs", self.jobs), ("threads", self.threads)):
            if value is not None and not (isinstance(value, Integral) and value >= 1):
                raise InputError(f"{name} must be a whole number from 1, not {value!r}")
        if not self.timeout > 0:
            raise InputError(f"timeout must be more than 0 seconds, not {self.timeout}")
        if self.executor and self.scheduler:
            raise InputError("give an executor or a scheduler, not both")

    @property
    def cores(self) -> int:
        if self.jobs and self.threads:
            return min(self.jobs * self.threads, usable_cores())
        return min(max(self.jobs or self.threads or 1, thread_count(None)), usable_cores())

    def share(self, videos: int) -> tuple[int, int]:
        """Processes, and threads in each. Processes come first, as they share no interpreter."""
        processes = max(min(self.jobs or self.cores // (self.threads or 1), videos, self.cores), 1)
        return processes, min(self.threads or self.cores, self.cores // processes)

    def events(self, jobs: Sequence[Job]) -> Generator[Event, None, None]:
        """Does the jobs that the store lacks. Closing it stops them."""
        work = []
        for job in jobs:
            if outcome := job.stored():
                yield job, outcome
            else:
                work.append(job)
        if not work:
            return
        with _dask_executor(self.scheduler) if self.scheduler else nullcontext(self.executor) as executor:
            if executor:
                work = [replace(job, threads=self.threads or 1) for job in work]
                yield from _on_executor(work, executor, self.timeout)
            else:
                processes, threads = self.share(len(work))
                yield from _on_processes(
                    [replace(job, threads=threads) for job in work], processes, self.timeout
                )


def _on_processes(jobs: Sequence[Job], processes: int, timeout: float) -> Generator[Event, None, None]:
    waiting, busy = deque(jobs), list[Worker]()
    try:
        while waiting or busy:
            while waiting and len(busy) < processes:
                busy.append(Worker())
                busy[-1].begin(waiting.popleft())
            before = time.monotonic()
            ready = wait([worker.connection for worker in busy], TICK_SECONDS)
            # Time that this process itself spends suspended is not the workers' silence.
            waited = min(time.monotonic() - before, 2 * TICK_SECONDS)
            for worker in list(busy):
                job = worker.job
                news = worker.receive() if worker.connection in ready else _bear(worker, waited, timeout)
                if isinstance(news, Outcome):
                    if waiting and not worker.connection.closed:
                        worker.begin(waiting.popleft())
                    else:
                        worker.stop(grace=1)
                        busy.remove(worker)
                yield news and (job, news)
    finally:
        for worker in busy:
            worker.stop()


def _bear(worker: Worker, waited: float, timeout: float) -> Outcome | None:
    worker.silent_seconds += waited
    if worker.silent_seconds < timeout:
        return None
    worker.stop()
    return Outcome(None, f"it hung: no progress for {timeout:g} s (a slow disk needs a longer timeout)")


def _on_executor(jobs: Sequence[Job], executor: "Executor", timeout: float) -> Generator[Event, None, None]:
    from concurrent import futures

    # A future that has started cannot be cancelled, so tasks go on only while this file exists.
    wanted = temporary(jobs[0].store.root)
    wanted.touch()
    pending = {}
    try:
        for job in jobs:
            pending[executor.submit(_supervise, pickled(job), timeout, wanted)] = job
        while pending:
            done, _ = futures.wait(pending, TICK_SECONDS, futures.FIRST_COMPLETED)
            # wait() overlooks a future that was cancelled from outside before any worker took it.
            for future in done or [future for future in pending if future.cancelled()]:
                try:
                    outcome = future.result()
                except FacemilError:
                    raise
                except Exception as error:  # each executor has its own errors for a lost worker
                    outcome = Outcome(None, f"its worker was lost ({type(error).__name__}): run again")
                yield pending.pop(future), outcome
            yield None
    finally:
        for future in pending:
            future.cancel()
        wanted.unlink(missing_ok=True)


def _supervise(content: bytes, timeout: float, wanted: Path) -> Outcome:
    """One job in a process of its own, so that a crash spares the executor's worker."""
    if not wanted.exists():
        raise StoreError(
            f"the worker on {os.uname().nodename} cannot see {wanted.parents[1]}: use shared storage"
        )
    with closing(_on_processes([pickle.loads(content)], 1, timeout)) as events:
        for event in events:
            if event and isinstance(event[1], Outcome):
                return event[1]
            if not wanted.exists():
                break
    return Outcome(None, "the run was stopped")


@contextmanager
def _dask_executor(address: str) -> Iterator[Any]:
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
        if not client.nthreads():
            log.warning("%s has no workers yet: waiting for them", address)
        yield client.get_executor(pure=False)
