# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Weighted average linkage in which groups seen together resist merging, and the sums of groups' rows."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t

# One person may be seen twice at once, in a mirror or a split screen, but rarely and unmistakably.
cdef double LEAST_FOR_A_MIRROR = 5  # tracks
cdef double MIRRORS_A_TRACK = 0.02


cdef class Groups:
    cdef float[:, ::1] distances, conflicts
    cdef double[::1] weights, counts, cost
    cdef int64_t[::1] nearest, parent
    cdef double threshold, mirror_cost

    cdef inline double merge_cost(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef double between = self.conflicts[a, b], count = self.counts[a] + self.counts[b]
        if between == 0:
            return self.distances[a, b]
        if count < LEAST_FOR_A_MIRROR:
            return INFINITY
        if between + self.conflicts[a, a] + self.conflicts[b, b] > 1 + MIRRORS_A_TRACK * count:
            return INFINITY
        between = min(1, between / min(self.counts[a], self.counts[b]))
        return self.distances[a, b] + self.mirror_cost * sqrt(between)

    cdef void find_nearest(self, Py_ssize_t a) noexcept nogil:
        cdef Py_ssize_t b
        cdef double cost
        self.cost[a] = self.threshold
        self.nearest[a] = -1
        for b in range(self.parent.shape[0]):
            if self.distances[a, b] < self.cost[a] and self.parent[b] == b and b != a:
                cost = self.merge_cost(a, b)
                if cost < self.cost[a]:
                    self.cost[a], self.nearest[a] = cost, b

    cdef void merge(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        cdef Py_ssize_t c
        cdef float share = self.weights[b] / (self.weights[a] + self.weights[b])
        self.conflicts[a, a] += self.conflicts[b, b] + self.conflicts[a, b]
        self.weights[a] += self.weights[b]
        self.counts[a] += self.counts[b]
        self.parent[b], self.nearest[b] = a, -1
        for c in range(self.parent.shape[0]):
            if self.parent[c] == c and c != a:
                self.distances[a, c] += share * (self.distances[b, c] - self.distances[a, c])
                self.distances[c, a] = self.distances[a, c]
                if self.conflicts[b, c]:
                    self.conflicts[a, c] += self.conflicts[b, c]
                    self.conflicts[c, a] = self.conflicts[a, c]
        self.find_nearest(a)

    cdef void run(self) noexcept nogil:
        # Each group's `cost` is a lower bound, checked only when it is the least of all.
        cdef Py_ssize_t a, b, count = self.parent.shape[0]
        for a in range(count):
            self.find_nearest(a)
        while True:
            a = -1
            for b in range(count):
                if self.nearest[b] >= 0 and (a < 0 or self.cost[b] < self.cost[a]):
                    a = b
            if a < 0:
                break
            b = self.nearest[a]
            if self.parent[b] == b and self.merge_cost(a, b) <= self.cost[a]:
                self.merge(min(a, b), max(a, b))
            else:
                self.find_nearest(a)
        for a in range(count):
            self.parent[a] = self.parent[self.parent[a]]


def link(float[:, ::1] distances, float[:, ::1] conflicts, weights, counts, double threshold,
         double mirror_cost):
    cdef Groups groups = Groups()
    count = len(weights)
    if {count} != {len(counts), distances.shape[0], distances.shape[1], conflicts.shape[0], conflicts.shape[1]}:
        raise ValueError("distances and conflicts must be square, with a weight and a count for each row")
    groups.distances, groups.conflicts, groups.threshold = distances, conflicts, threshold
    groups.mirror_cost = mirror_cost
    groups.weights, groups.counts = np.array(weights, np.float64), np.array(counts, np.float64)
    groups.cost, groups.nearest = np.empty(count), np.empty(count, np.int64)
    groups.parent = parent = np.arange(count, dtype=np.int64)
    with nogil:
        groups.run()
    return parent


def add_rows(const float[:, :] rows, const float[:] weights, const int64_t[:] groups, float[:, :] sums):
    """Add each row, times its weight, to its group's row of `sums`. NumPy would copy the rows twice."""
    cdef Py_ssize_t row, column, count = rows.shape[0], width = rows.shape[1]
    cdef float weight
    cdef int64_t group
    if weights.shape[0] != count or groups.shape[0] != count or sums.shape[1] != width:
        raise ValueError("each row needs a weight and a group, and sums must be as wide as the rows")
    for row in range(count):
        weight, group = weights[row], groups[row]
        if not 0 <= group < sums.shape[0]:
            raise IndexError(f"there is no group {group}")
        for column in range(width):
            sums[group, column] += weight * rows[row, column]
