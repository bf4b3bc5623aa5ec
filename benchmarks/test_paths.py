from functools import cache

import numpy as np
import pytest
from scipy.sparse import csgraph

from facemil.kernels import floyd_warshall

NODES = {"small": 100, "paper": 1_000, "large": 2_150}


def three_loops(edges):
    paths = edges.copy()
    for k in range(len(paths)):
        onward = paths[k].copy()  # so that the compiler sees no overlap, and vectorises
        for i in range(len(paths)):
            row = paths[i]
            first = row[k]
            for j in range(len(row)):
                row[j] = min(row[j], first + onward[j])
    return paths


@cache
def compiled():
    return pytest.importorskip("numba").njit(fastmath=True)(three_loops)


CONTENDERS = {
    "facemil": lambda edges: floyd_warshall(edges, n_threads=1),
    "facemil, two threads": lambda edges: floyd_warshall(edges, n_threads=2),
    "numba": lambda edges: compiled()(edges),
    "SciPy": csgraph.floyd_warshall,
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", NODES)
def test_floyd_warshall(race, size, dtype, contender):
    edges = 0.001 + np.random.default_rng(0).random((NODES[size], NODES[size]), dtype)
    edges = edges + edges.T
    np.fill_diagonal(edges, 0)
    solve = CONTENDERS[contender]
    solve(edges[:2, :2].copy())  # numba compiles here
    rounds = 2 if size == "large" and "facemil" not in contender else None
    paths = race(f"Floyd-Warshall, {len(edges):,} nodes, {dtype}", contender, lambda: solve(edges), rounds)
    sources = np.arange(0, len(edges), len(edges) // 10)
    np.testing.assert_allclose(paths[sources], csgraph.dijkstra(edges, indices=sources), rtol=1e-5)
