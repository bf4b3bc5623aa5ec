"""Arithmetic on many groups of time intervals at once. Times are exact to the millisecond."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges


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
    start, end = _milliseconds(start), _milliseconds(end)
    gap = round(max_gap * 1000)
    shift = _shift(group, start, end, gap)
    order = np.argsort(start + shift, kind="stable")
    group, start, end, shift = group[order], start[order], end[order], shift[order]

    latest_end = np.maximum.accumulate(end + shift)
    follows_a_gap = (start + shift)[1:] > latest_end[:-1] + gap
    first = np.flatnonzero(np.append(True, follows_a_gap))
    return Intervals(group[first], start[first] / 1000, np.maximum.reduceat(end, first) / 1000)


def intersect_intervals(sets: Sequence[Intervals]) -> Intervals:
    """Return the time that every one of the `sets` covers, group by group."""
    group, start, end = (np.concatenate(columns) for columns in zip(*sets, strict=True))
    edge_group = np.tile(group, 2)
    edge_time = np.concatenate([start, end])
    edge_step = np.repeat([1, -1], len(group))
    order = np.lexsort((edge_step, edge_time, edge_group))  # at one instant, ends come before starts
    edge_group, edge_time = edge_group[order], edge_time[order]

    # The count of open intervals is back at 0 when a group ends, so one sum serves all the groups.
    all_open = np.flatnonzero(np.cumsum(edge_step[order]) == len(sets))
    return Intervals(edge_group[all_open], edge_time[all_open], edge_time[all_open + 1])


def overlapping_pairs(group: NDArray, start: NDArray, end: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Return both indices of each pair of intervals that overlap within a group, and the seconds shared."""
    if not len(group):
        return group, group, start
    start, end = _milliseconds(start), _milliseconds(end)
    shift = _shift(group, start, end)
    order = np.argsort(start + shift, kind="stable")
    start, end = (start + shift)[order], (end + shift)[order]

    # An interval overlaps those that follow it and start before its end.
    following = np.arange(1, len(start) + 1)
    later, offsets = ranges(following, np.maximum(np.searchsorted(start, end), following))
    earlier = owners(offsets)
    shared = np.minimum(end[earlier], end[later]) - start[later]
    return order[earlier], order[later], shared / 1000


def _shift(group: NDArray, start: NDArray, end: NDArray, gap: int = 0) -> NDArray:
    """What moves each group to a stretch of time of its own, so that one pass serves them all."""
    stretch = end.max() - start.min() + gap + 1
    return np.unique(group, return_inverse=True)[1] * stretch


def _milliseconds(seconds: NDArray) -> NDArray:
    return np.rint(seconds * 1000).astype(np.int64)
