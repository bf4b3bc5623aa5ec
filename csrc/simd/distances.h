// The two ways to find the least squared distance between pieces of tracks: directly, and by screening.
#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

constexpr Index most_piece_size = 64;
constexpr Index most_chunk_rows = 192;
constexpr Index widest_panel = 16;

// A run of one track's faces.
struct Piece {
    Index track;
    Index first, size;  // rows of the features
    Index code;         // the row of its centre among the codes; its faces' rows follow
};

// A code is a vector rounded to small integers, packed into words, and followed by these fields. After them
// comes a word for each lap of the code: what a product with it starts from there.
enum Field {
    field_scale,
    field_norm,   // of a face, the squared norm as rounded; of a centre, a bound on the norm of every term
    field_error,  // a bound on the distance from a face to its rounding; of a centre, the largest of those
    field_drift,  // the distance from a face to its piece's first; of a centre, the largest of those
    field_count
};

// Pieces, the largest first, with their features (dense rows) and, for screening, their codes.
template <class T>
struct Block {
    const Piece* pieces;
    Index count;
    Matrix<const T> features;
    Matrix<int32_t> codes;
};

// The pieces of a block of columns are packed into panels, a piece in each lane, so that the least distance
// to each is found with no work across lanes.
template <class T, class Word>
struct SearchLoops {
    void (*pack)(Block<T> columns, Word* packed);
    // Writes a row of `least` for each piece of `rows`, from column `skip` (whole panels) on. The rows and
    // their centres number at most most_chunk_rows. Returns how many distances it worked out one by one.
    Index (*search)(Block<T> rows, Block<T> columns, const Word* packed, Index skip, Word* scratch,
                    Matrix<T> least);
};

template <class T>
struct DirectLoops : SearchLoops<T, T> {
    Index lanes;
    // Takes the square root of each element.
    void (*roots)(T* squares, Index count);
    // Gives two mirrored blocks of a matrix, at most 64 square, the roots of the lesser of their elements.
    void (*join)(Matrix<T> upper, T* lower);
};

template <class T>
struct ScreenLoops : SearchLoops<T, int32_t> {
    Index digits;  // in a word
    Index lap;     // in words
    // Writes the codes of a piece, taken about `origin`. `scratch` holds 2 x `digits` floats for each word.
    void (*encode)(Block<T> block, Piece piece, const T* origin, float* scratch);
};

FACEMIL_DECLARE_FLOAT_LOOPS(DirectLoops, direct_loops)
FACEMIL_DECLARE_FLOAT_LOOPS(ScreenLoops, screen_loops)

}  // namespace facemil
