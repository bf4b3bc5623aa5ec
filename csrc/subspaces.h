// The similarity of subspaces by canonical correlations (Arandjelović and Cipolla 2006, section 2.2).
#pragma once

#include "simd/subspaces.h"
#include "workers.h"

namespace facemil {

// Fills `out`, a dense square, off its diagonal. 1 <= top <= rank <= most_rank, and dimensions >= 1.
template <class T>
void canonical_similarities(Bases<T> bases, Index top, T* out, Workers& workers);

}  // namespace facemil
