from numpy.typing import NDArray

def link(
    distances: NDArray,
    conflicts: NDArray,
    weights: NDArray,
    counts: NDArray,
    threshold: float,
    mirror_cost: float,
) -> NDArray:
    """For each group, the first group of those that it ends up merged with.

    `distances` and `conflicts` are symmetric float32 matrices, and both are overwritten. A conflict is a
    pair of tracks on screen together (on the diagonal, within a group); infinity forbids a merge.
    `counts` are the groups' numbers of tracks, and `weights` their positive weights in the average.
    A merge that puts one person on screen twice costs up to `mirror_cost` more.
    """

def add_rows(rows: NDArray, weights: NDArray, groups: NDArray, sums: NDArray) -> None:
    """Add each of the (n, d) float32 `rows`, times its weight, to its int64 group's row of `sums`."""
