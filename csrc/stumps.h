// Decision stumps, the weak learners of Köstinger et al. 2011: the search for one a class, and their sum.
#pragma once

#include "simd/stumps.h"
#include "workers.h"

namespace facemil {

struct StumpSearch {
    const int64_t* columns;  // the features to search
    Index count;
    const float* gradients;  // (rows, classes)
    Index classes;
    // How many of a class's best features in a coarse scan are tried at every cut. 0: all are.
    Index shortlist;
};

// One of each for a class. Where no feature parts the rows, the cut is the last bin.
struct FoundStumps {
    int64_t* features;
    uint8_t* cuts;  // the highest bin on the lower side
    double* gains;  // the fall in squared error, lowered by the L2 regularization
    double* sums;   // (2, 2): of the gradients and then of their sizes, on the lower side and the upper
};

// The stump that fits each class's gradients best in least squares.
void best_stumps(const Bins& bins, const StumpSearch& search, const FoundStumps& found, Workers& workers);

// `before` and `after` are (rows, classes), and may be the same.
void add_stumps(const StumpTable<uint8_t>& table, const float* before, float* after, Workers& workers);
void add_stumps(const StumpTable<float>& table, const float* before, float* after, Workers& workers);

}  // namespace facemil
