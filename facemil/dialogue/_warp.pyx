# cython: boundscheck=False, wraparound=False, initializedcheck=False
"""The two sequential loops of alignment.py: chaining anchors, and dynamic time warping within a band."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t

# The moves of a path through the table.
cdef enum:
    PAIR, SKIP_SUBTITLE_WORD, SKIP_TRANSCRIPT_WORD

cdef enum:
    UNREACHED = -2000000000  # the score of a cell outside the band
    CUE_BREAK = 2  # alignment.Break.CUE


def longest_chain(const int64_t[::1] columns):
    """Return the indices of a longest strictly rising subsequence of `columns`, by patience sorting."""
    cdef Py_ssize_t count = columns.shape[0], length = 0, index, low, high, middle
    # ends[k] is the index that ends the best chain of k + 1 values so far.
    cdef int64_t[::1] ends = np.empty(count + 1, np.int64), previous = np.empty(count + 1, np.int64)
    with nogil:
        for index in range(count):
            low, high = 0, length
            while low < high:
                middle = (low + high) >> 1
                if columns[ends[middle]] < columns[index]:
                    low = middle + 1
                else:
                    high = middle
            previous[index] = ends[low - 1] if low else -1
            ends[low] = index
            length = max(length, low + 1)
    for index in range(length - 1, 0, -1):
        ends[index - 1] = previous[ends[index]]
    return np.array(ends[:length])


def warp(
    const int64_t[::1] subtitle_words,
    const int64_t[::1] transcript_words,
    const int32_t[::1] match_scores,
    const uint8_t[::1] breaks,
    const uint8_t[::1] starts_speech,
    const int64_t[::1] first_column,
    const int64_t[::1] last_column,
    params,
):
    """Return, for each subtitle word, the index of the transcript word on the best path, or -1.

    Cell (row, column) holds the best score for the first `row` subtitle words and the first `column`
    transcript words. Transcript words before and after the path cost nothing. Two words on the path may
    differ.

    subtitle_words (n,), transcript_words (m,): equal words have equal numbers.
    match_scores (n,): what each subtitle word gains by being paired with an equal word.
    breaks (n + 1,): the Break before each subtitle word.
    starts_speech (m + 1,): 1 at the first word of each speech.
    first_column, last_column (n + 1,): the band, inclusive. Both rise, and neighbouring rows overlap.
    params: an AlignmentParams, which holds the other scores.
    """
    cdef int32_t mismatch_cost = params.mismatch_cost
    cdef int32_t skip_subtitle_cost = params.skip_subtitle_cost
    cdef int32_t[4] skip_transcript_cost = params.skip_transcript_cost
    cdef int32_t[4] skip_into_speech_cost = params.skip_into_speech_cost
    cdef int32_t[4] speech_start_score = params.speech_start_score

    cdef Py_ssize_t rows = subtitle_words.shape[0], row, column, row_offset
    cdef int64_t[::1] offsets = np.concatenate([[0], np.cumsum(np.subtract(last_column, first_column) + 1)])
    cdef uint8_t[::1] moves = np.empty(offsets[rows + 1], np.uint8)  # of every cell in the band
    cdef int32_t[::1] scores = np.full(transcript_words.shape[0] + 1, UNREACHED, np.int32)  # of one row
    cdef int64_t[::1] pairs = np.full(rows, -1, np.int64)
    cdef int32_t best, score, left, diagonal, above
    cdef uint8_t move, break_before, break_after

    scores[first_column[0] : last_column[0] + 1] = 0
    with nogil:
        for row in range(1, rows + 1):
            break_before = breaks[row - 1]
            break_after = breaks[row] if row < rows else CUE_BREAK
            row_offset = offsets[row] - first_column[row]
            left = diagonal = UNREACHED
            if first_column[row] > first_column[row - 1]:
                diagonal = scores[first_column[row] - 1]
            for column in range(first_column[row], last_column[row] + 1):
                above = scores[column]
                best, move = above - skip_subtitle_cost, SKIP_SUBTITLE_WORD
                if column:
                    score = diagonal + starts_speech[column - 1] * speech_start_score[break_before]
                    if subtitle_words[row - 1] == transcript_words[column - 1]:
                        score += match_scores[row - 1]
                    else:
                        score -= mismatch_cost
                    if score > best:
                        best, move = score, PAIR

                    score = left - skip_transcript_cost[break_after]
                    score -= starts_speech[column - 1] * skip_into_speech_cost[break_after]
                    if score > best:
                        best, move = score, SKIP_TRANSCRIPT_WORD
                scores[column] = best
                moves[row_offset + column] = move
                left, diagonal = best, above

    # Follow the moves back from the best cell of the last row.
    row = rows
    column = first_column[rows] + np.argmax(scores[first_column[rows] : last_column[rows] + 1])
    while row:
        move = moves[offsets[row] + column - first_column[row]]
        if move != SKIP_TRANSCRIPT_WORD:
            row -= 1
        if move != SKIP_SUBTITLE_WORD:
            column -= 1
        if move == PAIR:
            pairs[row] = column
    return np.asarray(pairs)
