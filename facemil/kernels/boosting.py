"""The two kernels of a boosting round, for ordinary arrays."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import LARGEST_WEIGHT, bag_table, dense, indices, numbers, table, within
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError
from facemil.kernels.binning import Rows, make_bins

POSTERIORS = ("mean", "geometric", "noisy_or", "max")  # in the order of csrc/simd/gradients.h


class BestStumps(NamedTuple):
    """One stump for each class.

    Attributes
    ----------
    features : int64 array of shape (n_classes,)
    thresholds : float32 array of shape (n_classes,)
        Infinite where no feature splits the rows.
    means : float64 array of shape (n_classes, 2)
        The mean gradient of the rows up to the threshold, and of those above it.
    gains : float64 array of shape (n_classes,)
        The fall in squared error.
    """

    features: NDArray[np.int64]
    thresholds: NDArray[np.float32]
    means: NDArray[np.float64]
    gains: NDArray[np.float64]


def best_stumps(features: ArrayLike, gradients: ArrayLike, *, n_threads: int | None = None) -> BestStumps:
    """For each class, the stump that fits its gradients best in least squares.

    Every feature is tried at 255 quantiles. With up to 160 rows, that is at every gap between two values.

    Parameters
    ----------
    features : array of shape (n_rows, n_features)
        They are compared as float32.
    gradients : array of shape (n_rows, n_classes), or (n_rows,) for one class
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    BestStumps
    """
    rows = Rows([numbers(features, "features", 2)], "features")
    if not len(rows) or not rows.width:
        raise InputError("features must have at least one row and one column")
    targets = within(table(gradients, "gradients"), "gradients", -LARGEST_WEIGHT, LARGEST_WEIGHT)
    n_threads = thread_count(n_threads)

    bins = make_bins(rows, n_threads)
    searched = np.arange(rows.width)
    shortlist = l2_regularization = 0  # so the search is exact
    best, split_bins, gains, sums = core.best_stumps(
        bins.codes,
        bins.cumulative_counts,
        searched,
        dense(targets, np.float32),
        shortlist,
        l2_regularization,
        n_threads,
    )
    n_lower = bins.cumulative_counts[best, split_bins]
    counts = np.column_stack([n_lower, len(rows) - n_lower])
    means = sums[:, 0] / np.maximum(counts, 1)
    return BestStumps(best, bins.edges[best, split_bins], means, gains)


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
    """The loss over bags and its negative gradient (Köstinger et al. 2011).

    A bag with probability P, target t and weight w adds -w (t log P + (1 - t) log(1 - P)) to the loss.
    Both results are finite for any score, since no instance counts as surer than e^40 to 1.

    Parameters
    ----------
    scores : array of shape (n_instances, n_classes), or (n_instances,) for one class
        F of Eq. 7.
    offsets : int array of shape (n_bags + 1,)
        Bag i holds the instances `members[offsets[i]:offsets[i + 1]]`.
    targets : array of shape (n_bags, n_classes) or (n_bags,)
        From 0 to 1.
    weights : array of shape (n_bags, n_classes) or (n_bags,), default 1
    members : int array of shape (n_members,), optional
        The instances of all bags, end to end. Without it, the bags hold the instances in order.
    posterior : {"mean", "geometric", "noisy_or", "max"}, default "mean"
        How the instances' probabilities make P (Eqs. 10-13).
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core.

    Returns
    -------
    gradients : float32 array with the shape of `scores`
    losses : float64 array of shape (n_classes,)
    """
    with np.errstate(over="ignore", under="ignore"):
        score_table = dense(table(scores, "scores"), np.float32)
    if members is not None:
        within(score_table, "scores", -np.inf, np.inf)  # the kernel finds a NaN only if it lies in a bag
        members = indices(members, "members", len(score_table))
    offsets = numbers(offsets, "offsets", 1)
    if offsets.dtype.kind not in "iu" or not offsets.size:
        raise InputError("offsets must be integers, one more than there are bags")
    shape = len(offsets) - 1, score_table.shape[1]
    targets = bag_table(targets, "targets", shape, 1)
    if weights is None:
        weights = np.ones(shape, np.float32)
    else:
        weights = bag_table(weights, "weights", shape, LARGEST_WEIGHT)

    gradients = np.empty(score_table.shape, np.float32)
    losses = core.bag_gradients(
        score_table,
        members,
        dense(offsets, np.int64),
        targets,
        weights,
        posterior_number(posterior),
        gradients,
        thread_count(n_threads),
    )
    return gradients.reshape(np.shape(scores)), losses


def posterior_number(posterior: str) -> int:
    """The number by which the C++ core knows `posterior`. An unknown name raises InputError."""
    if not isinstance(posterior, str) or posterior not in POSTERIORS:
        raise InputError(f"posterior must be one of {', '.join(map(repr, POSTERIORS))}, not {posterior!r}")
    return POSTERIORS.index(posterior)
