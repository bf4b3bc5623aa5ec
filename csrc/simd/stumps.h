#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

// Stumps over features stored a column after a column. A stump adds its second value above its threshold.
template <class T>
struct StumpTable {
    const T* columns;  // (features, rows)
    Index rows;
    const int64_t* features;  // (rounds, classes)
    const T* thresholds;      // likewise
    const float* values;      // (rounds, classes, 2)
    Index rounds, classes;
};

struct StumpLoops {
    // Adds each gradient and its size to the pair of `sums` for its bin.
    void (*sum_by_bin)(const uint8_t* codes, const float* gradients, Index rows, Index stride, float* sums);
    // For rows `first` to `stop`. `before` and `after` are (rows, classes).
    void (*add_binned)(const StumpTable<uint8_t>&, Index first, Index stop, const float* before,
                       float* after);
    void (*add_raw)(const StumpTable<float>&, Index first, Index stop, const float* before, float* after);
};

FACEMIL_DECLARE_LOOPS(StumpLoops, stump_loops)

}  // namespace facemil
