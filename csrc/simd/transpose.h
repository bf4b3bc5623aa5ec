// Transposition within registers.
#pragma once

#include <utility>  // for integer_sequence, which is a type and leaves no code

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

// The signed integer as wide as T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;

// Interleaves half of each vector, from lane `first` on.
template <class T, int first, int... lane>
FACEMIL_INLINE Vector<T> zip(Vector<T> a, Vector<T> b, std::integer_sequence<int, lane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, (first + lane / 2 + lane % 2 * lanes<T>)...);
#else
    return __builtin_shuffle(a, b, Vector<Bits<T>>{(first + lane / 2 + lane % 2 * lanes<T>)...});
#endif
}

// Lane j of `square[i]` becomes element `column + i` of `row(j)`.
template <class T, class Row>
FACEMIL_INLINE void load_transposed(Row row, Index column, Vector<T> (&square)[lanes<T>]) {
    constexpr int half = lanes<T> / 2;
    constexpr auto order = std::make_integer_sequence<int, lanes<T>>();
    FACEMIL_UNROLL
    for (int i = 0; i < lanes<T>; ++i) square[i] = load(row(i) + column);
    FACEMIL_UNROLL
    for (int round = 1; round < lanes<T>; round *= 2) {
        Vector<T> zipped[lanes<T>];
        FACEMIL_UNROLL
        for (int i = 0; i < half; ++i) {
            zipped[2 * i] = zip<T, 0>(square[i], square[half + i], order);
            zipped[2 * i + 1] = zip<T, half>(square[i], square[half + i], order);
        }
        FACEMIL_UNROLL
        for (int i = 0; i < lanes<T>; ++i) square[i] = zipped[i];
    }
}

// Writes a vector for each of `columns`, with `row(lane)`'s element in each lane, `stride` elements apart.
template <class T, class Row>
void interleave(Row row, Index columns, T* to, Index stride = lanes<T>) {
    Index column = 0;
    for (; column + lanes<T> <= columns; column += lanes<T>) {
        Vector<T> square[lanes<T>];
        load_transposed<T>(row, column, square);
        FACEMIL_UNROLL
        for (int i = 0; i < lanes<T>; ++i) store(to + (column + i) * stride, square[i]);
    }
    for (; column < columns; ++column)
        for (int lane = 0; lane < lanes<T>; ++lane) to[column * stride + lane] = row(lane)[column];
}

// The rows of `from` are dense; those of `to` are `stride` apart.
template <class T>
void transpose(Matrix<const T> from, T* to, Index stride) {
    Index top = 0;
    for (; top + lanes<T> <= from.rows; top += lanes<T>)
        interleave([=](int lane) { return from.row(top + lane); }, from.columns, to + top, stride);
    for (; top < from.rows; ++top)
        for (Index column = 0; column < from.columns; ++column)
            to[column * stride + top] = from.row(top)[column];
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
