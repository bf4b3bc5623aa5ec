// Pieces of tracks side by side, one in each lane. A shorter piece repeats its last row.
#pragma once

#include "simd/distances.h"
#include "simd/products.h"
#include "simd/transpose.h"

namespace facemil::FACEMIL_TARGET {
namespace {

// Packs `words` from `row(piece, i)` for each of a piece's rows, of which it has `extra` more than faces.
template <class T, class Word, class Row>
void pack_panels(Block<T> block, Index extra, Index words, Word* packed, Row row) {
    for (Index left = 0; left < block.count; left += lanes<Word>) {
        for (Index i = 0; i < block.pieces[left].size + extra; ++i, packed += words * lanes<Word>) {
            const Word* rows[lanes<Word>];
            for (int lane = 0; lane < lanes<Word>; ++lane) {
                const Piece& piece = block.pieces[min(left + lane, block.count - 1)];
                rows[lane] = row(piece, min(i, piece.size + extra - 1));
            }
            interleave([&](int lane) { return rows[lane]; }, words, packed);
        }
    }
}

// What pack_panels wrote, from piece `skip` on.
template <class T, class Word>
Columns<Word> packed_from(Block<T> block, Index extra, Index words, const Word* packed, Index skip) {
    Index before = 0, after = 0;
    for (Index left = 0; left < block.count; left += lanes<Word>)
        (left < skip ? before : after) += block.pieces[left].size + extra;
    return {packed + before * words * lanes<Word>, after, words};
}

}  // namespace
}  // namespace facemil::FACEMIL_TARGET
