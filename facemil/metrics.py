"""How right a cast and its names are. Each function takes one value for each labelled face or track.

A name is a string, and "" is no name. A group is an integer, and -1 is no group.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import numbers
from facemil.errors import InputError

_MIN_PERSON_SHARE = 0.01  # of the total weight; a smaller group is not counted as a person


class Curve(NamedTuple):
    """Precision against recall. There is one point for each distinct confidence, from the highest down."""

    recall: NDArray  # the share of items that is given a name, as in Köstinger et al. 2011
    precision: NDArray  # the share of those names that is right

    def at(self, recall: ArrayLike) -> NDArray:
        """The precision at the first point that reaches each `recall`, or NaN if too few were named."""
        wanted = numbers(recall, "recall", 1 if isinstance(recall, list | tuple) else np.ndim(recall))
        points = np.searchsorted(self.recall, wanted - 1e-9)  # with room for rounding
        return np.append(self.precision, np.nan)[points]


class Confusion(NamedTuple):
    """A confusion matrix."""

    names: NDArray  # (n_names,), sorted, with "" last if it occurs
    counts: NDArray  # (n_names, n_names): a row for each true name, and a column for each given name


class CueTable(NamedTuple):
    """The 2011 paper's Table 1: how well a speaking cue labels tracks. One value for each name."""

    names: NDArray
    tracks: NDArray  # that show this character
    true_positives: NDArray
    false_positives: NDArray  # others' tracks that were given this name
    precision: NDArray
    recall: NDArray  # of the character's tracks in which they speak
    coverage: NDArray  # of all the character's tracks


class Clustering(NamedTuple):
    """How well groups match the true people. The first five run from 0 to 1, which is best."""

    purity: float  # the share of items that show their group's most common person
    nmi: float  # the mutual information, over the mean of the two entropies
    bcubed_precision: float  # the mean, over items, of the share of its group that shows its person
    bcubed_recall: float  # the mean, over items, of the share of its person that lies in its group
    bcubed_f: float  # the harmonic mean of those two
    people: int  # groups that hold at least 1% of the weight
    true_people: int  # true people who hold at least 1% of the weight


def precision_recall(
    truth: ArrayLike, names: ArrayLike, confidence: ArrayLike, weights: ArrayLike | None = None
) -> Curve:
    """Precision against recall, as names of lower and lower confidence are accepted.

    Parameters
    ----------
    truth, names : arrays of shape (n_items,)
        Each item's true name, and the name that it was given.
    confidence : array of shape (n_items,)
        Names of equal confidence are accepted together.
    weights : array of shape (n_items,), default 1
        Such as seconds on screen.

    Returns
    -------
    Curve
    """
    truth, names = _check_labels(truth, "truth"), _check_labels(names, "names")
    confidence = numbers(confidence, "confidence", 1).astype(np.float64)
    weights = _check_lengths(weights, truth=truth, names=names, confidence=confidence)
    if np.isnan(confidence).any():
        raise InputError("confidence must not hold NaN")
    is_named = (names != "") & (weights > 0)
    ranks = np.unique(-confidence[is_named], return_inverse=True)[1]
    weights_if_right = weights * (truth == names)
    accepted = np.bincount(ranks, weights[is_named]).cumsum()
    right = np.bincount(ranks, weights_if_right[is_named]).cumsum()
    return Curve(accepted / weights.sum(), right / accepted)


def confusion_matrix(truth: ArrayLike, names: ArrayLike, weights: ArrayLike | None = None) -> Confusion:
    """How often each true name was given each name.

    Parameters
    ----------
    truth, names : arrays of shape (n_items,)
        Each item's true name, and the name that it was given.
    weights : array of shape (n_items,), default 1

    Returns
    -------
    Confusion
    """
    truth, names = _check_labels(truth, "truth"), _check_labels(names, "names")
    weights = _check_lengths(weights, truth=truth, names=names)
    all_names = sorted({*truth.tolist(), *names.tolist()}, key=lambda name: (name == "", name))
    number_of = {name: number for number, name in enumerate(all_names)}
    rows, columns = [number_of[name] for name in truth], [number_of[name] for name in names]
    counts = np.zeros((len(all_names), len(all_names)))
    np.add.at(counts, (rows, columns), weights)
    return Confusion(np.array(all_names, object), counts)


def cue_table(truth: ArrayLike, cues: ArrayLike, speaking: ArrayLike) -> CueTable:
    """How well a speaking cue labels tracks, for each name.

    Parameters
    ----------
    truth, cues : arrays of shape (n_tracks,)
        Each track's true name, and the name that the cue gives it.
    speaking : bool array of shape (n_tracks,)
        Whether the track's character really speaks in it.

    Returns
    -------
    CueTable
        A ratio with nothing to count is NaN.
    """
    truth, cues = _check_labels(truth, "truth"), _check_labels(cues, "cues")
    speaking = numbers(speaking, "speaking", 1)
    _check_lengths(None, truth=truth, cues=cues, speaking=speaking)
    names, counts = confusion_matrix(truth, cues)
    counts = counts.astype(np.int64)
    is_name = names != ""
    n_tracks = counts.sum(1)[is_name]
    n_labelled = counts.sum(0)[is_name]
    n_right = counts.diagonal()[is_name]
    speaks_in = (truth == names[is_name, None]) & speaking.astype(bool)  # (n_names, n_tracks)
    n_speaking = speaks_in.sum(1)
    n_speaking_right = (speaks_in & (truth == cues)).sum(1)
    with np.errstate(invalid="ignore"):
        return CueTable(
            names=names[is_name],
            tracks=n_tracks,
            true_positives=n_right,
            false_positives=n_labelled - n_right,
            precision=n_right / n_labelled,
            recall=n_speaking_right / n_speaking,
            coverage=n_right / n_tracks,
        )


def clustering(truth: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> Clustering:
    """Compare groups with the true people.

    Parameters
    ----------
    truth : array of shape (n_items,)
        Each item's true person, as a number or a string.
    groups : int array of shape (n_items,)
        Each item with no group counts as a group of its own.
    weights : array of shape (n_items,), default 1

    Returns
    -------
    Clustering
    """
    truth, groups = _check_labels(truth, "truth"), numbers(groups, "groups", 1)
    weights = _check_lengths(weights, truth=truth, groups=groups)
    if groups.dtype.kind not in "iu":
        raise InputError(f"groups must be integers, not {groups.dtype}")
    has_weight = weights > 0
    shares = weights[has_weight] / weights.sum()
    people = np.unique(truth[has_weight], return_inverse=True)[1]
    groups = groups[has_weight]
    is_alone = groups < 0
    groups = np.where(is_alone, -1 - np.arange(len(groups)), groups)
    groups = np.unique(groups, return_inverse=True)[1]  # so the items with no group come first

    # The table of people against groups. Only the cells that occur are kept: all would take quadratic memory.
    (cell_people, cell_groups), cells = np.unique([people, groups], axis=1, return_inverse=True)
    cell_shares = np.bincount(cells.ravel(), shares)
    person_shares = np.bincount(people, shares)
    group_shares = np.bincount(groups, shares)

    largest_cells = np.zeros(len(group_shares))
    np.maximum.at(largest_cells, cell_groups, cell_shares)
    precision = float(cell_shares @ (cell_shares / group_shares[cell_groups]))
    recall = float(cell_shares @ (cell_shares / person_shares[cell_people]))
    entropies = _entropy(person_shares) + _entropy(group_shares)
    nmi = max(0.0, 2 - 2 * _entropy(cell_shares) / entropies) if entropies > 1e-12 else 1.0
    real_group_shares = group_shares[is_alone.sum() :]
    return Clustering(
        purity=float(largest_cells.sum()),
        nmi=nmi,
        bcubed_precision=precision,
        bcubed_recall=recall,
        bcubed_f=2 * precision * recall / (precision + recall),
        people=int((real_group_shares >= _MIN_PERSON_SHARE).sum()),
        true_people=int((person_shares >= _MIN_PERSON_SHARE).sum()),
    )


def _entropy(shares: NDArray) -> float:
    return float(-shares @ np.log(shares))


def _check_labels(values: ArrayLike, name: str) -> NDArray:
    """`values` as an array of strings or of numbers. A mixture of the two, or None, cannot be sorted."""
    array = values if isinstance(values, np.ndarray) else np.array(values, object)
    if array.dtype != object:
        return array
    for kind in (str, Real | np.bool_):
        if all(isinstance(value, kind) for value in array.flat):
            return np.array(array.tolist())
    raise InputError(f'{name} must hold only strings, with "" for no name, or only numbers')


def _check_lengths(weights: ArrayLike | None, **columns: NDArray) -> NDArray[np.float64]:
    """The weights as an array, if they and the columns are 1-D and have one length."""
    count = columns["truth"].size
    weights = np.ones(count) if weights is None else numbers(weights, "weights", 1).astype(np.float64)
    for name, array in (columns | {"weights": weights}).items():
        if array.shape != (count,) or not count:
            raise InputError(
                f"{name} must be 1-D, not empty and as long as truth, but has shape {array.shape}"
            )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.sum() > 0):
        raise InputError("weights must be finite, not negative and not all zero")
    return weights
