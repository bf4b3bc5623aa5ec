import pickle
import signal
import threading
import tracemalloc

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

from facemil import Bags, SSMILBoost
from facemil._arrays import offsets_of
from facemil.errors import InputError
from facemil.kernels.boosting import POSTERIORS


def quick(**settings):
    return SSMILBoost(
        **{"n_estimators": 25, "max_features": 1.0, "n_exemplars": 16, "random_state": 0} | settings
    )


def packed(bags, *labelling, **named):
    """The same bags, over instances stored in reverse."""
    instances = np.concatenate(bags)[::-1]
    return Bags(
        instances, np.arange(len(instances))[::-1], offsets_of(list(map(len, bags))), *labelling, **named
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_the_defaults_find_a_witness(witness_bags, classes):
    model = SSMILBoost(random_state=0).fit(*witness_bags(200, classes))
    bags, y = witness_bags(200, classes, seed=1)
    assert model.score(bags, y) > 0.93
    found = zip(model.predict_instance_proba(bags), y, strict=True)
    assert np.mean([chances[:, label].argmax() == 0 for chances, label in found if label]) > 0.95


def test_importances_name_the_features_that_differ(witness_bags):
    importances = SSMILBoost(random_state=0).fit(*witness_bags()).feature_importances_
    assert set(np.argsort(importances)[-2:]) == {2, 3}
    assert importances.sum() == pytest.approx(1) and importances.min() >= 0


@pytest.mark.parametrize("posterior", POSTERIORS)
def test_alone_it_pools_its_instances_as_the_paper_does(witness_bags, posterior):
    bags, y = witness_bags()
    model = quick(posterior=posterior, committee=False, n_exemplars=0).fit(bags, y)
    pool = {
        "mean": np.mean,
        "max": np.max,
        "noisy_or": lambda p: 1 - np.prod(1 - p),
        "geometric": lambda p: 1 - np.prod(1 - p) ** (1 / len(p)),
    }[posterior]
    expected = [pool(chances[:, 1]) for chances in model.predict_instance_proba(bags)]
    np.testing.assert_allclose(model.predict_proba(bags)[:, 1], expected)
    assert len(model.train_loss_) == 26 and (np.diff(model.train_loss_) <= 0).all()


@pytest.mark.parametrize("labels", [["no", "yes"], [-1, 1], [False, True], [0.0, 3.0], ["c", "a", "b"]])
def test_takes_any_labels(witness_bags, labels):
    bags, numbers = witness_bags(classes=len(labels))
    y = [labels[number] for number in numbers]
    model = quick().fit(bags, y)
    assert model.classes_.tolist() == sorted(labels)
    assert model.predict(bags).dtype == np.array(labels).dtype and model.score(bags, y) > 0.95
    np.testing.assert_allclose(model.predict_proba(bags).sum(1), 1)
    np.testing.assert_equal(model.classes_[model.predict_proba(bags).argmax(1)], model.predict(bags))


def test_every_form_of_bags_gives_one_model(witness_bags):
    bags, y = witness_bags()
    bags = [bag[:3].astype(np.float32) for bag in bags]
    expected = quick().fit(bags, y).predict_proba(bags)
    ragged = np.empty(len(bags), object)
    ragged[:] = bags
    forms = [
        np.array(bags),
        ragged,
        [bag.tolist() for bag in bags],
        [np.asfortranarray(bag, float) for bag in bags],
    ]
    for form in forms:
        np.testing.assert_equal(quick().fit(form, y).predict_proba(form), expected)
    np.testing.assert_equal(quick().fit(iter(bags), y[:, None]).predict_proba(packed(bags)), expected)


@pytest.mark.parametrize("classes", [2, 3])
def test_takes_targets_from_bags(witness_bags, classes):
    bags, y = witness_bags(classes=classes)
    names = np.array(["z", "x", "y"])[:classes]
    model = quick().fit(packed(bags, np.eye(classes)[y], classes=names))
    assert model.score(bags, names[y]) > 0.95
    np.testing.assert_equal(model.predict_instance_proba(packed(bags)), model.predict_instance_proba(bags))
    assert quick().fit(packed(bags, y > 0)).score(bags, y > 0) > 0.95


def test_priors_teach_what_two_labels_cannot(witness_bags):
    bags, y = witness_bags(200)
    labels = [0, 1] + [None] * 198
    priors = np.r_[np.nan, np.nan, 0.2 + 0.6 * y[2:]]
    scores = [
        quick(prior_weight=weight).fit(bags, labels, priors=priors).score(*witness_bags(seed=1))
        for weight in (0, 1)
    ]
    assert scores[0] < 0.8 and scores[1] > 0.9


@pytest.mark.parametrize("names", [[0, 1], [0, 1, 2], ["a", "b"]])
def test_minus_one_marks_a_bag_as_unlabelled(witness_bags, names):
    bags, numbers = witness_bags(200, len(names))
    names = np.array(names, object)
    model = SSMILBoost(60, random_state=0).fit(bags, [*names[numbers[:30]], *[-1] * 170])
    assert model.classes_.tolist() == names.tolist()
    bags, numbers = witness_bags(200, len(names), seed=1)
    assert np.mean(model.predict(bags) == names[numbers]) > 0.9


def test_unlabelled_bags_have_the_class_shares_unless_they_are_given_a_prior():
    bags, y = [np.zeros((1, 1))] * 100, [0] * 15 + [1] * 5 + [-1] * 80
    assert quick().fit(bags, y).predict_proba(bags)[0, 1] == pytest.approx(0.25, abs=0.01)
    priors = [np.nan] * 60 + [0.75] * 40
    assert quick().fit(bags, y, priors=priors).predict_proba(bags)[0, 1] == pytest.approx(0.45, abs=0.01)


@pytest.mark.parametrize(("offset", "dtype"), [(1.7e9, float), (1.7e9, np.int64), (-1e15, float)])
def test_a_feature_with_a_large_offset_splits_as_well_as_a_centred_one(offset, dtype):
    random = np.random.default_rng(0)
    y = np.arange(200) % 2
    centred = random.integers(10, size=(200, 4, 3)) + 30 * y[:, None, None] * [1, 0, 0]
    bags = (centred + np.array([offset, 0, 0])).astype(dtype)
    model, expected = quick().fit(bags[:100], y[:100]), quick().fit(centred[:100], y[:100])
    assert model.score(bags[100:], y[100:]) == 1
    np.testing.assert_allclose(model.predict_proba(bags), expected.predict_proba(centred), atol=1e-4)


def test_a_common_large_value_does_not_blur_the_small_ones():
    y = np.arange(60) % 2
    bags = [np.array([[1e12], [1e12], [1e12], [label / 1000]]) for label in y]
    assert quick().fit(bags, y).score(bags, y) == 1


def test_few_bags_whose_instances_share_their_label_are_not_learnt_by_heart():
    random = np.random.default_rng(0)
    y = np.arange(224) % 6
    centres = random.normal(0, 0.6, (6, 400)) * (random.random((6, 400)) < 0.15)
    drifts = random.normal(0, 0.3, (224, 1, 400))
    bags = random.normal(size=(224, 20, 400)) + centres[y, None] + drifts
    assert SSMILBoost(random_state=0).fit(bags[:18], y[:18]).score(bags[24:], y[24:]) > 0.93


def test_few_bags_with_one_witness_keep_the_committee(witness_bags):
    model = SSMILBoost(random_state=0).fit(*witness_bags(24, 3))
    assert model.score(*witness_bags(200, 3, seed=1)) > 0.85


def test_weights_choose_between_conflicting_labels(witness_bags):
    bags, y = witness_bags()
    weights = np.repeat([1e9, 1e7], len(y))
    assert quick().fit(bags * 2, np.r_[y, 1 - y], weights).score(bags, y) > 0.95
    assert quick().fit(bags * 2, np.r_[y, 1 - y], 1 / weights).score(bags, y) < 0.05


def test_a_stage_is_a_shorter_fit(witness_bags):
    bags, y = witness_bags(classes=3)
    model = quick(max_features=3).fit(bags, y)
    stages = list(model.staged_predict_proba(bags))
    assert len(stages) == model.n_estimators_ == 25
    np.testing.assert_allclose(
        stages[6], quick(max_features=3, n_estimators=7).fit(bags, y).predict_proba(bags), atol=1e-6
    )
    np.testing.assert_equal(list(model.staged_predict(bags))[-1], model.predict(bags))


def test_stops_early_at_the_best_round(witness_bags):
    def mislabelled(seed):
        bags, y = witness_bags(300, seed=seed)
        return bags, y ^ (np.arange(300) % 7 == 0)

    model = quick(n_estimators=1000, early_stopping=True, validation_fraction=0.3).fit(*mislabelled(0))
    assert model.n_estimators_ == model.validation_loss_.argmin() + 1 == len(model.validation_loss_) - 20
    overfitted = quick(n_estimators=1000).fit(*mislabelled(0))
    bags, y = mislabelled(1)
    assert log_loss(y, model.predict_proba(bags)) < log_loss(y, overfitted.predict_proba(bags))


def test_works_within_scikit_learn(witness_bags):
    bags, y = witness_bags(120)
    assert cross_val_score(quick(), bags, y, cv=3, scoring="roc_auc").min() > 0.9
    weights = {"sample_weight": np.ones(120), "priors": np.full(120, np.nan)}
    assert cross_val_predict(
        quick(), packed(bags), y, cv=2, method="predict_proba", params=weights
    ).shape == (120, 2)
    pipeline = make_pipeline(FunctionTransformer(lambda bags: [bag[:, 2:] for bag in bags]), quick())
    search = GridSearchCV(pipeline, {"ssmilboost__n_estimators": [5, 20]}, cv=2).fit(bags, y)
    assert search.score(bags, y) > 0.9
    model = quick().fit(bags, y)
    np.testing.assert_equal(pickle.loads(pickle.dumps(model)).predict_proba(bags), model.predict_proba(bags))
    with pytest.raises(NotFittedError):
        clone(model).predict(bags)
    for check in ("parameters_default_constructible", "no_attributes_set_in_init", "set_params"):
        getattr(estimator_checks, f"check_{check}")("SSMILBoost", SSMILBoost())


@pytest.fixture(scope="module")
def large():
    random = np.random.default_rng(0)
    return list(random.random((4000, 10, 130), np.float32)), np.arange(4000)


@pytest.mark.parametrize("classes", [2, 5])
def test_is_the_same_on_any_number_of_threads(large, classes):
    bags, y = large[0], large[1] % classes
    one, other = (quick(n_estimators=4, n_threads=n).fit(bags, y).predict_proba(bags[:500]) for n in (1, 3))
    np.testing.assert_equal(one, other)


def test_an_interrupted_fit_leaves_the_earlier_model(large):
    bags, y = large[0], large[1] % 2
    model = quick(n_estimators=2, n_threads=2).fit(bags[:50], y[:50])
    expected = model.predict_proba(bags[:50])
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.set_params(n_estimators=10**9).fit(bags, y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)
    np.testing.assert_equal(model.predict_proba(bags[:50]), expected)


def test_needs_less_memory_than_its_input():
    features = np.random.default_rng(0).random((8000, 10, 128), np.float32)
    tracemalloc.start()
    SSMILBoost(2, max_features=1.0).fit(list(features), np.arange(8000) % 12)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes


@pytest.mark.parametrize("scale", [0, 1e-44, 1e-20, 1e37])
def test_features_of_any_size_give_probabilities(witness_bags, scale):
    bags, y = witness_bags()
    scaled = [bag * scale for bag in bags]
    with np.errstate(all="raise", under="ignore"):
        model = quick().fit(scaled, y)
        assert np.isfinite(model.predict_proba(scaled + bags)).all()
    assert model.score(scaled, y) > 0.95 if scale else not model.feature_importances_.any()


def test_leaves_the_global_generator_alone(witness_bags):
    before = pickle.dumps(np.random.get_state())
    quick(random_state=None).fit(*witness_bags())
    assert pickle.dumps(np.random.get_state()) == before


ONE, TWO = np.zeros((1, 2)), np.ones((2, 2))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("bags", [], "at least one bag"),
        ("bags", None, "list of 2-D arrays"),
        ("bags", np.eye(3), "list of 2-D arrays"),
        ("bags", [ONE, TWO, np.zeros((0, 2))], r"bags\[2\] is empty"),
        ("bags", [ONE, TWO, np.zeros(2)], r"bags\[2\] must be a 2-D"),
        ("bags", [ONE, TWO, np.zeros((1, 3))], r"bags\[2\] has 3 features"),
        ("bags", [ONE, TWO, ONE + np.nan], "bags must not hold NaN"),
        ("y", None, "pass y"),
        ("y", [0, 1], "one label for each of the 3"),
        ("y", [1, 1, 1], "two classes"),
        ("y", [-1, 0, 0], "-1 marks a bag as unlabelled"),
        ("y", [0, 0.5, 1], "fractions"),
        ("y", ["a", "b", np.nan], "None or NaN"),
        ("y", ["a", "b", 1], "not both"),
        ("sample_weight", [1, 1], "sample_weight"),
        ("sample_weight", [1, 1, -1], "sample_weight"),
        ("sample_weight", [0, 0, 0], "no bag has a weight"),
        ("priors", [np.nan, np.nan, 2], "priors"),
        ("priors", [np.nan, 0.5], "priors"),
        ("priors", [[np.nan] * 3] * 2 + [[0.1] * 3], "priors"),
    ],
)
def test_refuses_bad_data(name, value, message):
    with pytest.raises(InputError, match=message):
        quick().fit(**{"bags": [ONE, TWO, TWO], "y": [0, 1, 1], name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("n_estimators", 0),
        ("posterior", "summary"),
        ("learning_rate", np.nan),
        ("max_features", 1.5),
        ("max_features", "sqrt"),
        ("prior_weight", -1),
        ("n_exemplars", "many"),
        ("validation_fraction", 1),
        ("n_iter_no_change", 0),
        ("n_threads", 0),
        ("random_state", "seed"),
        ("committee", "no"),
    ],
)
def test_refuses_bad_settings_by_name(name, value):
    with pytest.raises(InputError, match=name):
        quick(early_stopping=True, **{name: value}).fit([ONE, TWO, TWO], [0, 1, 1])


def test_refuses_bags_of_another_width():
    with pytest.raises(InputError, match="3 features, but the fit had 2"):
        quick().fit([ONE, TWO], [0, 1]).predict([np.eye(3)])
