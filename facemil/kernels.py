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
from facemil.ragged import checked_offsets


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


def _dense_rows(array: NDArray) -> NDArray:
    """`array`, copied only if the elements of a row are not side by side, as vector loads need."""
    return array if array.strides[-1] == array.itemsize else np.ascontiguousarray(array)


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


def _tracks(features: ArrayLike, offsets: ArrayLike, prefix: str) -> tuple[NDArray, NDArray, float]:
    """Checked features and offsets, and the largest magnitude among the features."""
    rows = _dense_rows(_floats(features, f"{prefix}features", 2))
    if not rows.shape[1]:
        raise InputError(f"{prefix}features must have at least one column")
    checked = checked_offsets(offsets, len(rows), f"{prefix}offsets")
    largest = float(max(rows.max(initial=0), -rows.min(initial=0)))
    if not np.isfinite(largest):
        raise InputError(f"{prefix}features must be finite, but hold NaN or infinity")
    return rows, checked, largest


def min_min_distances(
    features: ArrayLike,
    offsets: ArrayLike,
    other_features: ArrayLike | None = None,
    other_offsets: ArrayLike | None = None,
    *,
    n_threads: int | None = None,
) -> NDArray:
    """The Euclidean distance between the closest faces of each two tracks (Köstinger et al. 2011).

    `features` is (faces, dimensions), and track i is its rows offsets[i] to offsets[i + 1]. The result is
    (tracks, tracks), or (tracks, other tracks) if a second set is given, in the features' float type.
    It is exact to that type's rounding: identical faces are 0 apart.
    """
    if (other_features is None) != (other_offsets is None):
        raise InputError("other_features and other_offsets must be given together")
    rows, offsets, largest = _tracks(features, offsets, "")
    others = None
    if other_features is not None and other_offsets is not None:
        others, other_offsets, other_largest = _tracks(other_features, other_offsets, "other_")
        if others.shape[1] != rows.shape[1]:
            raise InputError(f"other_features must have {rows.shape[1]} columns, not {others.shape[1]}")
        common = np.result_type(rows, others)
        rows, others = rows.astype(common, copy=False), others.astype(common, copy=False)
        largest = max(largest, other_largest)
    # Squares of very large or small features leave the range of float32. A power of two scales them exactly.
    power = 0 if 2**-20 < largest < 2**40 else int(np.frexp(largest)[1])
    if power:
        rows, others = np.ldexp(rows, -power), None if others is None else np.ldexp(others, -power)
    distances = core.min_min_distances(rows, offsets, others, other_offsets, thread_count(n_threads))
    return np.ldexp(distances, power, out=distances) if power else distances


def floyd_warshall(distances: ArrayLike, *, n_threads: int | None = None) -> NDArray:
    """The length of the shortest path between each two nodes (Arandjelović and Cipolla 2006, Eq. 12).

    `distances[i, j]` is the length of the edge from i to j: zero is an edge like any other, and inf is
    none. The result is a new matrix of the same float type, with zeros on its diagonal.
    A symmetric matrix takes half the time.
    """
    edges = _floats(distances, "distances", 2)
    if edges.shape[0] != edges.shape[1]:
        raise InputError(f"distances must be square, not of shape {edges.shape}")
    return core.floyd_warshall(edges, thread_count(n_threads))


def _spanned_ranks(bases: NDArray) -> NDArray:
    """How many rows of each basis are not zero, if those rows are orthonormal."""
    with np.errstate(all="ignore"):
        products = bases @ bases.transpose(0, 2, 1)
    used = products.diagonal(axis1=1, axis2=2) != 0
    fits = (abs(products - used[:, None] * np.eye(used.shape[1], dtype=bool)) < 2e-3).all(axis=(1, 2))
    if not fits.all():
        first = fits.argmin()
        if not np.isfinite(bases[first]).all():
            raise InputError(f"bases must be finite, but bases[{first}] holds NaN or infinity")
        raise InputError(
            f"bases must be (subspaces, rank, dimensions) with orthonormal rows, but bases[{first}] has "
            "others: use numpy.linalg.qr(basis.T).Q.T"
        )
    return used.sum(axis=1)


def canonical_similarities(bases: ArrayLike, *, top: int = 3, n_threads: int | None = None) -> NDArray:
    """The mean of the `top` largest canonical correlations of each two subspaces, from 0 to 1.

    `bases` is (subspaces, rank, dimensions) with orthonormal rows; rows of zeros pad a basis of lower rank.
    The result is (subspaces, subspaces), in the bases' float type (Arandjelović and Cipolla 2006, Eq. 11).
    """
    array = _dense_rows(_floats(bases, "bases", 3))
    _, rank, dimensions = array.shape
    if not 1 <= rank <= core.MOST_RANK or not dimensions:
        raise InputError(
            f"bases must be (subspaces, rank, dimensions) with a rank from 1 to {core.MOST_RANK}, "
            f"not of shape {array.shape}"
        )
    if not isinstance(top, Integral) or not 1 <= top <= rank:
        raise InputError(f"top must be a whole number from 1 to the rank, {rank}, not {top!r}")
    ranks = _spanned_ranks(array)
    similarities = core.canonical_similarities(array, top, thread_count(n_threads))
    np.fill_diagonal(similarities, np.minimum(ranks, top) / top)
    return similarities
