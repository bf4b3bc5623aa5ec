"""With few labelled bags, the choice between the whole ensemble and a simpler model, by cross-validation.

Summaries and exemplars describe a bag as a whole. When a class has only a few bags, they can learn those
bags by heart, and the first member alone does better if all instances share their bag's label. But only the
whole committee can learn from rare witnesses. No count tells those two cases apart, so short fits do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.ensemble import Exemplars, MemberInputs, make_boosters
from facemil.boosting.loss import Loss
from facemil.boosting.rounds import BoostingParams


@dataclass(frozen=True)
class SelectionParams:
    """How the choice is made. benchmarks/test_mil_accuracy.py measures it on seeds that did not set it."""

    # Labelled bags for each class, on average. From here on, the committee was as good in every trial.
    enough_bags: int = 20
    n_folds: int = 3
    # Rounds of each short fit. Twice as many chose no better.
    n_rounds: int = 25
    # Standard errors by which a simpler model must win: a one-sided test at 5%.
    min_z_score: float = 1.645


PARAMS = SelectionParams()


class Candidate(NamedTuple):
    """A model that could be fitted."""

    exemplars: Exemplars
    inputs: MemberInputs
    params: BoostingParams


def has_few_bags(loss: Loss) -> bool:
    """Whether the labelled bags are few, and yet enough for a cross-validation."""
    n_labelled = int(loss.is_labelled().sum())
    n_classes = max(loss.targets.shape[1], 2)
    return 2 * PARAMS.n_folds <= n_labelled < PARAMS.enough_bags * n_classes


def choose_candidate(candidates: list[Candidate], loss: Loss, random: np.random.Generator) -> Candidate:
    """The first candidate, unless another is clearly better on bags that it was not fitted on.

    The candidates run from the whole ensemble to the simplest model, which wins a tie.
    """
    if len(candidates) == 1:
        return candidates[0]
    # Bags are dealt to the folds class by class, so that each fold has its share of each class.
    bags = random.permutation(np.flatnonzero(loss.is_labelled()))
    bags = bags[np.argsort(loss.bag_classes()[bags], kind="stable")]
    folds = np.arange(len(bags)) % PARAMS.n_folds
    is_known = loss.weights[bags] > 0
    is_positive = is_known & (loss.targets[bags] == 1)
    is_negative = is_known & (loss.targets[bags] == 0)
    if not (is_positive.any() and is_negative.any()):
        return candidates[0]

    errors = []
    for candidate in candidates:
        log_odds = np.empty(is_known.shape)
        for fold in range(PARAMS.n_folds):
            log_odds[folds == fold] = _held_out_log_odds(candidate, bags[folds == fold], loss, random)
        errors.append(_ranking_errors(log_odds, is_positive, is_negative))
    best = min(reversed(range(1, len(candidates))), key=lambda number: errors[number].sum())
    gains = errors[0] - errors[best]
    standard_error = gains.std() / np.sqrt(len(gains))
    return candidates[best if gains.mean() >= PARAMS.min_z_score * standard_error else 0]


def _held_out_log_odds(
    candidate: Candidate, bags: NDArray, loss: Loss, random: np.random.Generator
) -> NDArray:
    """The log-odds of `bags` after a short fit on all other bags. The shape is (len(bags), n_classes)."""
    factors = np.ones(len(loss.pooling))
    factors[bags] = 0
    boosters = make_boosters(candidate.inputs, loss.scaled(factors).normalised(), candidate.params, random)
    votes = []
    for booster in boosters.values():
        for _ in range(min(PARAMS.n_rounds, candidate.params.n_estimators)):
            booster.add_round()
        votes.append(booster.log_odds(bags))
    return np.mean(votes, 0)


def _ranking_errors(log_odds: NDArray, is_positive: NDArray, is_negative: NDArray) -> NDArray:
    """Each bag's part in the pairs of a positive and a negative answer that are in the wrong order.

    All arguments have the shape (n_bags, n_classes). The result sums to twice 1 - AUC. Unlike the loss, it
    does not depend on the scale of the log-odds, which differs between the candidates.
    """
    positives, negatives = np.sort(log_odds[is_positive]), np.sort(log_odds[is_negative])
    n_negatives_above = len(negatives) - np.searchsorted(negatives, log_odds, "left")
    n_positives_below = np.searchsorted(positives, log_odds, "right")
    n_wrong = is_positive * n_negatives_above + is_negative * n_positives_below
    return n_wrong.sum(1) / (len(positives) * len(negatives))
