#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

constexpr Index bin_count = 256;

// Features as bin numbers.
struct Bins {
    const uint8_t* codes;    // (features, rows)
    const int64_t* at_most;  // (features, bin_count): how many rows lie in each bin or a lower one
    Index features, rows;
};

// A way to rate features by their best cut, fitted to a number of classes.
struct Scan {
    // `gradients` is (rows, classes) and `merits` is (count, classes). A merit is the root of the fall in
    // squared error. A column's merits depend on where it stands in `columns`, modulo `columns_per_pass`.
    void (*rate)(const Bins& bins, const int64_t* columns, Index count, const float* gradients, Index classes,
                 float* merits, float* scratch);
    Index columns_per_pass;
    Index scratch, scratch_per_column;  // in floats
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

struct StumpLoops {
    // A coarse scan tries every sixteenth cut.
    Scan (*scan)(Index classes, bool coarse);
    // Adds each gradient and its size to the pair of `sums` for its bin.
    void (*sum_by_bin)(const uint8_t* codes, const float* gradients, Index rows, Index stride, float* sums);
    // For rows `first` to `stop`. `before` and `after` are (rows, classes).
    void (*add_binned)(const StumpTable<uint8_t>&, Index first, Index stop, const float* before,
                       float* after);
    void (*add_raw)(const StumpTable<float>&, Index first, Index stop, const float* before, float* after);
};

FACEMIL_DECLARE_LOOPS(StumpLoops, stump_loops)

}  // namespace facemil
