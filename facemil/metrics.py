"""How right a cast and its names are. Each function takes one value for each labelled face or track.

A name is a string, and "" is no name. A group is an integer, and -1 is no group. `weights`, such as seconds,
default to 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil.errors import InputError


class Curve(NamedTuple):
    """One point for each distinct confidence, falling."""

    recall: NDArray  # the share that is given a name: refusal to predict, as in Köstinger et al. 2011
    precision: NDArray  # the share of those names that is right

    def at(self, recall: ArrayLike) -> NDArray:
        """The precision at the first point that reaches each recall; NaN if too few were named."""
        return np.append(self.precision, np.nan)[np.searchsorted(self.recall, np.asarray(recall) - 1e-9)]


class Confusion(NamedTuple):
    names: NDArray  # in order, with "" last if it occurs
    counts: NDArray  # [true, given]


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
    purity: float
    nmi: float  # mutual information over the mean of the two entropies
    bcubed_precision: float
    bcubed_recall: float
    bcubed_f: float
    people: int  # groups that hold at least 1% of the weight
    true_people: int


def precision_recall(
    truth: ArrayLike, names: ArrayLike, confidence: ArrayLike, weights: ArrayLike | None = None
) -> Curve:
    """Precision against recall as less and less confident names are accepted. Ties are accepted together."""
    weight, true, given, sure = _columns(weights, truth=truth, names=names, confidence=confidence)
    sure = sure.astype(np.float64)
    if np.isnan(sure).any():
        raise InputError("confidence must not hold NaN")
    named = np.flatnonzero((given != "") & (weight > 0))
    level = np.unique(-sure[named], return_inverse=True)[1]
    accepted = np.bincount(level, weight[named]).cumsum()
    right = np.bincount(level, (weight * (true == given))[named]).cumsum()
    return Curve(accepted / weight.sum(), right / accepted)


def confusion_matrix(truth: ArrayLike, names: ArrayLike, weights: ArrayLike | None = None) -> Confusion:
    weight, true, given = _columns(weights, truth=truth, names=names)
    every = sorted({*true.tolist(), *given.tolist()}, key=lambda name: (name == "", name))
    number = {name: index for index, name in enumerate(every)}
    counts = np.zeros((len(every), len(every)))
    np.add.at(counts, ([number[name] for name in true], [number[name] for name in given]), weight)
    return Confusion(np.array(every, object), counts)


def cue_table(truth: ArrayLike, cues: ArrayLike, speaking: ArrayLike) -> CueTable:
    """`cues` is the name that the cue gives each track; `speaking`, whether its character speaks in it."""
    _, true, given, speaks = _columns(None, truth=truth, cues=cues, speaking=speaking)
    names, counts = confusion_matrix(true, given)
    real = names != ""
    tracks, right, labelled = (
        part[real].astype(np.int64) for part in (counts.sum(1), counts.diagonal(), counts.sum(0))
    )
    spoken = (true == names[real, None]) & speaks.astype(bool)
    with np.errstate(invalid="ignore"):
        recall = (spoken & (true == given)).sum(axis=1) / spoken.sum(axis=1)
        return CueTable(
            names[real], tracks, right, labelled - right, right / labelled, recall, right / tracks
        )


def clustering(truth: ArrayLike, groups: ArrayLike, weights: ArrayLike | None = None) -> Clustering:
    """Compares `groups` with the true people, of any type. Each item with no group is a group of its own."""
    weight, true, group = _columns(weights, truth=truth, groups=groups)
    if group.dtype.kind not in "iu":
        raise InputError(f"groups must be integers, not {group.dtype}")
    true, group, share = true[weight > 0], group[weight > 0], weight[weight > 0] / weight.sum()
    true, alone = np.unique(true, return_inverse=True)[1], group < 0
    group = np.unique(np.where(alone, -1 - np.arange(len(group)), group), return_inverse=True)[1]
    # Only the cells that occur: the full table would be quadratic in the items.
    (rows, columns), cell = np.unique([true, group], axis=1, return_inverse=True)
    both, in_truth, in_group = (np.bincount(index.ravel(), share) for index in (cell, true, group))
    largest = np.zeros(len(in_group))
    np.maximum.at(largest, columns, both)
    precision, recall = float(both @ (both / in_group[columns])), float(both @ (both / in_truth[rows]))
    entropies = _entropy(in_truth) + _entropy(in_group)
    return Clustering(
        float(largest.sum()),
        max(0.0, 2 - 2 * _entropy(both) / entropies) if entropies > 1e-12 else 1.0,
        precision,
        recall,
        2 * precision * recall / (precision + recall),
        int((in_group[alone.sum() :] >= 0.01).sum()),
        int((in_truth >= 0.01).sum()),
    )


def _entropy(shares: NDArray) -> float:
    return float(-shares @ np.log(shares))


def _columns(weights: ArrayLike | None, **columns: ArrayLike) -> list[NDArray]:
    """The weights and then the columns, as arrays of one length."""
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    count = arrays["truth"].size
    weight = np.ones(count) if weights is None else np.asarray(weights, np.float64)
    for name, array in (arrays | {"weights": weight}).items():
        if array.shape != (count,) or not count:
            raise InputError(
                f"{name} must be 1-D, not empty and as long as truth, but has shape {array.shape}"
            )
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.sum() > 0):
        raise InputError("weights must be finite, not negative and not all zero")
    return [weight, *arrays.values()]
