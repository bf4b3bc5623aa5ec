import shutil

import numpy as np
import pytest

from facemil.cli import main
from facemil.errors import InputError
from facemil.evaluation import evaluate, plots


def test_labels_by_track_as_a_spreadsheet_saves_them(finished_run, tmp_path):
    path, names = tmp_path / "labels.csv", finished_run.cast.names
    rows = [f" {name.upper()};{track}" for track, name in enumerate(names)]
    path.write_text("\r\n".join(["Name;Track", *rows, ""]), encoding="utf-8-sig")
    evaluation = evaluate(finished_run, path)
    assert evaluation.found == 1 and np.trace(evaluation.confusion.counts) == len(names)
    for text, cause in [
        ("name,track\nNora,999", "line 2: there is no track 999"),
        ("name,time\nNora,1", "needs a track"),
        ("name,time,x,y\nNora,soon,1,1", "time is 'soon'"),
        ("episode,name,track\ne09,Nora,0", "which are e01"),
    ]:
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            evaluate(finished_run, path)
    path.write_text("name,time,x,y\nNora,999,1,1")
    assert evaluate(finished_run, path).found == 0


def test_the_command_prints_every_table_and_draws_four_plots(finished_run, labels, tmp_path, capsys):
    labels.write_text(labels.read_text().replace("Ivo", r"$\Ivo$"))
    out = shutil.copytree(finished_run.out, tmp_path / "out")
    assert main(["evaluate", str(out), str(labels), "--plots"]) == 0
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("bcubed_f", "nmi", "precision", "Confusion", "coverage", "Nora"))
    assert [path.read_bytes()[1:4] for path in (out / "evaluation").iterdir()] == [b"PNG"] * 4


def test_arguments_of_a_wrong_type_are_named(season, tmp_path):
    for function, arguments, word in [
        (evaluate, (tmp_path, "labels.csv"), "result"),
        (evaluate, (season, [1]), "labels"),
        (plots.edge_change_ratio, ([0, 1], "high", []), "ratios"),
        (plots.manifold_space, ([[0, 1]], ["Ann"]), "points"),
        (plots.precision_recall, ([0.5],), "curves"),
        (plots.confusion_matrix, (None,), "confusion"),
    ]:
        with pytest.raises(InputError, match=word):
            function(*arguments)
