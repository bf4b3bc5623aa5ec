"""Transcripts kept in a spreadsheet: a column of speakers and a column of text."""

import csv
import io
from collections.abc import Iterator
from itertools import zip_longest

from facemil._spreadsheet import DELIMITERS

HEADER_ROWS = 30
HEAD = 9999  # characters: enough to find the separator and the header
SPEAKER = {"speaker", "character", "name", "who", "role", "person", "char", "actor"}
TEXT = {"text", "line", "lines", "dialogue", "dialog", "utterance", "speech", "quote", "sentence", "words"}


def _split_rows(text: str) -> Iterator[list[list[str]]]:
    """The rows that are not empty, as each separator that a spreadsheet may have used would cut them."""
    head = text[:HEAD].split("\n")
    for separator in sorted(DELIMITERS, key=lambda mark: -sum(mark in line for line in head)):
        try:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
            yield [[" ".join(cell.split()) for cell in row] for row in reader if "".join(row).strip()]
        except csv.Error:  # an unclosed quotation mark ran on: not a table with this separator
            continue


def table_rows(text: str, *, headless: bool) -> list[tuple[str, str, str]]:
    """Each row's speaker, text and scene; no rows if this is no such table.

    With `headless`, a table without a header is read by what its columns hold.
    """
    for sample, rows in zip(_split_rows(text[:HEAD]), _split_rows(text), strict=False):
        for number, row in enumerate(sample[:HEADER_ROWS]):
            titles = [set(cell.casefold().replace("_", " ").split()) for cell in row]
            if (found := _by_header(titles, rows[number + 1 :])) is not None:
                return found
    return _by_content(next(_split_rows(text), [])) if headless else []


def _by_header(titles: list[set[str]], rows: list[list[str]]) -> list[tuple[str, str, str]] | None:
    short = [title if len(title) <= 2 and "id" not in title else set() for title in titles]
    speakers = [column for column, title in enumerate(short) if title & SPEAKER]
    texts = [column for column, title in enumerate(short) if title & TEXT and column not in speakers]
    if not (speakers and texts):
        return None
    columns = _columns(rows, len(titles))
    speaker = min(speakers, key=lambda column: not short[column] & {"speaker", "character"})
    words = max((columns[column] for column in texts), key=_letters)
    scenes = [columns[column] for column, title in enumerate(titles) if "scene" in title]
    return list(zip_longest(columns[speaker], words, scenes[0] if scenes else [], fillvalue=""))


def _by_content(rows: list[list[str]]) -> list[tuple[str, str, str]]:
    width = sorted(map(len, rows))[len(rows) // 4] if rows else 0
    columns = sorted(filter(_letters, _columns(rows, width)), key=_letters) if width > 1 else []
    if len(columns) < 2:
        return []
    speakers = max(columns[:-1], key=lambda column: len(set(column)))
    return [(speaker, words, "") for speaker, words in zip(speakers, columns[-1], strict=True)]


def _columns(rows: list[list[str]], width: int) -> list[list[str]]:
    """Cells beyond the last column belong to it: text is often typed with its commas unquoted."""
    columns = [[row[column] if column < len(row) else "" for row in rows] for column in range(width - 1)]
    return [*columns, [", ".join(filter(None, row[width - 1 :])) for row in rows]]


def _letters(column: list[str]) -> int:
    return sum(map(str.isalpha, "".join(column[:500])))
