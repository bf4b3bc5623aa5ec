"""SSMILBoost: the ensemble, with scikit-learn's conventions."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from facemil._threads import thread_count
from facemil.boosting.bags import BagsLike, make_loss, spread_priors, unpack_bags
from facemil.boosting.ensemble import (
    PARAMS,
    Committee,
    choose_exemplars,
    choose_roles,
    make_boosters,
    make_inputs,
)
from facemil.boosting.loss import Loss, Pooling
from facemil.boosting.rounds import BoostingParams, EarlyStopping
from facemil.boosting.selection import Candidate, choose_candidate, has_few_bags
from facemil.boosting.storage import SavedModel, read_model, write_model
from facemil.errors import InputError
from facemil.kernels.binning import Rows
from facemil.kernels.boosting import posterior_number


class SSMILBoost(ClassifierMixin, BaseEstimator):
    """Semi-supervised multiple instance boosting of stumps (Köstinger et al. 2011).

    It learns from bags of instances, each with a label or a prior, and classifies bags and instances.
    Wherever a method takes `bags`, that is a list of arrays of shape (n_instances, n_features), or Bags.

    Parameters
    ----------
    n_estimators : int, default 200
        The number of rounds. Each adds a stump for each class.
    posterior : {"mean", "geometric", "noisy_or", "max"}, default "mean"
        How the instances' probabilities make a bag's (Eqs. 10-13).
    learning_rate : float, default 0.3
        The most by which a stump moves a score. A line search may take less.
    max_features : float, int or "auto", default "auto"
        The features that a round searches: a share if a float (1.0 is all), a count if an integer.
        "auto" is 0.05, or 0.2 where few bags lead to a single classifier with no exemplars.
    prior_weight : float, default 1.0
        The weight of unlabelled bags against labelled ones (lambda in Eq. 4).
    n_exemplars : int or "auto", default "auto"
        How many instances are sampled as exemplars. The distance to each becomes a further feature.
        "auto" takes 128 on small data, and fewer or none where they would slow the fit.
    committee : bool, default True
        Whether to average with classifiers that learn from rare witnesses, which "mean" cannot.
        With under 20 labelled bags a class, they are left out if a cross-validation shows that they harm.
        False, with `n_exemplars=0`, is the paper's single classifier.
    early_stopping : bool, default False
        Whether to hold out some labelled bags, stop when the loss on them no longer falls, and keep the
        rounds up to the best.
    validation_fraction : float, default 0.1
        The share of each class's labelled bags that early stopping holds out.
    n_iter_no_change : int, default 20
        Early stopping ends the fit after this many rounds in a row that do not lower that loss.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core. The model is the same for any number.
    random_state : int or numpy.random.RandomState, optional
        Seeds the choice of features, exemplars and held-out bags.

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
        The labels.
    n_features_in_ : int
        The number of features in the fit.
    n_estimators_ : int
        The number of rounds kept.
    feature_importances_ : array of shape (n_features_in_,)
        Each feature's share of the fall in the training loss.
    train_loss_ : array of shape (n_estimators_ + 1,)
        The loss under `posterior`, at the start and after each round. It never rises.
    validation_loss_ : array
        The loss on the held-out bags after each round that ran. It is empty without early stopping.
    """

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        posterior: str = "mean",
        learning_rate: float = 0.3,
        max_features: float | str = "auto",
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
        """Learn from bags.

        Parameters
        ----------
        bags : list of arrays of shape (n_instances, n_features), or Bags
        y : array of shape (n_bags,), optional
            A label for each bag. Without it, `bags` must be Bags that have targets. -1 marks an unlabelled
            bag, unless the only labels are -1 and 1. Its default prior is the labelled bags' class shares.
        sample_weight : array of shape (n_bags,), optional
            A weight for each bag.
        priors : array of shape (n_bags, n_classes), optional
            NaN for a labelled bag. For an unlabelled bag, the probability that it holds each class, in the
            order of `classes_`; its entry in `y` is then ignored. With two classes the shape may be
            (n_bags,), for the second class.

        Returns
        -------
        self
        """
        params = self._check_params()
        random = self._make_generator()
        rows, pooling = unpack_bags(bags, self.posterior)
        loss, classes, lacks_prior = make_loss(bags, pooling, y, sample_weight, priors, self.prior_weight)
        rows.origin = rows.find_origin()
        if loss.weights[lacks_prior].any():
            # One prior for all these bags would teach that no bag differs from another. So a first fit
            # without them says which of them take which part of the class shares.
            first, _ = self._fit_committee(rows, loss.scaled(~lacks_prior).normalised(), params, random)
            log_odds = first.log_odds(rows, pooling, params.n_threads)[lacks_prior]
            loss = spread_priors(loss, lacks_prior, _to_probabilities(_to_decision(log_odds)))
        committee, validation_losses = self._fit_committee(rows, loss, params, random)
        return self._set_fitted(committee, classes, validation_losses)

    def decision_function(self, bags: BagsLike) -> NDArray:
        """Each bag's log-odds of each class against the rest.

        Returns
        -------
        array of shape (n_bags, n_classes)
            With two classes the shape is (n_bags,), for the second class.
        """
        rows, pooling = self._unpack(bags)
        return _to_decision(self.committee_.log_odds(rows, pooling, thread_count(self.n_threads)))

    def predict_proba(self, bags: BagsLike) -> NDArray:
        """Each bag's probability of each class.

        Returns
        -------
        array of shape (n_bags, n_classes)
            The columns are in the order of `classes_`. Each row sums to 1.
        """
        return _to_probabilities(self.decision_function(bags))

    def predict(self, bags: BagsLike) -> NDArray:
        """Each bag's most probable label, as an array of shape (n_bags,)."""
        return self._to_labels(self.decision_function(bags))

    def predict_instance_proba(self, bags: BagsLike) -> list[NDArray]:
        """Each instance's probability of each class.

        Returns
        -------
        list of arrays of shape (n_instances, n_classes)
            One for each bag. The columns are in the order of `classes_`. Each row sums to 1.
        """
        rows, pooling = self._unpack(bags)
        log_odds = self.committee_.instance_log_odds(rows, thread_count(self.n_threads))
        probabilities = _to_probabilities(_to_decision(log_odds))
        if pooling.members is not None:
            probabilities = probabilities[pooling.members]
        return np.split(probabilities, pooling.offsets[1:-1])

    def staged_decision_function(self, bags: BagsLike) -> Iterator[NDArray]:
        """Yields the result of `decision_function` after each round."""
        rows, pooling = self._unpack(bags)
        return map(_to_decision, self.committee_.staged_log_odds(rows, pooling, thread_count(self.n_threads)))

    def staged_predict_proba(self, bags: BagsLike) -> Iterator[NDArray]:
        """Yields the result of `predict_proba` after each round."""
        return map(_to_probabilities, self.staged_decision_function(bags))

    def staged_predict(self, bags: BagsLike) -> Iterator[NDArray]:
        """Yields the result of `predict` after each round."""
        return map(self._to_labels, self.staged_decision_function(bags))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to `path`, as a NumPy .npz file that holds no pickle.

        If the writing fails or is interrupted, an older file at `path` stays whole.
        """
        check_is_fitted(self)
        write_model(
            path, SavedModel(self.get_params(), self.committee_, self.classes_, self.validation_loss_)
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """The fitted model that `save` wrote to `path`. Any other file raises ModelError."""
        saved = read_model(path)
        known = saved.parameters.keys() & cls().get_params()
        model = cls(**{name: saved.parameters[name] for name in known})
        return model._set_fitted(saved.committee, saved.classes, saved.validation_losses)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _check_params(self) -> BoostingParams:
        posterior_number(self.posterior)  # refuses an unknown one
        for name, value in (("committee", self.committee), ("early_stopping", self.early_stopping)):
            if not isinstance(value, Integral | np.bool_) or value not in (False, True):
                raise InputError(f"{name} must be True or False, not {value!r}")
        max_features: Any = self.max_features
        if isinstance(max_features, str) and max_features == "auto":
            max_features = PARAMS.auto_max_features
        n_threads = thread_count(self.n_threads)
        return BoostingParams(
            self.n_estimators, self.learning_rate, max_features, self.prior_weight, n_threads
        )

    def _make_generator(self) -> np.random.Generator:
        if self.random_state is None:  # check_random_state would draw from NumPy's global generator
            return np.random.default_rng()
        try:
            state = check_random_state(self.random_state)
        except ValueError as error:
            raise InputError(
                f"random_state must be None, a RandomState or an integer from 0 to 2**32 - 1, "
                f"not {self.random_state!r}"
            ) from error
        return np.random.default_rng(state.randint(2**31))

    def _fit_committee(
        self, rows: Rows, loss: Loss, params: BoostingParams, random: np.random.Generator
    ) -> tuple[Committee, NDArray]:
        """The fitted committee, and the validation loss after each round."""
        stopping = None
        if self.early_stopping:
            stopping = EarlyStopping(loss, self.validation_fraction, self.n_iter_no_change, random)
            loss = stopping.training_loss
        candidates = self._make_candidates(rows, loss, params, random)
        exemplars, inputs, params = choose_candidate(candidates, loss, random.spawn(1)[0])
        boosters = make_boosters(inputs, loss, params, random)
        for _ in range(params.n_estimators):
            for booster in boosters.values():
                booster.add_round()
            if stopping and stopping.should_stop(boosters.values()):
                break

        n_rounds = stopping.best_round if stopping else params.n_estimators
        members = {role: booster.stumps(n_rounds) for role, booster in boosters.items()}
        validation_losses = np.array(stopping.validation_losses if stopping else [])
        return Committee(rows.origin, exemplars, members), validation_losses

    def _make_candidates(
        self, rows: Rows, loss: Loss, params: BoostingParams, random: np.random.Generator
    ) -> list[Candidate]:
        """The model that the settings ask for and, if the bags are few, the simpler ones that they allow."""
        exemplars = choose_exemplars(rows, loss.pooling, self.n_exemplars, random)
        with_distances = exemplars.append_distances(rows, params.n_threads)
        roles = choose_roles(with_distances, loss.pooling) if self.committee else [self.posterior]
        inputs = make_inputs(roles, with_distances, rows.width, loss.pooling, params.n_threads)
        candidates = [Candidate(exemplars, inputs, params)]
        if not (self.committee and has_few_bags(loss)):
            return candidates

        bins, pooling = inputs[self.posterior]
        if len(roles) > 1:
            candidates.append(Candidate(exemplars, {self.posterior: (bins, pooling)}, params))
        if self.n_exemplars == "auto" and len(exemplars.points):
            if self.max_features == "auto":
                params = replace(params, max_features=PARAMS.auto_max_features_alone)
            no_exemplars = choose_exemplars(rows, pooling, 0, random)
            plain_inputs = {self.posterior: (bins.first_features(rows.width), pooling)}
            candidates.append(Candidate(no_exemplars, plain_inputs, params))
        return candidates

    def _set_fitted(self, committee: Committee, classes: NDArray, validation_losses: NDArray) -> Self:
        self.committee_ = committee
        self.classes_ = classes
        self.validation_loss_ = validation_losses
        self.n_features_in_ = len(committee.exemplars.centre)
        self.n_estimators_ = len(committee.first)
        self.train_loss_ = committee.first.losses.sum(1)
        self.feature_importances_ = committee.feature_importances()
        return self

    def _unpack(self, bags: BagsLike) -> tuple[Rows, Pooling]:
        """Check bags to predict on."""
        check_is_fitted(self)
        rows, pooling = unpack_bags(bags, self.posterior)
        if rows.width != self.n_features_in_:
            raise InputError(f"bags have {rows.width} features, but the fit had {self.n_features_in_}")
        rows.origin = self.committee_.origin
        return rows, pooling

    def _to_labels(self, decision: NDArray) -> NDArray:
        class_numbers = decision.argmax(1) if decision.ndim == 2 else (decision > 0).astype(int)
        return self.classes_[class_numbers]


def _to_decision(log_odds: NDArray) -> NDArray:
    """Log-odds in scikit-learn's shape, which for two classes is one number for each row."""
    if log_odds.shape[1] == 1:
        return log_odds[:, 0]
    if log_odds.shape[1] == 2:  # Bags with two columns of targets give two classifiers
        log_probabilities = log_expit(log_odds)
        return log_probabilities[:, 1] - log_probabilities[:, 0]
    return log_odds


def _to_probabilities(decision: NDArray) -> NDArray:
    """Each class's probability against the rest, scaled so that each row sums to 1."""
    log_odds = decision if decision.ndim == 2 else np.column_stack([-decision, decision])
    return softmax(log_expit(log_odds), axis=1)
