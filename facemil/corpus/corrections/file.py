"""corrections.csv: its columns, and how it is read, added to and shortened. docs/corpora.md describes it."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from facemil._spreadsheet import guarded, parse_sheet, read_number, with_point
from facemil._text import MAX_BYTES, is_certain, read_encoded
from facemil.errors import InputError

FILE = "corrections.csv"
TYPED_COLUMNS = (
    *("action", "episode", "time", "x", "y", "name", "until"),
    *("other_episode", "other_time", "other_x", "other_y"),
)
COLUMNS = (*TYPED_COLUMNS, "fingerprint", "other_fingerprint", "undo_step")  # only commands fill these
TIME_COLUMNS = ("time", "until", "other_time")
ACTIONS = (
    *("name", "name track", "move", "merge", "split"),
    *("ignore", "ignore track", "confirm", "confirm track", "skip"),
)
EVERY_EPISODE = "*"
FINGERPRINT_DIGITS = 16
CACHED_ROWS = 1 << 15
PIXELS_WITH_THOUSANDS = re.compile(r"[1-9][.,]\d{3}")  # as a fraction, it would lie at the picture's edge
FINGERPRINT_CELL = re.compile(rf"(?P<episode>.*)#(?P<digits>[0-9a-f]{{{FINGERPRINT_DIGITS}}})")

Row = dict[str, str]  # cells by column


class Spot(NamedTuple):
    """Where a row points."""

    episode: str
    time: float
    x: float  # NaN if not given
    y: float
    fingerprint: str = ""  # the start of the video's; "" if the row names the episode only by its id


@dataclass(frozen=True)
class Correction:
    """One row of the file."""

    where: str  # the file and the line, for messages
    cells: Row  # as typed, but with decimal points
    action: str
    spots: tuple[Spot, ...] = field(compare=False)  # one, or two with the `other_` columns
    name: str = field(compare=False)
    until: float = field(compare=False)

    @cached_property
    def meaning(self) -> str:
        """Text that stays the same when a spreadsheet saves the row in another form."""
        return repr((self.name, self.until, self.target))

    @cached_property
    def target(self) -> str:
        """The part of `meaning` that stays when the user retypes the name: the action and the spots."""
        # A spreadsheet drops the zero of the episode 01.
        spots = [
            (spot.fingerprint or spot.episode.lstrip("0"), spot.time, spot.x, spot.y) for spot in self.spots
        ]
        return repr((self.action, spots))


def keys_of(corrections: Iterable[Correction]) -> list[str]:
    """A lasting key for each correction. Rows with the same meaning are numbered."""
    counts: Counter[str] = Counter()
    keys = []
    for correction in corrections:
        counts[correction.meaning] += 1
        keys.append(f"{correction.meaning} {counts[correction.meaning]}")
    return keys


def fingerprint_cell(episode: str, fingerprint: str) -> str:
    """Ties a row to a video. It repeats the episode, so that it lapses if the user types another one."""
    return f"{episode}#{fingerprint[:FINGERPRINT_DIGITS]}"


def is_like(typed: str, id: str) -> bool:
    """Whether a cell may mean this episode. Spreadsheets drop the zero of 01, and people omit a folder."""
    is_its_end = f"/{id.casefold()}".endswith(f"/{typed.casefold()}")
    return is_its_end or (typed.isdecimal() and id.isdecimal() and int(typed) == int(id))


def parse(where: str, row: Mapping[str, str], delimiter: str = ",") -> Correction:
    """Check one row. Raises InputError, which starts with `where`."""
    return _parse(where, frozenset((column, cell) for column, cell in row.items() if cell), delimiter)


@lru_cache(CACHED_ROWS)  # a command meets each row twice: in the store, and in the file
def _parse(where: str, filled: frozenset[tuple[str, str]], delimiter: str) -> Correction:
    cells = dict.fromkeys(COLUMNS, "") | dict(filled)
    name = cells["name"] = " ".join(unicodedata.normalize("NFC", cells["name"]).split())
    action = cells["action"] = " ".join(cells["action"].lower().replace("_", " ").split())
    if action not in ACTIONS:
        raise InputError(f"{where}: the action must be one of {', '.join(ACTIONS)}, not {action!r}")

    def need(*columns: str) -> None:
        for column in columns:
            if not cells[column]:
                raise InputError(f"{where}: {action} needs a value under {column}")

    def number(column: str, default: float = math.nan) -> float:
        if not cells[column]:
            return default
        if column not in TIME_COLUMNS and PIXELS_WITH_THOUSANDS.fullmatch(cells[column]):
            cells[column] = cells[column].replace(".", "").replace(",", "")
        cells[column] = with_point(cells[column], delimiter, f"{where}: {column}")
        return read_number(cells[column], delimiter, where)

    def spot(prefix: str) -> Spot:
        need(f"{prefix}time")
        if cells[f"{prefix}x"] or cells[f"{prefix}y"]:
            need(f"{prefix}x", f"{prefix}y")
        episode = cells[f"{prefix}episode"] or cells["episode"]
        tie = FINGERPRINT_CELL.fullmatch(cells[f"{prefix}fingerprint"])
        fingerprint = tie["digits"] if tie and is_like(episode, tie["episode"]) else ""
        return Spot(episode, number(f"{prefix}time"), number(f"{prefix}x"), number(f"{prefix}y"), fingerprint)

    need("episode")
    has_other = any(cells[f"other_{column}"] for column in ("episode", "time", "x", "y"))
    if action.startswith("name") or (action == "move" and not has_other):
        need("name")
    has_two_spots = action == "merge" or (action in ("split", "move") and has_other)
    spots = (spot(""), spot("other_")) if has_two_spots else (spot(""),)
    until = number("until", math.inf)
    if action == "skip":
        if cells["x"] or name:  # else a slip of one column would leave out the rest of the episode
            raise InputError(f"{where}: skip takes no place or name; its end goes under until")
        if until <= spots[0].time:
            raise InputError(f"{where}: until ({cells['until']}) must be later than time ({cells['time']})")
    return Correction(where, cells, action, spots, name, until)


@dataclass(frozen=True)
class CorrectionsFile:
    """A file as it was read. A changed copy keeps all else that it holds, such as the user's own columns."""

    path: Path
    content: bytes | None = None  # None if there is no such file
    text: str = ""
    encoding: str = "utf-8"
    delimiter: str = ","
    columns: tuple[str, ...] = ()  # of its last header
    corrections: tuple[Correction, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "CorrectionsFile":
        content = _content(path)
        text, encoding = read_encoded(path)
        sheet = parse_sheet(text, path, "action", COLUMNS)
        corrections = tuple(parse(where, row, sheet.delimiter) for where, row in sheet.rows)
        text = text.rstrip("\n") + "\n"
        return cls(path, content, text, encoding, sheet.delimiter, tuple(sheet.columns), corrections)

    def reread(self) -> "CorrectionsFile":
        """The file as it is now, which may be missing. That is this same object if nothing has changed."""
        content = _content(self.path)
        if content == self.content:
            return self
        return CorrectionsFile(self.path) if content is None else self.read(self.path)

    def with_extra(self, extra: Path | None) -> tuple[Correction, ...]:
        """This file's corrections, then those of the `extra` file that a run was given."""
        if extra is None or extra == self.path:
            return self.corrections
        if not extra.exists():
            raise InputError(
                f"the folder's corrections {extra} are gone: put them back, or run with --no-corrections"
            )
        return self.corrections + self.read(extra).corrections

    def with_rows(self, rows: Sequence[Row]) -> "CorrectionsFile":
        """A copy with `rows` at its end, as one step for `undo`."""
        text, columns = self._with_every_column()
        steps = [correction.cells["undo_step"] for correction in self.corrections]
        step = 1 + max((int(step) for step in steps if step.isdecimal()), default=0)
        first_line = text.count("\n") + 1
        added = [parse("the correction", row | {"undo_step": str(step)}) for row in rows]
        added = [
            replace(each, where=f"{self.path}, line {line}") for line, each in enumerate(added, first_line)
        ]
        text += self._lines([self._cell(each, column) for column in columns] for each in added)
        return replace(self._with_text(text), columns=columns, corrections=(*self.corrections, *added))

    def without_last_step(self) -> "CorrectionsFile":
        """A copy without the rows of the last command, or without the last row if the user typed it."""
        if not self.corrections:
            raise InputError(f"there is nothing to undo: {self.path} holds no correction")
        step = self.corrections[-1].cells["undo_step"]
        kept = len(self.corrections) - 1
        while step and kept and self.corrections[kept - 1].cells["undo_step"] == step:
            kept -= 1
        dropped = {correction.where for correction in self.corrections[kept:]}
        text = "".join(text for where, text, _ in self._records() if where not in dropped)
        return replace(self._with_text(text), corrections=self.corrections[:kept])

    def _with_every_column(self) -> tuple[str, tuple[str, ...]]:
        """The text and its columns: with a longer header, or with a second one after the user's own."""
        missing = tuple(column for column in COLUMNS if column not in self.columns)
        if not missing:
            return self.text, self.columns
        if not set(TYPED_COLUMNS) <= set(self.columns):
            return self.text + self._lines([COLUMNS]), COLUMNS
        records = self._records()
        rows = {correction.where for correction in self.corrections}
        headers = [
            number
            for number, (where, _, cells) in enumerate(records)
            if where not in rows and "action" in (cell.strip().lower() for cell in cells)
        ]
        texts = [text for _, text, _ in records]
        texts[headers[-1]] = texts[headers[-1]].removesuffix("\n") + self.delimiter + self._lines([missing])
        return "".join(texts), self.columns + missing

    def _records(self) -> list[tuple[str, str, list[str]]]:
        """Where each record of the text ends, its text and its cells. A record may take several lines."""
        lines = io.StringIO(self.text).readlines()
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
        records, start = [], 0
        for cells in reader:
            end = reader.line_num
            records.append((f"{self.path}, line {end}", "".join(lines[start:end]), cells))
            start = end
        return records

    def _cell(self, correction: Correction, column: str) -> str:
        """A spreadsheet that saves with semicolons has a decimal comma, and would read 15.967 as 15967."""
        cell = correction.cells.get(column, "")
        return cell.replace(".", ",") if self.delimiter == ";" and column in TIME_COLUMNS else cell

    def _lines(self, rows: Iterable[Sequence[str]]) -> str:
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self.delimiter, lineterminator="\n")
        writer.writerows([guarded(cell) for cell in row] for row in rows)
        return text.getvalue()

    def _with_text(self, text: str) -> "CorrectionsFile":
        # The mark tells a spreadsheet that it is UTF-8. A guessed code page stays, in case it is wrong.
        encoding = "utf-8-sig" if is_certain(self.text, self.encoding) else self.encoding
        try:
            return replace(self, content=text.encode(encoding), text=text, encoding=encoding)
        except UnicodeError:
            message = f"{self.path} cannot hold these letters: save it as UTF-8, and try again"
            raise InputError(message) from None


def _content(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
