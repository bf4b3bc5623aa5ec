import json
import os
import pickle
import shutil
from dataclasses import fields

import numpy as np
import pytest

from facemil.corpus import load, store
from facemil.corpus.folder import Folder
from facemil.corpus.inputs import EpisodeFiles, find_episodes
from facemil.dialogue import Dialogue
from facemil.errors import StoreError, VideoError
from facemil.tracks import Tracks

pytestmark = pytest.mark.usefixtures("no_workers")


def people_of(result, episode):
    return [row["person"] for row in result.rows("tracks") if row["episode"] == episode]


def test_a_rerun_does_only_what_is_missing(series):
    series.add("e1", "e2")
    series.run()
    series.method.calls()
    tables = series.tables()
    series.run()
    assert series.tables() == tables
    (series.folder / "e1.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nANN: Good morning.\n")
    assert series.run(threshold=0.3).episodes[0].dialogue.names == ["Ann"]
    (series.folder / "e1.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\nEVE: Good morning.\n")
    assert series.run().episodes[0].dialogue.names == ["Eve"]
    (aliases := series.out / "aliases.csv").write_text("alias,name\nEve,Eve Lee")
    assert series.run(aliases=aliases).episodes[0].dialogue.names == ["Eve Lee"]
    (series.folder / "e2.mp4").rename(series.folder / "moved.mp4")
    series.run()
    assert series.method.analysed() == []
    assert sorted(os.listdir(series.out / "faces")) == ["e1.csv", "moved.csv"]  # noqa: PTH208

    video = series.folder / "e1.mp4"
    before = video.stat()
    series.add("e1", "e3")
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert video.stat().st_size == before.st_size
    series.run()
    assert series.method.analysed() == ["e1", "e3"]


def test_people_keep_their_ids(series):
    series.add("e5")
    first = people_of(series.run(), "e5")
    assert set(first) == {0, 1, 2}
    series.add("e1", shots=[[3]] * 12 + [[2]] * 10)  # a newcomer, and the least seen, now lead
    result = series.run()
    assert people_of(result, "e5") == first
    assert people_of(result, "e1") == [3] * 12 + [2] * 10

    series.run(series.folder / "e1.mp4")
    series.method.calls()
    series.method.key = "another model"
    assert people_of(series.run(), "e5") == first
    assert series.method.analysed() == ["e1", "e5"]


def test_load_gives_what_run_gave_without_the_videos(series, monkeypatch):
    series.add("e1", damage="cut short")
    (series.folder / "e1.srt").write_text("1\n00:00:04,000 --> 00:00:08,000\nANN: Good morning.\n")
    (series.folder / "bad.mp4").write_text("?")
    result = series.run()
    shutil.rmtree(series.folder)
    monkeypatch.setattr(store, "MAPPED_FROM_BYTES", 0)
    again = load(series.out.rename(series.out.with_name("moved")))
    assert {name: again.rows(name) for name in again.tables} == {
        name: result.rows(name) for name in result.tables
    }
    assert again.rows("lines")[0]["text"] == "Good morning."
    assert again.episodes[1].footage.portrait(2) == b"\x02"

    (path,) = (again.out / "facemil-store/footage").iterdir()
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)["features"]
    assert mapped.flags.aligned
    np.testing.assert_array_equal(mapped, result.tracks.features)


def test_damage_is_rebuilt_or_named(series):
    series.add("e1", "e2", "e3")
    series.run()
    tables, root = series.tables(), series.out / "facemil-store"
    flipped, cut, _ = (root / "footage").iterdir()
    flipped.write_bytes(flipped.read_bytes().replace(b"\x80\x3f", b"\x80\x3e", 1))
    cut.write_bytes(cut.read_bytes()[:5])
    with pytest.raises(StoreError, match="damaged: run again"):
        load(series.out)
    for path in (root / "latest.npy", *(root / "stamps").iterdir(), *(root / "cues").iterdir()):
        path.write_bytes(b"\xff")
    series.method.calls()
    series.run()
    assert len(series.method.analysed()) == 2
    assert series.tables() == tables

    (root / "people.npy").write_text("?")
    with pytest.raises(StoreError, match="numbered afresh"):
        series.run()
    (root / "people.npy").unlink()
    with pytest.raises(StoreError, match="run again"):
        load(series.out)
    series.run()
    assert series.tables() == tables
    (root / "index.json").write_text(json.dumps({"format": 99}))
    for attempt in (series.run, lambda: load(series.out)):
        with pytest.raises(StoreError, match="newer facemil"):
            attempt()


@pytest.mark.parametrize("name", ["cast.csv", "report.html", "faces/e1.csv"])
def test_another_persons_file_is_refused_before_any_decoding(series, name):
    series.add("e1")
    (series.out / "faces").mkdir(parents=True)
    (series.out / name).write_text("mine")
    with pytest.raises(StoreError, match="not written by facemil"):
        series.run()
    assert (series.out / name).read_text() == "mine"
    assert series.method.analysed() == []


def test_edited_outputs_are_kept(series):
    gone = series.add("e1", "e2")
    series.run()
    for name in ("faces/e2.csv", "faces/notes.csv", "tracks.csv"):
        (series.out / name).write_text("mine")
    gone.unlink()
    with pytest.raises(StoreError, match=r"tracks\.csv"):
        series.run()
    (series.out / "tracks.csv").rename(series.out / "mine.csv")
    series.run()
    assert [name for name, text in series.tables().items() if text == b"mine"] == [
        "faces/e2.csv",
        "faces/notes.csv",
        "mine.csv",
    ]


def test_outputs_among_the_videos_are_not_taken_for_inputs(series):
    series.add("e1")
    series.run(out=series.folder)
    with Folder(series.folder) as folder, folder.writing() as write:
        write("exports/e1.mp4", lambda file: file.write(b"?"))
    for given in (series.folder, series.folder / "**/*"):
        assert find_episodes([given]) == ([EpisodeFiles(series.folder / "e1.mp4", id="e1")], [])


def test_a_run_that_reads_nothing_keeps_earlier_tables(series, tmp_path):
    (bad := tmp_path / "bad.mp4").write_text("?")
    with pytest.raises(VideoError, match="not a video"):
        series.run(bad)
    assert b"bad,failed" in series.tables()["episodes.csv"]
    series.add("e1")
    series.run()
    tables = series.tables()
    with pytest.raises(VideoError):
        series.run(bad)
    assert series.tables() == tables


def test_lines_after_the_end_of_the_video_are_reported(series):
    cues = "00:00:01,000 --> 00:00:03,000\nANN: Hello.\n\n00:09:00,000 --> 00:09:02,000\nBO: Goodbye.\n"
    series.add("e01").with_suffix(".srt").write_text(cues)
    assert "1 of the 2 lines come after the video's end" in series.run().episodes[0].message


def test_stored_dialogue_is_read_again_when_the_readers_change(series, monkeypatch):
    series.add("e1").with_suffix(".srt").write_text("00:00:01,000 --> 00:00:03,000\nANN: Hello.\n")
    series.run()
    better = Dialogue.from_arrays(1, 3, "Anna")
    monkeypatch.setattr("facemil.corpus.episodes.read_dialogue", lambda *_, **__: better)
    assert series.run().episodes[0].dialogue.names == ["Ann"]
    monkeypatch.setattr(store, "_readers_version", lambda: "later")
    assert series.run().episodes[0].dialogue.names == ["Anna"]


def test_a_results_tracks_are_those_of_its_episodes_end_to_end(series):
    series.add("e1", "e2")
    series.run()
    result = load(series.out)
    expected = Tracks.concatenate([episode.footage.tracks for episode in result.episodes])
    for tracks in (
        pickle.loads(pickle.dumps(result.tracks)),
        result.tracks.take(np.arange(26)),
        result.tracks,
    ):
        for field in fields(Tracks):
            np.testing.assert_array_equal(getattr(tracks, field.name), getattr(expected, field.name))
