import subprocess
import sys

import numpy as np
import pytest

from facemil import Bags, kernels
from facemil.boosting.loss import Pooling
from facemil.boosting.rounds import boost
from facemil.errors import InputError
from facemil.kernels.boosting import POSTERIORS


def cues(classes=5, rows=200, seed=0):
    """Half the instances have a label, and all lie in overlapping bags with priors."""
    random = np.random.default_rng(seed)
    y = random.integers(classes, size=rows)
    instances = 3 * np.eye(classes, 9)[y] + random.normal(0, 0.7, (rows, 9))
    scenes = random.integers(rows, size=(30, 4))
    members = np.r_[np.arange(rows // 2), scenes.ravel()]
    offsets = np.r_[np.arange(rows // 2), rows // 2 + 4 * np.arange(31)]
    targets = np.r_[np.eye(classes)[y[: rows // 2]], 0.05 + 0.6 * np.eye(classes)[y[scenes]].max(1)]
    weights = random.random(targets.shape) < 0.9
    return Bags(instances, members, offsets, targets, weights, np.arange(len(targets)) >= rows // 2), y


@pytest.mark.parametrize("posterior", POSTERIORS)
def test_learns_from_overlapping_bags(instruction_set, posterior):
    bags, y = cues()
    stumps = boost(bags, n_estimators=30, posterior=posterior, prior_weight=0.3)
    assert np.mean(stumps.scores(bags.instances).argmax(1) == y) > 0.95


@pytest.mark.parametrize("posterior", POSTERIORS)
@pytest.mark.parametrize("rate", [0.3, 10])
def test_the_loss_never_rises_and_is_that_of_the_scores(posterior, rate):
    bags, _ = cues()
    stumps = boost(bags, n_estimators=150, posterior=posterior, learning_rate=rate, max_features=0.5)
    assert (np.diff(stumps.losses, axis=0) <= 0).all()
    assert (stumps.losses[-1] < 0.7 * stumps.losses[0]).all()
    scores, weights = stumps.scores(bags.instances), bags.weights / bags.weights.mean(1).sum()
    log_odds = Pooling(bags.members, bags.offsets, posterior).log_odds(scores)
    expected = np.sum(weights * (np.logaddexp(0, log_odds) - bags.targets * log_odds), 0)
    np.testing.assert_allclose(stumps.losses[-1], expected, rtol=1e-4)


@pytest.mark.parametrize("posterior", POSTERIORS)
def test_starts_near_the_best_constant(posterior):
    bags = Bags(np.zeros((4000, 1)), np.arange(4000), 40 * np.arange(101), np.arange(100) < 30)
    start = boost(bags, n_estimators=1, posterior=posterior).losses[0, 0] * 100
    losses = [
        kernels.bag_gradients(np.full(4000, score), bags.offsets, bags.targets, posterior=posterior)[1][0]
        for score in np.linspace(-4, 0, 41)
    ]
    assert start < 1.001 * min(losses)


def test_a_bag_of_no_weight_says_nothing():
    bags, _ = cues()
    shape = bags.instances, bags.members, bags.offsets
    silent = (bags.weights == 0) | bags.priors[:, None]
    other = Bags(*shape, np.where(silent, 1 - bags.targets, bags.targets), bags.weights, bags.priors)
    one, two = (boost(each, n_estimators=10, prior_weight=0).scores(bags.instances) for each in (bags, other))
    np.testing.assert_equal(one, two)


def test_scores_no_instances():
    assert boost(cues()[0], n_estimators=2).scores(np.empty((0, 9))).shape == (0, 5)


def test_imports_neither_scikit_learn_nor_scipy():
    code = "import sys, facemil.boosting.rounds; sys.exit('sklearn' in sys.modules or 'scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("instances", [1, 2, 3]),
        ("instances", np.zeros((3, 0))),
        ("instances", [[0], [np.nan], [0]]),
        ("members", [0, 1, 3]),
        ("members", [0.0, 1.0, 2.0]),
        ("offsets", [0, 3, 3]),
        ("targets", [[0, 1.5], [0, 0]]),
        ("targets", [[0, 1]]),
        ("targets", np.zeros((2, 0))),
        ("targets", None),
        ("weights", [1, -1]),
        ("weights", np.ones((2, 3))),
        ("priors", [0.5, 0.5]),
        ("classes", ["a", "a"]),
        ("classes", 2),
        ("classes", [["a"], ["b"]]),
    ],
)
def test_bags_are_refused_by_name(name, value):
    good = {"instances": np.eye(3), "members": [0, 1, 2], "offsets": [0, 1, 3], "targets": np.eye(2)}
    with pytest.raises(InputError, match=name):
        boost(Bags(**good | {name: value}))


@pytest.mark.parametrize(("name", "value"), [("bags", [np.eye(3)]), ("seed", "7"), ("posterior", None)])
def test_arguments_of_a_wrong_type_are_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        boost(**{"bags": cues()[0], name: value})
