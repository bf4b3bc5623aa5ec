"""CSV for spreadsheets: written so that text stays text, and read as people really save it."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import islice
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
MAX_TITLE_ROWS = 50  # above the header
SAMPLE_LINES = 200  # that show the delimiter of a table with no header
COMMENT = re.compile(r"#(\s|$)")
NUMBER = re.compile(r"-?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d\d?)?")
CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d+)?)")
# As in `1 234`, `1,234.5` and `1.234,5`, where it cannot be a decimal mark.
THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)(?:\s(?=\d{3}\b)|,(?=\d{3}\.)|\.(?=\d{3},))")
AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Sheet:
    """The rows of a CSV file that a user wrote."""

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
        as_cell = cache(_text)  # ids and names repeat on many rows
        return [as_cell(value) if isinstance(value, str) else value for value in values.tolist()]
    return (rounded(values) if values.dtype.kind == "f" else values).tolist()


def _text(value: str) -> str:
    # Older Pythons leave a carriage return unquoted, where it would start a new row.
    return guarded(value).replace("\r\n", "\n").replace("\r", "\n")


def split_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the stripped cells of each row that is not empty. May raise csv.Error."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for record in reader:
        cells = [cell.strip() for cell in record]
        if any(cells):
            yield reader.line_num, cells


def find_delimiter(text: str, is_header: Callable[[list[str]], bool]) -> str:
    """Return the delimiter that makes one of the first rows a header, or else the one on most lines.

    `csv.Sniffer` will not do: a title above the header, or commas in the text, mislead it.
    """
    for delimiter in DELIMITERS:
        if _has_header(text, delimiter, is_header):
            return delimiter
    first_lines = text.split("\n", SAMPLE_LINES)[:SAMPLE_LINES]
    return max(DELIMITERS, key=lambda delimiter: sum(delimiter in line for line in first_lines))


def has_column(text: str, title: str) -> bool:
    """Whether one of the first rows is a header with this column."""
    return any(
        _has_header(text, delimiter, lambda cells: title in _titles(cells)) for delimiter in DELIMITERS
    )


def _has_header(text: str, delimiter: str, is_header: Callable[[list[str]], bool]) -> bool:
    rows = (cells for _, cells in split_rows(text, delimiter) if not COMMENT.match(cells[0]))
    try:
        return any(map(is_header, islice(rows, MAX_TITLE_ROWS + 1)))
    except csv.Error:
        return False


def read_sheet(path: Path, required: str, known: Collection[str]) -> Sheet:
    """Read a CSV file, as `parse_sheet` reads its text."""
    return parse_sheet(read_text(path), path, required, known)


def parse_sheet(text: str, path: Path, required: str, known: Collection[str]) -> Sheet:
    """Return the rows below the header, which is the first row that names the `required` column.

    Empty rows, rows that start with "# " and columns that are not `known` are passed over. `path` is used
    in messages. Raises InputError if there is no header, or a row does not fit it.
    """
    delimiter = find_delimiter(text, lambda cells: required in _titles(cells))
    columns: list[str] = []
    rows = []
    for where, cells in _sheet_rows(text, delimiter, path):
        titles = _titles(cells)
        # Files that were joined end to end have a header each.
        only_titles = not columns or {*titles} <= {*known, *columns, ""}
        if required in titles and only_titles:
            if repeated := [name for name in known if titles.count(name) > 1]:
                raise InputError(f"{where} has two columns named {repeated[0]}: remove one")
            columns = titles
        elif columns:
            rows.append((where, _row(where, cells, columns, known)))
    if not columns:
        raise InputError(f"{path} has no header row with the column {required!r}; use {','.join(known)}")
    return Sheet(delimiter, columns, rows)


def _titles(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def _sheet_rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[str, list[str]]]:
    line = 0
    try:
        for line, cells in split_rows(text, delimiter):
            if not COMMENT.match(cells[0]):
                yield f"{path}, line {line}", [unguarded(cell) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: not CSV ({error})") from error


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
    """Return the value of a number, or the seconds of a time such as 1:30.5. See `with_point`."""
    parts = with_point(typed, delimiter, where).split(":")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))


def with_point(typed: str, delimiter: str, where: str) -> str:
    """Rewrite a typed number or time with a decimal point and no thousands separator.

    `delimiter` is that of its sheet, and `where` names its cell in messages. Raises InputError if the text
    is no number, or could be either of two.
    """
    text = THOUSANDS_SEPARATOR.sub("", typed)
    # Spreadsheets use semicolons where the comma is the decimal mark.
    if AMBIGUOUS.fullmatch(text) and delimiter != ";":
        raise InputError(f"{where} is {text}: write {text.replace(',', '')} or {text.replace(',', '.')}")
    if not (NUMBER.fullmatch(text) or CLOCK.fullmatch(text)):
        raise InputError(f"{where} is {typed!r}: write a number such as 90.5, or a time such as 1:30.5")
    return text.replace(",", ".")
