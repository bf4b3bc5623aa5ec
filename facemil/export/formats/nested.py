"""The whole result as one JSON document: episodes hold their tracks, and tracks their faces."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from facemil import __version__
from facemil.export.formats import File
from facemil.result import Result

PARTS = ("screen_time", "shots", "lines", "tracks")


def files(result: Result, numbers: Sequence[int]) -> Iterator[File]:
    yield "result.json", partial(_write, result)


def _write(result: Result, file: BinaryIO) -> None:
    # An episode at a time: as Python lists, a corpus's face positions would take gigabytes.
    file.write(b'{"facemil":%b,"cast":%b,"episodes":[' % (_json(__version__), _json(result.rows("cast"))))
    for number, episode in enumerate(_episodes(result)):
        file.write((b",\n" if number else b"\n") + _json(episode))
    file.write(b"\n]}\n")


def _episodes(result: Result) -> Iterator[dict[str, Any]]:
    rows = defaultdict(list)
    for part in PARTS:
        for row in result.rows(part):
            rows[row.pop("episode"), part].append(row)
    for episode, row in zip(result.episodes, result.rows("episodes"), strict=True):
        parts = {part: rows.pop((episode.id, part), []) for part in PARTS}
        picture = {name: getattr(episode.footage, name, None) for name in ("width", "height", "rate")}
        if episode.footage:
            _, *columns = result.faces(episode.id).values()
            faces = list(zip(*map(np.ndarray.tolist, columns), strict=True))
            offsets = episode.footage.tracks.face_offsets
            for number, track in enumerate(parts["tracks"]):
                track["faces"] = faces[offsets[number] : offsets[number + 1]]
        yield {**row, **picture, **parts}


def _json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
