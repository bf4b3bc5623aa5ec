"""Arithmetic on many groups of time intervals at once. Times are exact to the millisecond."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Intervals(NamedTuple):
    """Intervals in order of group and then of time. Those of one group do not overlap."""

    group: NDArray  # (n,) integers
    start: NDArray  # (n,) seconds
    end: NDArray  # (n,) seconds, exclusive

    @property
    def seconds(self) -> NDArray:
        return self.end - self.start


def merge_intervals(group: NDArray, start: NDArray, end: NDArray, max_gap: float = 0.0) -> Intervals:
    """Join the intervals of each group that overlap, or that lie within `max_gap` seconds.

    `group`, `start` and `end` have one value for each interval, in any order.
    """
    if not len(group):
        return Intervals(group, start, end)
    order = np.lexsort((start, group))
    group = group[order]
    start = _milliseconds(start[order])
    end = _milliseconds(end[order])
    gap = round(max_gap * 1000)

    # Each group is shifted to a stretch of time of its own, so that one pass serves them all.
    stretch = end.max() - start.min() + gap + 1
    shift = np.unique(group, return_inverse=True)[1] * stretch
    latest_end = np.maximum.accumulate(end + shift)
    follows_a_gap = (start + shift)[1:] > latest_end[:-1] + gap
    first = np.flatnonzero(np.append(True, follows_a_gap))
    return Intervals(group[first], start[first] / 1000, np.maximum.reduceat(end, first) / 1000)


def _milliseconds(seconds: NDArray) -> NDArray:
    return np.rint(seconds * 1000).astype(np.int64)
