"""SSMILBoost, with scikit-learn's conventions."""

from collections.abc import Iterator
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from facemil._threads import thread_count
from facemil.boosting.committee import Committee, roles, start
from facemil.boosting.exemplars import choose_exemplars
from facemil.boosting.inputs import BagsLike, make_loss, unpack
from facemil.boosting.loss import Pooling
from facemil.boosting.rounds import Plan
from facemil.boosting.stopping import Watch
from facemil.boosting.storage import read_model, write_model
from facemil.errors import InputError
from facemil.kernels.boosting import posterior_number
from facemil.kernels.rows import Rows


class SSMILBoost(ClassifierMixin, BaseEstimator):
    """Semi-supervised multiple instance boosting of stumps (Köstinger et al. 2011).

    It learns from bags of instances, each with a label or a prior, and classifies bags and instances.
    Wherever a method takes `bags`, that is a list of (instances, features) arrays, or Bags.

    Parameters
    ----------
    n_estimators : the number of rounds. Each adds a stump for each class.
    posterior : how instances make a bag's probability: "mean", "geometric", "noisy_or" or "max" (Eqs. 10-13).
    learning_rate : the most by which a stump moves a score. A line search may take less.
    max_features : the features that a round searches: a share if a float (1.0 is all), else a count.
    prior_weight : the weight of unlabelled bags against labelled ones (lambda in Eq. 4).
    n_exemplars : how many sampled instances give a further feature, the distance to each.
        "auto" takes 128 on small data, and fewer or none where they would slow the fit.
    committee : whether to average with members that learn from rare witnesses, which "mean" cannot.
        False, with `n_exemplars=0`, is the paper's single classifier.
    early_stopping : whether to hold out `validation_fraction` of the labelled bags, stop once the loss on
        them has not fallen for `n_iter_no_change` rounds, and keep the rounds up to the best.
    n_threads : None is OMP_NUM_THREADS, else every core. The model is the same for any number.
    random_state : seeds the choice of features, exemplars and held-out bags.

    Attributes
    ----------
    classes_, n_features_in_, feature_importances_ : as elsewhere in scikit-learn.
    n_estimators_ : the number of rounds kept.
    train_loss_ : the loss under `posterior`, at the start and after each round. It never rises.
    validation_loss_ : the loss on the held-out bags after each round run; empty without early stopping.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        posterior: str = "mean",
        learning_rate: float = 0.3,
        max_features: float = 0.05,
        prior_weight: float = 1.0,
        n_exemplars: int | str = "auto",
        committee: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        n_threads: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.posterior = posterior
        self.learning_rate = learning_rate
        self.max_features = max_features
        self.prior_weight = prior_weight
        self.n_exemplars = n_exemplars
        self.committee = committee
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(
        self,
        bags: BagsLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        priors: ArrayLike | None = None,
    ) -> Self:
        """Learn from a label for each bag or, without `y`, from the targets of Bags.

        `sample_weight` has a weight for each bag. `priors` is (bags, classes), or (bags,) for the second of
        two classes: NaN for a labelled bag, and for an unlabelled one the probability that it holds each
        class, in the order of `classes_`. What `y` has for an unlabelled bag is ignored.
        """
        threads = thread_count(self.n_threads)
        plan = Plan(self.n_estimators, self.learning_rate, self.max_features, self.prior_weight, threads)
        posterior_number(self.posterior)
        # Without a seed, NumPy's global generator is left alone.
        seed = None if self.random_state is None else check_random_state(self.random_state).randint(2**31)
        random = np.random.default_rng(seed)
        rows, pooling = unpack(bags, self.posterior)
        loss, classes = make_loss(bags, pooling, y, sample_weight, priors, self.prior_weight)
        watch = None
        if self.early_stopping:
            watch = Watch(loss, self.validation_fraction, self.n_iter_no_change, random)
        exemplars = choose_exemplars(rows, pooling, self.n_exemplars, random)
        widened = exemplars.beside(rows, threads)
        members = roles(widened, pooling) if self.committee else [self.posterior]
        descents = start(members, widened, rows.width, watch.training if watch else loss, plan, random)
        for _ in range(plan.n_estimators):
            for descent in descents.values():
                descent.step()
            if watch and watch.enough(descents.values()):
                break
        rounds = watch.best_round if watch else plan.n_estimators
        committee = Committee(exemplars, {role: descent.stumps(rounds) for role, descent in descents.items()})
        return self._keep(committee, classes, np.array(watch.losses if watch else []))

    def decision_function(self, bags: BagsLike) -> NDArray:
        """Each bag's log-odds of each class against the rest; of the second alone if there are two."""
        rows, pooling = self._unpack(bags)
        return _decision(self.committee_.log_odds(rows, pooling, thread_count(self.n_threads)))

    def predict_proba(self, bags: BagsLike) -> NDArray:
        """(bags, classes). Each row sums to 1."""
        return _probabilities(self.decision_function(bags))

    def predict(self, bags: BagsLike) -> NDArray:
        return self._labels(self.decision_function(bags))

    def predict_instance_proba(self, bags: BagsLike) -> list[NDArray]:
        """For each bag, (its instances, classes). Each row sums to 1."""
        rows, pooling = self._unpack(bags)
        log_odds = self.committee_.instance_log_odds(rows, thread_count(self.n_threads))
        found = _probabilities(_decision(log_odds))
        return np.split(found if pooling.members is None else found[pooling.members], pooling.offsets[1:-1])

    def staged_decision_function(self, bags: BagsLike) -> Iterator[NDArray]:
        """`decision_function` after each round."""
        rows, pooling = self._unpack(bags)
        return map(_decision, self.committee_.stages(rows, pooling, thread_count(self.n_threads)))

    def staged_predict_proba(self, bags: BagsLike) -> Iterator[NDArray]:
        return map(_probabilities, self.staged_decision_function(bags))

    def staged_predict(self, bags: BagsLike) -> Iterator[NDArray]:
        return map(self._labels, self.staged_decision_function(bags))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a file that holds no pickle."""
        check_is_fitted(self)
        write_model(path, (self.get_params(), self.committee_, self.classes_, self.validation_loss_))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The model that `save` wrote. Any other file raises ModelError."""
        parameters, committee, classes, validation_loss = read_model(path)
        known = parameters.keys() & cls().get_params()
        return cls(**{name: parameters[name] for name in known})._keep(committee, classes, validation_loss)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _keep(self, committee: Committee, classes: NDArray, validation_loss: NDArray) -> Self:
        self.committee_, self.classes_, self.validation_loss_ = committee, classes, validation_loss
        self.n_features_in_ = len(committee.exemplars.centre)
        self.n_estimators_ = len(committee.first)
        self.train_loss_ = committee.first.losses.sum(1)
        self.feature_importances_ = committee.importances()
        return self

    def _unpack(self, bags: BagsLike) -> tuple[Rows, Pooling]:
        check_is_fitted(self)
        rows, pooling = unpack(bags, self.posterior)
        if rows.width != self.n_features_in_:
            raise InputError(f"bags have {rows.width} features, but the fit had {self.n_features_in_}")
        return rows, pooling

    def _labels(self, decision: NDArray) -> NDArray:
        return self.classes_[decision.argmax(1) if decision.ndim == 2 else (decision > 0).astype(int)]


def _decision(log_odds: NDArray) -> NDArray:
    if log_odds.shape[1] > 2:
        return log_odds
    # Bags with two columns of targets give two classifiers, and scikit-learn expects one number.
    return log_odds[:, 0] if log_odds.shape[1] == 1 else np.diff(log_expit(log_odds))[:, 0]


def _probabilities(decision: NDArray) -> NDArray:
    return softmax(log_expit(decision if decision.ndim == 2 else np.c_[-decision, decision]), axis=1)
