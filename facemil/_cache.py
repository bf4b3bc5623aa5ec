"""Keeping what is slow to build, such as a network, in the user's cache folder.

The cache is only ever a saving. If it cannot be written or read, the arrays are built again.
"""

import hashlib
import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from facemil._files import atomic_write

log = logging.getLogger(__name__)

Arrays = dict[str, NDArray]


def cached_arrays(name: str, sources: Iterable[str], build: Callable[[], Arrays]) -> Arrays:
    """What `build()` returns, from the file `name`.npz in the cache folder if it is there.

    `sources` are the paths of the modules that decide the result. The arrays are built again when one of
    those or NumPy has changed, or when the file is damaged.
    """
    checksum = hashlib.sha256(np.__version__.encode())
    for source in sources:
        checksum.update(Path(source).read_bytes())
    key = checksum.hexdigest()
    arrays = _read(name, key)
    if arrays is None:
        arrays = build()
        _write(name, key, arrays)
    return arrays


def _path(name: str) -> Path:
    folder = platformdirs.user_cache_path("facemil")
    if not folder.is_absolute():
        raise OSError("this user has no home folder")
    return folder / "networks" / f"{name}.npz"


def _read(name: str, key: str) -> Arrays | None:
    """An npz file has a CRC for each array, so damage is noticed."""
    try:
        with _path(name).open("rb") as file:
            arrays = dict(np.load(file))
        return arrays if arrays.pop("key") == key else None
    except Exception as error:  # NumPy and zipfile raise many kinds of error for a damaged file
        log.debug("%s is not in the cache: %s", name, error)
        return None


def _write(name: str, key: str, arrays: dict[str, Any]) -> None:
    try:
        path = _path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            np.savez(file, **arrays, key=key)  # the key comes last, so that it vouches for the rest
    except (OSError, RuntimeError) as error:  # RuntimeError: no home folder
        log.debug("cannot cache %s: %s", name, error)
