// The range of each feature within each bag.
#pragma once

#include "matrix.h"

namespace facemil {

// Row i of `values`, which is dense, belongs to row `owners[i]` of `extremes`. That row holds the least so
// far of every column, and then the greatest so far of the first `greatest` columns.
void widen_extremes(Matrix<const float> values, const int64_t* owners, Index greatest, float* extremes);

}  // namespace facemil
