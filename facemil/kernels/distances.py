"""Distances between tracks: by their closest faces, and along the shortest paths."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import checked_offsets, dense_rows, floats
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError


def _tracks(features: ArrayLike, offsets: ArrayLike, prefix: str) -> tuple[NDArray, NDArray, float]:
    """Checked features and offsets, and the largest magnitude among the features."""
    rows = dense_rows(floats(features, f"{prefix}features", 2))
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
    power = 0 if 2**-20 < largest < 2**40 else int(np.frexp(largest)[1]) - 39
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
    edges = floats(distances, "distances", 2)
    if edges.shape[0] != edges.shape[1]:
        raise InputError(f"distances must be square, not of shape {edges.shape}")
    return core.floyd_warshall(edges, thread_count(n_threads))
