"""The two kernels of a boosting round, for ordinary arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import LARGEST_WEIGHT, bag_table, dense, indices, numbers, table, within
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError
from facemil.kernels.binning import make_bins
from facemil.kernels.rows import Rows

POSTERIORS = ("mean", "geometric", "noisy_or", "max")  # in the order of csrc/simd/gradients.h


class BestStumps(NamedTuple):
    """One stump for each class."""

    features: NDArray[np.int64]
    thresholds: NDArray[np.float32]  # infinite where no feature parts the rows
    means: NDArray[np.float64]  # (classes, 2): of the gradients up to the threshold, and above it
    gains: NDArray[np.float64]  # the fall in squared error


def best_stumps(features: ArrayLike, gradients: ArrayLike, *, n_threads: int | None = None) -> BestStumps:
    """For each column of `gradients`, the stump on `features` that fits it best in least squares.

    `features` is (rows, features), compared as float32. `gradients` is (rows, classes), or (rows,) for one.
    Every feature is tried at 255 quantiles, which is at every gap if there are up to 160 rows.
    """
    rows, targets = Rows([numbers(features, "features", 2)], "features"), table(gradients, "gradients")
    if not len(rows) or not rows.width:
        raise InputError("features must have at least one row and one column")
    targets = dense(within(targets, "gradients", -LARGEST_WEIGHT, LARGEST_WEIGHT), np.float32)
    threads = thread_count(n_threads)
    bins = make_bins(rows, threads)
    best, cuts, gains, sums = core.best_stumps(
        bins.codes, bins.at_most, np.arange(rows.width), targets, 0, 0, threads
    )
    counts = np.c_[bins.at_most[best, cuts], len(rows) - bins.at_most[best, cuts]]
    return BestStumps(best, bins.edges[best, cuts], sums[:, 0] / np.maximum(counts, 1), gains)


def bag_gradients(
    scores: ArrayLike,
    offsets: ArrayLike,
    targets: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    members: ArrayLike | None = None,
    posterior: str = "mean",
    n_threads: int | None = None,
) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
    """The loss's negative gradient, shaped as `scores`, and each class's loss (Köstinger et al. 2011).

    `scores` is F of Eq. 7: (instances, classes), or (instances,) for one class. Bag i holds the instances
    `members[offsets[i]:offsets[i + 1]]`; without `members`, the bags hold them in order. `targets`, from 0
    to 1, and `weights` have a row for each bag. A bag with posterior P adds -w (t log P + (1 - t) log(1 - P))
    to the loss. Both results are finite for any score: no instance counts as surer than e^40 to 1.
    """
    with np.errstate(over="ignore", under="ignore"):
        values = dense(table(scores, "scores"), np.float32)
    if members is not None:
        members = indices(members, "members", len(within(values, "scores", -np.inf, np.inf)))
    bounds = numbers(offsets, "offsets", 1)
    if bounds.dtype.kind not in "iu" or not bounds.size:
        raise InputError("offsets must be integers, one more than there are bags")
    shape = len(bounds) - 1, values.shape[1]
    gradients = np.empty(values.shape, np.float32)
    losses = core.bag_gradients(
        values,
        members,
        dense(bounds, np.int64),
        bag_table(targets, "targets", shape, 1),
        np.ones(shape, np.float32)
        if weights is None
        else bag_table(weights, "weights", shape, LARGEST_WEIGHT),
        posterior_number(posterior),
        gradients,
        thread_count(n_threads),
    )
    return gradients.reshape(np.shape(scores)), losses


def posterior_number(posterior: str) -> int:
    if not isinstance(posterior, str) or posterior not in POSTERIORS:
        raise InputError(f"posterior must be one of {', '.join(map(repr, POSTERIORS))}, not {posterior!r}")
    return POSTERIORS.index(posterior)
