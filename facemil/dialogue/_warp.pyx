# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""Dynamic time warping of the subtitles' words onto the transcript's, within a band."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef enum:
    PAIR, SKIP_HEARD, SKIP_WRITTEN

# Scores are in hundredths of a common word's match, so that every machine finds the same path.
cdef enum:
    UNREACHED = -2000000000
    MISMATCH = 40
    UNWRITTEN = 40

# By the break before a subtitle's word: none, a sentence, a cue, a marked change of speaker.
# Subtitles drop whole speeches between cues more readily than words within a sentence.
cdef int32_t[4] UNHEARD = [15, 6, 3, 4]
# For passing into the next speech there.
cdef int32_t[4] NEW_SPEECH = [-220, -110, 0, 0]
# For the word being the first of a speech, and for it not being so.
cdef int32_t[4] OPENING = [-220, -90, 35, 70]


def longest_chain(const int64_t[::1] columns):
    """The indices of a longest strictly rising subsequence, by patience sorting."""
    cdef Py_ssize_t count = columns.shape[0], length = 0, index, low, high, middle
    cdef int64_t[::1] ends = np.empty(count + 1, np.int64), before = np.empty(count + 1, np.int64)
    with nogil:
        for index in range(count):
            low, high = 0, length
            while low < high:
                middle = (low + high) >> 1
                if columns[ends[middle]] < columns[index]:
                    low = middle + 1
                else:
                    high = middle
            before[index] = ends[low - 1] if low else -1
            ends[low] = index
            length = max(length, low + 1)
    for index in range(length - 1, 0, -1):
        ends[index - 1] = before[ends[index]]
    return np.array(ends[:length])


def warp(
    const int64_t[::1] heard,
    const int64_t[::1] written,
    const int32_t[::1] worth,
    const uint8_t[::1] breaks,
    const uint8_t[::1] opens,
    const int64_t[::1] first,
    const int64_t[::1] last,
):
    """For each heard word, the written word that it is paired with, equal or not, or -1.

    `worth` and `breaks` describe the heard words, and `opens` marks each speech's first written word. After i
    heard words the path has passed from first[i] to last[i] written ones. Both rise with i, and
    first[i + 1] <= last[i]. Written words before and after the path cost nothing.
    """
    cdef Py_ssize_t rows = heard.shape[0], row, column, base
    cdef int64_t[::1] offsets = np.concatenate([[0], np.cumsum(np.subtract(last, first) + 1)])
    cdef uint8_t[::1] moves = np.empty(offsets[rows + 1], np.uint8)
    cdef int32_t[::1] scores = np.full(written.shape[0] + 1, UNREACHED, np.int32)
    cdef int64_t[::1] pairs = np.full(rows, -1, np.int64)
    cdef int32_t best, other, left, corner, above
    cdef uint8_t move, before, after

    scores[first[0] : last[0] + 1] = 0
    with nogil:
        for row in range(1, rows + 1):
            before, after = breaks[row - 1], breaks[row] if row < rows else 2
            base = offsets[row] - first[row]
            corner = scores[first[row] - 1] if first[row] > first[row - 1] else UNREACHED
            left = UNREACHED
            for column in range(first[row], last[row] + 1):
                above = scores[column]
                best, move = above - UNWRITTEN, SKIP_HEARD
                if column:
                    other = corner + (worth[row - 1] if heard[row - 1] == written[column - 1] else -MISMATCH)
                    other += opens[column - 1] * OPENING[before]
                    if other > best:
                        best, move = other, PAIR
                    other = left - UNHEARD[after] + opens[column - 1] * NEW_SPEECH[after]
                    if other > best:
                        best, move = other, SKIP_WRITTEN
                scores[column], moves[base + column] = best, move
                left, corner = best, above

    row, column = rows, first[rows] + np.argmax(scores[first[rows] : last[rows] + 1])
    while row:
        move = moves[offsets[row] + column - first[row]]
        if move != SKIP_WRITTEN:
            row -= 1
        if move != SKIP_HEARD:
            column -= 1
        if move == PAIR:
            pairs[row] = column
    return np.asarray(pairs)
