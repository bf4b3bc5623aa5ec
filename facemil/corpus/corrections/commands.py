"""`facemil correct`: from the ids in the tables to lasting rows of the corrections file."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from facemil._spreadsheet import guarded, read_sheet
from facemil._text import is_certain, read_encoded
from facemil.corpus import latest
from facemil.corpus.corrections import file as corrections
from facemil.corpus.folder import Folder, replacing
from facemil.corpus.latest import write_results
from facemil.corpus.paths import absolute
from facemil.errors import InputError, StoreError
from facemil.export import OUTPUT_FILES
from facemil.method import Method, make_method
from facemil.result import Result
from facemil.result.anchors import CORRECTION_COLUMNS, anchor

USAGES = {
    "name": "WHO NAME",
    "merge": "WHO WHO...",
    "split": "EPISODE:TRACK [EPISODE:TRACK]",
    "ignore": "WHO...",
    "skip": "EPISODE FROM [UNTIL]",
}
Row = dict[str, str]


def correct(
    out: str | os.PathLike[str], action: str | None = None, *values: object, method: Method | None = None
) -> Result:
    """Add a correction to `out`'s file, as in `correct(out, "name", 3, "Ann")`, and remake the tables.

    With no action, it applies the file as it stands. `method` is needed if the run was given a Method.
    """
    out = absolute(out)
    latest.require(out)
    with Folder(out) as folder:
        evidence, result = latest.reopen(out)
        if method is None:
            if evidence.method is None:
                raise StoreError(f"{out} was made with a Method of the caller's own: pass it as method")
            method = make_method(evidence.method, "builtin")  # no model is run
        folder.check(OUTPUT_FILES)
        corrections.read_corrections(out, evidence.corrections)
        if action is not None:
            rows = _rows(result, action, [str(value) for value in values])
            _append(folder, [corrections.parse("the correction", row).cells for row in rows])
        return write_results(folder, evidence, method, None)


def _rows(result: Result, action: str, words: list[str]) -> list[Row]:
    match action, words:
        case "name", [who, name]:
            track, whole = _find(result, who)
            renamed = _renamed(result, track, name) if whole else []
            return [
                *renamed,
                {"action": "name" if whole else "name track", "name": name} | _at(result, track),
            ]
        case "merge", [_, _, *_]:
            return _merged(result, [_find(result, who)[0] for who in words])
        case "split", [_] | [_, _]:
            row: Row = {"action": action}
            for who, prefix in zip(words, ("", "other_"), strict=False):
                track, whole = _find(result, who)
                if whole:
                    raise InputError(
                        f"split takes tracks, not the person {who}: give EPISODE:TRACK from tracks.csv"
                    )
                row |= _at(result, track, prefix)
            return [row]
        case "ignore", [_, *_]:
            found = [_find(result, who) for who in words]
            return [
                {"action": "ignore" if whole else "ignore track"} | _at(result, track)
                for track, whole in found
            ]
        case "skip", [episode, _] | [episode, _, _]:
            if episode not in (corrections.EVERY_EPISODE, *result.tracks.episodes):
                raise InputError(f"no episode {episode} was read: see episodes.csv, or give '*' for all")
            return [dict(zip(("action", "episode", "time", "until"), (action, *words), strict=False))]
    usages = [f"{name} {usage}" for name, usage in USAGES.items() if name == action or action not in USAGES]
    raise InputError(f"cannot follow {' '.join([action, *words])!r}: write {', or '.join(usages)}")


def _merged(result: Result, tracks: list[int]) -> list[Row]:
    rows = [{"action": "merge"} | _at(result, tracks[0]) | _at(result, each, "other_") for each in tracks[1:]]
    if named := [track for track in tracks if result.cast.names[track]]:
        name = result.cast.names[named[0]]
        rows += [row for track in named for row in _renamed(result, track, name)]
        rows.append({"action": "name", "name": name} | _at(result, named[0]))
    return rows


def _find(result: Result, who: str) -> tuple[int, bool]:
    """A track, and whether it stands for its whole person. `who` is an id, a name or EPISODE:TRACK."""
    episode, _, number = who.rpartition(":")
    ids = [each.id for each in result.episodes]
    if episode in ids and number.isdecimal():
        first, stop = result.offsets[ids.index(episode) :][:2].tolist()
        if first + int(number) >= stop:
            raise InputError(f"{episode} has no track {number}: it has {stop - first}, numbered from 0")
        return first + int(number), False
    cast = result.cast
    names = [name for name in set(cast.names) if name and name.casefold() == who.strip().casefold()]
    named = np.isin(cast.names, [who] if who in names else names)
    theirs = cast.labels == int(who) if who.isdecimal() else named
    if not theirs.any():
        raise InputError(f"{who!r} is no person or name in cast.csv, and no EPISODE:TRACK in tracks.csv")
    return int(np.argmax(np.where(theirs, result.tracks.seconds, -1))), True


def _at(result: Result, track: int, prefix: str = "") -> Row:
    columns = (prefix + column for column in ("episode", "time", "x", "y"))
    return dict(zip(columns, map(str, anchor(result.tracks, track)), strict=True))


def _renamed(result: Result, track: int, name: str) -> list[Row]:
    """Earlier rows again, with the new name: two names on one person would split them in two."""
    old = result.cast.names[track]
    columns = ("episode", "time", "x", "y")
    rows = {tuple(row[each] for each in columns): row for row in result.corrections if row["name"]}
    return [{**row, "name": name} for row in rows.values() if row["name"] == old != name]


def _append(folder: Folder, rows: Iterable[Mapping[str, str]]) -> None:
    """Keeps whatever the file holds, comments and columns of the user's own included."""
    path: Path = folder.out / corrections.FILE
    text, delimiter, encoding = "", ",", "utf-8"
    columns: Sequence[str] = ()
    if path.exists():
        sheet = read_sheet(path, "action", CORRECTION_COLUMNS)
        text, encoding = read_encoded(path)
        text, delimiter, columns = text.rstrip("\r\n") + "\n", sheet.delimiter, sheet.columns
    lines = io.StringIO()
    writer = csv.writer(lines, delimiter=delimiter, lineterminator="\n")
    if not {*CORRECTION_COLUMNS} <= {*columns}:
        writer.writerow(columns := CORRECTION_COLUMNS)
    distinct = dict.fromkeys(tuple(guarded(row.get(column, "")) for column in columns) for row in rows)
    writer.writerows(distinct)
    # The mark tells a spreadsheet that it is UTF-8. A guessed code page stays, in case it is wrong.
    try:
        data = (text + lines.getvalue()).encode("utf-8-sig" if is_certain(text, encoding) else encoding)
    except UnicodeError:
        raise InputError(f"{path} cannot hold these letters: save it as UTF-8, and try again") from None
    with replacing(folder.store, path.resolve()) as file:
        file.write(data)
