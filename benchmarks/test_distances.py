from functools import lru_cache
from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from facemil._arrays import offsets_of, owners
from facemil.kernels import min_min_distances

# Tracks, faces and dimensions. A large case is ten times the work of the paper's.
SHAPES = {
    ("small", "patches"): (50, 1_000, 1_937),
    ("small", "embeddings"): (100, 2_000, 128),
    ("small", "one-face tracks"): (500, 500, 128),
    ("paper", "patches"): (516, 27_504, 1_937),
    ("paper", "embeddings"): (3_000, 60_000, 128),
    ("paper", "unstructured patches"): (516, 27_504, 1_937),
    ("paper", "unstructured embeddings"): (3_000, 60_000, 128),
    ("paper", "still patches"): (516, 27_504, 1_937),
    ("paper", "one-face tracks"): (8_000, 8_000, 128),
    ("paper", "one-face tracks of patches"): (5_000, 5_000, 1_937),
    ("large", "patches"): (1_632, 87_000, 1_937),
    ("large", "embeddings"): (9_500, 190_000, 128),
}


@lru_cache(maxsize=1)
def make_tracks(size, kind):
    """Tracks of uneven length. Unless unstructured, a face is its person's, its track's and its own noise."""
    tracks, faces, dimensions = SHAPES[size, kind]
    rng = np.random.default_rng(0)
    offsets = offsets_of(1 + rng.multinomial(faces - tracks, rng.dirichlet(np.full(tracks, 3))))
    features = rng.standard_normal((faces, dimensions), np.float32)
    if "unstructured" not in kind:
        people = rng.standard_normal((12, dimensions), np.float32)[rng.integers(12, size=tracks)]
        features *= 1e-4 if "still" in kind else 0.3
        features += (people + 0.5 * rng.standard_normal(people.shape, np.float32))[owners(offsets)]
    return features, offsets


def blocked_sgemm(features, offsets, block=2_048):
    """One matrix product for each pair of blocks of whole tracks, on and above the diagonal."""
    halves = np.einsum("ij,ij->i", features, features) / 2
    tracks = len(offsets) - 1
    cuts = np.unique([*np.searchsorted(offsets, np.arange(0, len(features), block)), tracks])
    blocks = [
        (slice(a, b), slice(offsets[a], offsets[b]), offsets[a:b] - offsets[a]) for a, b in pairwise(cuts)
    ]
    distances = np.empty((tracks, tracks), features.dtype)
    for first, (rows, faces, starts) in enumerate(blocks):
        for columns, others, other_starts in blocks[first:]:
            closeness = features[faces] @ features[others].T
            closeness -= halves[faces, None]
            if tracks < len(features):  # quicker than reduceat along this axis
                closeness = np.array([part.max(axis=0) for part in np.split(closeness, starts[1:])])
            closeness -= halves[others]
            if tracks < len(features):
                closeness = np.maximum.reduceat(closeness, other_starts, axis=1)
            closeness *= -2
            np.sqrt(np.maximum(closeness, 0, out=closeness), out=distances[rows, columns])
            distances[columns, rows] = distances[rows, columns].T
    np.fill_diagonal(distances, 0)
    return distances


CONTENDERS = {
    "facemil": lambda *tracks: min_min_distances(*tracks, n_threads=1),
    "facemil, two threads": lambda *tracks: min_min_distances(*tracks, n_threads=2),
    "blocked symmetric sgemm": blocked_sgemm,
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize(("size", "kind"), SHAPES, scope="module")
def test_min_min(race, size, kind, contender):
    features, offsets = make_tracks(size, kind)
    work = "Min-min, {}: {:,} tracks, {:,} x {:,}".format(kind, *SHAPES[size, kind])
    rounds = None if len(features) < 10_000 else 2 if size == "paper" else 1
    distances = race(work, contender, lambda: CONTENDERS[contender](features, offsets), rounds)
    tracks = np.split(features, offsets[1:-1])
    for i, j in np.random.default_rng(1).integers(len(tracks), size=(200, 2)):
        assert distances[i, j] == pytest.approx(cdist(tracks[i], tracks[j]).min(), rel=1e-4)
