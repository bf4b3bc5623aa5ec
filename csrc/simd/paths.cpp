#include "simd/paths.h"

#include "simd/transpose.h"

namespace facemil::FACEMIL_TARGET {
namespace {

template <class T>
bool fill(Matrix<const T> from, T* __restrict tile) {
    constexpr Index area = tile_side * tile_side;
    if (from.rows * from.columns < area)
        for (Index i = 0; i < area; ++i) tile[i] = infinity<T>;
    for (Index i = 0; i < from.rows; ++i) {
        if (from.column_stride == 1 && from.columns == tile_side)
            for (Index j = 0; j < tile_side; j += lanes<T>)
                store(tile + i * tile_side + j, load(from.row(i) + j));
        else
            for (Index j = 0; j < from.columns; ++j) tile[i * tile_side + j] = from(i, j);
    }
    auto valid = Vector<T>{} == 0;
    for (Index i = 0; i < area; i += lanes<T>) {
        valid &= load(tile + i) >= 0;
        store(tile + i, load(tile + i) + 0);  // turns -0 into 0
    }
    return !nonzero_bits(Vector<uint8_t>(~valid));
}

// Floats without a sign are ordered as their bits are, and the integer minimum runs on more ports.
template <class T>
using Ordered =
    Vector<std::conditional_t<vector_bytes == 64 || (vector_bytes == 32 && sizeof(T) == 4), Bits<T>, T>>;

template <class T>
void close(T* tile) {
    constexpr int vectors = tile_side / lanes<T>;
    for (Index k = 0; k < tile_side; ++k) {
        Vector<T> onward[vectors];
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) onward[j] = load(tile + k * tile_side + j * lanes<T>);
        for (T* row = tile; row < tile + tile_side * tile_side; row += tile_side) {
            const Vector<T> first = broadcast(row[k]);
            FACEMIL_UNROLL
            for (int j = 0; j < vectors; ++j)
                store(row + j * lanes<T>,
                      min(Ordered<T>(load(row + j * lanes<T>)), Ordered<T>(first + onward[j])));
        }
    }
}

template <class T>
FACEMIL_INLINE void relax_block(T* block, const T* left, const T* right) {
    constexpr int rows = 4, vectors = vector_registers / 8;
    Ordered<T> best[rows][vectors];
    FACEMIL_UNROLL
    for (int i = 0; i < rows; ++i) {
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) {
            best[i][j] = Ordered<T>(load(block + i * tile_side + j * lanes<T>));
            // The tile that follows in memory is the next to be relaxed.
            __builtin_prefetch(block + (tile_side + i) * tile_side + j * lanes<T>, 1, 2);
        }
    }
    for (Index k = 0; k < tile_side; ++k) {
        Vector<T> onward[vectors];
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) onward[j] = load(right + k * tile_side + j * lanes<T>);
        FACEMIL_UNROLL
        for (int i = 0; i < rows; ++i) {
            const Vector<T> first = broadcast(left[i * tile_side + k]);
            FACEMIL_UNROLL
            for (int j = 0; j < vectors; ++j) best[i][j] = min(best[i][j], Ordered<T>(first + onward[j]));
        }
    }
    FACEMIL_UNROLL
    for (int i = 0; i < rows; ++i) FACEMIL_UNROLL
    for (int j = 0; j < vectors; ++j) store(block + i * tile_side + j * lanes<T>, best[i][j]);
}

template <class T>
void relax(T* tile, const T* left, const T* right) {
    for (Index j = 0; j < tile_side; j += vector_registers / 8 * lanes<T>)
        for (Index i = 0; i < tile_side; i += 4)
            relax_block(tile + i * tile_side + j, left + i * tile_side, right + j);
}

}  // namespace

const PathLoops<float> path_loops_float = {fill, transpose, close, relax};
const PathLoops<double> path_loops_double = {fill, transpose, close, relax};

}  // namespace facemil::FACEMIL_TARGET
