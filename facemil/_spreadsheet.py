"""CSV for spreadsheets: written so that text stays text, and read as people really save it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._text import read_text
from facemil.errors import InputError

DECIMALS = 3
# Text that already starts with apostrophes gets one more, so that `unguarded` undoes `guarded` exactly.
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")
DELIMITERS = ",;\t|"
MOST_TITLE_ROWS = 50
NUMBER = re.compile(r"-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d\d?)?")
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
SEPARATOR = re.compile(r"(?<=\d)(?:\s(?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")  # of thousands, for certain
AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Sheet:
    delimiter: str
    columns: list[str]  # of the last header
    rows: list[tuple[str, dict[str, str]]]  # where each row is, for messages, and its cells by column


def guarded(text: str) -> str:
    """`text`, behind an apostrophe if a spreadsheet would take it for a formula."""
    return f"'{text}" if FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """The text that `guarded` was given."""
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def rounded(values: NDArray) -> NDArray:
    """Floats as every output gives them: to the millisecond, and never -0.0."""
    return values.astype(np.float64).round(DECIMALS) + 0.0


def csv_bytes(table: Mapping[str, ArrayLike]) -> bytes:
    """The named columns as UTF-8 CSV. None is an empty cell."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(table)
    writer.writerows(zip(*map(_cells, table.values()), strict=True))
    return text.getvalue().encode(errors="backslashreplace")


def _cells(column: ArrayLike) -> list[Any]:
    values = np.asarray(column)
    if values.dtype.kind in "OU":
        return [_text(value) if isinstance(value, str) else value for value in values.tolist()]
    return (rounded(values) if values.dtype.kind == "f" else values).tolist()


def _text(value: str) -> str:
    # Older Pythons leave a carriage return unquoted, where it would start a new row.
    return guarded(value).replace("\r\n", "\n").replace("\r", "\n")


def read_sheet(path: Path, required: str, known: Collection[str]) -> Sheet:
    return parse_sheet(read_text(path), path, required, known)


def parse_sheet(text: str, path: Path, required: str, known: Collection[str]) -> Sheet:
    """The rows below the header, which is the first row that names the `required` column.

    Empty rows and rows that start with "# " are passed over, and so are columns that are not `known`.
    """
    for delimiter in DELIMITERS:
        columns: list[str] = []
        rows = []
        for number, (where, cells) in enumerate(_records(text, delimiter, path)):
            titles = [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]
            # Files that were joined end to end have a header each.
            if required in titles and (not columns or {*titles} <= {*known, *columns, ""}):
                if twice := [name for name in known if titles.count(name) > 1]:
                    raise InputError(f"{where} has two columns named {twice[0]}: remove one")
                columns = titles
            elif columns:
                rows.append((where, _row(where, cells, columns, known)))
            elif number > MOST_TITLE_ROWS:
                break
        if columns:
            return Sheet(delimiter, columns, rows)
    raise InputError(f"{path} has no header row with the column {required!r}; use {','.join(known)}")


def _records(text: str, delimiter: str, path: Path) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for record in reader:
            cells = [unguarded(cell.strip()) for cell in record]
            if any(cells) and not re.match(r"#(\s|$)|```", cells[0]):
                yield f"{path}, line {reader.line_num}", cells
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: not CSV ({error})") from error


def _row(where: str, cells: list[str], columns: list[str], known: Collection[str]) -> dict[str, str]:
    if any(cells[len(columns) :]):
        raise InputError(f"{where} has more cells than the header: put text that holds a comma in quotes")
    given = dict(zip(columns, cells, strict=False))
    if "\0" in "".join(cells):
        raise InputError(f"{where} is not text: save the file again as CSV")
    if any("\n" in given.get(name, "") for name in known):
        raise InputError(f"{where} has a cell with a line break: is a closing quotation mark missing?")
    return {name: given.get(name, "") for name in known}


def read_number(typed: str, delimiter: str, where: str) -> float:
    """A number, or a time on a clock in seconds, as it was typed in a sheet with this delimiter."""
    parts = with_point(typed, delimiter, where).split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))


def with_point(typed: str, delimiter: str, where: str) -> str:
    """A number, or a time on a clock, with a decimal point and no thousands separator."""
    text = SEPARATOR.sub("", typed)
    # Spreadsheets use semicolons where the comma is the decimal mark.
    if AMBIGUOUS.fullmatch(text) and delimiter != ";":
        raise InputError(f"{where} is {text}: write {text.replace(',', '')} or {text.replace(',', '.')}")
    if not (NUMBER.fullmatch(text) or CLOCK.fullmatch(text)):
        raise InputError(f"{where} is {typed!r}: write a number such as 90.5, or a time such as 1:30.5")
    return text.replace(",", ".")
