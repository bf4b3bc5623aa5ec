"""Output folders that earlier versions wrote must still open. Add one for each format, and change none.

stores/format-1 is a run on `demo.render_episode(folder, seconds=7.5)` with the builtin models, followed by
`facemil correct OUT name 0 Ann` and `facemil correct OUT skip e01 0 1`. Its portraits are from the ORL
Database of Faces, by AT&T Laboratories Cambridge. stores/format-2 was made in the same way.

stores/scripted/format-1 is a run on the three episodes of `corrected` below, followed by these corrections:
name 0 Ann; name e1:0 Cy; name 1 Bob; name Bob Bo; merge 3 4; ignore 5; ignore 6; ignore e2:2; split e2:5;
skip e2 36.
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

STORES = Path(__file__).with_name("stores")


@pytest.fixture(params=sorted(STORES.glob("format-*")), ids=lambda path: path.name)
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


def test_it_exports_and_forgets(out):
    assert corpus.export_result(out, "json")[0].stat().st_size
    corpus.forget(out, "e01")
    assert not list(out.glob("facemil-store/*/*"))


@pytest.fixture
def corrected(series, no_workers):
    series.add("e1", "e2")
    series.add("e3", shots=[[3], [4], [5], [6]] * 3)
    shutil.copytree(STORES / "scripted/format-1", series.out)
    return series


def people(series):
    return [(row["episode"], row["person"], row["name"]) for row in rows(series.tables()["tracks.csv"])]


def test_old_corrections_hold_through_new_ones_and_a_rerun_with_another_tracker(corrected):
    before = people(corrected)
    assert not corrected.correct().notes
    assert people(corrected) == before
    corrected.correct("name", 2, "Di")
    expected = [(episode, person, "Di" if person == "2" else name) for episode, person, name in before]
    assert people(corrected) == expected
    corrected.method.key = "another tracker"
    assert not corrected.run().notes
    assert people(corrected) == expected
    assert corrected.method.analysed() == ["e1", "e2", "e3"]


def test_an_old_folder_takes_new_episodes_without_its_videos(corrected):
    before = people(corrected)
    shutil.rmtree(corrected.folder)
    corrected.method.key = "another tracker"
    corrected.run(corrected.add("e4", shots=[[0], [1], [4], [5]]), add=True)
    new = [("e4", "0", "Ann"), ("e4", "1", "Bo"), ("e4", "3", ""), ("e4", "", "")]
    assert people(corrected) == before + new


def test_old_corrections_can_be_taken_back(corrected):
    for _ in range(4):  # the skip, the split, and two of the three that ignore
        result = corrected.correct("undo")
    assert result.ignored.tolist() == [28, 32, 36]
    assert {row["person"]: row["tracks"] for row in result.rows("cast")} == {
        0: 11,
        1: 8,
        2: 6,
        3: 6,
        6: 3,
        7: 1,
    }
    for _ in range(6):
        result = corrected.correct("undo")
    assert set(result.cast.names) == {""}
    assert len(result.people) == 7


def test_an_old_folder_whose_index_was_deleted_is_not_refused(corrected):
    before = people(corrected)
    (corrected.out / "facemil-store/index.json").unlink()
    corrected.run()
    assert people(corrected) == before
