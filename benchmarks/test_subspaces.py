import numpy as np
import pytest
from scipy.linalg import subspace_angles

from facemil.kernels import canonical_similarities

SUBSPACES = {"small": 100, "paper": 1_000, "large": 3_160}
RANK, DIMENSIONS, TOP = 9, 200, 3


def gemm_and_eigvalsh(bases, block=32):
    """A block of subspaces at a time against those from it onwards."""
    similarities = np.empty((len(bases), len(bases)), bases.dtype)
    for first in range(0, len(bases), block):
        some, rest = bases[first : first + block], bases[first:]
        products = some.reshape(-1, DIMENSIONS) @ rest.reshape(-1, DIMENSIONS).T
        products = products.reshape(len(some), RANK, len(rest), RANK).transpose(0, 2, 1, 3).copy()
        squares = np.linalg.eigvalsh(products @ products.transpose(0, 1, 3, 2))
        means = np.sqrt(squares[..., -TOP:].clip(0, 1)).mean(axis=-1)
        similarities[first : first + block, first:] = means
        similarities[first:, first : first + block] = means.T
    return similarities


CONTENDERS = {
    "facemil": lambda bases: canonical_similarities(bases, top=TOP, n_threads=1),
    "facemil, two threads": lambda bases: canonical_similarities(bases, top=TOP, n_threads=2),
    "gemm and batched eigvalsh": gemm_and_eigvalsh,
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("size", SUBSPACES)
def test_canonical_similarities(race, size, dtype, contender):
    rng = np.random.default_rng(0)
    columns = np.linalg.qr(rng.normal(size=(SUBSPACES[size], DIMENSIONS, RANK))).Q
    bases = np.ascontiguousarray(columns.transpose(0, 2, 1), dtype)
    work = f"Canonical correlations, {len(bases):,} subspaces of rank {RANK} in {DIMENSIONS}, {dtype}"
    rounds = 2 if size != "small" and "facemil" not in contender else None
    similarities = race(work, contender, lambda: CONTENDERS[contender](bases), rounds)
    for i, j in rng.integers(len(bases), size=(200, 2)):
        expected = np.cos(subspace_angles(columns[i], columns[j])[-TOP:]).mean()
        assert similarities[i, j] == pytest.approx(expected, abs=1e-5)
