"""Spreading jobs over local processes, or over an executor's workers."""

import os
import pickle
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import wait
from numbers import Integral
from typing import TYPE_CHECKING, Any

from facemil.corpus.job import Job, Outcome
from facemil.corpus.worker import Worker, pickled
from facemil.errors import FacemilError, InputError, StoreError
from facemil.native import thread_count, usable_cores

if TYPE_CHECKING:
    from concurrent.futures import Executor

TICK_SECONDS = 0.1
CONNECT_SECONDS = 10

# A job with its outcome, or with its seconds done and in all; None when a tick passes with no news.
Event = tuple[Job, Outcome | tuple[float, float | None]] | None


def budget(jobs: int | None, threads: int | None) -> int:
    """How many cores a run may use."""
    for name, value in (("jobs", jobs), ("threads", threads)):
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise InputError(f"{name} must be a whole number from 1, not {value!r}")
    wanted = jobs * threads if jobs and threads else max(jobs or threads or 1, thread_count(None))
    return min(wanted, usable_cores())


def share(cores: int, videos: int, jobs: int | None, threads: int | None) -> tuple[int, int]:
    """Processes, and threads in each. Processes come first, as they share no interpreter."""
    processes = max(min(jobs or cores // (threads or 1), videos, cores), 1)
    return processes, min(threads or cores, cores // processes)


def on_processes(jobs: Sequence[Job], processes: int, timeout: float) -> Generator[Event, None, None]:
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


def on_executor(jobs: Sequence[Job], executor: "Executor", timeout: float) -> Generator[Event, None, None]:
    from concurrent import futures

    pending = {}
    try:
        for job in jobs:
            pending[executor.submit(_supervise, pickled(job), timeout)] = job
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


def _supervise(content: bytes, timeout: float) -> Outcome:
    """One job in a process of its own, so that a crash spares the executor's worker."""
    job = pickle.loads(content)
    if not job.store.root.is_dir():
        raise StoreError(
            f"the worker on {os.uname().nodename} cannot see {job.store.root.parent}: use shared storage"
        )
    return next(
        event[1] for event in list(on_processes([job], 1, timeout)) if event and isinstance(event[1], Outcome)
    )


@contextmanager
def dask_executor(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a scheduler needs Dask: pip install 'facemil[dask]'") from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
