"""A stand-in for video analysis, so that the batch machinery is tested in milliseconds an episode.

A "video" is a JSON file that lists the people in each four-second shot. Clustering and naming are real.
"""

import ctypes
import itertools
import json
import os
import shutil
import signal
import sys
import time
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import facemil
from facemil.corpus.schedule import Schedule
from facemil.corpus.worker import Outcome
from facemil.errors import VideoError
from facemil.tracks import Footage, Space, Tracks

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # workers cannot import this file

SHOT_SECONDS = 4
SHOTS = [[0, 1], [0], [1], [0, 2], [0], [1, 2], [0], [1], [2], [0]]


class Scripted:
    def __init__(self, log, key="scripted"):
        self.log, self.key = log, key

    def analyse(self, source, *, episode, threads=1, progress=None):
        with self.log.open("a") as file:
            print(json.dumps([episode, os.getpid(), threads]), file=file)
        try:
            script = json.loads(Path(source).read_text())
        except ValueError:
            raise VideoError(f"{source.name} is not a video") from None
        progress(1.0, SHOT_SECONDS * len(script["shots"]))
        while source.with_suffix(".hold").exists():
            progress(1.0, SHOT_SECONDS * len(script["shots"]))
            time.sleep(0.02)
        match script.get("fault"):
            case "crash":
                ctypes.string_at(0)
            case "hang":
                time.sleep(600)
            case "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            case "memory" if source.with_suffix(".tight").exists():
                raise MemoryError
            case "bug":
                raise ZeroDivisionError("a bug")
        return footage_of(script["shots"], episode, script["seed"], script.get("damage", ""))

    def identify(self, *arguments, **options):
        from facemil.method import make_method

        return make_method("default", "builtin").identify(*arguments, **options)

    def calls(self):
        """The episode, process and thread count of each analysis since the last look."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        self.log.write_text("")
        return [tuple(json.loads(line)) for line in lines]

    def analysed(self):
        return sorted(episode for episode, *_ in self.calls())


def footage_of(shots, episode, seed, damage=""):
    shot, seat, person = np.array(
        [(n, *each) for n, people in enumerate(shots) for each in enumerate(people)]
    ).T
    count = len(shot)
    features = np.eye(32)[person.repeat(3)] + np.random.default_rng(seed).normal(0, 0.03, (3 * count, 32))
    tracks = Tracks.from_arrays(
        features / np.linalg.norm(features, axis=1, keepdims=True),
        3 * np.arange(count + 1),
        start=SHOT_SECONDS * shot,
        end=SHOT_SECONDS * (shot + 1),
        episode=episode,
        space=Space("scripted", 0.5),
        shot=shot,
        face_offsets=8 * np.arange(count + 1),
        times=(SHOT_SECONDS * (shot[:, None] + np.arange(8) / 8)).ravel(),
        boxes=[(60 + 200 * place, 60, 80, 80) for place in seat.repeat(8)],
    )
    edges = SHOT_SECONDS * np.arange(len(shots) + 1.0)
    portraits = np.arange(count, dtype=np.uint8), np.arange(count + 1)
    return Footage(tracks, np.column_stack([edges[:-1], edges[1:]]), *portraits, 640, 360, (25, 1), damage)


class Series:
    def __init__(self, root):
        self.folder, self.out, self.method = root / "series", root / "out", Scripted(root / "calls")
        self.seed = 0

    def add(self, *names, shots=SHOTS, **traits):
        for name in names:
            video = self.folder / f"{name}.mp4"
            video.parent.mkdir(parents=True, exist_ok=True)
            self.seed += 1
            video.write_text(json.dumps({"shots": shots, "seed": self.seed, **traits}))
        return video

    def run(self, inputs=None, out=None, **options):
        return facemil.run(
            inputs or self.folder, out or self.out, **{"method": self.method, "jobs": 1} | options
        )

    def correct(self, *words):
        return facemil.corpus.correct(self.out, *words, method=self.method)

    def tables(self, out=None):
        out = out or self.out
        return {str(path.relative_to(out)): path.read_bytes() for path in sorted(out.rglob("*.csv"))}


@pytest.fixture
def series(tmp_path):
    return Series(tmp_path)


@pytest.fixture
def no_workers(monkeypatch):
    """Runs jobs in the test's own process, which saves starting a worker for each run."""

    def events(_, jobs):
        for job in jobs:
            try:
                yield job, job.run(lambda *_: None)
            except VideoError as error:
                yield job, Outcome(None, str(error))

    monkeypatch.setattr(Schedule, "_events", events)


@pytest.fixture
def killed_at_each_step(monkeypatch, tmp_path):
    """Gives `copies(out, command)`: the folder as a kill would leave it, before each rename and removal."""
    numbers = itertools.count()

    def copies(out, command):
        made = []

        def copying_first(function):
            def step(*arguments, **options):
                made.append(shutil.copytree(out, tmp_path / f"killed{next(numbers)}"))
                return function(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("rename", "replace", "unlink"):
                patch.setattr(os, name, copying_first(getattr(os, name)))
            command()
        return made

    return copies


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait
