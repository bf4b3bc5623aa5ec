"""Score a finished run against your own labels.

LABELS is a CSV file with the columns episode and name, and either track (as in tracks.csv) or time, x and y
(a point on the face). An optional column person tells apart the people who have no name.
"""

import argparse
import logging
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from facemil.errors import InputError

if TYPE_CHECKING:
    from facemil.evaluation import Evaluation

EXAMPLES = """\
facemil evaluate out labels.csv
facemil evaluate out labels.csv --plots"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="OUT", help="the output folder of a run")
    parser.add_argument("labels", type=Path, metavar="LABELS")
    parser.add_argument("--plots", action="store_true", help="also draw the papers' plots in OUT/evaluation")


def execute(arguments: argparse.Namespace) -> int:
    from facemil.corpus import load
    from facemil.corpus.folder import Folder
    from facemil.evaluation import evaluate

    if arguments.plots and find_spec("matplotlib") is None:
        raise InputError("--plots needs matplotlib: pip install 'facemil[plots]'")
    result = load(arguments.out)
    evaluation = evaluate(result, arguments.labels)
    print("\n\n".join(_sections(evaluation)))
    if arguments.plots:
        from facemil.evaluation.plots import plot_all

        with Folder(result.out) as folder, folder.writing(replaces="evaluation/") as write:
            for name, picture in plot_all(result, evaluation):
                write(f"evaluation/{name}.png", picture)
        logging.getLogger(__name__).info("the plots are in %s", arguments.out / "evaluation")
    return 0


def _sections(evaluation: "Evaluation") -> list[str]:
    counts = {"labels": len(evaluation.labels.track), "found": evaluation.found}
    measures = counts | evaluation.clustering._asdict()
    sections = [
        _table("Faces and people", list(measures.items())),
        _table("Names, refusing the least confident", _curve_rows(evaluation)),
        _table(
            "Confusion: a row for each true name, a column for each name given", _confusion_rows(evaluation)
        ),
    ]
    if cues := evaluation.cues:
        header = ("", *cues._fields[1:])
        sections.append(_table("The speaking cue, in tracks", [header, *zip(*cues, strict=True)]))
    return sections


def _curve_rows(evaluation: "Evaluation") -> list[tuple]:
    """The precision at each of the paper's recalls that the run reaches, and at the end of the curve."""
    from facemil.evaluation.scores import RECALLS

    curve = evaluation.curve
    points = set(zip(RECALLS, curve.at(RECALLS), strict=True))
    points.update(zip(curve.recall[-1:], curve.precision[-1:], strict=True))
    highest_recall = curve.recall.max(initial=0)
    reached = [(recall, precision) for recall, precision in points if recall <= highest_recall]
    return [("recall", "precision"), *sorted(reached)]


def _confusion_rows(evaluation: "Evaluation") -> list[tuple]:
    all_names, counts = evaluation.confusion
    names = [name or "(none)" for name in all_names]
    rows = [(name, *row) for name, row in zip(names, counts.astype(int), strict=True)]
    return [("", *names), *rows]


def _table(title: str, rows: list[tuple]) -> str:
    """The first column is aligned left, and the others right."""
    cells = [[_cell(value) for value in row] for row in rows]
    first_width, *widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [title]
    for first, *rest in cells:
        aligned = [first.ljust(first_width), *map(str.rjust, rest, widths)]
        lines.append("  " + "  ".join(aligned))
    return "\n".join(lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".replace("nan", "-")
    return "".join(filter(str.isprintable, str(value)))
