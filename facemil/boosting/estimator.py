"""SSMILBoost, with scikit-learn's conventions."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from facemil.boosting.inputs import BagsLike, make_loss, unpack
from facemil.boosting.loss import Pooling
from facemil.boosting.rounds import Plan, descend
from facemil.boosting.stopping import Watch
from facemil.errors import InputError
from facemil.kernels.binning import make_bins
from facemil.kernels.rows import Rows
from facemil.native import thread_count


class SSMILBoost(ClassifierMixin, BaseEstimator):
    """Semi-supervised multiple instance boosting of stumps (Köstinger et al. 2011)."""

    def __init__(
        self,
        n_estimators: int = 200,
        *,
        posterior: str = "mean",
        learning_rate: float = 0.3,
        max_features: float = 0.1,
        prior_weight: float = 1.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 20,
        n_threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.posterior = posterior
        self.learning_rate = learning_rate
        self.max_features = max_features
        self.prior_weight = prior_weight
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
        threads = thread_count(self.n_threads)
        plan = Plan(self.n_estimators, self.learning_rate, self.max_features, self.prior_weight, threads)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        rows, pooling = unpack(bags, self.posterior)
        loss, classes = make_loss(bags, pooling, y, sample_weight, priors, self.prior_weight)
        loss = loss.normalised()
        bins = make_bins(rows, threads)
        if self.early_stopping:
            watch = Watch(loss, self.validation_fraction, self.n_iter_no_change, random, threads)
            stumps = descend(bins, watch.training, plan, random, watch)
        else:
            stumps = descend(bins, loss, plan, random)
        self.stumps_, self.classes_, self.n_features_in_ = stumps, classes, rows.width
        return self

    def decision_function(self, bags: BagsLike) -> NDArray:
        rows, pooling = self._unpack(bags)
        return _flat(pooling.log_odds(self.stumps_.score_rows(rows, thread_count(self.n_threads))))

    def predict_proba(self, bags: BagsLike) -> NDArray:
        return _probabilities(self.decision_function(bags))

    def predict(self, bags: BagsLike) -> NDArray:
        return self._labels(self.decision_function(bags))

    def _unpack(self, bags: BagsLike) -> tuple[Rows, Pooling]:
        check_is_fitted(self)
        rows, pooling = unpack(bags, self.posterior)
        if rows.width != self.n_features_in_:
            raise InputError(f"bags have {rows.width} features, but the fit had {self.n_features_in_}")
        return rows, pooling

    def _labels(self, log_odds: NDArray) -> NDArray:
        return self.classes_[log_odds.argmax(1) if log_odds.ndim == 2 else (log_odds > 0).astype(int)]


def _flat(log_odds: NDArray) -> NDArray:
    return log_odds[:, 0] if log_odds.shape[1] == 1 else log_odds


def _probabilities(log_odds: NDArray) -> NDArray:
    return softmax(log_expit(log_odds if log_odds.ndim == 2 else np.c_[-log_odds, log_odds]), axis=1)
