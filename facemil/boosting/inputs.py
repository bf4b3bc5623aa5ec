"""The estimator's arguments, as rows to read and a loss to lower."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import LARGEST_WEIGHT, bag_table, numbers, table, within
from facemil.boosting.bags import Bags
from facemil.boosting.loss import Loss, Pooling
from facemil.errors import InputError
from facemil.kernels.rows import Rows

BagsLike = Bags | Iterable[ArrayLike]


def unpack(bags: BagsLike, posterior: str) -> tuple[Rows, Pooling]:
    """The instances, uncopied, and how they are grouped."""
    if isinstance(bags, Bags):
        if not len(bags):
            raise InputError("bags must hold at least one bag")
        return Rows([bags.instances], "bags"), Pooling(bags.members, bags.offsets, posterior)
    if not isinstance(bags, Iterable) or getattr(bags, "ndim", None) == 2:
        raise InputError("bags must be a list of 2-D arrays, or Bags; for bags of one row, pass X[:, None]")
    blocks = [numbers(bag, f"bags[{number}]", 2) for number, bag in enumerate(bags)]
    if not blocks:
        raise InputError("bags must hold at least one bag")
    width = blocks[0].shape[1]
    for number, block in enumerate(blocks):
        if not block.size:
            raise InputError(f"bags[{number}] is empty: a bag needs at least one instance and one feature")
        if block.shape[1] != width:
            raise InputError(f"bags[{number}] has {block.shape[1]} features, but bags[0] has {width}")
    rows = Rows(blocks, "bags")
    return rows, Pooling(None, rows.offsets, posterior)


def make_loss(
    bags: BagsLike,
    pooling: Pooling,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    priors: ArrayLike | None,
    prior_weight: float,
) -> tuple[Loss, NDArray]:
    """The loss, and the classes. Two classes given as labels share one column, which is the second's."""
    count = len(pooling)
    if y is not None:
        targets, unlabelled, classes = _from_labels(y, priors, count)
        weights = np.ones_like(targets)
    elif isinstance(bags, Bags) and bags.targets is not None and bags.weights is not None and priors is None:
        targets, weights, unlabelled = bags.targets, bags.weights, bags.priors
        alone = targets.shape[1] == 1
        classes = np.arange(targets.shape[1] + alone) if alone or not bags.classes else np.array(bags.classes)
    else:
        raise InputError(
            "pass y, a label for each bag, or else Bags that have targets and no priors beside them"
        )
    factors = np.where(unlabelled, prior_weight, 1.0)
    if sample_weight is not None:
        factors *= bag_table(sample_weight, "sample_weight", (count, 1), LARGEST_WEIGHT)[:, 0]
    return Loss(pooling, targets, weights).scaled(factors).normalised(), classes


def _from_labels(y: Any, priors: ArrayLike | None, count: int) -> tuple[NDArray, NDArray, NDArray]:
    """The targets, which bags are unlabelled, and the classes."""
    # As objects, since NumPy would turn a NaN among strings into the label "nan".
    labels = np.asarray(y, None if hasattr(y, "dtype") else object)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(f"y must hold one label for each of the {count} bags, not have shape {labels.shape}")
    given = np.full((count, 1), np.nan) if priors is None else table(priors, "priors")
    if len(given) != count:
        raise InputError(f"priors must have a row for each of the {count} bags, NaN for those with a label")
    unlabelled = ~np.isnan(given).all(1)
    classes, numbered = _classes(labels.ravel()[~unlabelled])
    targets = np.zeros((count, len(classes)), np.float32)
    targets[~unlabelled, numbered] = 1
    if unlabelled.any():
        if given.shape[1] != len(classes) and (given.shape[1], len(classes)) != (1, 2):
            raise InputError(f"priors must have a column for each of the {len(classes)} classes in y")
        targets[unlabelled] = within(given[unlabelled], "an unlabelled bag's priors", 0, 1)
    return (targets[:, 1:].copy() if len(classes) == 2 else targets), unlabelled, classes


def _classes(labels: NDArray) -> tuple[NDArray, NDArray]:
    if labels.dtype == object and not all(isinstance(label, str) for label in labels):
        if any(label is None or label != label for label in labels):
            raise InputError("y must not hold None or NaN, but for bags that have priors")
        if any(isinstance(label, str) for label in labels):
            raise InputError("y must hold strings or numbers, not both")
        labels = numbers(labels.tolist(), "y", 1)
    elif labels.dtype == object:
        labels = labels.astype(str)
    if labels.dtype.kind == "f" and not (np.isfinite(labels) & (labels == np.round(labels))).all():
        raise InputError("y must hold class labels, not NaN or fractions: pass probabilities as priors")
    classes, numbered = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise InputError(f"y must hold at least two classes, not {len(classes)}")
    return classes, numbered
