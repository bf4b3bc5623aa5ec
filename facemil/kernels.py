"""The vectorised C++ kernels, for ordinary arrays.

Each releases the GIL, stops at Ctrl-C, is safe after a fork, and gives the same result for any `n_threads`
(None: OMP_NUM_THREADS, else every core). Unusable arguments raise InputError, which is a ValueError.
"""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil.boosting_kernels import bag_gradients as bag_gradients
from facemil.boosting_kernels import best_stumps as best_stumps
from facemil.errors import InputError
from facemil.native import core, thread_count
from facemil.native import instruction_set as instruction_set
from facemil.native import instruction_sets as instruction_sets
from facemil.native import using_instruction_set as using_instruction_set


def _numbers(values: ArrayLike, name: str, ndim: int) -> NDArray:
    """`values` as an array of real numbers with `ndim` dimensions."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a {ndim}-D array, but its rows differ in length") from error
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != ndim:
        raise InputError(f"{name} must be a {ndim}-D array, not one of shape {array.shape}")
    return array


def _floats(values: ArrayLike, name: str, ndim: int) -> NDArray:
    """`values` as float32 or float64, with no copy if they are either already. Kernels look for NaN."""
    array = _numbers(values, name, ndim)
    single = array.dtype.kind == "f" and array.itemsize <= 4
    return np.require(array, np.float32 if single else np.float64, "A")


def _edge_map(values: ArrayLike, name: str) -> NDArray[np.uint8]:
    array = _numbers(values, name, 2)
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
