// The distance between two tracks' closest faces.
#pragma once

#include "matrix.h"
#include "workers.h"

namespace facemil {

// Track i is rows offsets[i] to offsets[i + 1], at least one. The rows are dense, finite, at least one
// element long, and small enough for float32 to hold their squared distances.
template <class T>
struct Tracks {
    Matrix<const T> features;
    const int64_t* offsets;
    Index count;
};

// Fills `out`, which is dense, with a row for each of `tracks` and a column for each of `others`.
// With no others, the tracks are compared with one another.
template <class T>
void min_min_distances(Tracks<T> tracks, const Tracks<T>* others, T* out, Workers& workers);

}  // namespace facemil
