# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Loops over planes of bytes. OpenCV's own would start threads, and cost more than decoding at 360p."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t, uint8_t, uint16_t, uint32_t
from libc.stdlib cimport abs
from libc.string cimport memcpy
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    BLOCK_WIDTH = 16  # one vector of bytes
    BLOCK_HEIGHT = 9
    RADIUS_X = 8  # how far a block may move
    RADIUS_Y = 5
    DEVIATION = 32  # the mean absolute deviation of a standardised picture
    MIN_GRADIENT = 12  # Sobel magnitude; below it lies the noise of compression
    COMB_STEP = 8  # luma between the two fields, where they show different moments
    WEAK = 1
    STRONG = 255

ctypedef const uint8_t[:, :] Grey  # each row must be contiguous


cdef int check(Grey picture) except -1:
    if picture.shape[0] == 0 or picture.shape[1] == 0 or (picture.shape[1] > 1 and picture.strides[1] != 1):
        raise ValueError("a picture must have pixels, and contiguous rows")
    return 0


cdef int check_pair(Grey first, Grey second) except -1:
    if first.shape[0] != second.shape[0] or first.shape[1] != second.shape[1]:
        raise ValueError("the pictures must have one shape")
    return check(first) + check(second)


def shrink(Grey picture, Py_ssize_t columns, Py_ssize_t rows):
    """The picture at another size, each pixel the mean of 4 by 4 samples spread over its box."""
    check(picture)
    result = np.empty((rows, columns), np.uint8)
    cdef uint8_t[:, ::1] out = result
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], x, y
    cdef vector[uint16_t] column_sums = vector[uint16_t](width)
    cdef vector[int] samples = vector[int](4 * columns)
    cdef uint16_t* sums = column_sums.data()
    cdef int* at = samples.data()
    cdef int* box
    cdef const uint8_t* lines[4]
    cdef uint8_t* target
    with nogil:
        for x in range(4 * columns):
            at[x] = (2 * x + 1) * width // (8 * columns)
        for y in range(rows):
            for x in range(4):
                lines[x] = &picture[(8 * y + 2 * x + 1) * height // (8 * rows), 0]
            for x in range(width):
                sums[x] = lines[0][x] + lines[1][x] + lines[2][x] + lines[3][x]
            target = &out[y, 0]
            for x in range(columns):
                box = at + 4 * x
                target[x] = (sums[box[0]] + sums[box[1]] + sums[box[2]] + sums[box[3]] + 8) >> 4
    return result


def halve(Grey picture, uint8_t[:, :] out):
    """Fill `out` with the means of 2 by 2 boxes."""
    check(picture)
    check(out)
    if picture.shape[0] != 2 * out.shape[0] or picture.shape[1] != 2 * out.shape[1]:
        raise ValueError("out must be half the size of picture")
    cdef Py_ssize_t width = out.shape[1], x, y
    cdef const uint8_t* upper
    cdef const uint8_t* lower
    cdef uint8_t* target
    with nogil:
        for y in range(out.shape[0]):
            upper, lower, target = &picture[2 * y, 0], &picture[2 * y + 1, 0], &out[y, 0]
            for x in range(width):
                target[x] = (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1] + 2) >> 2


def look_up(Grey picture, const uint8_t[::1] table, uint8_t[:, :] out):
    """Fill `out` with table[picture]."""
    check_pair(picture, out)
    if table.shape[0] != 256:
        raise ValueError("a table must have 256 values")
    cdef const uint8_t* values = &table[0]
    cdef const uint8_t* row
    cdef uint8_t* target
    with nogil:
        for y in range(picture.shape[0]):
            row, target = &picture[y, 0], &out[y, 0]
            for x in range(picture.shape[1]):
                target[x] = values[row[x]]


def combing(Grey picture):
    """The share of pixels, in a sample of the rows, from which the column zigzags for six rows."""
    check(picture)
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], stride = picture.strides[0], x
    cdef Py_ssize_t y = 0, step = max(6, height // 24), seen = 0
    cdef uint32_t found = 0
    cdef uint8_t a, b, c, d, e, f
    cdef const uint8_t* row
    while y + 6 <= height:
        row = &picture[y, 0]
        for x in range(width):
            a, b, c = row[x], row[x + stride], row[x + 2 * stride]
            d, e, f = row[x + 3 * stride], row[x + 4 * stride], row[x + 5 * stride]
            found += (min(a, c, e) - max(b, d, f) > COMB_STEP) | (min(b, d, f) - max(a, c, e) > COMB_STEP)
        y, seen = y + step, seen + width
    return <double>found / max(seen, 1)


def bars(Grey picture, int black):
    """How many (rows, columns) on both sides are no brighter than `black`: at most a third on each."""
    check(picture)
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], x, y
    cdef Py_ssize_t rows = height // 3, columns = width // 3
    for y in range(height):
        for x in range(width):
            if picture[y, x] > black:
                rows, columns = min(rows, y, height - 1 - y), min(columns, x, width - 1 - x)
        if rows == 0 and columns == 0:
            break
    return rows, columns


def moments(Grey picture):
    """The mean, and the mean absolute deviation from it."""
    check(picture)
    return mean_and_deviation(picture)


cdef (double, double) mean_and_deviation(Grey picture) noexcept nogil:
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], x, y
    cdef uint32_t total = 0, deviation = 0
    cdef const uint8_t* row
    for y in range(height):
        row = &picture[y, 0]
        for x in range(width):
            total += row[x]
    cdef double mean = <double>total / (height * width)
    cdef uint8_t level = <uint8_t>(mean + 0.5)
    for y in range(height):
        row = &picture[y, 0]
        for x in range(width):
            deviation += abs(row[x] - level)
    return mean, <double>deviation / (height * width)


def relative_difference(Grey first, Grey second):
    """The mean absolute difference, over the first picture's mean absolute deviation."""
    check_pair(first, second)
    cdef Py_ssize_t height = first.shape[0], width = first.shape[1], x, y
    cdef uint32_t total = 0
    cdef const uint8_t* one
    cdef const uint8_t* other
    for y in range(height):
        one, other = &first[y, 0], &second[y, 0]
        for x in range(width):
            total += abs(one[x] - other[x])
    return <double>total / (height * width) / max(mean_and_deviation(first)[1], 1.0)


def canny(Grey picture, double strength):
    """Canny's edges, 0 or 255. A strong one has `strength` times the mean gradient, a weak one half that."""
    check(picture)
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], x, y, at, near
    result = np.zeros((height, width), np.uint8)
    if height < 3 or width < 3:
        return result
    cdef uint8_t[:, ::1] out = result
    cdef uint8_t* edges = &out[0, 0]
    cdef vector[int16_t] memory = vector[int16_t](3 * height * width)
    cdef int16_t* gradient_x = memory.data()
    cdef int16_t* gradient_y = gradient_x + height * width
    cdef int16_t* size = gradient_y + height * width
    cdef vector[Py_ssize_t] strong
    cdef int high, low, dx, dy
    with nogil:
        high = <int>max(strength * sobel(picture, gradient_x, gradient_y, size), <double>MIN_GRADIENT)
        low = max(high // 2, <int>MIN_GRADIENT)
        for at in range(width + 1, (height - 1) * width - 1):
            if size[at] >= low:
                dx, dy = abs(gradient_x[at]), abs(gradient_y[at])
                # The neighbour along the gradient: 12 / 5 is about the tangent of 67.5 degrees.
                near = width + 1 - 2 * ((gradient_x[at] ^ gradient_y[at]) < 0)
                near = 1 if 5 * dx > 12 * dy else near
                near = width if 5 * dy > 12 * dx else near
                edges[at] = (size[at] > size[at - near]) & (size[at] >= size[at + near])
                if edges[at] & (size[at] >= high):
                    edges[at] = STRONG
                    strong.push_back(at)
        while not strong.empty():
            at = strong.back()
            strong.pop_back()
            for y in range(-1, 2):
                for near in range(at + y * width - 1, at + y * width + 2):
                    if edges[near] == WEAK:
                        edges[near] = STRONG
                        strong.push_back(near)
        for at in range(height * width):
            edges[at] = STRONG if edges[at] == STRONG else 0
    return result


cdef double sobel(Grey picture, int16_t* gradient_x, int16_t* gradient_y, int16_t* size) noexcept nogil:
    """Fill in the gradients and their sizes, but for the border. Returns the mean size."""
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], x, y, at
    cdef const uint8_t *above
    cdef const uint8_t *row
    cdef const uint8_t *below
    cdef uint32_t total = 0
    for y in range(1, height - 1):
        above, row, below, at = &picture[y - 1, 0], &picture[y, 0], &picture[y + 1, 0], y * width
        for x in range(1, width - 1):
            gradient_x[at + x] = (
                above[x + 1] - above[x - 1] + 2 * (row[x + 1] - row[x - 1]) + below[x + 1] - below[x - 1]
            )
        for x in range(1, width - 1):
            gradient_y[at + x] = (
                below[x - 1] - above[x - 1] + 2 * (below[x] - above[x]) + below[x + 1] - above[x + 1]
            )
    for at in range(height * width):
        size[at] = abs(gradient_x[at]) + abs(gradient_y[at])
        total += size[at]
    return <double>total / ((height - 2) * (width - 2))


def mismatch(Grey first, Grey second):
    """What neither motion nor a change of light explains: 0 for the same view, about 1 for unrelated ones."""
    check_pair(first, second)
    cdef Py_ssize_t height = first.shape[0], width = first.shape[1]
    if height < BLOCK_HEIGHT or width < BLOCK_WIDTH:
        raise ValueError("the pictures are smaller than one block")
    cdef vector[uint8_t] one, other
    cdef double result
    with nogil:
        one, other = standardised(first), standardised(second)
        result = block_error(one.data(), other.data(), height, width) / DEVIATION
    return result


cdef vector[uint8_t] standardised(Grey picture) noexcept nogil:
    """At a fixed mean and deviation, with the border repeated as far as a search reaches."""
    cdef Py_ssize_t height = picture.shape[0], width = picture.shape[1], stride = width + 2 * RADIUS_X, x, y
    cdef vector[uint8_t] result = vector[uint8_t]((height + 2 * RADIUS_Y) * stride)
    cdef uint8_t[256] table
    cdef const uint8_t* row
    cdef double mean, deviation
    mean, deviation = mean_and_deviation(picture)
    cdef double gain = DEVIATION / max(deviation, 2.0)
    for x in range(256):
        table[x] = <uint8_t>min(max(112 + (x - mean) * gain, 0.0), 255.0)
    for y in range(height + 2 * RADIUS_Y):
        row = &picture[min(max(y - RADIUS_Y, 0), height - 1), 0]
        for x in range(stride):
            result[y * stride + x] = table[row[min(max(x - RADIUS_X, 0), width - 1)]]
    return result


cdef double block_error(const uint8_t* one, const uint8_t* other, int height, int width) noexcept nogil:
    """The mean absolute difference once each block has been moved to where it fits best."""
    cdef Py_ssize_t stride = width + 2 * RADIUS_X, row, column, at, dx, dy, y
    cdef Py_ssize_t rows = height // BLOCK_HEIGHT, columns = width // BLOCK_WIDTH
    cdef uint32_t best, total = 0
    # Copies with no gaps between their rows, which compilers turn into sums of absolute differences.
    cdef uint8_t[BLOCK_WIDTH * BLOCK_HEIGHT] block
    cdef uint8_t[BLOCK_WIDTH * (BLOCK_HEIGHT + 2 * RADIUS_Y)] strip
    for row in range(rows):
        for column in range(columns):
            at = (RADIUS_Y + height % BLOCK_HEIGHT // 2 + row * BLOCK_HEIGHT) * stride
            at += RADIUS_X + width % BLOCK_WIDTH // 2 + column * BLOCK_WIDTH
            for y in range(BLOCK_HEIGHT):
                memcpy(&block[y * BLOCK_WIDTH], one + at + y * stride, BLOCK_WIDTH)
            best = 255 * BLOCK_WIDTH * BLOCK_HEIGHT
            for dx in range(-RADIUS_X, RADIUS_X + 1):
                for y in range(BLOCK_HEIGHT + 2 * RADIUS_Y):
                    memcpy(&strip[y * BLOCK_WIDTH], other + at + (y - RADIUS_Y) * stride + dx, BLOCK_WIDTH)
                for dy in range(2 * RADIUS_Y + 1):
                    best = min(best, difference(block, &strip[dy * BLOCK_WIDTH]))
            total += best
    return <double>total / (rows * columns * BLOCK_WIDTH * BLOCK_HEIGHT)


cdef inline uint32_t difference(const uint8_t* one, const uint8_t* other) noexcept nogil:
    cdef uint32_t total = 0
    cdef Py_ssize_t x
    for x in range(BLOCK_WIDTH * BLOCK_HEIGHT):
        total += abs(one[x] - other[x])
    return total


def fit_mix(Grey first, Grey middle, Grey last):
    """Fit `middle` as a mix of the others: (the weight of `last`, the error over their distance)."""
    check_pair(first, middle)
    check_pair(first, last)
    cdef Py_ssize_t height = first.shape[0], width = first.shape[1], x, y
    cdef double span = 0, offset = 0, product = 0
    cdef int row_span, row_offset, row_product
    cdef int16_t to_last, to_middle
    cdef const uint8_t *a
    cdef const uint8_t *m
    cdef const uint8_t *b
    for y in range(height):
        a, m, b = &first[y, 0], &middle[y, 0], &last[y, 0]
        row_span = row_offset = row_product = 0
        for x in range(width):
            to_last, to_middle = b[x] - a[x], m[x] - a[x]
            row_span += to_last * to_last
            row_offset += to_middle * to_middle
            row_product += to_last * to_middle
        span, offset, product = span + row_span, offset + row_offset, product + row_product
    if span == 0:
        return 0.0, 1.0
    return product / span, sqrt(max(offset - product * product / span, 0.0) / span)
