"""What is known of the tracks apart from their looks: who is on screen together, and the user's hints."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil.cast.result import Hints
from facemil.errors import InputError
from facemil.tracks import Tracks

MAX_PAIRS = 20_000_000  # that overlap in one episode
# A tracker may start a face again just before it lets go of it. So a track's ends do not count as overlap.
MIN_OVERLAP_SECONDS = 0.3  # half of it at each end
END_SHARE = 0.2  # of a track, at most


@dataclass(frozen=True, eq=False)
class Constraints:
    """Which tracks must be one person, and which cannot."""

    co_occurring: NDArray  # (pairs, 2): on screen at once, so two people unless there is a mirror
    must_link: NDArray  # (n,): the lowest of the tracks that are said to be the same person as this one
    cannot_link: NDArray  # (pairs, 2): values of `must_link` that are said to be two people

    @classmethod
    def of(cls, tracks: Tracks, hints: Hints) -> "Constraints":
        """Tracks with one name must link, and tracks with different names cannot."""
        track_of_name = {name: track for track, name in hints.names.items()}
        same_name = [(track, track_of_name[name]) for track, name in hints.names.items()]
        must_link = components(len(tracks), _as_pairs([*hints.same, *same_name]))
        other_names = combinations(track_of_name.values(), 2)
        cannot_link = must_link[_as_pairs([*hints.different, *other_names])]
        contradictions = cannot_link[cannot_link[:, 0] == cannot_link[:, 1]]
        if len(contradictions):
            track = contradictions[0, 0]
            raise InputError(f"hints say that track {track} is both the same as another and different")
        return cls(co_occurring(tracks), must_link, cannot_link)

    def hinted(self) -> NDArray:
        """(n,) bool: the tracks that are said to be the same person as another, or a different one."""
        has_partner = np.bincount(self.must_link)[self.must_link] > 1
        return has_partner | np.isin(self.must_link, self.cannot_link)

    def conflicts(self, groups: NDArray, count: int) -> NDArray:
        """(count, count) float32: how many pairs of tracks co-occur between two groups, or within one.

        It is infinite between groups that cannot link. `groups` is each track's, or -1 to leave it out.
        """
        pairs = groups[self.co_occurring]
        first, second = pairs[(pairs >= 0).all(axis=1)].T
        matrix = np.zeros((count, count), np.float32)
        np.add.at(matrix, (first, second), 1)
        np.add.at(matrix, (second[first != second], first[first != second]), 1)
        members = np.flatnonzero(groups >= 0)
        matrix[self.forbidden(members, groups[members], count)] = np.inf
        return matrix

    def forbidden(self, tracks: NDArray, groups: NDArray, count: int) -> NDArray:
        """(count, count) bool: which groups cannot link, given some `tracks` and the group of each."""
        is_bound = np.isin(self.must_link[tracks], self.cannot_link)
        people, person = np.unique(self.must_link[tracks[is_bound]], return_inverse=True)
        holds = np.zeros((count, len(people)), np.float32)
        holds[groups[is_bound], person] = 1
        both_present = np.isin(self.cannot_link, people).all(axis=1)
        one, other = np.searchsorted(people, self.cannot_link[both_present]).T
        are_different = np.zeros((len(people), len(people)), np.float32)
        are_different[one, other] = are_different[other, one] = 1
        return holds @ are_different @ holds.T > 0

    def joined(self, groups: NDArray) -> NDArray:
        """(n,): `groups`, with those that hold tracks that must link made one."""
        links = np.column_stack([groups, groups[self.must_link]])
        return components(groups.max() + 1, links)[groups]


def _as_pairs(pairs: list) -> NDArray:
    return np.array(pairs, np.int64).reshape(-1, 2)


def inner_times(tracks: Tracks, index: NDArray) -> tuple[NDArray, NDArray]:
    """The start and the end of the tracks `index`, without the ends that do not count as overlap."""
    start, end = tracks.start[index], tracks.end[index]
    margin = np.minimum(END_SHARE * (end - start), MIN_OVERLAP_SECONDS / 2)
    return start + margin, end - margin


def co_occurring(tracks: Tracks) -> NDArray:
    """(pairs, 2): the tracks that are on screen at once, the lower index first."""
    pairs = [_as_pairs([])]
    for _, index in tracks.by_episode():
        start, end = inner_times(tracks, index)
        first, second = overlaps(start, end, start, end)
        pairs.append(index[np.column_stack([first, second])[first < second]])
    return np.vstack(pairs)


def overlaps(start_a: NDArray, end_a: NDArray, start_b: NDArray, end_b: NDArray) -> tuple[NDArray, NDArray]:
    """The indices (i, j) of every pair of intervals a[i] and b[j] that share some time, in order of i."""
    early_a, late_b = _starting_within(start_a, end_a, start_b, "left")
    early_b, late_a = _starting_within(start_b, end_b, start_a, "right")
    first, second = np.r_[early_a, late_a], np.r_[late_b, early_b]
    order = np.lexsort((second, first))
    return first[order], second[order]


def _starting_within(start: NDArray, end: NDArray, others: NDArray, side: str) -> tuple[NDArray, NDArray]:
    """The pairs of an interval and one of the times `others` inside it."""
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


def components(count: int, pairs: NDArray) -> NDArray:
    """(count,): for each item, the lowest item that a chain of the (k, 2) `pairs` joins it to."""
    root = np.arange(count)
    while (root[pairs[:, 0]] != root[pairs[:, 1]]).any():
        np.minimum.at(root, root[pairs].max(axis=1), root[pairs].min(axis=1))
        while (root != root[root]).any():
            root = root[root]
    return root
