// Canonical correlations are the singular values of the product of two bases. Each lane holds one such
// product, which is made bidiagonal and then bisected. Going by way of its square would cost as much and
// lose half the digits of a small correlation.
#include "simd/subspaces.h"

#include "simd/products.h"
#include "simd/transpose.h"

namespace facemil::FACEMIL_TARGET {
namespace {

// This many matrices are worked on together, so that one's latency hides behind the others.
constexpr int together = 4;

template <class T>
struct Dot : FloatStep<T, 512> {
    static constexpr int rows = vector_registers / 4, vectors = 3, words = 1;
    FACEMIL_INLINE static Vector<T> fold(Vector<T> sum, Vector<T> a, Vector<T> b) { return sum + a * b; }
};

// Winograd (1968): a0 b0 + a1 b1 = (a0 + b1)(a1 + b0) - a0 a1 - b0 b1, and the last two terms are summed just
// once for each row and column. Taking two rows in three this way keeps adders and multipliers equally busy.
// The error is absolute, and so no worse for unit vectors than a few roundings.
template <class T>
struct PairedDot : Dot<T> {
    static constexpr int rows = 6, words = 2, stretch = 104, lap = stretch;
    static constexpr bool paired(Index row) { return row % 3 != 2; }
    FACEMIL_INLINE static Vector<T> fold(int row, Vector<T> sum, const Vector<T>* a, const Vector<T>* b) {
        return paired(row) ? sum + (a[0] + b[1]) * (a[1] + b[0]) : sum + a[0] * b[0] + a[1] * b[1];
    }
};

// It takes 32 registers, and adders apart from the multipliers, as AMD's are. Floats have no digits to spare.
template <class T>
bool pairing_pays() {
#ifdef __AVX512F__
    return sizeof(T) == 8 && __builtin_cpu_is("amd");
#else
    return false;
#endif
}

template <class T>
const T* basis_row(Bases<T> bases, Index basis, Index row) {
    return bases.first.row(row) + min(basis, bases.count - 1) * bases.stride;
}

template <class T>
void pack(Bases<T> bases, Index start, T* panel) {
    const Index dimensions = bases.first.columns;
    for (Index row = 0; row < bases.first.rows; ++row)
        interleave([=](int lane) { return basis_row(bases, start + lane, row); }, dimensions,
                   panel + row * dimensions * lanes<T>);
}

// A Householder reflection that folds a line of `length` elements, `along` apart, into its first, which is
// left holding its square. It is applied to the `others` lines that follow, `across` apart.
// The matrices are `area` apart.
template <class T>
FACEMIL_INLINE void reflect(Vector<T>* line, Index length, Index along, Index others, Index across,
                            Index area) {
    Vector<T> square[together] = {}, weight[together];
    for (Index i = 0; i < length * along; i += along) FACEMIL_UNROLL
    for (int m = 0; m < together; ++m) square[m] += line[m * area + i] * line[m * area + i];
    if (length == 1) others = 0;
    for (int m = 0; m < together && others; ++m) {
        Vector<T>& head = line[m * area];
        const Vector<T> norm = square_root(square[m]), signed_norm = head < 0 ? -norm : norm;
        head += signed_norm;
        weight[m] = square[m] > T(1e-34) ? 1 / (signed_norm * head) : Vector<T>{};
    }
    for (Vector<T>* other = line + across; others--; other += across) {
        Vector<T> share[together] = {};
        for (Index i = 0; i < length * along; i += along) FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) share[m] += line[m * area + i] * other[m * area + i];
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) share[m] *= weight[m];
        for (Index i = 0; i < length * along; i += along) FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) other[m * area + i] -= share[m] * line[m * area + i];
    }
    // Without a floor, one exact zero in the Sturm sequence would make all that follow zero.
    constexpr T floor = sizeof(T) == 4 ? 1e-15 : 1e-32;
    FACEMIL_UNROLL
    for (int m = 0; m < together; ++m) line[m * area] = square[m] + floor;
}

// Leaves the squares of the bidiagonal form on the diagonal and just above it.
template <class T>
void bidiagonalise(Vector<T>* matrices, Index rank) {
    for (Index k = 0; k < rank; ++k) {
        Vector<T>* corner = matrices + k * (rank + 1);
        const Index rest = rank - k - 1;
        reflect<T>(corner, rest + 1, rank, rest, 1, rank * rank);
        if (rest) reflect<T>(corner + 1, rest, 1, rest, rank, rank * rank);
    }
}

// The Sturm sequence uses no division, so it shrinks fast. It starts near the top of the range, and is
// put back there often enough that only a value too small to matter could underflow.
template <class T>
constexpr T ceiling = sizeof(T) == 4 ? 0x1p100 : 0x1p960;
template <class T>
constexpr Index steps_per_lift = sizeof(T) == 4 ? 5 : 16;

template <class T>
FACEMIL_INLINE void lift(Vector<T>& even, Vector<T>& odd) {
    using Integers = Vector<Bits<T>>;
    const Integers exponent = Integers(broadcast(infinity<T>));
    const Integers larger = max(Integers(even) & exponent, Integers(odd) & exponent);
    const Vector<T> inverse = Vector<T>(exponent - larger) * T(0.5);
    even = even * inverse * ceiling<T>;
    odd = odd * inverse * ceiling<T>;
}

// How many singular values of each matrix exceed its `bound`, negated.
template <class T>
FACEMIL_INLINE void count_above(const Vector<T>* matrices, Index rank, const Vector<T> (&bound)[together],
                                Vector<Bits<T>> (&count)[together]) {
    using Integers = Vector<Bits<T>>;
    const Index area = rank * rank;
    Vector<T> square[together], even[together], odd[together];
    FACEMIL_UNROLL
    for (int m = 0; m < together; ++m) {
        square[m] = bound[m] * bound[m];
        odd[m] = broadcast(ceiling<T>);
        even[m] = (square[m] - matrices[m * area]) * ceiling<T>;
        count[m] = Integers(even[m]) >> (8 * sizeof(T) - 1);
    }
    for (Index k = 1, until_lift = steps_per_lift<T>; k < rank; ++k) {
        if (--until_lift == 0) {
            FACEMIL_UNROLL
            for (int m = 0; m < together; ++m) lift<T>(even[m], odd[m]);
            until_lift = steps_per_lift<T>;
        }
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) {
            const Vector<T>* diagonal = matrices + m * area + k * (rank + 1);
            odd[m] = even[m] - diagonal[-rank] * odd[m];
            const Vector<T> taken = *diagonal * even[m], next = square[m] * odd[m] - taken;
            count[m] += (Integers(next) ^ Integers(even[m])) >> (8 * sizeof(T) - 1);
            even[m] = next;
        }
    }
}

// Raises each `value`, by steps that halve from `first` to `last`, while over `larger` singular values exceed
// it.
template <class T>
FACEMIL_INLINE void bisect(const Vector<T>* matrices, Index rank, Bits<T> larger, T first, T last,
                           Vector<T> (&value)[together]) {
    for (T step = first; step >= last; step /= 2) {
        Vector<T> bound[together];
        Vector<Bits<T>> count[together];
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) bound[m] = value[m] + step;
        count_above<T>(matrices, rank, bound, count);
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) value[m] = count[m] < -larger ? bound[m] : value[m];
    }
}

// One step of Newton's method on the last term of the Sturm sequence, as a polynomial in the square.
template <class T>
FACEMIL_INLINE void refine(const Vector<T>* matrices, Index rank, Vector<T> (&square)[together]) {
    const Index area = rank * rank;
    Vector<T> even[together], odd[together], even_slope[together], odd_slope[together] = {};
    FACEMIL_UNROLL
    for (int m = 0; m < together; ++m) {
        even_slope[m] = odd[m] = broadcast(ceiling<T>);
        even[m] = (square[m] - matrices[m * area]) * ceiling<T>;
    }
    for (Index k = 1; k < rank; ++k) {
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) {
            const Vector<T>* diagonal = matrices + m * area + k * (rank + 1);
            odd[m] = even[m] - diagonal[-rank] * odd[m];
            odd_slope[m] = even_slope[m] - diagonal[-rank] * odd_slope[m];
            even[m] = square[m] * odd[m] - *diagonal * even[m];
            even_slope[m] = odd[m] - *diagonal * even_slope[m] + square[m] * odd_slope[m];
        }
    }
    FACEMIL_UNROLL
    for (int m = 0; m < together; ++m) square[m] -= even[m] / even_slope[m];
}

// Whether, in every lane, the singular value that has `larger` above it is within `margin` of `value`.
template <class T>
FACEMIL_INLINE bool brackets(const Vector<T>* matrices, Index rank, Bits<T> larger, T margin,
                             const Vector<T> (&value)[together]) {
    Vector<Bits<T>> wrong{}, count[together];
    for (int side = -1; side <= 1; side += 2) {
        Vector<T> bound[together];
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) bound[m] = value[m] + T(side) * margin;
        count_above<T>(matrices, rank, bound, count);
        FACEMIL_UNROLL
        for (int m = 0; m < together; ++m) wrong |= side < 0 ? count[m] >= -larger : count[m] < -larger;
    }
    return !nonzero_bits(Vector<uint8_t>(wrong));
}

// Bisection is sure but slow. Newton's method takes over from it, and hands back where roots crowd together.
template <class T>
void add_singular_value(const Vector<T>* matrices, Index rank, Bits<T> larger, Vector<T> (&total)[together]) {
    constexpr T coarse = 0x1p-10, fine = sizeof(T) == 4 ? 0x1p-23 : 0x1p-46;
    constexpr int refinements = sizeof(T) == 4 ? 3 : 4;
    Vector<T> value[together] = {}, guess[together];
    bisect<T>(matrices, rank, larger, 0.5, coarse, value);
    for (int m = 0; m < together; ++m) guess[m] = (value[m] + coarse / 2) * (value[m] + coarse / 2);
    for (int step = 0; step < refinements; ++step) refine<T>(matrices, rank, guess);
    for (int m = 0; m < together; ++m) guess[m] = min(square_root(guess[m]), broadcast<T>(1));
    const bool found = brackets<T>(matrices, rank, larger, 4 * fine, guess);
    if (!found) bisect<T>(matrices, rank, larger, coarse / 2, fine, value);
    for (int m = 0; m < together; ++m) total[m] += found ? guess[m] : value[m];
}

// The products of a batch's rows with a panel's, which holds the bases from `left` on.
template <class T>
void multiply(Bases<T> bases, Index start, Index left, const T* panel, T* out) {
    const Index rank = bases.first.rows, dimensions = bases.first.columns, count = bases_per_batch * rank;
    const T* rows[bases_per_batch * most_rank + spare_rows];
    for (Index basis = 0; basis < bases_per_batch; ++basis)
        for (Index row = 0; row < rank; ++row)
            rows[basis * rank + row] = basis_row(bases, start + basis, row);
    const Columns<T> columns{panel, rank, dimensions};
    // The pair sums of much longer rows would gather more rounding error than their products do.
    if (!pairing_pays<T>() || dimensions < 64 || dimensions > 4096 || rank < 3)
        return products<Dot<T>>(rows, count, columns, dimensions, out);

    products<PairedDot<T>>(rows, count, columns, dimensions & ~1, out);
    Vector<T>* sums = reinterpret_cast<Vector<T>*>(out);
    for (Index j = 0, last = dimensions - 1; j < rank; ++j) {
        Vector<T> of_columns;
        for (int lane = 0; lane < lanes<T>; ++lane)
            of_columns[lane] = bases.pair_sums[(left + lane) * rank + j];
        for (Index i = 0; i < count; ++i) {
            if (PairedDot<T>::paired(i)) sums[i * rank + j] -= of_columns + bases.pair_sums[start * rank + i];
            if (dimensions % 2) sums[i * rank + j] += rows[i][last] * load(columns.run(j) + last * lanes<T>);
        }
    }
}

template <class T>
void compare(Bases<T> bases, Index start, Index left, const T* panel, Index top, T* scratch,
             T* similarities) {
    const Index rank = bases.first.rows;
    multiply(bases, start, left, panel, scratch);
    for (Index basis = 0; basis < bases_per_batch; basis += together) {
        Vector<T>* matrices = reinterpret_cast<Vector<T>*>(scratch) + basis * rank * rank;
        bidiagonalise<T>(matrices, rank);
        Vector<T> total[together] = {};
        for (Bits<T> larger = 0; larger < top; ++larger) add_singular_value<T>(matrices, rank, larger, total);
        for (int m = 0; m < together; ++m) store(similarities + (basis + m) * lanes<T>, total[m] / T(top));
    }
}

}  // namespace

const SubspaceLoops<float> subspace_loops_float = {lanes<float>, pack, compare};
const SubspaceLoops<double> subspace_loops_double = {lanes<double>, pack, compare};

}  // namespace facemil::FACEMIL_TARGET
