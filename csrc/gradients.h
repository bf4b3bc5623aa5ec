// The loss over bags and its gradient (Köstinger et al. 2011, Eqs. 1-4 and 9-17).
#pragma once

#include "simd/gradients.h"
#include "workers.h"

namespace facemil {

// `scores` and `gradients` are (instances, classes) in C order; `losses` has one value a class.
// The gradients point downhill. An instance in several bags gets their sum, and one in none gets zero.
void bag_gradients(const float* scores, Index instances, const BagTable& table, Posterior posterior,
                   float* gradients, double* losses, Workers& workers);

}  // namespace facemil
