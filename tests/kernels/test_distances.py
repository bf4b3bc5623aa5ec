import numpy as np
import pytest

from facemil._arrays import offsets_of, owners
from facemil.errors import InputError
from facemil.kernels import min_min_distances

DTYPES = [np.float32, np.float64]


def oracle(features, offsets, others, other_offsets):
    features, others = features.astype(np.float64), others.astype(np.float64)
    squares = np.array([np.einsum("ij,ij->i", others - face, others - face) for face in features])
    return np.sqrt(
        np.minimum.reduceat(np.minimum.reduceat(squares, offsets[:-1]), other_offsets[:-1], axis=1)
    )


def assert_exact(distances, *tracks):
    assert distances.dtype == tracks[0].dtype
    expected = oracle(*tracks) if len(tracks) == 4 else oracle(*tracks, *tracks)
    np.testing.assert_allclose(distances, expected, rtol=16 * np.finfo(distances.dtype).eps, atol=0)


def clustered(spread):
    return lambda rng, track, shape: rng.normal(size=shape)[track] + spread * rng.normal(size=shape)


KINDS = {
    "unstructured": lambda rng, track, shape: rng.normal(size=shape),
    "clustered": clustered(0.3),
    "nearly still": clustered(1e-4),
    "still": clustered(0),
    "far from the origin": lambda rng, track, shape: 1e4 + rng.normal(size=shape),
    "ties": lambda rng, track, shape: rng.integers(0, 2, shape),
    "constant": lambda rng, track, shape: np.full(shape, 100),
    "heavy tails": lambda rng, track, shape: rng.standard_cauchy(shape) ** 3,
    "uneven columns": lambda rng, track, shape: rng.normal(size=shape) * np.logspace(-3, 3, shape[1]),
    "shared faces": lambda rng, track, shape: 100 * rng.normal(size=shape)[rng.integers(0, 200, len(track))],
}


@pytest.fixture(scope="module", params=[(kind, dtype) for kind in KINDS for dtype in DTYPES], ids=str)
def screened_case(request):
    """Tracks long enough for the integer screen to be chosen, and their distances."""
    kind, dtype = request.param
    rng = np.random.default_rng(list(KINDS).index(kind))
    offsets = offsets_of([1, 2, 64, 65, 131, *rng.integers(8, 24, 32)])
    features = KINDS[kind](rng, owners(offsets), (offsets[-1], rng.integers(40, 70))).astype(dtype)
    return features, offsets, oracle(features, offsets, features, offsets)


def test_screening_loses_no_closest_pair(instruction_set, screened_case):
    features, offsets, expected = screened_case
    distances = min_min_distances(features, offsets, n_threads=1)
    np.testing.assert_allclose(distances, expected, rtol=16 * np.finfo(features.dtype).eps, atol=0)
    assert (distances == distances.T).all()
    assert (distances == min_min_distances(features, offsets, n_threads=3)).all()
    cut = offsets[20]
    across = min_min_distances(features[:cut], offsets[:21], features[cut:], offsets[20:] - cut)
    np.testing.assert_allclose(across, expected[:20, 20:], rtol=16 * np.finfo(features.dtype).eps, atol=0)


@pytest.mark.parametrize("dimensions", [127, 128, 300])
@pytest.mark.parametrize("used", [2, 5, 64, 300])
def test_the_largest_integer_products_do_not_overflow(instruction_set, dimensions, used):
    """Faces along one line, whose used features are all as large, give the largest sums that codes can."""
    rng = np.random.default_rng(used)
    offsets = offsets_of(rng.integers(15, 25, 24))
    features = rng.normal(size=(offsets[-1], 1)) * (np.arange(dimensions) < used)
    features = np.float32(features + rng.normal(0, 1e-3, features.shape))
    assert_exact(min_min_distances(features, offsets), features, offsets)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("directions", [1, 3, 403])
@pytest.mark.parametrize("spread", [0, 1e-6, 1e-4, 3e-3])
def test_still_tracks_of_long_rows(instruction_set, dtype, directions, spread):
    """Faces that drift along few directions make the bound on their drifts' product tight."""
    rng = np.random.default_rng(directions)
    offsets = offsets_of([70, *rng.integers(16, 30, 15)])
    axes = np.linalg.qr(rng.normal(size=(403, 403))).Q
    # Tracks that share a centre, or lie apart at right angles to the drift, are ranked by that product alone.
    centres = rng.normal(size=(6, 400)) @ axes[3:]
    drifts = spread * rng.normal(size=(offsets[-1], directions)) @ axes[:directions]
    features = (centres[owners(offsets) % 6] + drifts).astype(dtype)
    assert_exact(min_min_distances(features, offsets), features, offsets)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("tracks", "longest", "dimensions"),
    [(1, 1, 1), (3, 5, 2), (17, 40, 3), (450, 1, 19), (130, 3, 33), (9, 4, 1100), (2, 300, 5)],
)
def test_sizes_that_fit_no_tile(instruction_set, dtype, tracks, longest, dimensions):
    rng = np.random.default_rng(tracks)
    sets = []
    for count in (tracks, 7):
        offsets = offsets_of(rng.integers(1, longest + 1, count))
        sets.append((rng.normal(size=(offsets[-1], dimensions)).astype(dtype), offsets))
    assert_exact(min_min_distances(*sets[0]), *sets[0])
    assert_exact(min_min_distances(*sets[0], *sets[1]), *sets[0], *sets[1])
    assert_exact(min_min_distances(*sets[1], *sets[0]), *sets[1], *sets[0])


def test_many_tasks_of_long_rows(instruction_set):
    """Points on a line, whose distances are known without comparing rows."""
    rng = np.random.default_rng(0)
    for faces, dimensions in [(4500, 24), (600, 4200)]:
        places, direction = rng.permutation(faces), rng.integers(-9, 10, dimensions)
        offsets = np.arange(0, faces + 1, 50)
        gaps = [abs(places[first : first + 50, None] - places).min(0) for first in offsets[:-1]]
        expected = np.minimum.reduceat(gaps, offsets[:-1], axis=1) * np.linalg.norm(direction)
        distances = min_min_distances(np.outer(places, direction).astype(np.float32), offsets, n_threads=2)
        np.testing.assert_allclose(distances, expected, rtol=1e-5)


@pytest.mark.parametrize(("dtype", "power"), [("f4", 100), ("f4", -100), ("f8", 900), ("f8", -900)])
def test_features_whose_squares_leave_the_range(dtype, power):
    features, offsets = np.random.default_rng(0).normal(size=(30, 8)).astype(dtype), [0, 10, 20, 30]
    scaled = min_min_distances(np.ldexp(features, power), offsets)
    assert (scaled == np.ldexp(min_min_distances(features, offsets), power)).all()


def test_one_huge_face_leaves_the_others_their_distance():
    distances = min_min_distances(np.float32([[1e25], [1], [2]]), [0, 1, 2, 3])
    np.testing.assert_allclose(distances[1], [1e25, 0, 1], rtol=1e-6)


def test_no_tracks_and_mixed_types():
    none, two = (np.empty((0, 2)), [0]), ([[0, 0], [3, 4]], [0, 1, 2])
    assert min_min_distances(*none).shape == (0, 0)
    assert min_min_distances(*two, *none).shape == (2, 0)
    assert min_min_distances(np.zeros((1, 2), np.float32), [0, 1], *two).tolist() == [[0, 5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1.0, 2.0], [0, 2]), "features must be a 2-D"),
        (([[1.0], [2.0, 3.0]], [0, 2]), "features must be a 2-D"),
        (([[1j]], [0, 1]), "features must hold real"),
        (([[]], [0, 1]), "features must have at least one column"),
        (([[1.0], [np.nan]], [0, 2]), "features must be finite"),
        (([[1.0], [-np.inf]], [0, 2]), "features must be finite"),
        (([[1.0], [2.0]], [0, 3]), "offsets must run from 0"),
        (([[1.0], [2.0]], [0, 0, 2]), "offsets must rise"),
        (([[1.0], [2.0]], [0, 5, 2]), "offsets must rise"),
        (([[1.0], [2.0]], [0.0, 2.0]), "offsets must be"),
        (([[1.0]], [0, 1], [[1.0]]), "must be given together"),
        (([[1.0]], [0, 1], [[1.0, 2.0]], [0, 1]), "other_features must have 1 columns"),
        (([[1.0]], [0, 1], [[np.nan]], [0, 1]), "other_features must be finite"),
        (([[1.0]], [0, 1], [[1.0]], [1, 1]), "other_offsets"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        min_min_distances(*arguments)
