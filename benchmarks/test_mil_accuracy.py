"""SSMILBoost's defaults on the classic multiple instance sets, on bags with one witness, and on few bags."""

import numpy as np
import pytest
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

from benchmarks.runs import DATA, NO_DATA
from benchmarks.test_boosting import face_tracks, fit_lightgbm
from facemil import SSMILBoost

CLASSIC = {"musk1.csv": 0.88, "musk2.csv.gz": 0.86, "elephant.csv": 0.87}
# Features, how many of them differ in the witness and by how much, and the largest bag.
WITNESSES = [(20, 3, 3.0, 20), (100, 5, 2.5, 30), (10, 2, 4.0, 70)]
# Instances, features, the usual size of a bag, and classes.
FEW_BAGS = [
    (2750, 1937, 53, 12),
    (1500, 1000, 30, 8),
    (600, 128, 10, 12),
    (400, 500, 20, 5),
    (3000, 300, 25, 30),
]
MODELS = {
    "default": {},
    "one classifier": {"committee": False},
    "as in the paper": {"committee": False, "n_exemplars": 0},
}


def accuracies(name, bags, y, repeats):
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=repeats, random_state=0)
    scores = {
        model: cross_val_score(SSMILBoost(n_threads=1, random_state=0, **settings), bags, y, cv=folds).mean()
        for model, settings in MODELS.items()
    }
    print(
        f"\n{name}, {repeats} x 10 folds:",
        ", ".join(f"{model} {score:.1%}" for model, score in scores.items()),
    )
    return scores


@pytest.mark.skipif(bool(NO_DATA), reason=NO_DATA)
@pytest.mark.parametrize("file", CLASSIC)
def test_classic_sets(file):
    table = np.loadtxt(DATA / "data/mil" / file, delimiter=",")
    bags = [table[table[:, 1] == bag] for bag in np.unique(table[:, 1])]
    y = np.array([bag[:, 0].max() > 0 for bag in bags])
    scores = accuracies(file, [bag[:, 2:] for bag in bags], y, repeats=5)
    assert scores["default"] >= CLASSIC[file]


@pytest.mark.parametrize(("width", "differing", "shift", "largest"), WITNESSES)
def test_one_witness(width, differing, shift, largest):
    random = np.random.default_rng(10)
    y = np.arange(300) % 2
    bags = [random.normal(size=(random.integers(largest // 3, largest), width)) for _ in y]
    for bag, label in zip(bags, y, strict=True):
        bag[0, :differing] += label * shift
    scores = accuracies(f"A witness in {differing} of {width} features", bags, y, repeats=1)
    assert scores["default"] >= 0.9 > scores["one classifier"]


@pytest.mark.parametrize("shape", FEW_BAGS, ids=str)
def test_few_bags_whose_instances_all_have_their_label(shape):
    scores = []
    for seed in range(100, 105):
        features, bags, y, new_bags, new_y = face_tracks(*shape, seed)
        ours = SSMILBoost(n_threads=1, random_state=seed).fit(bags, y).predict(new_bags)
        theirs = fit_lightgbm(features, bags, y)()(new_bags)
        scores.append([np.mean(ours == new_y), np.mean(theirs == new_y)])
    ours, theirs = np.mean(scores, 0)
    print(
        f"\nAbout {shape[0] // shape[2]} bags, {shape[3]} classes, 5 seeds: {ours:.1%}, LightGBM {theirs:.1%}"
    )
    assert ours >= theirs - 0.03
