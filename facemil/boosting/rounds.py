"""Gradient boosting over bags (Köstinger et al. 2011, Section 2.2). It needs no scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.bags import Bags
from facemil.boosting.loss import Loss, Pooling
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError
from facemil.kernels.binning import Bins, make_bins
from facemil.kernels.rows import Rows
from facemil.native import core, thread_count

_SHORTLIST = 2
_HALVINGS = 4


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
    """Learn `n_estimators` stumps for each class of `bags`, which must have targets.

    The arguments are those of SSMILBoost; `prior_weight` is the paper's lambda.
    """
    if bags.targets is None or bags.weights is None:
        raise InputError("bags must have targets to learn from")
    plan = Plan(n_estimators, learning_rate, max_features, prior_weight, thread_count(n_threads))
    loss = Loss(Pooling(bags.members, bags.offsets, posterior), bags.targets, bags.weights)
    loss = loss.scaled(np.where(bags.priors, prior_weight, 1)).normalised()
    bins = make_bins(Rows([bags.instances], "instances"), plan.threads)
    return descend(bins, loss, plan, np.random.default_rng(seed))


@dataclass(frozen=True)
class Plan:
    """The settings of a fit, checked."""

    n_estimators: int
    learning_rate: float
    max_features: float
    prior_weight: float
    threads: int

    def __post_init__(self) -> None:
        if not isinstance(self.n_estimators, Integral) or self.n_estimators < 1:
            raise InputError(f"n_estimators must be a positive integer, not {self.n_estimators!r}")
        if not isinstance(self.learning_rate, Real) or not 0 < self.learning_rate <= 10:
            raise InputError(f"learning_rate must be above 0 and at most 10, not {self.learning_rate!r}")
        if not isinstance(self.prior_weight, Real) or not 0 <= self.prior_weight <= 1000:
            raise InputError(f"prior_weight must be from 0 to 1000, not {self.prior_weight!r}")
        share = self.max_features
        if not isinstance(share, Real) or not (share > 0 and (share <= 1 or isinstance(share, Integral))):
            raise InputError(f"max_features must be a share up to 1.0 or a positive integer, not {share!r}")

    def columns(self, width: int, random: np.random.Generator) -> NDArray:
        """The features to search in one round."""
        count = self.max_features if isinstance(self.max_features, Integral) else self.max_features * width
        if count >= width:
            return np.arange(width)
        return random.choice(width, int(np.ceil(count)), replace=False)


def descend(
    bins: Bins,
    loss: Loss,
    plan: Plan,
    random: np.random.Generator,
    enough: Callable[[NDArray], bool] = lambda scores: False,
) -> Stumps:
    """Runs the rounds, until `enough` is content with the instances' scores."""
    width, rows = bins.codes.shape
    start = loss.best_constant()
    scores = np.tile(start, (rows, 1))
    trial, gradients = np.empty_like(scores), np.empty_like(scores)
    losses = [loss(scores, gradients, plan.threads)]
    steps = np.full(len(start), float(plan.learning_rate))
    chosen = []
    for _ in range(plan.n_estimators):
        columns = plan.columns(width, random)
        features, cuts, _, sums = core.best_stumps(
            bins.codes, bins.at_most, columns, gradients, _SHORTLIST, plan.threads
        )
        # Each side's mean pseudo-label (Eq. 17), under the weights of Eqs. 15 and 16.
        direction = sums[:, 0] / np.maximum(sums[:, 1], np.finfo(float).tiny)
        taken = steps
        for attempt in range(_HALVINGS + 1):  # a backtracking line search, for all classes at once
            values = (direction * taken[:, None]).astype(np.float32)
            core.add_binned_stumps(
                bins.codes, features[None], cuts[None], values[None], scores, trial, plan.threads
            )
            reached = loss(trial, gradients, plan.threads)
            rose = reached > losses[-1]
            if not rose.any():
                break
            steps = np.where(rose, steps / 2, steps)
            taken = np.where(rose, steps if attempt < _HALVINGS - 1 else 0, taken)
        steps = np.minimum(steps * 1.25, plan.learning_rate)
        scores, trial = trial, scores
        losses.append(reached)
        chosen.append((features, bins.edges[features, cuts], values))
        if enough(scores):
            break
    features, thresholds, values = map(np.array, zip(*chosen, strict=True))
    return Stumps(width, start, features, thresholds, values, np.array(losses))
