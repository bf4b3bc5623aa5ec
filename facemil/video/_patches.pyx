# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Follow a face from one frame to the next on the luma plane, and measure what moved within it.

A pose maps the face's own square, -0.5 to 0.5 each way, into the picture: x + iy = centre + axis (u + iv).
`follow` finds the face by a coarse search, refines that by Lucas-Kanade, and then compares the patches of
the mouth and of the eyes. Its arguments are described in `_patches.pyi`.
"""

from libc.math cimport sqrt
from libc.stdint cimport uint8_t

cdef enum:
    SIDE = 24  # samples across a face
    HALF = 12  # the same in the coarse search
    RADIUS = 6  # how far that search goes, in its own samples
    WINDOW = 24  # HALF + 2 RADIUS
    PART = 16  # samples across the mouth, and across the eyes
    MAX_STEPS = 5  # of the alignment

cdef double PART_SIZE = 0.42  # of the face
cdef double NOISE = 2.0  # grey levels: keeps flat, dark patches from looking like motion


cdef struct Plane:
    const uint8_t* pixels
    Py_ssize_t row, column  # strides
    float right, bottom
    double affine[6]


cdef Plane make_plane(const uint8_t[:, :] luma, const double[:, :] to_luma):
    cdef Plane made
    cdef int k
    made.pixels, made.row, made.column = &luma[0, 0], luma.strides[0], luma.strides[1]
    made.right, made.bottom = luma.shape[1] - 1.01, luma.shape[0] - 1.01
    for k in range(6):
        made.affine[k] = to_luma[k // 3, k % 3]
    return made


cdef inline float bilinear(const Plane* p, float x, float y) noexcept nogil:
    # Written so that NaN lands on the border too.
    x = min(x, p.right) if x > 0 else 0
    y = min(y, p.bottom) if y > 0 else 0
    cdef int left = <int>x, top = <int>y
    cdef const uint8_t* at = p.pixels + top * p.row + left * p.column
    cdef float upper = at[0] + (x - left) * (at[p.column] - at[0])
    cdef float lower = at[p.row] + (x - left) * (at[p.row + p.column] - at[p.row])
    return upper + (y - top) * (lower - upper)


cdef void sample(const Plane* p, double complex centre, double complex axis, int side,
                 float* out) noexcept nogil:
    """A square of side x side samples, each the mean of four where pixels would otherwise be skipped."""
    cdef const double* m = &p.affine[0]
    cdef double complex step = axis / side
    cdef double complex first = centre - step * (side - 1) / 2 * (1 + 1j)
    cdef float ux = m[0] * step.real + m[1] * step.imag, uy = m[3] * step.real + m[4] * step.imag
    cdef float vx = m[1] * step.real - m[0] * step.imag, vy = m[4] * step.real - m[3] * step.imag
    cdef float x0 = m[0] * first.real + m[1] * first.imag + m[2]
    cdef float y0 = m[3] * first.real + m[4] * first.imag + m[5]
    cdef float ax = (ux + vx) / 4, ay = (uy + vy) / 4, bx = (ux - vx) / 4, by = (uy - vy) / 4, x, y
    cdef bint sparse = ux * ux + uy * uy > 4
    cdef int u, v
    for v in range(side):
        for u in range(side):
            x, y = x0 + u * ux + v * vx, y0 + u * uy + v * vy
            if sparse:
                out[v * side + u] = (bilinear(p, x + ax, y + ay) + bilinear(p, x - ax, y - ay)
                                     + bilinear(p, x + bx, y + by) + bilinear(p, x - bx, y - by)) / 4
            else:
                out[v * side + u] = bilinear(p, x, y)


cdef double subtract_mean(float* values, int count) noexcept nogil:
    """Take the mean off, and return the standard deviation."""
    cdef float mean = 0, squares = 0
    cdef int k
    for k in range(count):
        mean += values[k]
    mean /= count
    for k in range(count):
        values[k] -= mean
        squares += values[k] * values[k]
    return sqrt(squares / count + NOISE * NOISE)


cdef double complex coarse_shift(const float* face, const float* window) noexcept nogil:
    """Where in the window the face correlates best, in faces. Of equals, the nearest wins."""
    cdef float small[HALF * HALF]
    cdef float product[2 * RADIUS + 1]
    cdef float total[2 * RADIUS + 1]
    cdef float squares[2 * RADIUS + 1]
    cdef const float* row
    cdef int u, v, dx, dy
    cdef double best = -9, value
    cdef double complex shift = 0
    for v in range(HALF):
        for u in range(HALF):
            row = face + 2 * v * SIDE + 2 * u
            small[v * HALF + u] = (row[0] + row[1] + row[SIDE] + row[SIDE + 1]) / 4
    cdef double deviation = subtract_mean(small, HALF * HALF) * HALF
    for dy in range(2 * RADIUS + 1):
        for dx in range(2 * RADIUS + 1):
            product[dx] = total[dx] = squares[dx] = 0
        for v in range(HALF):
            for u in range(HALF):
                row = window + (v + dy) * WINDOW + u
                for dx in range(2 * RADIUS + 1):
                    product[dx] += small[v * HALF + u] * row[dx]
                    total[dx] += row[dx]
                    squares[dx] += row[dx] * row[dx]
        for dx in range(2 * RADIUS + 1):
            value = squares[dx] - total[dx] * total[dx] / (HALF * HALF) + (NOISE * HALF) ** 2
            value = product[dx] / (deviation * sqrt(value))
            value -= 0.002 * ((dx - RADIUS) * (dx - RADIUS) + (dy - RADIUS) * (dy - RADIUS))
            if value > best:
                best, shift = value, (dx - RADIUS + 1j * (dy - RADIUS)) / <double>HALF
    return shift


cdef void solve(double[4][4] matrix, double* vector) noexcept nogil:
    """A positive definite 4 x 4 system, in place. A library call would cost more than the whole step."""
    cdef double a[4][4]
    cdef int i, j, k
    for i in range(4):
        for j in range(4):
            a[i][j] = matrix[i][j]
    for i in range(4):
        for j in range(4):
            if j != i:
                for k in range(i + 1, 4):
                    a[j][k] -= a[j][i] / a[i][i] * a[i][k]
                vector[j] -= a[j][i] / a[i][i] * vector[i]
    for i in range(4):
        vector[i] /= a[i][i]


cdef double align(const Plane* after, const float* face, double deviation, double complex* centre,
                  double complex* axis) noexcept nogil:
    """Inverse-compositional Lucas-Kanade for a similarity. Returns the correlation reached.

    The upper face counts most, so that neither the jaw nor the background passes for head motion.
    """
    cdef float jacobian[SIDE * SIDE][4]
    cdef float weight[SIDE * SIDE]
    cdef float warped[SIDE * SIDE]
    cdef double hessian[4][4]
    cdef double change[4]
    cdef double gain, correlation = 0
    cdef float x, y, gx, gy, error
    cdef int u, v, k, i, j, _step
    for i in range(4):
        for j in range(4):
            # A prior on the diagonal: scale and roll change slowly.
            hessian[i][j] = (i == j) * (1 + (i > 1) * 20 * deviation * deviation)
    for v in range(SIDE):
        for u in range(SIDE):
            k, x, y = v * SIDE + u, (u + 0.5) / <double>SIDE - 0.5, (v + 0.5) / <double>SIDE - 0.5
            gx = (face[k + (u < SIDE - 1)] - face[k - (u > 0)]) * SIDE / 2
            gy = (face[k + SIDE * (v < SIDE - 1)] - face[k - SIDE * (v > 0)]) * SIDE / 2
            weight[k] = max(0, 1 - 3.5 * (x * x + y * y)) * (0.3 if y > 0.17 else 1)
            jacobian[k][0] = gx  # shift in x
            jacobian[k][1] = gy  # shift in y
            jacobian[k][2] = gx * x + gy * y  # scale
            jacobian[k][3] = gy * x - gx * y  # roll
            for i in range(4):
                for j in range(4):
                    hessian[i][j] += weight[k] * jacobian[k][i] * jacobian[k][j]
    for _step in range(MAX_STEPS):
        sample(after, centre[0], axis[0], SIDE, warped)
        gain = deviation / subtract_mean(warped, SIDE * SIDE)
        correlation = change[0] = change[1] = change[2] = change[3] = 0
        for k in range(SIDE * SIDE):
            correlation += face[k] * warped[k]
            error = weight[k] * (gain * warped[k] - face[k])
            for i in range(4):
                change[i] += error * jacobian[k][i]
        correlation = (correlation / (SIDE * SIDE) + NOISE * NOISE / 2) * gain / (deviation * deviation)
        solve(hessian, change)
        axis[0] = axis[0] / (1 + max(-0.1, min(change[2], 0.1)) + 1j * change[3])
        centre[0] = centre[0] - axis[0] * (change[0] + 1j * change[1])
        if change[0] ** 2 + change[1] ** 2 + (change[2] ** 2 + change[3] ** 2) / 9 < 0.006 ** 2:
            break
    return correlation


cdef double residual_change(const float* old, const float* new) noexcept nogil:
    """The root mean square change in a part of the face that no shift of that part explains."""
    cdef double xx = 1, xy = 0, yy = 1, xe = 0, ye = 0, ee = 0, gx, gy, error
    cdef int u, v, k
    for v in range(1, PART - 1):
        for u in range(1, PART - 1):
            k = v * PART + u
            gx = old[k + 1] - old[k - 1] + new[k + 1] - new[k - 1]
            gy = old[k + PART] - old[k - PART] + new[k + PART] - new[k - PART]
            error = new[k] - old[k]
            xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
            xe, ye, ee = xe + gx * error, ye + gy * error, ee + error * error
    ee -= (yy * xe * xe - 2 * xy * xe * ye + xx * ye * ye) / (xx * yy - xy * xy)
    return sqrt(max(ee, 0)) / (PART - 2)


def follow(const uint8_t[:, :] old_luma, const double[:, :] old_affine, const uint8_t[:, :] new_luma,
           const double[:, :] new_affine, double complex centre, double complex axis, double complex mouth,
           double complex eyes):
    if min(old_luma.shape[0], old_luma.shape[1], new_luma.shape[0], new_luma.shape[1]) < 2:
        return centre, axis, 0.0, 0.0, 0.0
    cdef Plane before = make_plane(old_luma, old_affine), after = make_plane(new_luma, new_affine)
    cdef float face[SIDE * SIDE]
    cdef float window[WINDOW * WINDOW]
    cdef float old[PART * PART]
    cdef float new[PART * PART]
    cdef double complex new_centre, new_axis = axis, part
    cdef double deviation, correlation
    cdef double moved[2]
    cdef int k
    with nogil:
        sample(&before, centre, axis, SIDE, face)
        deviation = subtract_mean(face, SIDE * SIDE)
        sample(&after, centre, axis * (<double>WINDOW / <double>HALF), WINDOW, window)
        subtract_mean(window, WINDOW * WINDOW)
        new_centre = centre + axis * coarse_shift(face, window)
        correlation = align(&after, face, deviation, &new_centre, &new_axis)
        for k in range(2):
            part = eyes if k else mouth
            sample(&before, centre + axis * part, axis * PART_SIZE, PART, old)
            sample(&after, new_centre + new_axis * part, new_axis * PART_SIZE, PART, new)
            subtract_mean(old, PART * PART)
            subtract_mean(new, PART * PART)
            moved[k] = residual_change(old, new) / deviation
    return new_centre, new_axis, correlation, moved[0], moved[1]
