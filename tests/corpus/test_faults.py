import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future

import cloudpickle
import pytest

from facemil.errors import Cancelled, StoreError, VideoError

# As a user might write it: with no `if __name__ == "__main__"`.
SCRIPT = """
import pickle, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
series = pickle.load(sys.stdin.buffer)
try:
    series.run()
except KeyboardInterrupt:
    sys.exit(130)
"""


def is_running(process):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(process)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def test_each_fault_costs_one_episode(series):
    for fault in ("bug", "crash", "kill"):
        series.add(fault, fault=fault)
    series.add("good")
    series.add("short", damage="it ends early")
    (series.folder / "junk.mp4").write_text("?")
    (series.folder / "lost.mp4").symlink_to("nowhere")
    os.mkfifo(series.folder / "pipe.mp4")
    (series.folder / "good.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nGood morning to you all.\n")
    (series.folder / "good.txt").write_text("Ann: Nothing like it.\nBo: Never said here.\n")
    episodes = {episode.id: episode for episode in series.run(jobs=2).episodes}
    for name, status, cause in [
        ("bug", "failed", "ZeroDivisionError"),
        ("crash", "failed", "Segmentation fault"),
        ("kill", "failed", "memory"),
        ("junk", "failed", "not a video"),
        ("lost", "failed", "No such file"),
        ("pipe", "failed", "not a regular file"),
        ("short", "partial", "it ends early"),
        ("good", "ok", "no names"),
    ]:
        assert episodes[name].status == status
        assert cause in episodes[name].message
    assert [name for name in series.tables() if "/" in name] == ["faces/good.csv", "faces/short.csv"]


def test_a_hang_costs_one_episode(series):
    series.add("e1", fault="hang")
    series.add("e2")
    hung, good = series.run(timeout=2).episodes
    assert (hung.status, good.status) == ("failed", "ok")
    assert "no progress for 2 s" in hung.message
    assert not any(is_running(process) for _, process, _ in series.method.calls())


@pytest.mark.parametrize("how", ["SIGKILL", "Ctrl-C"])
def test_a_stopped_run_resumes_to_the_same_tables(series, tmp_path, wait_until, monkeypatch, how):
    monkeypatch.setattr("facemil.corpus.folder.LOCK_WAIT_SECONDS", 0)
    series.add("e1", "e2", "e3")
    series.run(out=tmp_path / "whole")
    series.method.calls()
    (hold := series.folder / "e2.hold").touch()
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], start_new_session=True, **pipes) as run:
        try:
            run.stdin.write(cloudpickle.dumps(series))
            run.stdin.close()
            wait_until(lambda: "e2" in series.method.log.read_text())
            with pytest.raises(StoreError, match="another run"):
                series.run()
        finally:
            run.kill() if how == "SIGKILL" else os.killpg(run.pid, signal.SIGINT)
        assert b"Traceback" not in run.stderr.read()
    assert run.returncode == (-signal.SIGKILL if how == "SIGKILL" else 130)
    worker = series.method.calls()[0][1]
    wait_until(lambda: not is_running(worker))
    hold.unlink()
    series.run()
    assert series.method.analysed() == ["e2", "e3"]
    assert series.tables() == series.tables(tmp_path / "whole")


def test_a_run_resumes_from_every_state_that_the_folder_passes_through(
    series, no_workers, killed_at_each_step
):
    series.add("e1")
    series.run()
    series.add("e0", shots=[[3]] * 12 + [[2]] * 10)
    states = killed_at_each_step(series.out, series.run)
    assert len(states) > 10
    for state in states:
        series.run(out=state)
        assert series.tables(state) == series.tables()
        assert not list(state.rglob("*.partial"))


def test_a_video_that_ran_out_of_memory_is_tried_again(series):
    series.add("e1")
    (tight := series.add("e2", fault="memory").with_suffix(".tight")).touch()
    assert "ran out of memory" in series.run().episodes[1].message
    tight.unlink()
    assert [episode.status for episode in series.run().episodes] == ["ok", "ok"]


def test_a_full_disk_leaves_one_runs_tables_and_resumes(series, no_workers, monkeypatch):
    series.add("e1", "e2")
    series.run()
    new = series.tables()
    series.run(series.folder / "e1.mp4")
    old = series.tables()
    for room in itertools.count():
        writes = itertools.count()

        def sync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", sync)
        try:
            series.run()
            break
        except StoreError as error:
            assert "No space left" in str(error)
        assert series.tables() in (old, new)
        assert not list(series.out.rglob("*.partial"))
    assert room > 5
    assert series.tables() == new


def test_a_full_disk_in_a_worker_stops_the_run(series):
    class Full(type(series.method)):
        def analyse(self, *arguments, **options):
            import resource

            resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
            return super().analyse(*arguments, **options)

    series.add("e1", "e2")
    with pytest.raises(StoreError, match="cannot write"):
        series.run(method=Full(series.method.log))
    assert series.method.analysed() == ["e1"]
    assert [episode.status for episode in series.run().episodes] == ["ok", "ok"]


def test_progress_and_cancellation(series):
    series.add("e1", "e2")
    (hold := series.folder / "e2.hold").touch()
    news = []
    with pytest.raises(Cancelled):
        series.run(progress=news.append, cancel=lambda: bool(news) and news[-1][:3] == ("e2", 1.0, 40))
    assert [(each.episode, each.finished, each.episodes) for each in news if each.done] == [("e1", 1, 2)]
    assert not is_running(series.method.calls()[0][1])
    hold.unlink()
    series.run(progress=news.append)
    assert series.method.analysed() == ["e2"]
    assert (news[-1].done, news[-1].finished) == (True, 2)


def test_a_lost_dask_worker_is_named_as_the_cause(series):
    class KilledWorker(Exception):
        """What Dask raises when the workers that took a task keep dying."""

    class Losing(Executor):
        def submit(self, *_):
            future = Future()
            future.set_exception(KilledWorker())
            return future

    series.add("e1")
    with pytest.raises(VideoError, match="Dask workers that took it died"):
        series.run(executor=Losing())
