from functools import cache, lru_cache, partial

import numpy as np
import pytest

from facemil import SSMILBoost
from facemil.boosting.rounds import BoostingParams
from facemil.kernels import bag_gradients
from facemil.kernels.boosting import POSTERIORS

# Instances, features and the usual size of a bag.
SHAPES = {
    ("small", "wide"): (2_750, 1_937, 53),
    ("small", "long"): (30_000, 128, 10),
    ("paper", "wide"): (27_504, 1_937, 53),
    ("paper", "long"): (300_000, 128, 10),
    ("large", "wide"): (275_040, 1_937, 53),
    ("large", "long"): (3_000_000, 128, 10),
}
INSTANCES = {"small": 10_000, "paper": 1_000_000, "large": 10_000_000}


def random_offsets(random, rows, usual):
    ends = np.cumsum(random.integers(1, 2 * usual, rows))
    return np.r_[0, ends[ends < rows], rows]


@lru_cache(1)
def face_tracks(rows, width, usual, labels, seed=0):
    """Instances like the faces of tracks: a class's centre, the track's own drift, and noise."""
    random = np.random.default_rng(seed)
    offsets = random_offsets(random, rows + 200 * usual, usual)
    offsets = np.union1d(offsets, rows)
    y = random.integers(labels, size=len(offsets) - 1)
    centres = random.normal(0, 0.6, (labels, width)) * (random.random((labels, width)) < 64 / width)
    features = random.standard_normal((offsets[-1], width), np.float32)
    bags = np.split(features, offsets[1:-1])
    for bag, label in zip(bags, y, strict=True):
        bag += centres[label] + random.normal(0, 0.3, width)
    trained = np.searchsorted(offsets, rows)
    return features[:rows], bags[:trained], y[:trained], bags[trained:], y[trained:]


def fit_ours(threads):
    def prepare(features, bags, y):
        model = SSMILBoost(n_estimators=100, max_features=1.0, n_threads=threads, random_state=0)
        return lambda: model.fit(bags, y).predict

    return prepare


def fit_lightgbm(features, bags, y):
    """LightGBM knows no bags: each instance takes its bag's label, and a bag its instances' mean."""
    lightgbm = pytest.importorskip("lightgbm")
    labels = np.repeat(y, [len(bag) for bag in bags])
    task = (
        {"objective": "multiclassova", "num_class": y.max() + 1} if y.max() > 1 else {"objective": "binary"}
    )
    # Its fastest settings here: by default it spends seconds on many more rows to choose its bins.
    settings = {
        "num_leaves": 2,
        "bin_construct_sample_cnt": 4096,
        "use_quantized_grad": True,
        "learning_rate": 0.3,
        "num_threads": 1,
        "verbose": -1,
    }

    def fit():
        model = lightgbm.train(
            task | settings | {"force_col_wise": True}, lightgbm.Dataset(features, labels), 100
        )

        def predict(bags):
            means = np.array([model.predict(bag, num_threads=1).mean(0) for bag in bags])
            return means.argmax(1) if means.ndim == 2 else means > 0.5

        return predict

    return fit


FITS = {"facemil": fit_ours(1), "facemil, two threads": fit_ours(2), "LightGBM, quantised": fit_lightgbm}


@pytest.mark.parametrize("contender", FITS)
@pytest.mark.parametrize("classes", [12, 1])
@pytest.mark.parametrize(("size", "shape"), SHAPES)
def test_fit(race, size, shape, classes, contender):
    rows, width, usual = SHAPES[size, shape]
    *training, bags, y = face_tracks(rows, width, usual, max(classes, 2))
    work = f"Fit, 100 rounds, {rows:,} x {width:,}, {'12 classes' if classes > 1 else 'one class'}"
    predict = race(work, contender, FITS[contender](*training), 3 if "facemil" in contender else 1)
    accuracy = np.mean(predict(bags) == y)
    print(f"\n{work}: {contender} labels {accuracy:.1%} of new bags rightly")
    assert accuracy > 0.85 if size == "small" else accuracy > 0.9


@pytest.mark.parametrize("shape", ["wide", "long"])
@pytest.mark.parametrize("size", ["paper"])
def test_the_coarse_scan_loses_little(monkeypatch, size, shape):
    _, bags, y, *_ = face_tracks(*SHAPES[size, shape], 12)
    model = SSMILBoost(n_estimators=100, max_features=1.0, committee=False)
    losses = model.fit(bags, y).train_loss_
    monkeypatch.setattr("facemil.boosting.estimator.BoostingParams", partial(BoostingParams, shortlist=0))
    exact = model.fit(bags, y).train_loss_
    print(f"\nLoss on {shape} data: {losses[0]:.4f} to {losses[-1]:.4f}; by every cut, to {exact[-1]:.4f}")
    assert losses[0] - losses[-1] > 0.99 * (exact[0] - exact[-1])


def reduceat_gradients(scores, offsets, targets, posterior):
    """The textbook formulas in float32: no loss, no weights, and no care for large scores."""
    starts, sizes = offsets[:-1], np.diff(offsets)
    if posterior == "max":
        top = np.maximum.reduceat(scores, starts)
        on_top = scores == np.repeat(top, sizes)
        ties = np.add.reduceat(on_top, starts, dtype=np.float32)
        return on_top * np.repeat(2 * (targets - 1 / (1 + np.exp(-2 * top))) / ties, sizes)
    counts = sizes.astype(np.float32)
    p = 2 * scores  # in place from here on, since a fresh array costs as much as a pass
    q = 1 + np.exp(p, out=p)
    p *= np.reciprocal(q, out=q)
    if posterior == "mean":
        bag = np.add.reduceat(p, starts) / counts
        p *= q
        factors = 2 * (targets - bag) / (counts * bag * (1 - bag))
    else:
        share = 1 / counts if posterior == "geometric" else 1
        bag = -np.expm1(share * np.add.reduceat(np.log(q, out=q), starts))
        factors = 2 * share * (targets - bag) / bag
    p *= np.repeat(factors, sizes)
    return p


GRADIENTS = {
    "facemil": lambda *bags, **how: bag_gradients(*bags, **how, n_threads=1)[0],
    "facemil, two threads": lambda *bags, **how: bag_gradients(*bags, **how, n_threads=2)[0],
    "NumPy reduceat": reduceat_gradients,
}


@cache
def scored_bags(rows):
    random = np.random.default_rng(0)
    offsets = random_offsets(random, rows, 10)
    return (
        random.uniform(-2, 1, rows).astype(np.float32),
        offsets,
        np.float32(random.random(len(offsets) - 1) < 0.5),
    )


@pytest.mark.parametrize("contender", GRADIENTS)
@pytest.mark.parametrize("posterior", POSTERIORS)
@pytest.mark.parametrize("size", INSTANCES)
def test_bag_gradients(race, size, posterior, contender):
    scores, offsets, targets = scored_bags(INSTANCES[size])
    work = f"Bag gradients, {len(scores):,} instances, {posterior}"
    found = race(work, contender, lambda: GRADIENTS[contender](scores, offsets, targets, posterior=posterior))
    np.testing.assert_allclose(
        found, reduceat_gradients(scores.astype(float), offsets, targets, posterior), atol=1e-4
    )
