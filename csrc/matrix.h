// A view of someone else's 2-D array, with any strides.
#pragma once

#include <cstddef>
#include <cstdint>

namespace facemil {

using Index = std::ptrdiff_t;

template <class T>
struct Matrix {
    T* data;
    Index rows, columns;
    Index row_stride, column_stride;  // in elements; may be zero or negative

    // Always inlined, so that code under simd/ may call them and leave no symbol behind.
    [[gnu::always_inline]] T* row(Index i) const { return data + i * row_stride; }
    [[gnu::always_inline]] T& operator()(Index i, Index j) const { return row(i)[j * column_stride]; }
};

// Static, for the same reason.
static constexpr Index ceil_div(Index count, Index step) { return (count + step - 1) / step; }
static constexpr Index round_up(Index count, Index step) { return ceil_div(count, step) * step; }

}  // namespace facemil
