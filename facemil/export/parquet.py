"""A Parquet file for each table. Types are declared, since an empty column has none to infer."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from facemil.result import Result
from facemil.result.tables import Table, faces_table

# A column has the same type in every table.
COLUMNS_OF_TYPE = {
    pa.string(): "episode name speaker text status message",
    pa.float64(): "seconds face_seconds shot_seconds speaking_seconds start end time confidence",
    pa.int64(): "person other track shot scene tracks episodes lines x y width height",
}
TYPES = {column: type for type, columns in COLUMNS_OF_TYPE.items() for column in columns.split()}
FACE_COLUMNS = ("episode", "track", "time", "x", "y", "width", "height")


def files(result: Result, episode_numbers: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of each TABLE.parquet. They hold every episode."""
    for name, table in result.tables.items():
        yield f"{name}.parquet", _parquet(table.keys(), [table])
    yield "faces.parquet", _parquet(FACE_COLUMNS, _faces_by_episode(result))


def _faces_by_episode(result: Result) -> Iterator[Table]:
    for episode in result.episodes:
        if episode.footage:
            faces = faces_table(episode.footage.tracks)
            yield {"episode": np.full(len(faces["time"]), episode.id, object), **faces}


def _parquet(columns: Iterable[str], parts: Iterable[Table]) -> bytes:
    schema = pa.schema((column, TYPES[column]) for column in columns)
    buffer = pa.BufferOutputStream()
    with ParquetWriter(buffer, schema) as writer:
        for part in parts:
            writer.write_table(pa.table(part, schema))
    return buffer.getvalue().to_pybytes()
