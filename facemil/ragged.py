"""Rows grouped by offsets: group i holds rows offsets[i] to offsets[i + 1]."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil.errors import InputError


def checked_offsets(offsets: ArrayLike, rows: int, name: str = "offsets", *, least: int = 1) -> NDArray:
    """`offsets` as int64, if they cut `rows` rows into groups of at least `least`."""
    array = np.asarray(offsets)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu":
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
