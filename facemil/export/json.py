"""The whole result as one JSON document: episodes hold their tracks, and tracks hold their faces."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

from facemil import __version__
from facemil.result import Result
from facemil.result.tables import faces_table
from facemil.tracks import Tracks

TABLES_OF_AN_EPISODE = ("screen_time", "together", "shots", "lines", "tracks")
FACE_COLUMNS = ("time", "x", "y", "width", "height")


def files(result: Result, episode_numbers: Sequence[int]) -> Iterator[tuple[str, Callable[[BinaryIO], None]]]:
    """Yield result.json, with the function that writes it. It holds every episode."""
    yield "result.json", partial(_write, result)


def _write(result: Result, file: BinaryIO) -> None:
    # One episode at a time: as Python lists, a corpus's face positions would take gigabytes.
    version = _encode(__version__)
    cast = _encode(result.rows("cast"))
    file.write(b'{"facemil":%b,"cast":%b,"episodes":[' % (version, cast))
    for number, episode in enumerate(_episodes(result)):
        file.write(b",\n" if number else b"\n")
        file.write(_encode(episode))
    file.write(b"\n]}\n")


def _episodes(result: Result) -> Iterator[dict[str, Any]]:
    rows_of = defaultdict(list)
    for table in TABLES_OF_AN_EPISODE:
        for row in result.rows(table):
            rows_of[row.pop("episode"), table].append(row)

    for episode, summary in zip(result.episodes, result.rows("episodes"), strict=True):
        picture = {name: getattr(episode.footage, name, None) for name in ("width", "height", "rate")}
        tables = {table: rows_of.pop((episode.id, table), []) for table in TABLES_OF_AN_EPISODE}
        if episode.footage:
            _add_faces(tables["tracks"], episode.footage.tracks)
        yield summary | picture | tables


def _add_faces(rows: list[dict[str, object]], tracks: Tracks) -> None:
    table = faces_table(tracks)
    faces = list(zip(*(table[column].tolist() for column in FACE_COLUMNS), strict=True))
    for number, row in enumerate(rows):
        first, stop = tracks.face_offsets[number : number + 2]
        row["faces"] = faces[first:stop]


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
