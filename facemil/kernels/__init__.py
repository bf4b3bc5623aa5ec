"""The vectorised C++ kernels, for ordinary arrays.

Each releases the GIL, stops at Ctrl-C and is safe after a fork. Its result is the same for any `n_threads`.
Unusable arguments raise InputError, which is a ValueError.
"""

from facemil._native import instruction_set, instruction_sets, using_instruction_set
from facemil.kernels.boosting import bag_gradients, best_stumps
from facemil.kernels.distances import (
    canonical_similarities,
    edge_change_ratio,
    floyd_warshall,
    min_min_distances,
)

__all__ = [
    "bag_gradients",
    "best_stumps",
    "canonical_similarities",
    "edge_change_ratio",
    "floyd_warshall",
    "instruction_set",
    "instruction_sets",
    "min_min_distances",
    "using_instruction_set",
]
