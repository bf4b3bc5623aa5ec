// Every row against every column, as in a matrix product, for any step that folds two words into a sum.
//
// A Step has types Word and Sum of one width, the shape of its tile of registers (`rows`, `vectors`), how
// many words it takes in a fold and in a pass (`words`, `stretch`), and `fold(sums, row_word, column_words)`.
// A fold of several words takes the row's place first, and arrays. Sums stay in registers for a `lap` of
// words, which divides a stretch: they begin at `start(row, length, first_word)`, and end in `finish(sums)`.
#pragma once

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

constexpr Index spare_rows = 16;

// The part of a Step that floats need nothing special for.
template <class T, int stretch_>
struct FloatStep {
    using Word = T;
    using Sum = T;
    static constexpr int stretch = stretch_, lap = stretch_;
    static T start(const T*, Index, Index) { return 0; }
    FACEMIL_INLINE static Vector<T> finish(Vector<T> sums) { return sums; }
};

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
        const Vector<Sum> start = broadcast<Sum>(Step::start(rows[i], words, begin));
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) sums[i][j] = start;
    }
    Index k = begin;
    do {
        // Rows are too short for the CPU to learn to fetch them ahead.
        for (int w = 0; w < Step::words; ++w) __builtin_prefetch(rows[Step::rows + (k & 7) + w] + k, 0, 2);
        Vector<Word> column[vectors][Step::words], row[Step::words];
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) FACEMIL_UNROLL
        for (int w = 0; w < Step::words; ++w) column[j][w] = load(columns.run(j) + (k + w) * lanes<Word>);
        FACEMIL_UNROLL
        for (int i = 0; i < Step::rows; ++i) {
            FACEMIL_UNROLL
            for (int w = 0; w < Step::words; ++w) row[w] = broadcast(rows[i][k + w]);
            FACEMIL_UNROLL
            for (int j = 0; j < vectors; ++j)
                if constexpr (Step::words == 1)
                    sums[i][j] = Step::fold(sums[i][j], row[0], column[j][0]);
                else
                    sums[i][j] = Step::fold(i, sums[i][j], row, column[j]);
        }
    } while ((k += Step::words) < end);
    FACEMIL_UNROLL
    for (int i = 0; i < Step::rows; ++i) {
        FACEMIL_UNROLL
        for (int j = 0; j < vectors; ++j) {
            Sum* to = out + i * out_stride + j * lanes<Sum>;
            const Vector<Sum> sum = Step::finish(sums[i][j]);
            store(to, begin ? sum + load(to) : sum);
        }
    }
}

template <class Step, int vectors, class Word = typename Step::Word, class Sum = typename Step::Sum>
[[gnu::noinline]] void strip(const Word* const* rows, Index count, Columns<Word> columns, Index words,
                             Index begin, Index end, Sum* out, Index out_stride) {
    if constexpr (vectors > 1)
        if (columns.count < vectors)
            return strip<Step, vectors - 1>(rows, count, columns, words, begin, end, out, out_stride);
    for (Index i = 0; i < count; i += Step::rows)
        for (Index first = begin; first < end; first += Step::lap)
            tile<Step, vectors>(rows + i, columns, words, first, min(first + Step::lap, end),
                                out + i * out_stride, out_stride);
}

// Fills `out` with `columns.count` vectors for each row. There are words for one or more whole folds. `rows`
// has room for `spare_rows` more, and `out` for as many as make up a whole tile.
template <class Step, class Word = typename Step::Word, class Sum = typename Step::Sum>
void products(const Word** rows, Index count, Columns<Word> columns, Index words, Sum* out) {
    for (Index i = count; i < count + spare_rows; ++i) rows[i] = rows[0];
    // Summing in stretches keeps the rows and columns in cache and bounds the rounding error.
    for (Index begin = 0; begin < words; begin += Step::stretch)
        for (Index j = 0; j < columns.count; j += Step::vectors)
            strip<Step, Step::vectors>(rows, count, {columns.run(j), columns.count - j, columns.stride},
                                       words, begin, min(begin + Step::stretch, words), out + j * lanes<Sum>,
                                       columns.count * lanes<Sum>);
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
