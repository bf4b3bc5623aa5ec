"""`facemil demo` and `facemil export`, on real runs."""

import csv
import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hand_made import outputs

import facemil
from facemil import demo
from facemil.cli import main
from facemil.errors import InputError


def test_screen_time_is_within_five_percent_of_the_truth(finished_run, episode):
    seconds = {row["name"]: row["seconds"] for row in finished_run.rows("cast")}
    assert seconds == pytest.approx({name: episode.seconds(name) for name in demo.ACTORS}, rel=0.05)


def test_a_renamed_person_keeps_their_lines_and_a_named_extra_gets_none(finished_run):
    names = np.array(
        [{"Nora": "Nora Vane", "": "Customer"}.get(name, name) for name in finished_run.cast.names], object
    )
    renamed = replace(finished_run, cast=replace(finished_run.cast, names=names))
    assert renamed.tables["cast"]["lines"].tolist() == finished_run.tables["cast"]["lines"].tolist()


def test_the_outputs_are_the_same_from_a_reopened_run(finished_run):
    for name, content in outputs(facemil.load(finished_run.out)).items():
        assert content == (finished_run.out / name).read_bytes(), name


def test_the_demo_names_its_cast_and_points_to_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "render_episode", partial(demo.render_episode, seconds=20))
    assert main(["demo", "-o", str(tmp_path)]) == 0
    assert str(tmp_path / "report.html") in capsys.readouterr().out
    with (tmp_path / "cast.csv").open(encoding="utf-8") as file:
        assert sorted(row["name"] for row in csv.DictReader(file)) == sorted(demo.ACTORS)


def test_the_demo_says_what_to_install(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(demo, "find_spec", lambda name: None)
    assert main(["demo", "-o", str(tmp_path / "out")]) == 2
    assert "facemil[demo]" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("options", [{"seconds": "60"}, {"seconds": 1}, {"seed": 0.5}, {"name": 1}])
def test_the_demo_names_a_wrong_argument(options, tmp_path):
    with pytest.raises(InputError, match=next(iter(options))):
        demo.render_episode(tmp_path, **options)


def test_export_replaces_its_own_files_and_no_others(run_folder, capsys):
    command, path = ["export", str(run_folder), "json"], run_folder / "exports" / "result.json"
    assert main(command) == main(command) == 0
    assert capsys.readouterr().out.splitlines() == [str(path)] * 2
    assert json.loads(path.read_bytes())["episodes"][0]["episode"] == "e01"
    path.write_text("mine")
    assert main(command) == 2
    assert "not written by facemil" in capsys.readouterr().err
    assert path.read_text() == "mine"


def test_find_prints_the_moments_that_the_truth_has(finished_run, episode, capsys):
    assert main(["find", str(finished_run.out), "--with", "nora", "--speaking", "Nora"]) == 0
    header, *rows = csv.reader(capsys.readouterr().out.splitlines())
    assert header == ["episode", "start", "end"]
    truth = [(line.start, line.end) for line in episode.lines if line.speaker == "Nora"]
    assert np.array([row[1:] for row in rows], float) == pytest.approx(np.array(truth), abs=0.1)
    assert main(["find", str(finished_run.out), "--with", "Zed"]) == 2
    assert "'Zed' is no name" in capsys.readouterr().err


def test_the_clips_are_those_that_find_gives(finished_run, run_folder, capsys):
    assert main(["export", str(run_folder), "clips", "--with", "Felix", "--speaking", "Felix"]) == 0
    moments = finished_run.find("Felix", speaking="Felix")
    folder = run_folder / "exports" / "clips" / "with-Felix-speaking-Felix"
    expected = [folder / f"e01_{moment['start']:09.3f}.mp4" for moment in moments]
    assert capsys.readouterr().out.splitlines() == list(map(str, expected))
    assert expected and sorted(folder.iterdir()) == expected


def test_export_from_python(run_folder):
    (path,) = facemil.export_result(run_folder, "vtt", episodes="e01")
    assert "<v Nora>Somebody has moved" in path.read_text("utf-8")


def test_export_from_a_folder_with_no_run_leaves_it_alone(tmp_path):
    assert main(["export", str(tmp_path), "json"]) == 2
    assert not list(tmp_path.iterdir())
