"""Accuracy and whole-process CPU time of `facemil run` on one thread, beside the rival pipeline."""

import argparse
import sys
from pathlib import Path

from benchmarks.runs import evaluation_data, print_header, print_row, scorer, timed

FIGURES = "found", "cast_f", "named", "precision", "props", "cut_f1"

parser = argparse.ArgumentParser(prog="python -m benchmarks.pipeline", description=__doc__)
parser.add_argument("sets", nargs="+", type=Path, help="folders of episodes, each with truth/")
parser.add_argument("-o", "--out", type=Path, required=True, help="a new folder for the runs")
parser.add_argument("--rival", metavar="PYTHON", help="an interpreter that has the rival's packages")
arguments = parser.parse_args()
data = evaluation_data()
arguments.out.mkdir(parents=True)


def with_plain_transcripts(folder: Path) -> Path:
    """The rival reads only `Name: text`."""
    from facemil._text import read_text
    from facemil.dialogue.transcripts.documents import page_text

    copy = arguments.out / f"{folder.name}-plain"
    copy.mkdir()
    for file in folder.glob("*.*"):
        if file.suffix == ".html":
            (copy / f"{file.stem}.txt").write_text(page_text(read_text(file)), encoding="utf-8")
        else:
            (copy / file.name).symlink_to(file.resolve())
    return copy


print_header("Set", "Pipeline", *FIGURES, "CPU", "Ratio", "Memory")
for folder in arguments.sets:
    ours = [sys.executable, "-m", "facemil", "run", folder, "--jobs=1", "--threads=1", "-q", "--models"]
    commands = {"sface": [*ours, data / "data/models", "-o"], "builtin": [*ours, "builtin", "-o"]}
    if arguments.rival:
        rival = [arguments.rival, data / "tools/baseline.py", with_plain_transcripts(folder)]
        commands = {"rival": rival} | commands
    costs = {}
    for name, command in commands.items():
        out = arguments.out / f"{folder.name}-{name}"
        costs[name] = cost = timed(*command, out)
        scores = scorer()["score"](out, folder / "truth")
        cells = [f"{scores[figure]:.3f}" if figure in scores else "" for figure in FIGURES]
        ratio = f"{costs['rival'].cpu / cost.cpu:.1f}x" if arguments.rival else ""
        cells += [f"{cost.cpu:.1f} s", ratio, f"{cost.megabytes:.0f} MB"]
        print_row(folder.name, name, *cells)
