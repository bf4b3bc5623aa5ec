"""Bags of instances and their labels, in each form in which a caller may give them.

`Bags` is the general form: its bags may overlap, and may say something different of each class. The simple
form is a list of arrays and a label for each. `unpack_bags` and `make_loss` check both forms.
"""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import LARGEST_WEIGHT, bag_table, checked_offsets, indices, numbers, table, within
from facemil.boosting.loss import Loss, Pooling
from facemil.errors import InputError
from facemil.kernels.binning import Rows

_LEAST_PRIOR = 1e-6  # a target of exactly 0 or 1 would count as a label
# The shares of a few labels are only an estimate. In trials, more steps helped a weak first fit a little
# further, but forced wrong shares on a good one.
_SINKHORN_STEPS = 3


class Bags:
    """Bags over one table of instances. An instance may lie in any number of bags.

    Parameters
    ----------
    instances : array of shape (n_instances, n_features)
        It is not copied.
    members : int array of shape (n_members,)
        The row numbers of all bags, end to end.
    offsets : int array of shape (n_bags + 1,)
        Bag i holds the rows `members[offsets[i]:offsets[i + 1]]`, and at least one.
    targets : array of shape (n_bags, n_classes), optional
        The probability that a bag holds a class: 0 or 1 for a label, else a prior. A fit needs it.
    weights : array of shape (n_bags, n_classes) or (n_bags,), default 1
        0 means that the bag says nothing of that class.
    priors : bool array of shape (n_bags,), default False
        True for the unlabelled bags, whose weights `prior_weight` scales (lambda in Eq. 4).
    classes : sequence of length n_classes, optional
        A label for each column of `targets`.
    """

    def __init__(
        self,
        instances: ArrayLike,
        members: ArrayLike,
        offsets: ArrayLike,
        targets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        priors: ArrayLike | None = None,
        classes: Sequence[Any] | NDArray | None = None,
    ) -> None:
        self.instances = numbers(instances, "instances", 2)
        if not self.instances.shape[1]:
            raise InputError("instances must have at least one feature")
        self.members = indices(members, "members", len(self.instances))
        self.offsets = checked_offsets(offsets, len(self.members))
        n_bags = len(self)

        self.priors = np.zeros(n_bags, bool) if priors is None else numbers(priors, "priors", 1)
        if self.priors.shape != (n_bags,) or (n_bags and self.priors.dtype != bool):
            raise InputError(f"priors must be True or False for each of the {n_bags} bags")
        self.classes = None if classes is None else _check_classes(classes)
        self.targets: NDArray[np.float32] | None = None
        self.weights: NDArray[np.float32] | None = None
        if targets is None:
            if weights is not None or priors is not None or classes is not None:
                raise InputError("weights, priors and classes describe targets: pass those too")
            return

        n_classes = table(targets, "targets").shape[1]
        if not n_classes:
            raise InputError("targets must have a column for each class, and there must be a class")
        shape = n_bags, n_classes
        if weights is None:
            weights = np.ones(shape)
        self.targets = bag_table(targets, "targets", shape, 1)
        self.weights = bag_table(weights, "weights", shape, LARGEST_WEIGHT)
        if self.classes is not None and not len(self.classes) == len(set(self.classes)) == n_classes:
            raise InputError(f"classes must be {n_classes} different labels, one for each column of targets")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, bag: int) -> NDArray:
        """One bag's instances."""
        bag = range(len(self))[bag]  # as a list would: from the end if negative, IndexError if out of range
        return self.instances[self.members[self.offsets[bag] : self.offsets[bag + 1]]]

    def __repr__(self) -> str:
        return f"<Bags: {len(self)} over {len(self.instances)} instances, {self.priors.sum()} unlabelled>"


def _check_classes(classes: Any) -> tuple:
    if not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list of labels, not {type(classes).__name__}")
    labels = tuple(classes)
    if not all(isinstance(label, Hashable) for label in labels):
        raise InputError("classes must be labels such as strings or numbers")
    return labels


BagsLike = Bags | Iterable[ArrayLike]


def unpack_bags(bags: BagsLike, posterior: str) -> tuple[Rows, Pooling]:
    """The instances of `bags`, which are not copied, and how they are grouped."""
    if isinstance(bags, Bags):
        if not len(bags):
            raise InputError("bags must hold at least one bag")
        return Rows([bags.instances], "bags"), Pooling(bags.members, bags.offsets, posterior)

    if not isinstance(bags, Iterable) or getattr(bags, "ndim", None) == 2:
        raise InputError("bags must be a list of 2-D arrays, or Bags; for bags of one row, pass X[:, None]")
    arrays = [numbers(bag, f"bags[{number}]", 2) for number, bag in enumerate(bags)]
    if not arrays:
        raise InputError("bags must hold at least one bag")
    n_features = arrays[0].shape[1]
    for number, array in enumerate(arrays):
        if not array.size:
            raise InputError(f"bags[{number}] is empty: a bag needs at least one instance and one feature")
        if array.shape[1] != n_features:
            raise InputError(f"bags[{number}] has {array.shape[1]} features, but bags[0] has {n_features}")
    rows = Rows(arrays, "bags")
    return rows, Pooling(None, rows.offsets, posterior)


def make_loss(
    bags: BagsLike,
    pooling: Pooling,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    priors: ArrayLike | None,
    prior_weight: float,
) -> tuple[Loss, NDArray, NDArray[np.bool_]]:
    """The loss that a fit lowers, from the arguments of `SSMILBoost.fit`.

    Returns
    -------
    loss : Loss
        It has a column for each class. Two classes in `y` share one column, which is the second's.
    classes : array of shape (n_classes,)
    lacks_prior : bool array of shape (n_bags,)
        The bags that are marked -1 and were given no prior. Their targets are the labels' class shares.
    """
    n_bags = len(pooling)
    if y is not None:
        targets, is_unlabelled, lacks_prior, classes = _targets_from_labels(y, priors, n_bags)
        weights = np.ones_like(targets)
    elif isinstance(bags, Bags) and bags.targets is not None and bags.weights is not None and priors is None:
        targets, weights, is_unlabelled = bags.targets, bags.weights, bags.priors
        lacks_prior = np.zeros(n_bags, bool)
        n_columns = targets.shape[1]
        # One column of targets tells class 1 from class 0.
        classes = np.array(bags.classes) if bags.classes and n_columns > 1 else np.arange(max(n_columns, 2))
    else:
        raise InputError(
            "pass y, a label for each bag, or else Bags that have targets and no priors beside them"
        )
    factors = np.where(is_unlabelled, prior_weight, 1.0)
    if sample_weight is not None:
        factors *= bag_table(sample_weight, "sample_weight", (n_bags, 1), LARGEST_WEIGHT)[:, 0]
    return Loss(pooling, targets, weights).scaled(factors).normalised(), classes, lacks_prior


def spread_priors(loss: Loss, lacks_prior: NDArray, probabilities: NDArray) -> Loss:
    """`loss`, with a prior of its own for each bag whose targets were only the class shares.

    `probabilities` has a row for each of those bags and a column for each class. Its columns and rows are
    scaled in turn (Sinkhorn's iteration), which moves their mean toward the class shares.
    """
    shares = loss.targets[lacks_prior][0].astype(np.float64)
    is_binary = len(shares) == 1
    if is_binary:
        shares = np.array([1 - shares[0], shares[0]])
    priors = np.maximum(probabilities, _LEAST_PRIOR)
    for _ in range(_SINKHORN_STEPS):
        priors *= shares / priors.mean(0)
        priors /= priors.sum(1, keepdims=True)
    priors = np.clip(priors, _LEAST_PRIOR, 1 - _LEAST_PRIOR)
    targets = loss.targets.copy()
    targets[lacks_prior] = priors[:, 1:] if is_binary else priors
    return replace(loss, targets=targets)


def _targets_from_labels(y: Any, priors: ArrayLike | None, n_bags: int) -> tuple[NDArray, ...]:
    """The targets, which bags are unlabelled, which of those were given no prior, and the classes."""
    # A list is read as objects, since NumPy would turn a NaN among strings into the label "nan".
    labels = np.asarray(y, None if hasattr(y, "dtype") else object)
    if labels.shape not in ((n_bags,), (n_bags, 1)):
        raise InputError(
            f"y must hold one label for each of the {n_bags} bags, not have shape {labels.shape}"
        )
    prior_table = np.full((n_bags, 1), np.nan) if priors is None else table(priors, "priors")
    if len(prior_table) != n_bags:
        raise InputError(f"priors must have a row for each of the {n_bags} bags, NaN for those with a label")

    labels = labels.ravel()
    has_prior = ~np.isnan(prior_table).all(1)
    lacks_prior = np.zeros(n_bags, bool)
    lacks_prior[~has_prior] = _marks_unlabelled(labels[~has_prior])
    is_unlabelled = has_prior | lacks_prior
    classes, class_numbers = _encode_labels(labels[~is_unlabelled])
    if len(classes) < 2:
        note = "; -1 marks a bag as unlabelled" if lacks_prior.any() else ""
        raise InputError(f"y must hold at least two classes, not {len(classes)}{note}")

    is_binary = len(classes) == 2
    targets = np.zeros((n_bags, len(classes)), np.float32)
    targets[~is_unlabelled, class_numbers] = 1
    targets[lacks_prior] = np.bincount(class_numbers) / len(class_numbers)
    if has_prior.any():
        n_columns = prior_table.shape[1]
        if n_columns != len(classes) and not (is_binary and n_columns == 1):
            raise InputError(f"priors must have a column for each of the {len(classes)} classes in y")
        targets[has_prior] = within(prior_table[has_prior], "an unlabelled bag's priors", 0, 1)
    if is_binary:
        targets = targets[:, 1:].copy()
    return targets, is_unlabelled, lacks_prior, classes


def _marks_unlabelled(labels: NDArray) -> NDArray[np.bool_]:
    """Which labels are scikit-learn's mark of an unlabelled sample, -1. Beside only 1, it is a class."""
    is_minus_one = labels == -1
    is_one = labels == 1
    are_two_classes = is_one.any() and (is_one | is_minus_one).all()
    return np.zeros(len(labels), bool) if are_two_classes else is_minus_one


def _encode_labels(labels: NDArray) -> tuple[NDArray, NDArray]:
    """The sorted classes, and each label's number among them."""
    if labels.dtype == object:
        is_string = [isinstance(label, str) for label in labels]
        if all(is_string):
            labels = labels.astype(str)
        elif any(label is None or label != label for label in labels):
            raise InputError("y must not hold None or NaN, but for bags that have priors")
        elif any(is_string):
            raise InputError("y must hold strings or numbers, not both")
        else:
            labels = numbers(labels.tolist(), "y", 1)
    if labels.dtype.kind == "f":
        is_whole = np.isfinite(labels) & (labels == np.round(labels))
        if not is_whole.all():
            raise InputError("y must hold class labels, not NaN or fractions: pass probabilities as priors")
    return np.unique(labels, return_inverse=True)
