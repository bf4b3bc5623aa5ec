"""The fit of one classifier by gradient boosting over bags (Köstinger et al. 2011, Section 2.2).

The features are binned once. Then each round does three things for each class: it takes the loss's gradient
at each instance, finds the stump that fits the gradient best, and adds that stump with a step short enough
that the loss does not rise. This module imports neither scikit-learn nor SciPy, which are slow to load.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from facemil._native import core
from facemil._threads import thread_count
from facemil.boosting.bags import Bags
from facemil.boosting.loss import Loss, Pooling
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError
from facemil.kernels.binning import Bins, Rows, make_bins
from facemil.kernels.boosting import posterior_number


def boost(
    bags: Bags,
    *,
    n_estimators: int = 100,
    posterior: str = "mean",
    learning_rate: float = 0.3,
    max_features: float = 1.0,
    prior_weight: float = 1.0,
    seed: int = 0,
    n_threads: int | None = None,
) -> Stumps:
    """Learn one classifier of instances from bags.

    Parameters
    ----------
    bags : Bags
        They must have targets.
    n_estimators : int, default 100
        The number of rounds. Each adds a stump for each class.
    posterior : {"mean", "geometric", "noisy_or", "max"}, default "mean"
        How the instances' probabilities make a bag's (Eqs. 10-13).
    learning_rate : float, default 0.3
        The most by which a stump moves a score.
    max_features : float or int, default 1.0
        The features that a round searches: a share if a float, a count if an integer.
    prior_weight : float, default 1.0
        The weight of unlabelled bags against labelled ones (lambda in Eq. 4).
    seed : int, default 0
        Seeds the choice of features.
    n_threads : int, optional
        The default is OMP_NUM_THREADS, else every core. The result is the same for any number.

    Returns
    -------
    Stumps
        Its `scores` has a column for each column of `bags.targets`.
    """
    if not isinstance(bags, Bags):
        raise InputError(f"bags must be Bags, not {type(bags).__name__}")
    if seed is not None and not (isinstance(seed, int | Integral) and seed >= 0):
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}")
    posterior_number(posterior)  # refuses an unknown one
    if bags.targets is None or bags.weights is None:
        raise InputError("bags must have targets to learn from")
    params = BoostingParams(n_estimators, learning_rate, max_features, prior_weight, thread_count(n_threads))
    loss = Loss(Pooling(bags.members, bags.offsets, posterior), bags.targets, bags.weights)
    loss = loss.scaled(np.where(bags.priors, prior_weight, 1)).normalised()
    bins = make_bins(Rows([bags.instances], "instances"), params.n_threads)
    booster = Booster(bins, loss, params, np.random.default_rng(seed))
    for _ in range(n_estimators):
        booster.add_round()
    return booster.stumps(n_estimators)


@dataclass(frozen=True)
class BoostingParams:
    """The settings of one classifier's fit. `boost` describes the first five, which the caller chooses."""

    n_estimators: int
    learning_rate: float
    max_features: float
    prior_weight: float
    n_threads: int
    # A share of the instances. The search counts that many more on each side of a split, so that a side
    # with few instances gains less. The paper has none.
    l2_regularization: float = 0
    # A weight that is added to each side of a stump when its values are worked out, so that the steps
    # shrink as the loss does. All bags together weigh 1. The paper has none.
    damping: float = 0
    # Features for each class. A coarse scan picks that many, and only they are tried at every threshold.
    # benchmarks/test_boosting.py shows that 2 lower the loss as far as a search of all, which 0 asks for.
    shortlist: int = 2
    # How often the line search halves a step that raises the loss. The last try is a step of 0.
    max_halvings: int = 4
    # The next line search starts at this multiple of the rate that worked, so most need one evaluation.
    rate_growth: float = 1.25

    def __post_init__(self) -> None:
        if not isinstance(self.n_estimators, Integral) or self.n_estimators < 1:
            raise InputError(f"n_estimators must be a positive integer, not {self.n_estimators!r}")
        if not isinstance(self.learning_rate, Real) or not 0 < self.learning_rate <= 10:
            raise InputError(f"learning_rate must be above 0 and at most 10, not {self.learning_rate!r}")
        if not isinstance(self.prior_weight, Real) or not 0 <= self.prior_weight <= 1000:
            raise InputError(f"prior_weight must be from 0 to 1000, not {self.prior_weight!r}")
        is_count = isinstance(self.max_features, Integral) and self.max_features > 0
        is_share = isinstance(self.max_features, Real) and 0 < self.max_features <= 1
        if not (is_count or is_share):
            raise InputError(
                f"max_features must be a share up to 1.0 or a positive integer, not {self.max_features!r}"
            )

    def n_searched(self, n_features: int) -> int:
        """How many of `n_features` features a round searches."""
        is_count = isinstance(self.max_features, Integral)
        count = self.max_features if is_count else self.max_features * n_features
        return min(ceil(count), n_features)


class Booster:
    """One classifier while it is being fitted.

    Parameters
    ----------
    bins : Bins
        The instances' features.
    loss : Loss
    params : BoostingParams
    random : numpy.random.Generator
        Chooses the features that each round searches.

    Attributes
    ----------
    scores : float32 array of shape (n_instances, n_classes)
        The training instances' scores after the rounds so far.
    """

    def __init__(self, bins: Bins, loss: Loss, params: BoostingParams, random: np.random.Generator) -> None:
        self.loss = loss
        self._bins, self._params, self._random = bins, params, random
        self._start = loss.best_constant()
        self.scores = np.tile(self._start, (bins.n_rows, 1))
        self._trial_scores = np.empty_like(self.scores)
        self._gradients = np.empty_like(self.scores)  # each call of the loss refills them
        self._losses = [loss(self.scores, self._gradients, params.n_threads)]
        self._rates = np.full(len(self._start), float(params.learning_rate))  # one for each class
        self._rounds: list[tuple[NDArray, NDArray, NDArray]] = []  # features, thresholds, values

    def add_round(self) -> None:
        """Add a stump for each class. No class's loss rises."""
        bins, params = self._bins, self._params
        features, split_bins, _, sums = core.best_stumps(
            bins.codes,
            bins.cumulative_counts,
            self._choose_features(),
            self._gradients,
            params.shortlist,
            params.l2_regularization * bins.n_rows,
            params.n_threads,
        )
        # Each side's value is its mean pseudo-label (Eq. 17), under the weights of Eqs. 15 and 16.
        # A pseudo-label is a gradient's sign, and its weight is the gradient's absolute value.
        gradient_sums, weight_sums = sums[:, 0], sums[:, 1]
        direction = gradient_sums / np.maximum(weight_sums + params.damping, np.finfo(float).tiny)
        values = self._line_search(features, split_bins, direction)
        self._rounds.append((features, bins.edges[features, split_bins], values))

    def log_odds(self, bags: NDArray) -> NDArray:
        """The log-odds so far of the bags with these numbers. The shape is (len(bags), n_classes)."""
        return self.loss.pooling.select(bags).log_odds(self.scores)

    def stumps(self, n_rounds: int) -> Stumps:
        """The classifier as it was after the first `n_rounds` rounds."""
        features, thresholds, values = map(np.array, zip(*self._rounds[:n_rounds], strict=True))
        losses = np.array(self._losses[: n_rounds + 1])
        return Stumps(self._bins.n_features, self._start, features, thresholds, values, losses)

    def _choose_features(self) -> NDArray:
        n_features = self._bins.n_features
        n_searched = self._params.n_searched(n_features)
        if n_searched == n_features:
            return np.arange(n_features)
        return self._random.choice(n_features, n_searched, replace=False)

    def _line_search(self, features: NDArray, split_bins: NDArray, direction: NDArray) -> NDArray[np.float32]:
        """Add the stumps to the scores, by backtracking for all classes at once. Returns their values."""
        params = self._params
        steps = self._rates
        for n_halvings in range(params.max_halvings + 1):
            values = (direction * steps[:, None]).astype(np.float32)
            stumps = features[None], split_bins[None], values[None]
            core.add_binned_stumps(
                self._bins.codes, *stumps, self.scores, self._trial_scores, params.n_threads
            )
            losses = self.loss(self._trial_scores, self._gradients, params.n_threads)
            loss_rose = losses > self._losses[-1]
            if not loss_rose.any():
                break
            self._rates = np.where(loss_rose, self._rates / 2, self._rates)
            next_is_last = n_halvings >= params.max_halvings - 1
            steps = np.where(loss_rose, 0 if next_is_last else self._rates, steps)
        self._rates = np.minimum(self._rates * params.rate_growth, params.learning_rate)
        self.scores, self._trial_scores = self._trial_scores, self.scores
        self._losses.append(losses)
        return values


class EarlyStopping:
    """Holds some bags out of a fit, and follows the loss on them from round to round.

    Parameters
    ----------
    loss : Loss
        The loss over all bags.
    validation_fraction : float
        The share of each class's labelled bags to hold out.
    n_iter_no_change : int
        How many rounds in a row may fail to lower the validation loss.
    random : numpy.random.Generator
        Chooses the bags.

    Attributes
    ----------
    training_loss : Loss
        The loss to fit, in which the bags that are held out have no weight.
    validation_losses : list of float
        The loss on those bags after each round so far.
    best_round : int
        The number of rounds at which that loss was lowest.
    """

    def __init__(
        self, loss: Loss, validation_fraction: float, n_iter_no_change: int, random: np.random.Generator
    ) -> None:
        if not isinstance(validation_fraction, float | Real) or not 0 < validation_fraction < 1:
            raise InputError(f"validation_fraction must lie between 0 and 1, not {validation_fraction!r}")
        if not isinstance(n_iter_no_change, int | Integral) or n_iter_no_change < 1:
            raise InputError(f"n_iter_no_change must be a positive integer, not {n_iter_no_change!r}")
        is_held_out = _choose_validation_bags(loss, validation_fraction, random)
        if not is_held_out.any():
            raise InputError("early_stopping needs a class with at least two labelled bags")
        self.training_loss = loss.scaled(~is_held_out).normalised()
        self.validation_losses: list[float] = []
        self.best_round = 0
        self._n_iter_no_change = n_iter_no_change
        self._bags = np.flatnonzero(is_held_out)
        self._targets = loss.targets[is_held_out]
        self._weights = loss.scaled(is_held_out).normalised().weights[is_held_out]

    def should_stop(self, boosters: Iterable[Booster]) -> bool:
        """Whether the loss of the boosters' mean log-odds has stopped falling. Call it after each round."""
        log_odds = np.mean([booster.log_odds(self._bags) for booster in boosters], 0)
        cross_entropy = np.logaddexp(0, log_odds) - self._targets * log_odds
        losses = self.validation_losses
        losses.append(np.sum(self._weights * cross_entropy))
        if not self.best_round or losses[-1] < losses[self.best_round - 1]:
            self.best_round = len(losses)
        return len(losses) - self.best_round >= self._n_iter_no_change


def _choose_validation_bags(loss: Loss, fraction: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """A fraction of each class's labelled bags, but never all of them. A prior is too weak to judge by."""
    is_labelled, bag_class = loss.is_labelled(), loss.bag_classes()
    is_held_out = np.zeros(len(bag_class), bool)
    for number in np.unique(bag_class[is_labelled]):
        bags = np.flatnonzero(is_labelled & (bag_class == number))
        count = min(ceil(fraction * len(bags)), len(bags) - 1)
        is_held_out[random.permutation(bags)[:count]] = True
    return is_held_out
