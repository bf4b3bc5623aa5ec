"""Who is on screen together: the source of both the cannot-links and the negative bags."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil.cast.result import Hints
from facemil.errors import InputError
from facemil.tracks import Tracks

MAX_PAIRS = 20_000_000
BRIEF = 0.03  # seconds: a shorter overlap is rounding at a cut


def overlaps(start_a: NDArray, end_a: NDArray, start_b: NDArray, end_b: NDArray) -> tuple[NDArray, NDArray]:
    """The indices (i, j) of every pair of intervals a[i] and b[j] that share some time, in order of i."""
    early_a, late_b = _starting_within(start_a, end_a, start_b, "left")
    early_b, late_a = _starting_within(start_b, end_b, start_a, "right")
    first, second = np.r_[early_a, late_a], np.r_[late_b, early_b]
    order = np.lexsort((second, first))
    return first[order], second[order]


def _starting_within(start: NDArray, end: NDArray, others: NDArray, side: str) -> tuple[NDArray, NDArray]:
    order = np.argsort(others, kind="stable")
    first = np.searchsorted(others[order], start, side)  # type: ignore[call-overload]
    stop = np.maximum(np.searchsorted(others[order], end), first)
    if (count := (stop - first).sum()) > MAX_PAIRS:
        raise InputError(
            f"{count:,} pairs overlap in time, and the limit for one episode is {MAX_PAIRS:,}: "
            "give each track its episode, start and end"
        )
    inside, offsets = ranges(first, stop)
    return owners(offsets), order[inside]


def co_occurring(tracks: Tracks) -> NDArray:
    """(pairs, 2): the tracks that are on screen at once, the lower index first."""
    pairs = [np.zeros((0, 2), np.int64)]
    for _, index in tracks.by_episode():
        start, end = tracks.start[index], tracks.end[index] - BRIEF
        first, second = overlaps(start, end, start, end)
        pairs.append(index[np.column_stack([first, second])[first < second]])
    return np.vstack(pairs)


@dataclass(frozen=True, eq=False)
class Constraints:
    """What is known of the tracks apart from their looks."""

    co_occurring: NDArray  # (pairs, 2): on screen at once, so different people barring a mirror
    root: NDArray  # (n,): one track that stands for all those said to be the same person
    different: NDArray  # (pairs, 2) of roots said to be different people

    @classmethod
    def of(cls, tracks: Tracks, hints: Hints) -> "Constraints":
        first = {name: track for track, name in hints.names.items()}
        same = [*hints.same, *((track, first[name]) for track, name in hints.names.items())]
        root = components(len(tracks), np.array(same, np.int64).reshape(-1, 2))
        different = root[
            np.array([*hints.different, *combinations(first.values(), 2)], np.int64).reshape(-1, 2)
        ]
        if (clash := different[different[:, 0] == different[:, 1]]).size:
            raise InputError(f"hints say that track {clash[0, 0]} is both the same as another and different")
        return cls(co_occurring(tracks), root, different)

    def hinted(self) -> NDArray:
        """(n,) bool: the tracks that are said to be the same person as another, or a different one."""
        return np.isin(self.root, self.different) | (np.bincount(self.root)[self.root] > 1)

    def conflicts(self, groups: NDArray, count: int) -> NDArray:
        """(count, count) float32 for `_linkage`. `groups` is each track's row, or -1 to leave it out."""
        matrix = np.zeros((count, count), np.float32)
        first, second = groups[self.co_occurring[groups[self.co_occurring[:, 0]] >= 0]].T
        first, second = first[second >= 0], second[second >= 0]
        np.add.at(matrix, (first, second), 1)
        np.add.at(matrix, (second[first != second], first[first != second]), 1)
        bound = (groups >= 0) & np.isin(self.root, self.different)
        if bound.any():
            roots, which = np.unique(self.root[bound], return_inverse=True)
            holds, banned = np.zeros((count, len(roots)), np.float32), np.zeros((len(roots),) * 2, np.float32)
            holds[groups[bound], which] = 1
            one, other = np.searchsorted(roots, self.different[np.isin(self.different, roots).all(axis=1)]).T
            banned[one, other] = banned[other, one] = 1
            matrix[holds @ banned @ holds.T > 0] = np.inf
        return matrix

    def joined(self, groups: NDArray) -> NDArray:
        """`groups`, with those that hold tracks said to be one person made one."""
        return components(groups.max() + 1, np.column_stack([groups, groups[self.root]]))[groups]


def components(count: int, pairs: NDArray) -> NDArray:
    """For each of `count` items, the lowest item that a chain of pairs joins it to."""
    root = np.arange(count)
    while (root[pairs[:, 0]] != root[pairs[:, 1]]).any():
        np.minimum.at(root, root[pairs].max(axis=1), root[pairs].min(axis=1))
        while (root != root[root]).any():
            root = root[root]
    return root
