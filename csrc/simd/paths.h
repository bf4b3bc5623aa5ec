#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

// A tile is a dense square of path lengths, none of them negative.
constexpr Index tile_side = 64;

template <class T>
struct PathLoops {
    // Copies `from`, which may be smaller than a tile, padding with infinity. False on NaN or a negative.
    bool (*fill)(Matrix<const T> from, T* tile);
    void (*transpose)(Matrix<const T> from, T* to, Index stride);
    // Floyd's algorithm within one tile on the diagonal.
    void (*close)(T* tile);
    // tile[i][j] = min(tile[i][j], left[i][k] + right[k][j]). Either may be `tile` if the other is closed.
    void (*relax)(T* tile, const T* left, const T* right);
};

FACEMIL_DECLARE_FLOAT_LOOPS(PathLoops, path_loops)

}  // namespace facemil
