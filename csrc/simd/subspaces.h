#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

// `count` bases, `stride` elements apart, each shaped like `first` and with dense rows.
template <class T>
struct Bases {
    Matrix<const T> first;
    Index count, stride;
    // For each row, x0 x1 + x2 x3 + ..., and then room for the bases that fill a batch or panel.
    const T* pair_sums = nullptr;
};

constexpr Index most_rank = 256;
constexpr Index bases_per_batch = 8;

// A panel is `lanes` bases side by side, one in each lane.
template <class T>
struct SubspaceLoops {
    Index lanes;
    // Packs the bases from `start` on. `panel` holds rank x dimensions vectors.
    void (*pack)(Bases<T> bases, Index start, T* panel);
    // Compares a batch of bases, from `start` on, with the panel packed from `left`, and writes a vector for
    // each. `scratch` holds rank x rank vectors for each, and 4 x rank more to fill a tile. Past the last
    // basis, both functions repeat it.
    void (*compare)(Bases<T> bases, Index start, Index left, const T* panel, Index top, T* scratch,
                    T* similarities);
};

FACEMIL_DECLARE_FLOAT_LOOPS(SubspaceLoops, subspace_loops)

}  // namespace facemil
