"""The similarity of subspaces, by their canonical correlations."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import dense_rows, floats
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError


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
    array = dense_rows(floats(bases, "bases", 3))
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
