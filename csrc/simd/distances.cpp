// Every distance, as a sum of squared differences. Unlike a dot product, that loses nothing to cancellation.
#include "simd/distances.h"

#include "simd/panels.h"

namespace facemil::FACEMIL_TARGET {
namespace {

template <class T>
struct Difference : FloatStep<T, 512> {
    static constexpr int rows = vector_registers == 32 ? 8 : 6, vectors = vector_registers == 32 ? 3 : 2;
    static constexpr int words = 1;
    FACEMIL_INLINE static Vector<T> fold(Vector<T> sum, Vector<T> a, Vector<T> b) {
        return sum + (a - b) * (a - b);
    }
};

template <class T>
void pack(Block<T> columns, T* packed) {
    pack_panels(columns, 0, columns.features.columns, packed,
                [&](const Piece& piece, Index i) { return columns.features.row(piece.first + i); });
}

template <class T>
Index search(Block<T> rows, Block<T> columns, const T* packed, Index skip, T* squares, Matrix<T> least) {
    const Index dimensions = rows.features.columns;
    const T* faces[most_chunk_rows + spare_rows];
    Index count = 0;
    for (const Piece* piece = rows.pieces; piece < rows.pieces + rows.count; ++piece)
        for (Index i = 0; i < piece->size; ++i) faces[count++] = rows.features.row(piece->first + i);
    const Columns<T> panels = packed_from(columns, 0, dimensions, packed, skip);
    products<Difference<T>>(faces, count, panels, dimensions, squares);

    const Index stride = panels.count * lanes<T>;
    for (Index row = 0; row < rows.count; squares += rows.pieces[row++].size * stride) {
        const T* panel = squares;
        for (Index left = skip; left < columns.count; left += lanes<T>) {
            const Index width = columns.pieces[left].size * lanes<T>;
            Vector<T> best = broadcast(infinity<T>);
            for (Index i = 0; i < rows.pieces[row].size; ++i)
                for (Index j = 0; j < width; j += lanes<T>) best = min(best, load(panel + i * stride + j));
            store(least.row(row) + left, best);
            panel += width;
        }
    }
    return 0;
}

template <class T>
void roots(T* squares, Index count) {
    for (Index i = 0; i < count; ++i) squares[i] = square_root(squares[i]);
}

template <class T>
void join(Matrix<T> upper, T* lower) {
    constexpr Index side = 64;
    alignas(64) T joined[side * side];
    transpose<T>({lower, upper.columns, upper.rows, upper.row_stride, 1}, joined, side);
    for (Index i = 0; i < upper.rows; ++i) {
        T *row = upper.row(i), *mirrored = joined + i * side;
        for (Index j = 0; j < upper.columns; ++j)
            row[j] = mirrored[j] = square_root(min(row[j], mirrored[j]));
    }
    transpose<T>({joined, upper.rows, upper.columns, side, 1}, lower, upper.row_stride);
}

}  // namespace

const DirectLoops<float> direct_loops_float = {{pack, search}, lanes<float>, roots, join};
const DirectLoops<double> direct_loops_double = {{pack, search}, lanes<double>, roots, join};

}  // namespace facemil::FACEMIL_TARGET
