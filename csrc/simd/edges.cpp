#include "simd/edges.h"

#include "simd/vector.h"

namespace facemil::FACEMIL_TARGET {
namespace {

FACEMIL_INLINE uint64_t pack_word(const uint8_t* pixels) {
    uint64_t word = 0;
    for (int x = 0; x < 64; x += vector_bytes) word |= nonzero_bits(load(pixels + x)) << x;
    return word;
}

void pack(Matrix<const uint8_t> map, uint64_t* packed) {
    const bool dense = map.column_stride == 1 && map.columns >= 64;
    for (Index y = 0; y < map.rows; ++y) {
        for (Index left = 0; left < map.columns; left += 64) {
            const Index width = min<Index>(64, map.columns - left);
            uint64_t word = 0;
            if (dense)  // a narrow last strip reads back over the one before it
                word = pack_word(map.row(y) + left + width - 64) >> (64 - width);
            else
                for (Index x = 0; x < width; ++x) word |= uint64_t{map(y, left + x) != 0} << x;
            packed[left / 64 * map.rows + y] = word;
        }
    }
}

// Adds to `to` the map `from` moved both ways by `step` pixels.
void spread_sideways(const uint64_t* __restrict from, uint64_t* __restrict to, Index words, Index rows,
                     Index step) {
    const Index near = step / 64 * rows, far = near + rows;
    const int bits = step % 64;
    for (Index i = near; i < words; ++i) to[i] |= from[i - near] << bits;
    for (Index i = near; i < words; ++i) to[i - near] |= from[i] >> bits;
    if (bits == 0) return;
    for (Index i = far; i < words; ++i) to[i] |= from[i - far] >> (64 - bits);
    for (Index i = far; i < words; ++i) to[i - far] |= from[i] << (64 - bits);
}

void spread_upright(const uint64_t* __restrict from, uint64_t* __restrict to, Index words, Index rows,
                    Index step) {
    for (Index top = 0; top < words; top += rows) {
        for (Index i = top + step; i < top + rows; ++i) to[i] |= from[i - step];
        for (Index i = top + step; i < top + rows; ++i) to[i - step] |= from[i];
    }
}

void dilate(uint64_t* packed, uint64_t* spare, Index strips, Index rows, Index radius) {
    const Index words = strips * rows;
    // Each step doubles the reach, so the cost grows with the logarithm of the radius.
    for (Index reach = 0; reach < radius;) {
        const Index step = min(reach + 1, radius - reach);
        __builtin_memcpy(spare, packed, words * sizeof *packed);
        spread_sideways(packed, spare, words, rows, step);
        __builtin_memcpy(packed, spare, words * sizeof *packed);
        spread_upright(spare, packed, words, rows, step);
        reach += step;
    }
}

void count(const uint64_t* edges, const uint64_t* dilated, Index words, EdgeCount& total) {
    int64_t all = 0, unmatched = 0;
    for (Index i = 0; i < words; ++i) {
        all += __builtin_popcountll(edges[i]);
        unmatched += __builtin_popcountll(edges[i] & ~dilated[i]);
    }
    total.edges += all;
    total.unmatched += unmatched;
}

}  // namespace

const EdgeLoops edge_loops = {pack, dilate, count};

}  // namespace facemil::FACEMIL_TARGET
