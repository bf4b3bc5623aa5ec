#pragma once

#include "simd/scan.h"

namespace facemil {

// The features to try at every cut, `length` of them for each class.
struct Shortlists {
    const uint8_t* codes;     // (all features, rows)
    const float* gradients;   // (rows, classes)
    const int64_t* features;  // (classes, length)
    Index rows, classes, length;
};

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

// Each is for rows `first` to `stop`.
struct StumpLoops {
    // Adds each gradient and its size to their bin in `sums`, (classes, length, bin_count, 2).
    void (*sum_by_bin)(const Shortlists& lists, Index first, Index stop, float* sums);
    // `before` and `after` are (rows, classes).
    void (*add_binned)(const StumpTable<uint8_t>&, Index first, Index stop, const float* before,
                       float* after);
    void (*add_raw)(const StumpTable<float>&, Index first, Index stop, const float* before, float* after);
};

FACEMIL_DECLARE_LOOPS(StumpLoops, stump_loops)

}  // namespace facemil
