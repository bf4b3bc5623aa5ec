"""Gradient boosting over bags (Köstinger et al. 2011, Section 2.2). It needs no scikit-learn."""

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
from facemil.kernels.binning import Bins, make_bins
from facemil.kernels.rows import Rows

_SHORTLIST = 2  # how many features, the best of a coarse scan, are tried at every cut
_HALVINGS = 4  # of a step that raises the loss, before the round is given up for that class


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
    descent = Descent(bins, loss, plan, np.random.default_rng(seed))
    for _ in range(n_estimators):
        descent.step()
    return descent.stumps(n_estimators)


@dataclass(frozen=True)
class Plan:
    """The settings of a fit, checked."""

    n_estimators: int
    learning_rate: float
    max_features: float
    prior_weight: float
    threads: int
    ballast: float = 0  # a share of the rows, added to both sides of a cut so that a thin side gains less
    damping: float = 0  # a weight added to both sides, so that the steps shrink as the loss does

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

    def searched(self, width: int) -> int:
        """How many of `width` features a round searches."""
        count = self.max_features if isinstance(self.max_features, Integral) else self.max_features * width
        return min(ceil(count), width)


class Descent:
    """A fit under way. Each step adds a stump for each class, and never raises a class's loss."""

    def __init__(self, bins: Bins, loss: Loss, plan: Plan, random: np.random.Generator) -> None:
        self._bins, self.loss, self._plan, self._random = bins, loss, plan, random
        self._start = loss.best_constant()
        self.scores = np.tile(self._start, (bins.codes.shape[1], 1))
        self._trial, self._gradients = np.empty_like(self.scores), np.empty_like(self.scores)
        self._losses = [loss(self.scores, self._gradients, plan.threads)]
        self._rates = np.full(len(self._start), float(plan.learning_rate))
        self._chosen: list[tuple[NDArray, NDArray, NDArray]] = []

    def step(self) -> None:
        bins, width = self._bins, len(self._bins.codes)
        count = self._plan.searched(width)
        columns = np.arange(width) if count == width else self._random.choice(width, count, replace=False)
        ballast = self._plan.ballast * len(self.scores)
        features, cuts, _, sums = core.best_stumps(
            bins.codes, bins.at_most, columns, self._gradients, _SHORTLIST, ballast, self._plan.threads
        )
        # Each side's mean pseudo-label (Eq. 17), under the weights of Eqs. 15 and 16.
        direction = sums[:, 0] / np.maximum(sums[:, 1] + self._plan.damping, np.finfo(float).tiny)
        self._chosen.append((features, bins.edges[features, cuts], self._move(features, cuts, direction)))

    def stumps(self, rounds: int) -> Stumps:
        """The classifier after the first `rounds` steps."""
        features, thresholds, values = map(np.array, zip(*self._chosen[:rounds], strict=True))
        losses = np.array(self._losses[: rounds + 1])
        return Stumps(len(self._bins.codes), self._start, features, thresholds, values, losses)

    def _move(self, features: NDArray, cuts: NDArray, direction: NDArray) -> NDArray[np.float32]:
        """A backtracking line search, for all classes at once. Returns the stumps' values."""
        threads, taken = self._plan.threads, self._rates
        for halvings in range(_HALVINGS + 1):
            values = (direction * taken[:, None]).astype(np.float32)
            stumps = features[None], cuts[None], values[None]
            core.add_binned_stumps(self._bins.codes, *stumps, self.scores, self._trial, threads)
            losses = self.loss(self._trial, self._gradients, threads)
            rose = losses > self._losses[-1]
            if not rose.any():
                break
            self._rates = np.where(rose, self._rates / 2, self._rates)
            taken = np.where(rose, self._rates if halvings < _HALVINGS - 1 else 0, taken)
        # The next search starts near the rate that worked, so that most need one evaluation.
        self._rates = np.minimum(self._rates * 1.25, self._plan.learning_rate)
        self.scores, self._trial = self._trial, self.scores
        self._losses.append(losses)
        return values
