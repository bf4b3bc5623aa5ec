"""Array helpers: checks on a caller's values, rows grouped by offsets, and two formulas.

With offsets, group i holds the rows from offsets[i] up to offsets[i + 1].
"""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil.errors import InputError

# Sums of this many times a weight, a gradient or their reciprocal odds still fit in float32.
LARGEST_WEIGHT = 1e15


def numbers(values: ArrayLike, name: str, ndim: int) -> NDArray:
    """`values` as an array of real numbers with `ndim` dimensions."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be a {ndim}-D array, but its rows differ in length") from error
    if array.dtype == object and array.ndim:  # Fractions, or a slice of a table with mixed columns
        with suppress(TypeError, ValueError):
            array = array.astype(np.float64)
    if array.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim != ndim:
        raise InputError(f"{name} must be a {ndim}-D array, not one of shape {array.shape}")
    return array


def floats(values: ArrayLike, name: str, ndim: int) -> NDArray:
    """`values` as float32 or float64, with no copy if they are either already."""
    array = numbers(values, name, ndim)
    single = array.dtype.kind == "f" and array.itemsize <= 4
    return np.require(array, np.float32 if single else np.float64, "A")


def dense_rows(array: NDArray) -> NDArray:
    """`array`, copied only if the elements of a row are not side by side, as vector loads need."""
    return array if array.strides[-1] == array.itemsize else np.ascontiguousarray(array)


def dense(array: NDArray, dtype: type) -> NDArray:
    """`array` as a kernel reads it, by a copy only if need be."""
    return np.require(array, dtype, ["C", "A"])


def within(array: NDArray, name: str, lowest: float, highest: float) -> NDArray:
    """`array`, if it has no NaN and nothing outside the bounds."""
    if array.size and not lowest <= float(array.min()) <= float(array.max()) <= highest:
        raise InputError(f"{name} must lie between {lowest:g} and {highest:g}, with no NaN")
    return array


def table(values: ArrayLike, name: str) -> NDArray:
    """`values` with a column for each class. A 1-D array is one class."""
    try:
        array = np.asarray(values)
    except ValueError:
        return numbers(values, name, 2)
    return numbers(array[:, None] if array.ndim == 1 else array, name, 2)


def bag_table(values: ArrayLike, name: str, shape: tuple[int, int], highest: float) -> NDArray[np.float32]:
    """`values`, from 0 to `highest`, for each bag and class. One column serves every class."""
    array = table(values, name)
    if array.shape not in (shape, (shape[0], 1)):
        raise InputError(f"{name} must have a row a bag and a column a class, {shape}, not {array.shape}")
    return dense(np.broadcast_to(within(array, name, 0, highest), shape), np.float32)


def indices(values: ArrayLike, name: str, limit: int) -> NDArray[np.int64]:
    """`values` as int64, if each is at least 0 and under `limit`."""
    array = numbers(values, name, 1)
    if array.size and array.dtype.kind not in "iu":
        raise InputError(f"{name} must hold integers, not {array.dtype}")
    return dense(within(array, name, 0, limit - 1), np.int64)


def checked_offsets(offsets: ArrayLike, rows: int, name: str = "offsets", *, least: int = 1) -> NDArray:
    """`offsets` as int64, if they cut `rows` rows into groups of at least `least`."""
    array = numbers(offsets, name, 1)
    if not array.size or array.dtype.kind not in "iu":
        raise InputError(f"{name} must be a 1-D array of integers, one more than there are groups")
    array = np.ascontiguousarray(array, np.int64)
    if array[0] != 0 or array[-1] != rows:
        raise InputError(f"{name} must run from 0 to the {rows} rows, not from {array[0]} to {array[-1]}")
    if array.min() < 0 or (np.diff(array) < least).any():
        raise InputError(f"{name} must rise by at least {least} at each step")
    return array


def offsets_of(sizes: ArrayLike) -> NDArray:
    """The offsets of groups with these sizes."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners(offsets: NDArray) -> NDArray:
    """Each row's group."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(first: NDArray, stop: NDArray) -> tuple[NDArray, NDArray]:
    """The integers of each range from first[i] up to stop[i], end to end, and their offsets."""
    offsets = offsets_of(stop - first)
    return np.arange(offsets[-1]) + np.repeat(first - offsets[:-1], stop - first), offsets


def batches(items: NDArray, size: int) -> list[NDArray]:
    """`items` in order, cut into parts of about equal length that have at most `size` each."""
    return np.array_split(items, -(-len(items) // size)) if len(items) else []


def group_sums(values: NDArray, groups: NDArray, count: int) -> NDArray:
    """(count, ...): the sum of the rows of `values` in each group, for rows in any order."""
    order = np.argsort(groups, kind="stable")
    present, first = np.unique(groups[order], return_index=True)
    sums = np.zeros((count, *values.shape[1:]), values.dtype)
    sums[present] = np.add.reduceat(values[order], first)
    return sums


def group_best(scores: NDArray, groups: NDArray) -> NDArray:
    """For each group that has rows, in order, its row with the highest score: the first, in a tie."""
    order = np.lexsort((-scores, groups))
    return order[np.unique(groups[order], return_index=True)[1]]


def sigmoid(log_odds: NDArray) -> NDArray:
    """The probabilities with these log odds. Written with tanh, it cannot overflow."""
    return (1 + np.tanh(log_odds / 2)) / 2


def unit(vectors: NDArray, shortest: float = 1e-20) -> NDArray:
    """Each row at length 1. A row under `shortest` has no direction to trust, and stays short."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), shortest)
