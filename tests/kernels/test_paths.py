import numpy as np
import pytest

from facemil.errors import InputError
from facemil.kernels import floyd_warshall


def oracle(distances):
    paths = distances.copy()
    np.fill_diagonal(paths, 0)
    for k in range(len(paths)):
        np.minimum(paths, paths[:, k, None] + paths[k], out=paths)
    return paths


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("nodes", [0, 1, 2, 17, 64, 65, 200])
def test_equals_the_oracle(instruction_set, dtype, symmetric, nodes):
    """Whole lengths add up exactly. Few edges make long paths and leave some nodes cut off."""
    rng = np.random.default_rng(nodes)
    edges = rng.integers(0, 50, (nodes, nodes)).astype(dtype)
    edges[rng.random(edges.shape) * nodes > 2] = np.inf
    if symmetric:
        edges = np.minimum(edges, edges.T)
    before = edges.copy()
    paths = floyd_warshall(edges)
    assert paths.dtype == dtype
    assert (paths == oracle(edges)).all()
    assert (edges == before).all()


@pytest.mark.parametrize("lopsided", [None, (520, 3), (3, 520), (529, 528)])
def test_many_tasks_and_one_edge_that_breaks_symmetry(lopsided):
    edges = np.random.default_rng(0).random((530, 530), np.float32)
    edges = edges + edges.T
    if lopsided:
        edges[lopsided] = 0
    paths = floyd_warshall(edges, n_threads=1)
    np.testing.assert_allclose(paths, oracle(edges), rtol=1e-6)
    assert (paths == paths.T).all() == (not lopsided)
    assert (paths == floyd_warshall(edges, n_threads=3)).all()


def test_zero_of_either_sign_is_an_edge(instruction_set):
    paths = floyd_warshall([[7, -0.0, 9], [0.0, 7, 1], [9, 1, 7]])
    assert paths.tolist() == [[0, 0, 1], [0, 0, 1], [1, 1, 0]]
    assert not np.signbit(paths).any()


@pytest.mark.parametrize("bad", [np.nan, -1e-9, -np.inf])
@pytest.mark.parametrize("place", [(0, 69), (69, 0), (66, 66)])
def test_refuses_nan_and_negative_lengths(instruction_set, bad, place):
    edges = np.ones((70, 70))
    edges[place] = bad
    with pytest.raises(InputError, match="distances must not be negative or NaN"):
        floyd_warshall(edges)


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 2, 2)])
def test_refuses_other_shapes(shape):
    with pytest.raises(InputError, match="distances must be"):
        floyd_warshall(np.ones(shape))
