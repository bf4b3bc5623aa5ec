// Checks of the arrays through which kernels index others.
#pragma once

#include "matrix.h"

namespace facemil {

// Whether each of `count` indices is at least 0 and under `limit`.
bool all_below(const int64_t* indices, Index count, Index limit);

// Whether the `groups` + 1 offsets rise at each step, from 0 to `rows`.
bool cuts_into_groups(const int64_t* offsets, Index groups, Index rows);

}  // namespace facemil
