// Every row against every column, as in a matrix product, for any step that folds two words into a sum.
//
// A Step has types Word and Sum of one width, the shape of its tile of registers (`rows`, `vectors`),
// `start(row, words)` and `fold(sums, row_word, column_words)`.
#pragma once

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

constexpr Index spare_rows = 16;

// Columns lie side by side, one in each lane: `count` runs of `stride` vectors, a vector for each word.
template <class Word>
struct Columns {
    const Word* data;
    Index count, stride;

    const Word* run(Index i) const { return data + i * stride * lanes<Word>; }
};

template <class Step, int vectors, class Word = typename Step::Word, class Sum = typename Step::Sum>
FACEMIL_INLINE void tile(const Word* const* rows, Columns<Word> columns, Index words, Index begin, Index end,
                         Sum* out, Index out_stride) {
    Vector<Sum> sums[Step::rows][vectors];
    FACEMIL_UNROLL
    for (int i = 0; i < Step::rows; ++i) {
        const Vector<Sum> start = broadcast<Sum>(begin ? 0 : Step::start(rows[i], words));
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) sums[i][j] = start;
    }
    Index k = begin;
    do {
        // Rows are too short for the CPU to learn to fetch them ahead.
        __builtin_prefetch(rows[Step::rows + (k & 7)] + k, 0, 2);
        Vector<Word> column[vectors];
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) column[j] = load(columns.run(j) + k * lanes<Word>);
        FACEMIL_UNROLL
        for (int i = 0; i < Step::rows; ++i) {
            const Vector<Word> word = broadcast(rows[i][k]);
            FACEMIL_UNROLL
            for (int j = 0; j < vectors; ++j) sums[i][j] = Step::fold(sums[i][j], word, column[j]);
        }
    } while (++k < end);
    FACEMIL_UNROLL
    for (int i = 0; i < Step::rows; ++i) {
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) {
            Sum* to = out + i * out_stride + j * lanes<Sum>;
            store(to, begin ? sums[i][j] + load(to) : sums[i][j]);
        }
    }
}

template <class Step, int vectors, class Word = typename Step::Word, class Sum = typename Step::Sum>
[[gnu::noinline]] void strip(const Word* const* rows, Index count, Columns<Word> columns, Index words,
                             Sum* out, Index out_stride) {
    if constexpr (vectors > 1)
        if (columns.count < vectors)
            return strip<Step, vectors - 1>(rows, count, columns, words, out, out_stride);
    // Summing in stretches keeps the columns in cache and bounds the rounding error.
    constexpr Index stretch = 1024;
    for (Index begin = 0; begin < words; begin += stretch)
        for (Index i = 0; i < count; i += Step::rows)
            tile<Step, vectors>(rows + i, columns, words, begin, min(begin + stretch, words),
                                out + i * out_stride, out_stride);
}

// Fills `out` with `columns.count` vectors for each row. There is at least one word. `rows` has room for
// `spare_rows` more, and `out` for as many as make up a whole tile.
template <class Step, class Word = typename Step::Word, class Sum = typename Step::Sum>
void products(const Word** rows, Index count, Columns<Word> columns, Index words, Sum* out) {
    for (Index i = count; i < count + spare_rows; ++i) rows[i] = rows[0];
    for (Index j = 0; j < columns.count; j += Step::vectors)
        strip<Step, Step::vectors>(rows, count, {columns.run(j), columns.count - j, columns.stride}, words,
                                   out + j * lanes<Sum>, columns.count * lanes<Sum>);
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
