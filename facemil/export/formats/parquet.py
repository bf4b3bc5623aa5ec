"""A Parquet file for each table. Types are declared, since an empty column has none to infer."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from facemil.export.formats import File
from facemil.result import Result
from facemil.result.tables import Table, face_tables

COLUMNS = {
    "cast": "person name seconds tracks episodes lines confidence",
    "screen_time": "episode person name face_seconds shot_seconds lines",
    "tracks": "episode track shot start end person name confidence",
    "shots": "episode shot start end",
    "lines": "episode start end speaker scene text",
    "episodes": "episode status seconds message",
    "faces": "episode track time x y width height",
}
TYPES = {
    pa.string(): "episode name speaker text status message",
    pa.float64(): "seconds face_seconds shot_seconds start end time confidence",
    pa.int64(): "person track shot scene tracks episodes lines x y width height",
}
FIELDS = {name: pa.field(name, kind) for kind, names in TYPES.items() for name in names.split()}


def files(result: Result, numbers: Sequence[int]) -> Iterator[File]:
    for name, table in result.tables.items():
        yield _file(name, [table])
    faces = (
        {"episode": np.full(len(table["time"]), id, object), **table} for id, table in face_tables(result)
    )
    yield _file("faces", faces)


def _file(name: str, parts: Iterable[Table]) -> File:
    schema, buffer = pa.schema(FIELDS[column] for column in COLUMNS[name].split()), pa.BufferOutputStream()
    with ParquetWriter(buffer, schema) as writer:
        for part in parts:
            writer.write_table(pa.table(part, schema))
    return f"{name}.parquet", buffer.getvalue().to_pybytes()
