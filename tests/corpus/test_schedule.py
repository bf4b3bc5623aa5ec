import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from facemil.corpus.schedule import Schedule, _Queue
from facemil.corpus.worker import Job, Split
from facemil.errors import Cancelled, InputError
from facemil.video.parts import Span


@pytest.mark.parametrize(
    ("videos", "jobs", "threads", "expected"),
    [
        (1, None, None, (1, 8)),
        (3, None, None, (3, 2)),
        (20, None, None, (8, 1)),
        (20, 1, None, (1, 8)),
        (20, None, 3, (2, 3)),
        (20, 1, 1, (1, 1)),
        (20, 4, 4, (4, 2)),
        (20, 99, 99, (8, 1)),
        (1, 4, 2, (1, 2)),
    ],
)
def test_processes_and_threads_share_the_cores(monkeypatch, videos, jobs, threads, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert Schedule(jobs, threads).share(videos) == expected


@pytest.mark.parametrize(
    "option", [{"jobs": 0}, {"threads": 1.5}, {"timeout": 0}, {"threshold": float("nan")}]
)
def test_wrong_options_touch_nothing(series, option):
    series.add("e1")
    with pytest.raises(InputError, match=next(iter(option))):
        series.run(**option)
    assert not series.out.exists()


def test_a_method_that_cannot_be_sent_to_a_worker(series):
    series.add("e1")
    series.method.session = threading.Lock()
    with pytest.raises(InputError, match="must pickle"):
        series.run()


def test_executors_give_the_local_tables_and_outlive_a_crash(series, tmp_path):
    series.add("e1", fault="crash")
    series.add("e2")
    series.run()
    executors = ThreadPoolExecutor(2), ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for number, executor in enumerate(executors):
        with executor:
            series.run(out=tmp_path / str(number), executor=executor)
        assert series.tables(tmp_path / str(number)) == series.tables()


def test_cancelling_frees_the_executor(series):
    series.add("e1", "e2", fault="hang")
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(Cancelled):
            series.run(executor=executor, cancel=series.method.log.exists)
        assert executor.submit(int).result(timeout=60) == 0
    assert series.method.analysed() == ["e1"]


def test_a_malformed_scheduler_address(series):
    pytest.importorskip("distributed")
    series.add("e1")
    with pytest.raises(InputError, match="cannot reach"):
        series.run(scheduler="tpc://127.0.0.1:1")


def test_dask_gives_the_local_tables_though_a_worker_is_killed(series, tmp_path, wait_until):
    distributed = pytest.importorskip("distributed")
    series.add("e1", "e2", "e3")
    series.run(out=tmp_path / "local")
    series.method.calls()
    (hold := series.folder / "e2.hold").touch()
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=str(tmp_path), **loopback
    )
    with cluster, ThreadPoolExecutor(1) as background:
        run = background.submit(series.run, scheduler=cluster.scheduler_address)
        try:
            wait_until(lambda: run.done() or "e2" in series.method.log.read_text())
            (child,) = [process for episode, process, _ in series.method.calls() if episode == "e2"]
            worker = pytest.importorskip("psutil").Process(child).ppid()
            assert worker in [nanny.pid for nanny in cluster.workers.values()]
            os.kill(worker, signal.SIGKILL)
            wait_until(lambda: run.done() or "e2" in series.method.log.read_text())
        finally:
            hold.unlink()
        run.result()
    assert series.tables() == series.tables(tmp_path / "local")


@pytest.mark.parametrize(("threads", "has_spare_core"), [(1, False), (2, True)])
def test_a_span_has_a_spare_core_if_its_whole_video_had_more_threads(threads, has_spare_core):
    queue = _Queue([Job("e", None, False, None, None)], workers=2, threads=threads, span_threads=1)
    queue.handle(queue.take(), Split([Span(0, 50), Span(50)], 100))
    span_job = queue.take()
    assert (span_job.threads, span_job.has_spare_core) == (1, has_spare_core)
