"""How much the edges of two frames differ."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import numbers
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError


def _edge_map(values: ArrayLike, name: str) -> NDArray[np.uint8]:
    array = numbers(values, name, 2)
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(f"{name} must not hold NaN")
    return (array if array.itemsize == 1 else array != 0).view(np.uint8)


def edge_change_ratio(
    previous: ArrayLike, current: ArrayLike, radius: int = 2, *, n_threads: int | None = None
) -> float:
    """How much two frames' edges differ, from 0 to 1 (Arandjelović and Cipolla 2006, Eq. 1).

    `previous` and `current` are (height, width) edge maps, such as Canny's: any value but zero is an edge.
    An edge pixel enters or leaves if the other map has none within `radius` pixels along both axes.
    The ratio is the larger of the shares that enter and that leave; a map with no edges has a share of 0.
    """
    before, after = _edge_map(previous, "previous"), _edge_map(current, "current")
    if before.shape != after.shape:
        raise InputError(f"current must have the shape of previous, {before.shape}, not {after.shape}")
    if not isinstance(radius, int | Integral) or radius < 0:
        raise InputError(f"radius must be a whole number of pixels, 0 or more, not {radius!r}")
    return core.edge_change_ratio(before, after, min(radius, max(after.shape)), thread_count(n_threads))
