"""Named arrays and some JSON in one checksummed .npy file, which `np.load(path, mmap_mode="r")` opens."""

import json
from collections.abc import Mapping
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


def as_json(value: object, fields: Mapping[str, str]) -> dict[str, Any] | None:
    """An object's attributes as JSON values. `fields` maps each stored name to its attribute."""
    if value is None:
        return None
    stored = {}
    for name, attribute in fields.items():
        field = getattr(value, attribute)
        is_array = isinstance(field, np.ndarray)
        stored[name] = {"dtype": field.dtype.str, "values": field.tolist()} if is_array else field
    return stored


def from_json(kind: type, stored: Mapping[str, Any] | None, fields: Mapping[str, str]) -> Any:
    """The object that `as_json` was given."""
    if stored is None:
        return None
    return kind(**{attribute: _restored(stored[name]) for name, attribute in fields.items()})


def _restored(value: Any) -> Any:
    if isinstance(value, dict):
        return np.array(value["values"], value["dtype"])
    return tuple(value) if isinstance(value, list) else value
