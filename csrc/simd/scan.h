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
    float l2_regularization;  // rows added to each side of a cut, so that a thin side gains less
};

constexpr Index scan_block = 8192;  // rows

// A way to rate features by their best cut. It takes the classes a group at a time.
struct Scan {
    Index group;             // classes
    Index row_bytes;         // of a group's packed gradients
    Index columns_per_pass;  // a smaller number takes as long

    // Rewrites a block of one group's gradients for `rate`, and gives the unit of each class's.
    // Nothing from `end` on is read.
    void (*pack)(Matrix<const float> gradients, const float* end, void* packed, float* units);

    // Fills `merits`, (count, group), from the packed blocks and their units, each end to end. A merit is the
    // root of the fall in squared error. `sums` has room for `sums_per_column` floats for each column.
    void (*rate)(const Bins& bins, const int64_t* columns, Index count, const void* packed,
                 const float* units, float* sums, float* merits);
    Index sums_per_column;
};

struct ScanLoops {
    Scan exact;  // every cut, in floats
    // Every sixteenth cut, on gradients rounded to small integers.
    Scan coarse, coarse_for_one_class;
};

FACEMIL_DECLARE_LOOPS(ScanLoops, scan_loops)

}  // namespace facemil
