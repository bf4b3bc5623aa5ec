import numpy as np
import pytest

from facemil.errors import InputError
from facemil.kernels import canonical_similarities

TOLERANCES = [(np.float32, 2e-6), (np.float64, 2e-13)]


def oracle(bases, top):
    products = bases.astype(np.float64)[:, None] @ bases.transpose(0, 2, 1)
    return np.linalg.svd(products, compute_uv=False)[..., :top].mean(-1)


def orthonormal(rows):
    return np.linalg.qr(rows.transpose(0, 2, 1)).Q.transpose(0, 2, 1)


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize(
    ("count", "rank", "dimensions", "top"),
    [
        (1, 1, 1, 1),
        (5, 1, 3, 1),
        (9, 2, 2, 2),
        (35, 9, 50, 3),
        (17, 7, 1100, 7),
        (4, 40, 70, 40),
        (19, 5, 209, 5),
    ],
)
def test_equals_the_oracle(instruction_set, dtype, tolerance, count, rank, dimensions, top):
    bases = orthonormal(np.random.default_rng(count).normal(size=(count, rank, dimensions))).astype(dtype)
    similarities = canonical_similarities(bases, top=top)
    assert similarities.dtype == dtype
    assert (similarities == similarities.T).all()
    np.testing.assert_allclose(similarities, oracle(bases, top), rtol=0, atol=tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize("rank", [3, 9, 20])
@pytest.mark.parametrize("noise", [0, 1e-12, 1e-7, 1e-5, 1e-3])
@pytest.mark.parametrize("turned", [False, True])
def test_correlations_that_tie_at_zero_and_one(instruction_set, dtype, tolerance, rank, noise, turned):
    """Subspaces spanned by some of the axes: identical, orthogonal or sharing a few directions."""
    rng = np.random.default_rng(rank)
    axes = np.eye(2 * rank)
    bases = np.array([rng.permutation(axes[first : first + rank]) for first in (0, 0, 1, rank - 1, rank)])
    if turned:
        bases = rng.normal(size=(len(bases), rank, rank)) @ bases
    bases = orthonormal(bases + noise * rng.normal(size=bases.shape)).astype(dtype)
    for top in (3, rank):
        similarities = canonical_similarities(bases, top=top)
        np.testing.assert_allclose(similarities, oracle(bases, top), rtol=0, atol=tolerance)
        assert ((similarities >= 0) & (similarities <= 1)).all()


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_correlations_that_fall_on_a_bisection_point(instruction_set, dtype, tolerance):
    rng = np.random.default_rng(0)
    cosines = np.vstack([np.ones(12), rng.choice([0, 0.25, 0.5, 0.75, 1], (20, 12)), np.full(12, 0.5)])
    bases = np.array([np.hstack([np.diag(row), np.diag(np.sqrt(1 - row**2))]) for row in cosines], dtype)
    np.testing.assert_allclose(
        canonical_similarities(bases, top=12), oracle(bases, 12), rtol=0, atol=tolerance
    )


@pytest.mark.parametrize("dimensions", [12, 101])
def test_rows_of_zeros_pad_a_lower_rank(instruction_set, dimensions):
    bases = orthonormal(np.random.default_rng(0).normal(size=(6, 5, dimensions)))
    bases *= np.arange(5)[:, None] < np.arange(6)[:, None, None]
    np.testing.assert_allclose(canonical_similarities(bases), oracle(bases, 3), rtol=0, atol=2e-13)


def test_many_tasks():
    bases = orthonormal(np.random.default_rng(0).normal(size=(540, 1, 4)))
    similarities = canonical_similarities(bases, top=1, n_threads=1)
    np.testing.assert_allclose(similarities, abs(bases[:, 0] @ bases[:, 0].T), rtol=0, atol=2e-13)
    assert (similarities == canonical_similarities(bases, top=1, n_threads=3)).all()
    assert canonical_similarities(bases[:0], top=1).shape == (0, 0)


@pytest.mark.parametrize(
    ("bases", "top", "message"),
    [
        (np.eye(3), 3, "bases must be a 3-D"),
        (np.zeros((2, 0, 3)), 1, "rank from 1 to 256"),
        (np.zeros((2, 257, 300)), 1, "rank from 1 to 256"),
        ([np.eye(3)], 4, "top must be"),
        ([np.eye(3)], 0, "top must be"),
        ([np.eye(3)], 1.5, "top must be"),
        ([np.eye(3), np.full((3, 3), np.nan)], 3, r"bases\[1\] holds NaN"),
        ([np.eye(3), 1e200 * np.eye(3)], 3, r"orthonormal rows, but bases\[1\]"),
        ([np.eye(3), 0.01 * np.eye(3)], 3, r"orthonormal rows, but bases\[1\]"),
        ([np.eye(3)[[0, 0, 1]]], 3, r"orthonormal rows, but bases\[0\]"),
    ],
)
def test_refusals(bases, top, message):
    with pytest.raises(InputError, match=message):
        canonical_similarities(bases, top=top)
