#include "indices.h"

namespace facemil {

// Both gather sign bits, with no comparison and no early exit, so that any instruction set vectorises them.
bool all_below(const int64_t* indices, Index count, Index limit) {
    uint64_t signs = 0;
    for (Index i = 0; i < count; ++i) signs |= uint64_t(indices[i]) | (limit - 1 - uint64_t(indices[i]));
    return signs >> 63 == 0;
}

bool cuts_into_groups(const int64_t* offsets, Index groups, Index rows) {
    if (groups < 0 || offsets[0] != 0 || offsets[groups] != rows) return false;
    uint64_t signs = 0;
    for (Index i = 0; i < groups; ++i) signs |= offsets[i] | (uint64_t(offsets[i + 1]) - offsets[i] - 1);
    return signs >> 63 == 0;
}

}  // namespace facemil
