"""Transcripts kept in a spreadsheet: a column of speakers, a column of text, and perhaps one of scenes."""

import csv
from collections import Counter
from itertools import islice
from typing import NamedTuple

from facemil._spreadsheet import MAX_TITLE_ROWS, find_delimiter, split_rows
from facemil.dialogue.speakers import Candidate, Label, Place, find_labels
from facemil.dialogue.text import fold
from facemil.dialogue.transcripts.speeches import PARAMS, SCENE_HEADING, Speech

SPEAKER_TITLES = {"speaker", "character", "name", "who", "role", "person", "char", "actor"}
SUREST_SPEAKER_TITLES = {"speaker", "character"}
TEXT_TITLES = {
    "text", "line", "lines", "dialogue", "dialog", "utterance", "speech", "quote", "sentence", "words",
}  # fmt: skip


class _Header(NamedTuple):
    """Column numbers."""

    speaker: int
    texts: list[int]  # all that may hold the text: `line` may also be a number
    scene: int | None


def table_speeches(text: str, *, needs_header: bool) -> list[Speech]:
    """Return a speech for each row, or none if the text is no such table.

    Unless `needs_header`, a table with no known header is read by what its columns hold.
    """
    delimiter = find_delimiter(text, lambda cells: _parse_header(cells) is not None)
    remaining = ([" ".join(cell.split()) for cell in cells] for _, cells in split_rows(text, delimiter))
    rows = []
    try:
        for row in islice(remaining, MAX_TITLE_ROWS + 1):
            if header := _parse_header(row):
                return _by_header(header, _columns(list(remaining), len(row)))
            rows.append(row)
        return [] if needs_header else _by_content([*rows, *remaining])
    except csv.Error:  # a quotation mark that is never closed: this is prose
        return []


def _parse_header(cells: list[str]) -> _Header | None:
    titles = [set(cell.casefold().replace("_", " ").split()) for cell in cells]
    short = {column: title for column, title in enumerate(titles) if len(title) <= 2 and "id" not in title}
    speakers = [column for column, title in short.items() if title & SPEAKER_TITLES]
    texts = [column for column, title in short.items() if title & TEXT_TITLES and column not in speakers]
    if not speakers or not texts:
        return None
    speaker = max(speakers, key=lambda column: bool(titles[column] & SUREST_SPEAKER_TITLES))
    scene = next((column for column, title in enumerate(titles) if "scene" in title), None)
    return _Header(speaker, texts, scene)


def _by_header(header: _Header, columns: list[list[str]]) -> list[Speech]:
    texts = max((columns[column] for column in header.texts), key=_count_letters)
    scenes = None if header.scene is None else columns[header.scene]
    return _speeches(columns[header.speaker], texts, scenes)


def _by_content(rows: list[list[str]]) -> list[Speech]:
    """The text has most letters. Of the other columns with letters, the speakers' varies most."""
    width = sorted(map(len, rows))[len(rows) // 4] if rows else 0
    if width < 2:
        return []
    columns = sorted(filter(_count_letters, _columns(rows, width)), key=_count_letters)
    if len(columns) < 2:
        return []
    *others, texts = columns
    return _speeches(max(others, key=lambda column: len(set(column))), texts, None)


def _columns(rows: list[list[str]], width: int) -> list[list[str]]:
    """Cells beyond the last column belong to it: text is often typed with its commas unquoted."""
    columns = [[row[column] if column < len(row) else "" for row in rows] for column in range(width - 1)]
    last_column = [", ".join(filter(None, row[width - 1 :])) for row in rows]
    return [*columns, last_column]


def _count_letters(column: list[str]) -> int:
    return sum(map(str.isalpha, "".join(column[: PARAMS.sample_rows])))


def _speeches(speakers: list[str], texts: list[str], scenes: list[str] | None) -> list[Speech]:
    """A scene starts where the column of scenes changes, or at a row that is a heading."""
    candidates = [Candidate(speaker.rstrip(":"), Place.FIELD) for speaker in speakers]
    labels = find_labels(Counter(candidates))
    speeches = []
    scene, scene_name = 1, ""
    for speaker, text, cell in zip(candidates, texts, scenes or [""] * len(texts), strict=True):
        is_heading = SCENE_HEADING.match(speaker.text or text)
        if is_heading or fold(cell) not in ("", scene_name):
            scene, scene_name = scene + 1, fold(cell) or scene_name
        if not is_heading:
            speeches.append(Speech(labels.get(speaker, Label("")), scene, [text]))
    return speeches
