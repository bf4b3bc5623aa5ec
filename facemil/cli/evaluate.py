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
    from facemil.evaluation.scores import RECALLS

    faces = {"labels": len(evaluation.labels.track), "found": evaluation.found}
    curve, (everyone, counts) = evaluation.curve, evaluation.confusion
    points = [
        *zip(RECALLS, curve.at(RECALLS), strict=True),
        *zip(curve.recall[-1:], curve.precision[-1:], strict=True),
    ]
    reached = sorted({point for point in points if point[0] <= curve.recall.max(initial=0)})
    names = [name or "(none)" for name in everyone]
    sections = [
        _table("Faces and people", [*(faces | evaluation.clustering._asdict()).items()]),
        _table("Names, refusing the least confident", [("recall", "precision"), *reached]),
        _table(
            "Confusion: a row for each true name, a column for each name given",
            [("", *names), *((name, *row) for name, row in zip(names, counts.astype(int), strict=True))],
        ),
    ]
    if cues := evaluation.cues:
        sections.append(
            _table("The speaking cue, in tracks", [("", *cues._fields[1:]), *zip(*cues, strict=True)])
        )
    return sections


def _table(title: str, rows: list[tuple]) -> str:
    cells = [[_cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells)
    return "\n  ".join([title, *lines])


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".replace("nan", "-")
    return "".join(filter(str.isprintable, str(value)))
