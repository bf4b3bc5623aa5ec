#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

struct EdgeCount {
    int64_t edges;
    int64_t unmatched;  // those with no edge near them in the other map
};

// A packed map has a bit for each pixel. It is stored as strips 64 pixels wide, each a word for each row.
struct EdgeLoops {
    void (*pack)(Matrix<const uint8_t> map, uint64_t* packed);
    // Dilates `packed` by a square, in place. `spare` is as large.
    void (*dilate)(uint64_t* packed, uint64_t* spare, Index strips, Index rows, Index radius);
    void (*count)(const uint64_t* edges, const uint64_t* dilated, Index words, EdgeCount& total);
};

FACEMIL_DECLARE_LOOPS(EdgeLoops, edge_loops)

}  // namespace facemil
