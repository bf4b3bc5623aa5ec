"""The kernels that compare things: tracks by their faces, subspaces, nodes of a graph, and frames' edges."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import checked_offsets, dense_rows, floats, numbers
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError

_ORTHONORMAL_TOLERANCE = 2e-3  # in a product of two rows; a basis that was stored as float16 passes


def min_min_distances(
    features: ArrayLike,
    offsets: ArrayLike,
    other_features: ArrayLike | None = None,
    other_offsets: ArrayLike | None = None,
    *,
    n_threads: int | None = None,
) -> NDArray:
    """The Euclidean distance between the closest faces of each two tracks (Köstinger et al. 2011, Eq. 18).

    Parameters
    ----------
    features : array of shape (n_faces, n_dimensions)
    offsets : int array of shape (n_tracks + 1,)
        Track i is the rows `features[offsets[i]:offsets[i + 1]]`, and has at least one.
    other_features, other_offsets : arrays, optional
        A second set of tracks, in the same form. Without it, the first set is compared with itself.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    array of shape (n_tracks, n_tracks) or (n_tracks, n_other_tracks)
        It has the features' float type, and is exact to that type's rounding. Identical faces are 0 apart.
    """
    if (other_features is None) != (other_offsets is None):
        raise InputError("other_features and other_offsets must be given together")
    rows, offsets, largest = _check_tracks(features, offsets, "")
    others = None
    if other_features is not None and other_offsets is not None:
        others, other_offsets, other_largest = _check_tracks(other_features, other_offsets, "other_")
        if others.shape[1] != rows.shape[1]:
            raise InputError(f"other_features must have {rows.shape[1]} columns, not {others.shape[1]}")
        dtype = np.result_type(rows, others)
        rows, others = rows.astype(dtype, copy=False), others.astype(dtype, copy=False)
        largest = max(largest, other_largest)

    # Squares of very large or small features leave the range of float32. A power of two scales them exactly.
    exponent = 0 if 2**-20 < largest < 2**40 else int(np.frexp(largest)[1]) - 39
    if exponent:
        rows = np.ldexp(rows, -exponent)
        others = None if others is None else np.ldexp(others, -exponent)
    distances = core.min_min_distances(rows, offsets, others, other_offsets, thread_count(n_threads))
    return np.ldexp(distances, exponent, out=distances) if exponent else distances


def _check_tracks(features: ArrayLike, offsets: ArrayLike, prefix: str) -> tuple[NDArray, NDArray, float]:
    """The features and offsets as the kernel reads them, and the features' largest absolute value."""
    rows = dense_rows(floats(features, f"{prefix}features", 2))
    if not rows.shape[1]:
        raise InputError(f"{prefix}features must have at least one column")
    offsets = checked_offsets(offsets, len(rows), f"{prefix}offsets")
    largest = float(max(rows.max(initial=0), -rows.min(initial=0)))
    if not np.isfinite(largest):
        raise InputError(f"{prefix}features must be finite, but hold NaN or infinity")
    return rows, offsets, largest


def canonical_similarities(bases: ArrayLike, *, top: int = 3, n_threads: int | None = None) -> NDArray:
    """The similarity of each two subspaces (Arandjelović and Cipolla 2006, Eq. 11).

    Parameters
    ----------
    bases : array of shape (n_subspaces, rank, n_dimensions)
        Each basis has orthonormal rows. Rows of zeros pad a basis of lower rank.
    top : int, default 3
        How many of the largest canonical correlations are averaged.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    array of shape (n_subspaces, n_subspaces)
        From 0 to 1, in the bases' float type.
    """
    bases = dense_rows(floats(bases, "bases", 3))
    _, rank, n_dimensions = bases.shape
    if not 1 <= rank <= core.MOST_RANK or not n_dimensions:
        raise InputError(
            f"bases must be (subspaces, rank, dimensions) with a rank from 1 to {core.MOST_RANK}, "
            f"not of shape {bases.shape}"
        )
    if not isinstance(top, Integral) or not 1 <= top <= rank:
        raise InputError(f"top must be a whole number from 1 to the rank, {rank}, not {top!r}")
    ranks = _check_orthonormal(bases)
    similarities = core.canonical_similarities(bases, top, thread_count(n_threads))
    np.fill_diagonal(similarities, np.minimum(ranks, top) / top)
    return similarities


def _check_orthonormal(bases: NDArray) -> NDArray:
    """How many rows of each basis are not zero. Raises InputError unless those rows are orthonormal."""
    with np.errstate(all="ignore"):
        products = bases @ bases.transpose(0, 2, 1)
    is_used = products.diagonal(axis1=1, axis2=2) != 0
    expected = is_used[:, None] * np.eye(bases.shape[1], dtype=bool)
    is_orthonormal = (abs(products - expected) < _ORTHONORMAL_TOLERANCE).all(axis=(1, 2))
    if not is_orthonormal.all():
        first = is_orthonormal.argmin()
        if not np.isfinite(bases[first]).all():
            raise InputError(f"bases must be finite, but bases[{first}] holds NaN or infinity")
        raise InputError(
            f"bases must be (subspaces, rank, dimensions) with orthonormal rows, but bases[{first}] has "
            "others: use numpy.linalg.qr(basis.T).Q.T"
        )
    return is_used.sum(axis=1)


def floyd_warshall(distances: ArrayLike, *, n_threads: int | None = None) -> NDArray:
    """The length of the shortest path between each two nodes (Arandjelović and Cipolla 2006, Eq. 12).

    Parameters
    ----------
    distances : array of shape (n_nodes, n_nodes)
        The length of the edge from node i to node j. Zero is an edge like any other, and inf is no edge.
        A symmetric matrix takes half the time.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    array of shape (n_nodes, n_nodes)
        A new matrix of the same float type, with zeros on its diagonal.
    """
    lengths = floats(distances, "distances", 2)
    if lengths.shape[0] != lengths.shape[1]:
        raise InputError(f"distances must be square, not of shape {lengths.shape}")
    return core.floyd_warshall(lengths, thread_count(n_threads))


def edge_change_ratio(
    previous: ArrayLike, current: ArrayLike, radius: int = 2, *, n_threads: int | None = None
) -> float:
    """How much the edges of two frames differ (Arandjelović and Cipolla 2006, Eq. 1).

    Parameters
    ----------
    previous, current : arrays of shape (height, width)
        Edge maps, such as Canny's. Any value but zero is an edge.
    radius : int, default 2
        An edge pixel enters or leaves if the other map has none within this many pixels along both axes.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    float
        The larger of two shares: the edge pixels that enter, and those that leave. A map with no edges has
        a share of 0.
    """
    before, after = _check_edge_map(previous, "previous"), _check_edge_map(current, "current")
    if before.shape != after.shape:
        raise InputError(f"current must have the shape of previous, {before.shape}, not {after.shape}")
    if not isinstance(radius, int | Integral) or radius < 0:
        raise InputError(f"radius must be a whole number of pixels, 0 or more, not {radius!r}")
    return core.edge_change_ratio(before, after, min(radius, max(after.shape)), thread_count(n_threads))


def _check_edge_map(values: ArrayLike, name: str) -> NDArray[np.uint8]:
    """`values` with one byte for each pixel."""
    array = numbers(values, name, 2)
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise InputError(f"{name} must not hold NaN")
    if array.itemsize > 1:
        array = array != 0
    return array.view(np.uint8)
