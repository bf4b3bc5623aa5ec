// Turns features into bin numbers.
#pragma once

#include "simd/scan.h"
#include "workers.h"

namespace facemil {

// A value's bin is the number of its feature's edges that lie below it. `edges` is (features, bin_count),
// each row rising to infinity. Row i of `values` goes to column i of `codes`, whose rows are `stride` apart.
void assign_bins(Matrix<const float> values, const float* edges, uint8_t* codes, Index stride,
                 Workers& workers);

// Fills `at_most`, as Bins has it.
void count_bins(const uint8_t* codes, Index features, Index rows, int64_t* at_most, Workers& workers);

}  // namespace facemil
