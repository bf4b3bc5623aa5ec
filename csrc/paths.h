// All shortest paths, by Floyd's algorithm on tiles.
#pragma once

#include "matrix.h"
#include "workers.h"

namespace facemil {

// `distances` is square, and `out` is dense and of its shape. Throws on NaN or a negative distance.
template <class T>
void floyd_warshall(Matrix<const T> distances, T* out, Workers& workers);

}  // namespace facemil
