import numpy as np
import pytest

from facemil import kernels
from facemil.errors import InputError
from facemil.kernels.boosting import POSTERIORS

each_posterior = pytest.mark.parametrize("posterior", POSTERIORS)


def textbook(scores, members, offsets, targets, weights, posterior):
    """The paper's equations, a bag at a time, in float64."""
    gradients, losses = np.zeros(scores.shape), np.zeros(scores.shape[1])
    for first, stop, target, weight in zip(offsets[:-1], offsets[1:], targets, weights, strict=True):
        rows = members[first:stop]
        p = 1 / (1 + np.exp(-2 * scores[rows].astype(float)))
        log_q = np.log1p(-p)
        if posterior == "mean":
            bag, log_not = p.mean(0), np.log((1 - p).mean(0))
            slope = p * (1 - p) / (len(p) * bag * (1 - bag))
        elif posterior == "max":
            bag, log_not = p.max(0), log_q.min(0)
            slope = (p == bag) / (p == bag).sum(0)
        else:
            share = 1 / len(p) if posterior == "geometric" else 1
            log_not = share * log_q.sum(0)
            bag = -np.expm1(log_not)
            slope = share * p / bag
        np.add.at(gradients, rows, 2 * weight * (target - bag) * slope)
        losses -= weight * (target * np.log(bag) + (1 - target) * log_not)
    return gradients, losses


def problem(classes, bags=60, largest=40, overlap=False, seed=0):
    random = np.random.default_rng(seed)
    offsets = np.r_[0, np.cumsum(random.integers(1, largest + 1, bags))]
    members = random.integers(0, 50, offsets[-1]) if overlap else np.arange(offsets[-1])
    # Rounding makes ties.
    scores = (random.normal(-1, 1.5, (55 if overlap else offsets[-1], classes))).round(1).astype(np.float32)
    targets = random.choice([0, 1, 0.3], (bags, classes))
    return scores, members, offsets, targets, random.choice([0, 1, 2.5], (bags, classes))


@each_posterior
@pytest.mark.parametrize("classes", [1, 3, 16, 21])
def test_matches_the_textbook(instruction_set, posterior, classes):
    for bags, largest, overlap in [
        (1, 1, False),
        (70, 1, False),
        (60, 40, False),
        (60, 9, True),
        (3, 2500, False),
    ]:
        scores, members, offsets, targets, weights = problem(classes, bags, largest, overlap)
        expected = textbook(scores, members, offsets, targets, weights, posterior)
        gradients, losses = kernels.bag_gradients(
            scores, offsets, targets, weights, members=members if overlap else None, posterior=posterior
        )
        np.testing.assert_allclose(gradients, expected[0], rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(losses, expected[1], rtol=1e-5, atol=1e-6)


@each_posterior
def test_is_the_slope_of_the_loss(posterior):
    _, members, offsets, targets, weights = problem(2, bags=12, largest=5, overlap=True)
    # No two scores are within a step of each other, where the maximum has a corner.
    scores = np.random.default_rng(1).permutation(np.linspace(-2, 1, 110)).reshape(55, 2)

    def run(scores):
        return kernels.bag_gradients(scores, offsets, targets, weights, members=members, posterior=posterior)

    steps = 0.01 * np.eye(55)[:, :, None]
    slopes = [(run(scores - step)[1] - run(scores + step)[1]) / 0.02 for step in steps]
    np.testing.assert_allclose(run(scores)[0], slopes, atol=2e-3)


@each_posterior
def test_is_finite_and_points_the_right_way_for_any_score(instruction_set, posterior):
    extremes = np.array([-np.inf, -1e300, -1e30, -500, -45, -9, 0, 1e-42, 9, 45, 500, 1e30, np.inf])
    scores, offsets = np.repeat(extremes, 100), 100 * np.arange(len(extremes) + 1)
    for target in (0, 1):
        gradients, loss = kernels.bag_gradients(scores, offsets, np.full(13, target), posterior=posterior)
        assert np.isfinite(gradients).all() and np.isfinite(loss).all()
        assert (gradients * (2 * target - 1) >= 0).all()
        most_wrong = gradients[:100] if target else gradients[-100:]
        assert abs(most_wrong.sum()) > 1.99


@each_posterior
def test_keeps_the_digits_of_a_tiny_loss(posterior):
    gradients, loss = kernels.bag_gradients([12.0], [0, 1], [1], posterior=posterior)
    np.testing.assert_allclose([gradients[0], loss[0]], [2 * np.exp(-24), np.exp(-24)], rtol=1e-4)


@pytest.mark.parametrize("overlap", [False, True])
def test_is_the_same_on_any_number_of_threads(overlap):
    scores, members, *bags = problem(3, bags=5000, overlap=overlap)
    one, *others = (
        kernels.bag_gradients(scores, *bags, members=members if overlap else None, n_threads=n)
        for n in (1, 2, 5)
    )
    for other in others:
        np.testing.assert_equal(other, one)


def test_takes_strided_double_and_read_only_arrays():
    scores, _, offsets, targets, weights = problem(3)
    awkward = np.asfortranarray(scores[::-1], float)[::-1]
    awkward.flags.writeable = False
    np.testing.assert_equal(
        kernels.bag_gradients(
            awkward, offsets.astype(np.uint16), targets.tolist(), np.asfortranarray(weights)
        ),
        kernels.bag_gradients(scores, offsets, targets, weights),
    )


def test_no_bags_have_no_loss():
    np.testing.assert_equal(kernels.bag_gradients([1.0], [0], [], members=[]), ([0], [0]))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("scores", [0, np.nan, 0]),
        ("scores", np.zeros((3, 1, 1))),
        ("scores", np.zeros((3, 0))),
        ("offsets", [0, 0, 3]),
        ("offsets", [0, 5, 3]),
        ("offsets", [1, 2, 3]),
        ("offsets", [0, 1, 4]),
        ("offsets", [0, -(2**63), 3]),
        ("offsets", [0.0, 1.0, 3.0]),
        ("targets", [0, 2]),
        ("targets", [0, np.nan]),
        ("targets", [0, 1, 1]),
        ("weights", [1, -1]),
        ("weights", [1, np.inf]),
        ("members", [0, 1, 3]),
        ("members", [0, 1, -1]),
        ("posterior", "median"),
    ],
)
def test_refuses_by_name(name, value):
    with pytest.raises(InputError, match=name):
        kernels.bag_gradients(**{"scores": [0, 1, 2], "offsets": [0, 1, 3], "targets": [0, 1], name: value})
