"""Early stopping, by the loss on bags that the rounds do not learn from."""

from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.loss import Loss
from facemil.boosting.rounds import Descent
from facemil.errors import InputError


class Watch:
    """Holds bags out of a loss, which leaves `training`, and follows the loss on them from round to round."""

    def __init__(self, loss: Loss, share: float, patience: int, random: np.random.Generator) -> None:
        if not isinstance(share, float | Real) or not 0 < share < 1:
            raise InputError(f"validation_fraction must lie between 0 and 1, not {share!r}")
        if not isinstance(patience, int | Integral) or patience < 1:
            raise InputError(f"n_iter_no_change must be a positive integer, not {patience!r}")
        held = _held_out(loss, share, random)
        if not held.any():
            raise InputError("early_stopping needs a class with at least two labelled bags")
        self.training = loss.scaled(~held).normalised()
        self.losses: list[float] = []
        self.best_round = 0
        self._bags, self._patience = np.flatnonzero(held), patience
        self._targets, self._weights = loss.targets[held], loss.scaled(held).normalised().weights[held]

    def enough(self, descents: Iterable[Descent]) -> bool:
        """Whether the members' joint loss has stopped falling. Call it after each round."""
        log_odds = np.mean(
            [each.loss.pooling.select(self._bags).log_odds(each.scores) for each in descents], 0
        )
        self.losses.append(np.sum(self._weights * (np.logaddexp(0, log_odds) - self._targets * log_odds)))
        if not self.best_round or self.losses[-1] < self.losses[self.best_round - 1]:
            self.best_round = len(self.losses)
        return len(self.losses) - self.best_round >= self._patience


def _held_out(loss: Loss, share: float, random: np.random.Generator) -> NDArray[np.bool_]:
    """A share of each class's labelled bags, never all of them. A prior is too weak to judge by."""
    labelled = loss.weights.any(1) & ((loss.targets % 1 == 0) | (loss.weights == 0)).all(1)
    kinds = np.where(loss.targets.any(1), loss.targets.argmax(1), -1)
    held = np.zeros(len(kinds), bool)
    for kind in np.unique(kinds[labelled]):
        bags = np.flatnonzero(labelled & (kinds == kind))
        held[random.permutation(bags)[: min(int(np.ceil(share * len(bags))), len(bags) - 1)]] = True
    return held
