"""Output folders that earlier versions wrote must still open. Add one for each format, and change none.

stores/format-1 is a run on `demo.render_episode(folder, seconds=7.5)` with the builtin models, followed by
`facemil correct OUT name 0 Ann` and `facemil correct OUT skip e01 0 1`. Its portraits are from the ORL
Database of Faces, by AT&T Laboratories Cambridge.
"""

import csv
import io
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

from facemil import corpus
from facemil.corpus.store import is_whole
from facemil.export import write_outputs


@pytest.fixture(params=sorted(Path(__file__).with_name("stores").iterdir()), ids=lambda path: path.name)
def out(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "out")


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_it_opens_whole(out):
    assert {is_whole(path) for path in out.rglob("*.npy")} == {True}
    result, written = corpus.load(out), {}
    write_outputs(result, written.__setitem__)
    for name in ("tracks.csv", "shots.csv", "lines.csv", "faces/e01.csv"):
        for then, now in zip(rows((out / name).read_bytes()), rows(written[name]), strict=True):
            assert then.items() <= now.items()
    footage = result.episodes[0].footage
    for track in range(len(footage.tracks)):
        assert cv2.imdecode(np.frombuffer(footage.portrait(track), np.uint8), cv2.IMREAD_COLOR).size


def test_it_can_be_corrected(out):
    before = corpus.load(out).cast
    after = corpus.correct(out, "name", "Ann", "Anne").cast
    assert after.labels[after.names == "Anne"].tolist() == before.labels[before.names == "Ann"].tolist() != []
