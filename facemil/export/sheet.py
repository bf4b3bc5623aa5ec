"""CSV whose text stays text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

DECIMALS = 3
# Text that already starts with apostrophes gets one more, so that `unguarded` undoes `guarded` exactly.
FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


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
