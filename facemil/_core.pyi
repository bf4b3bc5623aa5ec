import numpy as np
from numpy.typing import NDArray

def assign_bins(rows: NDArray, edges: NDArray, codes: NDArray, first: int, threads: int, /) -> None: ...
def widen_extremes(rows: NDArray, owners: NDArray, extremes: NDArray, /) -> None: ...
def count_bins(codes: NDArray[np.uint8], threads: int, /) -> NDArray[np.int64]: ...
def best_stumps(
    codes: NDArray,
    cumulative_counts: NDArray,
    columns: NDArray,
    gradients: NDArray,
    shortlist: int,
    l2_regularization: float,
    threads: int,
    /,
) -> tuple[NDArray[np.int64], NDArray[np.uint8], NDArray[np.float64], NDArray[np.float64]]: ...
def add_stumps(
    columns: NDArray,
    features: NDArray,
    thresholds: NDArray,
    values: NDArray,
    before: NDArray,
    after: NDArray,
    threads: int,
    /,
) -> None: ...
def add_binned_stumps(
    codes: NDArray,
    features: NDArray,
    cuts: NDArray,
    values: NDArray,
    before: NDArray,
    after: NDArray,
    threads: int,
    /,
) -> None: ...
def bag_gradients(
    scores: NDArray,
    members: NDArray | None,
    offsets: NDArray,
    targets: NDArray,
    weights: NDArray,
    posterior: int,
    gradients: NDArray,
    threads: int,
    /,
) -> NDArray[np.float64]: ...
def widest_instruction_set() -> int: ...
def instruction_set() -> int: ...
def use_instruction_set(index: int, /) -> None: ...
def edge_change_ratio(
    previous: NDArray[np.uint8], current: NDArray[np.uint8], radius: int, threads: int, /
) -> float: ...

MOST_RANK: int

def min_min_distances(
    features: NDArray,
    offsets: NDArray,
    other_features: NDArray | None,
    other_offsets: object,
    threads: int,
    /,
) -> NDArray: ...
def floyd_warshall(distances: NDArray, threads: int, /) -> NDArray: ...
def canonical_similarities(bases: NDArray, top: int, threads: int, /) -> NDArray: ...
