// Finds the closest pair of two pieces from their codes, and works out only the distances that could be it.
//
// The distance between two rounded faces follows from four integer products, of centre and residual with
// centre and residual. By the triangle inequality the true distance is within the two faces' errors of it.
#include "simd/codes.h"
#include "simd/panels.h"

namespace facemil::FACEMIL_TARGET {
namespace {

using Floats = Vector<float>;
using Integers = Vector<int32_t>;
constexpr int width = lanes<float>;

template <class T>
void pack(Block<T> columns, int32_t* packed) {
    const Index words = columns.codes.columns, stride = words + field_count;
    pack_panels(columns, 1, stride, packed,
                [&](const Piece& piece, Index i) { return columns.codes.row(piece.code + i); });
    const Index runs = packed_from(columns, 1, stride, packed, 0).count;
    for (Index run = 0; word_bias && run < runs; ++run)
        for (Index i = 0; i < words * width; ++i) packed[run * stride * width + i] ^= word_bias;
}

// The squared distances between the rounded faces of one piece and those of a panel.
struct Estimates {
    Matrix<int32_t> codes;           // the piece's fields: its centre, then its faces
    Columns<int32_t> panel;          // likewise
    Matrix<const int32_t> products;  // a vector for each of the first with each of the second
    Index rows, columns;             // in faces
    Floats row_term[most_piece_size], column_term[most_piece_size], column_scale[most_piece_size];
    Floats row_least[most_piece_size], column_least[most_piece_size];

    float row_field(Index i, Field field) const { return read_field(codes.row(i) + field); }
    Floats column_field(Index j, Field field) const { return Floats(load(panel.run(j) + field * width)); }
    Floats product(Index i, Index j) const {
        return __builtin_convertvector(load(products.row(i) + j * width), Floats);
    }

    float at(Index i, Index j, int lane) const {
        const float cross = float(products.row(i + 1)[(j + 1) * width + lane]) * column_scale[j][lane];
        return row_field(i + 1, field_scale) * cross + column_term[j][lane] + row_term[i][lane];
    }

    template <int count>
    FACEMIL_INLINE void scan_rows(Index top) {
        Floats least[count], scale[count], term[count];
        FACEMIL_UNROLL
        for (int i = 0; i < count; ++i) {
            least[i] = broadcast(infinity<float>);
            scale[i] = broadcast(row_field(top + i + 1, field_scale));
            term[i] = row_term[top + i];
        }
        for (Index j = 0; j < columns; ++j) {
            Floats down = column_least[j];
            FACEMIL_UNROLL
            for (int i = 0; i < count; ++i) {
                const Floats part =
                    scale[i] * (product(top + i + 1, j + 1) * column_scale[j]) + column_term[j];
                least[i] = min(least[i], part);
                down = min(down, part + term[i]);
            }
            column_least[j] = down;
        }
        FACEMIL_UNROLL
        for (int i = 0; i < count; ++i) row_least[top + i] = least[i] + term[i];
    }

    // Finds the least estimate in each row and column.
    void scan() {
        const float centre_scale = row_field(0, field_scale);
        const Floats other_scale = -2 * column_field(0, field_scale);
        const Floats centres = centre_scale * other_scale * product(0, 0);
        for (Index j = 0; j < columns; ++j) {
            column_scale[j] = -2 * column_field(j + 1, field_scale);
            column_term[j] =
                column_field(j + 1, field_norm) + centre_scale * column_scale[j] * product(0, j + 1);
            column_least[j] = broadcast(infinity<float>);
        }
        for (Index i = 0; i < rows; ++i)
            row_term[i] = centres + row_field(i + 1, field_norm) +
                          row_field(i + 1, field_scale) * other_scale * product(i + 1, 0);
        Index top = 0;
        for (; top + 4 <= rows; top += 4) scan_rows<4>(top);
        for (; top < rows; ++top) scan_rows<1>(top);
    }
};

Integers place_of_least(const Floats* values, Index count) {
    Floats least = values[0];
    Integers place{};
    for (int32_t i = 1; i < count; ++i) {
        place = values[i] < least ? broadcast(i) : place;
        least = min(values[i], least);
    }
    return place;
}

// For each lane, the set of places whose value is within its limit.
struct Places {
    Vector<uint32_t> halves[2] = {};

    Places(const Floats* values, Index count, Floats limit) {
        for (Index first = 0; first < count; first += 32) {
            Vector<uint32_t> bits{}, bit = bits + 1;
            for (Index i = first; i < min(first + 32, count); ++i, bit += bit)
                bits = values[i] <= limit ? bits | bit : bits;
            halves[first / 32] = bits;
        }
    }
    uint64_t of(int lane) const { return halves[0][lane] | uint64_t{halves[1][lane]} << 32; }
};

template <class Visit>
FACEMIL_INLINE void for_each_bit(uint64_t bits, Visit visit) {
    for (; bits; bits &= bits - 1) visit(__builtin_ctzll(bits));
}

// For pieces whose faces the codes cannot tell apart. The squared distance from a[i] to b[j] is
// d(i, 0) + d(0, j) - d(0, 0) - 2 (a[i] - a[0]) . (b[j] - b[0]), and the drifts bound the last term.
// Lowers `least` to the least among `rows` and `columns`. Returns the cost, in distances worked out singly.
template <class T, class Exact>
Index settle_still(const Estimates& estimates, int lane, uint64_t rows, uint64_t columns, Exact exact,
                   T& least) {
    T down[most_piece_size], across[most_piece_size], nearest = infinity<T>;
    for_each_bit(rows, [&](int i) { least = min(least, down[i] = exact(i, 0, lane)); });
    for_each_bit(columns | 1, [&](int j) { nearest = min(nearest, across[j] = exact(0, j, lane)); });
    least = min(least, nearest);
    // Those count as halves, since one face stays in cache.
    Index worked = (__builtin_popcountll(rows) + __builtin_popcountll(columns)) / 2;
    for_each_bit(rows, [&](int i) {
        // The margin is on the excess over `least`, so a pair that ties with it to rounding is left out.
        const auto may_win = [&](T square, Index code) {
            const T drifts =
                T(estimates.row_field(i + 1, field_drift)) * estimates.column_field(code, field_drift)[lane];
            return least > 0 &&
                   T(0.999) * ((down[i] - least) + (square - least)) < (across[0] - least) + 2 * drifts;
        };
        if (!may_win(nearest, 0)) return;
        for_each_bit(columns, [&](int j) {
            if (may_win(across[j], j + 1)) least = min(least, exact(i, j, lane)), ++worked;
        });
    });
    return worked;
}

// Writes the least squared distance from `faces` to each of `count` pieces. Returns how many it worked out.
template <class T>
Index settle(const Estimates& estimates, Matrix<const T> faces, Matrix<const T> others, const Piece* pieces,
             int count, T* least) {
    const auto exact = [&](Index i, Index j, int lane) {
        return squared_distance(faces.row(i), others.row(pieces[lane].first + j), faces.columns);
    };
    // The likeliest pair goes first: its true distance halves the margin that the others are given.
    const Integers best_row = place_of_least(estimates.row_least, estimates.rows);
    Integers best_column = place_of_least(estimates.column_least, estimates.columns);
    Floats best{};
    for (int lane = 0; lane < count; ++lane) {
        best_column[lane] = min(best_column[lane], int32_t(pieces[lane].size - 1));
        best[lane] = float(least[lane] = exact(best_row[lane], best_column[lane], lane));
    }
    // The slack covers the rounding, and any underflow, in the estimates and in the limits.
    const Floats reach = estimates.row_field(0, field_norm) + estimates.column_field(0, field_norm);
    const Floats errors = estimates.row_field(0, field_error) + estimates.column_field(0, field_error);
    const Floats slack = 24 * unit_roundoff * (reach + errors) * (reach + errors) + 1e-30f;
    const Floats root = square_root(best), limit = (root + errors) * (root + errors) + slack;
    const Places rows(estimates.row_least, estimates.rows, limit);
    const Places columns(estimates.column_least, estimates.columns, limit);
    const Floats drifts = estimates.row_field(0, field_drift) * estimates.column_field(0, field_drift);

    Index worked = count;
    for (int lane = 0; lane < count; ++lane) {
        if (least[lane] == 0) continue;
        const uint64_t near_columns = columns.of(lane) & ~uint64_t{0} >> (64 - pieces[lane].size);
        const uint64_t near_rows = rows.of(lane);
        const int tall = __builtin_popcountll(near_rows), wide = __builtin_popcountll(near_columns);
        if (tall * wide > 4 * (tall + wide) && drifts[lane] < root[lane] * errors[lane] + slack[lane]) {
            worked += settle_still(estimates, lane, near_rows, near_columns, exact, least[lane]);
            continue;
        }
        for_each_bit(near_rows, [&](int i) {
            const float margin = root[lane] + estimates.row_field(i + 1, field_error);
            for_each_bit(near_columns, [&](int j) {
                const float bound =
                    margin + read_field(estimates.panel.run(j + 1) + field_error * width + lane);
                if (estimates.at(i, j, lane) > bound * bound + slack[lane] ||
                    (i == best_row[lane] && j == best_column[lane]))
                    return;
                least[lane] = min(least[lane], exact(i, j, lane));
                ++worked;
            });
        });
    }
    return worked;
}

template <class T>
Index search(Block<T> rows, Block<T> columns, const int32_t* packed, Index skip, int32_t* sums,
             Matrix<T> least) {
    const Index words = rows.codes.columns;
    const int32_t* codes[most_chunk_rows + spare_rows];
    Index count = 0, worked = 0;
    for (const Piece* piece = rows.pieces; piece < rows.pieces + rows.count; ++piece)
        for (Index i = 0; i <= piece->size; ++i) codes[count++] = rows.codes.row(piece->code + i);
    const Columns<int32_t> panels = packed_from(columns, 1, words + field_count, packed, skip);
    products<CodeProduct>(codes, count, panels, words, sums);

    const Index stride = panels.count * width;
    Estimates estimates;
    for (Index row = 0; row < rows.count; sums += (rows.pieces[row++].size + 1) * stride) {
        const Piece& piece = rows.pieces[row];
        Matrix<const T> faces = rows.features;
        faces.data = faces.row(piece.first);
        estimates.codes = rows.codes;
        estimates.codes.data = rows.codes.row(piece.code) + words;
        estimates.rows = piece.size;
        for (Index left = skip, run = 0; left < columns.count; left += width, run += estimates.columns + 1) {
            estimates.columns = columns.pieces[left].size;
            estimates.panel = {panels.run(run) + words * width, estimates.columns + 1, panels.stride};
            estimates.products = {sums + run * width, piece.size + 1, stride, stride, 1};
            estimates.scan();
            worked += settle(estimates, faces, columns.features, columns.pieces + left,
                             int(min<Index>(width, columns.count - left)), least.row(row) + left);
        }
    }
    return worked;
}

}  // namespace

const ScreenLoops<float> screen_loops_float = {{pack, search}, digits, lap, encode};
const ScreenLoops<double> screen_loops_double = {{pack, search}, digits, lap, encode};

}  // namespace facemil::FACEMIL_TARGET
