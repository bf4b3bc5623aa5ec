"""Named arrays and some JSON in one checksummed .npy file, which `np.load(path, mmap_mode="r")` opens."""

import json
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from facemil.corpus.folder import checksum, replacing
from facemil.errors import StoreError

CHECKSUM_BYTES = 16


def save_record(store: Path, path: Path, facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> None:
    """One structured scalar with a field for each array, then the checksum of all that."""
    arrays = {**arrays, "facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}
    # Widest first, so that every array is aligned with no padding between.
    names = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    record = np.zeros((), [(name, arrays[name].dtype, arrays[name].shape) for name in names])
    for name in names:
        record[name] = arrays[name]
    with replacing(store, path) as file:
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(record))
        file.write(record.tobytes())
        file.flush()
        file.write(checksum(Path(file.name)))


def load_record(path: Path, *, mapped: bool = False) -> tuple[dict[str, Any], dict[str, NDArray]]:
    if not is_whole(path):
        raise StoreError(f"{path} is missing or damaged: run again to rebuild it")
    record = np.asarray(np.load(path, mmap_mode="c" if mapped else None, allow_pickle=False))
    arrays = {name: record[name] for name in record.dtype.names or ()}
    return json.loads(arrays.pop("facts").tobytes()), arrays


def is_whole(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            length = file.seek(-CHECKSUM_BYTES, 2)
            return file.read() == checksum(path, length)
    except OSError:
        return False


def as_json(columns: Any) -> dict[str, Any] | None:
    """A small dataclass of 1-D arrays and plain values, or None."""
    if columns is None:
        return None
    values = {field.name: getattr(columns, field.name) for field in fields(columns)}
    return {
        name: {"dtype": value.dtype.str, "values": value.tolist()} if isinstance(value, np.ndarray) else value
        for name, value in values.items()
    }


def from_json(kind: type, values: Mapping[str, Any] | None) -> Any:
    return None if values is None else kind(**{name: _restored(value) for name, value in values.items()})


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return np.array(value["values"], value["dtype"])
    return tuple(value) if isinstance(value, list) else value
