// The edge change ratio (Arandjelović and Cipolla 2006, Eq. 1).
#pragma once

#include "matrix.h"
#include "workers.h"

namespace facemil {

// The maps have one shape, and any value but zero is an edge.
double edge_change_ratio(Matrix<const uint8_t> previous, Matrix<const uint8_t> current, Index radius,
                         Workers& workers);

}  // namespace facemil
