"""The corrections file. docs/corpora.md describes it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facemil._spreadsheet import read_number, read_sheet, with_point
from facemil.errors import InputError
from facemil.result.anchors import CORRECTION_COLUMNS

FILE = "corrections.csv"
ACTIONS = ("name", "name track", "merge", "split", "ignore", "ignore track", "skip")
EVERY_EPISODE = "*"


class Spot(NamedTuple):
    episode: str
    time: float
    x: float  # NaN if not given
    y: float


@dataclass(frozen=True)
class Correction:
    where: str
    cells: Mapping[str, str]  # as typed, but with decimal points
    action: str
    spots: tuple[Spot, ...]
    name: str
    until: float


def read_corrections(out: Path, extra: Path | None) -> list[Correction]:
    """The output folder's own file, if it has one, then the `extra` file."""
    paths = [out / FILE] if (out / FILE).exists() and extra != out / FILE else []
    sheets = [read_sheet(path, "action", CORRECTION_COLUMNS) for path in paths + ([extra] if extra else [])]
    return [parse(where, row, sheet.delimiter) for sheet in sheets for where, row in sheet.rows]


def parse(where: str, row: Mapping[str, str], delimiter: str = ",") -> Correction:
    cells = dict.fromkeys(CORRECTION_COLUMNS, "") | dict(row)
    cells["name"] = " ".join(cells["name"].split())
    action = cells["action"] = " ".join(cells["action"].lower().replace("_", " ").split())
    if action not in ACTIONS:
        raise InputError(f"{where}: the action must be one of {', '.join(ACTIONS)}, not {action!r}")

    def need(*columns: str) -> None:
        if missing := [column for column in columns if not cells[column]]:
            raise InputError(f"{where}: {action} needs a value under {missing[0]}")

    def number(column: str, default: float = math.nan) -> float:
        if not cells[column]:
            return default
        cells[column] = with_point(cells[column], delimiter, f"{where}: {column}")
        return read_number(cells[column], delimiter, where)

    def spot(prefix: str) -> Spot:
        need(f"{prefix}time")
        if cells[f"{prefix}x"] or cells[f"{prefix}y"]:
            need(f"{prefix}x", f"{prefix}y")
        episode = cells[f"{prefix}episode"] or cells["episode"]
        return Spot(episode, *(number(prefix + column) for column in ("time", "x", "y")))

    need("episode")
    if action.startswith("name"):
        need("name")
    has_other = any(value for column, value in cells.items() if column.startswith("other_"))
    of_two = action == "merge" or (action == "split" and has_other)
    spots = (spot(""), spot("other_")) if of_two else (spot(""),)
    until = number("until", math.inf)
    if action == "skip":
        if cells["x"] or cells["name"]:  # else a slip of one column would leave out the rest of the episode
            raise InputError(f"{where}: skip takes no place or name; its end goes under until")
        if until <= spots[0].time:
            raise InputError(f"{where}: until ({cells['until']}) must be later than time ({cells['time']})")
    return Correction(where, cells, action, spots, cells["name"], until)
