"""Changes to a folder are all or nothing, and its faces are private."""

import csv
import errno
import fcntl
import os
import shutil
import stat
from pathlib import Path

import pytest

import facemil
from facemil.corpus import Editor
from facemil.corpus.folder import Folder, read_index
from facemil.errors import InputError, StoreError, VideoError

CUES = "1\n00:00:04,000 --> 00:00:08,000\nANN: A secret line.\n"


@pytest.fixture
def series(series, no_workers):
    series.add("e1")
    series.add("e2", shots=[[0], [3], [3], [1]] * 3).with_suffix(".srt").write_text(CUES)
    series.run()
    return series


def names_on_disk(out):
    with (out / "tracks.csv").open() as file:
        return [row["name"] for row in csv.DictReader(file)]


def test_a_killed_correction_is_made_whole_or_not_at_all(series, killed_at_each_step):
    series.correct("name", "e1:1", "Bo")
    facemil.export_result(series.out, "json")
    before = series.tables()
    states = killed_at_each_step(series.out, lambda: series.correct("name", "e1:5", "Cy"))
    after, outcomes = series.tables(), set()
    for state in states:
        result = facemil.load(state)
        assert series.tables(state) in (before, after)  # corrections.csv is among them
        assert result.cast.names.tolist() == names_on_disk(state)
        is_made = series.tables(state) == after
        assert (state / "exports/result.json").exists() != is_made
        outcomes.add(is_made)
    assert outcomes == {True, False}


def test_a_file_that_is_saved_after_a_kill_is_not_overwritten(series, killed_at_each_step):
    typed = "action,episode,time,name\nname,e1,9,Typed\n"
    for state in killed_at_each_step(series.out, lambda: series.correct("name", "e1:5", "Cy")):
        (state / "corrections.csv").write_text(typed)
        names = set(facemil.correct(state).cast.names)
        assert "Typed" in names and "Cy" not in names
        assert (state / "corrections.csv").read_text() == typed


@pytest.mark.parametrize(
    "command",
    [
        facemil.load,
        facemil.correct,
        lambda out: facemil.export_result(out, "json"),
        lambda out: Editor(out).write_tables(),
    ],
)
def test_the_next_command_writes_the_tables_that_an_editor_did_not(series, command):
    Editor(series.out).apply("name", [1], "Bo")
    assert "Bo" not in names_on_disk(series.out)
    command(series.out)
    assert names_on_disk(series.out)[1] == "Bo"


def test_exports_go_when_the_tables_change(series, caplog):
    (mine,) = facemil.export_result(series.out, "vtt")
    (ours,) = facemil.export_result(series.out, "json")
    series.run()
    assert ours.exists()
    mine.write_text("edited")
    series.correct("name", "e1:1", "Bo")
    assert not ours.exists()
    assert mine.read_text() == "edited"
    assert f"{mine} is out of date" in caplog.text


@pytest.mark.parametrize("fault", [lambda path: path.write_text("{"), lambda path: path.unlink()])
def test_the_index_may_be_damaged_or_deleted(series, fault):
    fault(series.out / "facemil-store/index.json")
    assert "Bo" in series.correct("name", "e1:1", "Bo").cast.names
    (series.out / "cast.csv").write_text("mine")
    with pytest.raises(StoreError, match="edited since"):
        series.run()


def test_with_no_index_at_all_the_old_files_are_set_aside(series):
    for path in series.out.glob("facemil-store/index*.json"):
        path.unlink()
    (series.out / "cast.csv").write_text("mine")
    series.correct("name", "e1:1", "Bo")
    assert "Bo" in series.run().cast.names
    assert [path.read_text() for path in series.out.glob("facemil-store/set-aside-*/cast.csv")] == ["mine"]


def test_a_truncated_stamp_is_not_believed(series):
    tables = series.tables()
    for path in (series.out / "facemil-store/stamps").iterdir():
        path.write_text(path.read_text()[:10])
    series.method.calls()
    series.run()
    assert series.tables() == tables
    assert series.method.analysed() == []


def test_a_run_that_fails_at_the_start_leaves_the_folders_models(tmp_path, no_workers):
    (bad := tmp_path / "bad.mp4").write_text("?")
    with pytest.raises(VideoError):
        facemil.run(bad, tmp_path / "out", models="builtin")
    with pytest.raises(InputError):
        facemil.run(bad, tmp_path / "out", models="builtin", gallery=tmp_path / "nowhere")
    assert "models" not in read_index(tmp_path / "out")


def test_a_file_system_without_locks_is_named(series, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(StoreError, match=r"file system .* cannot lock"):
        series.run()


def modes(out):
    store = out / "facemil-store"
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in (store, *store.rglob("*"))}


def test_the_store_is_its_owners_alone_unless_the_folder_is_shared(series, tmp_path):
    assert modes(series.out) == {(True, 0o700), (False, 0o600)}
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o2770)
    series.run(out=shared)
    assert modes(shared) == {(True, 0o2770), (False, 0o660)}
    shared.chmod(0o755)
    with Folder(shared):
        assert modes(shared) == {(True, 0o700), (False, 0o600)}


def test_forget_leaves_nothing_of_an_episode_and_everything_of_the_others(series):
    series.method.key = "another model"
    series.run()
    series.correct("name", "e2:3", "Bo")  # through the episode that goes
    facemil.export_result(series.out, "json")
    before = facemil.load(series.out)
    face = before.episodes[1].footage.tracks.features[0].tobytes()

    def holding(content):
        return [path for path in series.out.rglob("*") if path.is_file() and content in path.read_bytes()]

    assert len(holding(face)) == 2
    shutil.rmtree(series.folder)
    for result in (facemil.forget(series.out, "e2"), facemil.load(series.out), series.correct()):
        assert result.rows("tracks") == before.rows("tracks")[:13]
    assert "Bo" in result.cast.names
    assert holding(face) == holding(b"secret") == holding(b"e2.mp4") == []
    assert list(series.out.glob("faces/*")) == [series.out / "faces/e1.csv"]
    assert not list(series.out.glob("exports/*"))
    assert len(facemil.forget(series.out, "e1").tracks) == 0
    assert not list(series.out.glob("facemil-store/*/*"))


def test_forget_reaches_an_episode_that_was_left_out(series):
    series.run(series.folder / "e1.mp4")
    with pytest.raises(InputError, match="also holds e2"):
        facemil.forget(series.out, "e1", "e3")
    facemil.forget(series.out, "e2")
    assert len(list(series.out.glob("facemil-store/footage/*"))) == 1


def test_a_forgotten_episode_may_come_back_to_its_corrections(series):
    before = series.correct("name", "e2:0", "Zed").rows("tracks")
    facemil.forget(series.out, "e2")
    assert [row["name"] for row in series.run().rows("tracks")] == [row["name"] for row in before]


@pytest.mark.parametrize(
    "call",
    [
        lambda series: facemil.run(3, series.out),
        lambda series: facemil.run(series.folder, None),
        lambda series: series.run(add="yes"),
        lambda series: series.run(language=3),
        lambda series: series.run(gallery=True),
        lambda series: series.run(method=None),
        lambda series: series.run(timeout="9"),
        lambda series: series.run(progress=True),
        lambda series: series.run(encoding=8),
        lambda series: series.correct(3),
        lambda series: series.correct("name", 0, None),
        lambda series: facemil.forget(series.out, 1),
        lambda series: facemil.load(None),
        lambda series: Editor(series.out).apply("name", 0, "Ann"),
    ],
)
def test_an_argument_of_a_wrong_type_is_an_input_error(series, call):
    with pytest.raises(InputError):
        call(series)


def test_a_file_that_is_linked_to_another_disk_is_never_left_half_written(series, tmp_path, monkeypatch):
    series.correct("name", "e1:1", "Bo")
    (disk := tmp_path / "disk").mkdir()
    linked = (series.out / "corrections.csv").rename(disk / "mine.csv")
    linked.chmod(0o640)
    (series.out / "corrections.csv").symlink_to(linked)
    before, rename = linked.read_bytes(), os.replace

    def rename_on_one_disk(source, target):
        if (Path(source).parent == disk) != (Path(target).parent == disk):
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        rename(source, target)

    def killed_halfway(source, target, **_):
        Path(target).write_bytes(Path(source).read_bytes()[:20])
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "rename", rename_on_one_disk)
    monkeypatch.setattr(os, "replace", rename_on_one_disk)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "copyfile", killed_halfway)
        series.correct("name", "e1:5", "Cy")
    assert linked.read_bytes() == before
    assert {"Bo", "Cy"} <= set(series.correct().cast.names)
    assert list(disk.iterdir()) == [linked] and b"Cy" in linked.read_bytes()
    assert stat.S_IMODE(linked.stat().st_mode) == 0o640
