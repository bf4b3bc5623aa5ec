#pragma once

#include "dispatch.h"
#include "matrix.h"

namespace facemil {

enum class Posterior { mean, geometric, noisy_or, max };

struct BagTable {
    const int64_t* members;          // instance numbers, bag after bag; null if they are 0, 1, 2, ...
    const int64_t* offsets;          // into the members
    const float *targets, *weights;  // (bags, classes)
    Index bags, classes;
};

// Consecutive bags, few enough that their values stay in the first-level cache unless one bag is large.
struct BagTile {
    const int64_t* offsets;
    const float *targets, *weights;
    Index bags, classes;
    const float* scores;  // (members, classes)
    float* gradients;     // likewise; may be `scores`
    float* losses;        // one a class, and `tile_slack` more
    float* scratch;       // `tile_arrays` arrays, each `tile_slack` longer than the scores
};

constexpr Index tile_arrays = 5, tile_slack = 48;

struct GradientLoops {
    // One for each Posterior. Each returns false if a score is NaN.
    bool (*tile[4])(const BagTile& tile);
};

FACEMIL_DECLARE_LOOPS(GradientLoops, gradient_loops)

}  // namespace facemil
