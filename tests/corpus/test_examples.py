import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
GLOBAL_STATE = """
import logging, os, random, signal, sys, threading, warnings
import cv2, numpy, threadpoolctl
import facemil

def state():
    pools = {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()}
    loggers = [(log.level, log.handlers[:]) for log in (logging.root, logging.getLogger("facemil"))]
    seeds = random.getstate(), numpy.random.get_state()[1].tolist(), numpy.random.get_state()[2]
    handlers = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    return pools, dict(os.environ), loggers, seeds, handlers, cv2.getNumThreads(), threading.active_count()

before = state()
facemil.run(sys.argv[1], sys.argv[2], threads=2)
facemil.extract_tracks(sys.argv[1], threads=2)
after = state()
assert before[0].items() <= after[0].items() and before[1:] == after[1:]
"""


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_frames_and_files(example, short_episode):
    count = len(short_episode.appearances)
    expected = f"From a file: {count} tracks\nFrom frames: {count} tracks\n"
    assert example("frames_and_files", short_episode.video) == expected


def test_own_models(example, short_episode, tmp_path):
    expected = f"{len(short_episode.appearances)} tracks, described by pixels-1\n"
    assert example("own_models", short_episode.video, tmp_path) == expected


def test_own_embeddings(example):
    assert "[10, 10, 10]" in example("own_embeddings")


def test_progress_and_cancel(example, short_episode, tmp_path):
    lines = example("progress_and_cancel", short_episode.video, tmp_path).splitlines()
    assert "cancelled" in lines[0]
    assert "1 of 1 episodes done" in lines[-1]


def test_errors_and_logging(example, episode, run_folder):
    assert example("errors_and_logging", episode.video, run_folder).startswith("e01 ok")
    assert example("errors_and_logging", "nowhere.mp4", run_folder).startswith("Ask the user again")


def test_the_library_prints_nothing_and_changes_no_global_state(short_episode, tmp_path):
    command = [sys.executable, "-c", GLOBAL_STATE, short_episode.video, tmp_path / "out"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
