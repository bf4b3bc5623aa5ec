"""Checks that turn a caller's values into arrays, or say what is wrong with them."""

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
