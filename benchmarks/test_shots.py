"""Shot finding beside bare decoding and PySceneDetect, and its accuracy, on the evaluation footage.

FACEMIL_EVAL_DATA gives the real scene. FACEMIL_RENDERED lists folders from make_episodes.py, as PATH does.
"""

import os
from pathlib import Path

import pytest

from benchmarks.runs import DATA, NO_DATA, bare_decoding, scorer
from facemil import find_shots

SETS = [
    DATA / "data/footage/scene",
    *map(Path, filter(None, os.environ.get("FACEMIL_RENDERED", "").split(os.pathsep))),
]

pytestmark = [
    pytest.mark.skipif(bool(NO_DATA), reason=NO_DATA),
    pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name),
]


def cut_f1(folder, starts):
    """The scoring script's own figure, for the episodes in `starts`."""
    cuts = [cut for cut in scorer()["read"](folder / "truth/cuts.csv") if cut["episode"] in starts]
    shots = [{"episode": name, "start": time} for name in starts for time in starts[name]]
    return scorer()["cut_f1"](shots, cuts)


def pyscenedetect(path):
    scenedetect = pytest.importorskip("scenedetect")
    return [start.seconds for start, _ in scenedetect.detect(str(path), scenedetect.AdaptiveDetector())]


CONTENDERS = {
    "facemil": lambda path: find_shots(path)[:, 0],
    "bare decoding": bare_decoding,
    "PySceneDetect": pyscenedetect,
}


@pytest.mark.parametrize("contender", CONTENDERS)
def test_shots_speed(race, folder, contender):
    """PySceneDetect uses several threads: compare by CPU time, with --benchmark-timer=time.process_time."""
    path = min(folder.glob("*.mp4"))
    result = race(
        f"Shots, {folder.name}/{path.name}", contender, lambda: CONTENDERS[contender](path), rounds=1
    )
    assert result > 1000 if contender == "bare decoding" else cut_f1(folder, {path.stem: result}) > 0.9


def test_shots_accuracy(folder, capsys):
    score = cut_f1(folder, {path.stem: find_shots(path)[:, 0] for path in folder.glob("*.mp4")})
    with capsys.disabled():
        print(f"\n{folder.name}: cut_f1 {score:.3f}")
    assert score >= (0.97 if folder == SETS[0] else 0.985)
