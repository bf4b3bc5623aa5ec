"""The loss over bags (Köstinger et al. 2011, Eqs. 1-4), and the bags' posteriors (Eqs. 10-13)."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil._native import core
from facemil.errors import InputError
from facemil.kernels.boosting import posterior_number


@dataclass(frozen=True, eq=False)
class Pooling:
    """How instances' scores become bags' probabilities."""

    members: NDArray[np.int64] | None  # None: the bags hold the instances in order
    offsets: NDArray[np.int64]
    posterior: str

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def instances(self, places: NDArray) -> NDArray:
        """The instances at these places in the bags, end to end."""
        return places if self.members is None else self.members[places]

    def select(self, bags: NDArray) -> "Pooling":
        places, offsets = ranges(self.offsets[bags], self.offsets[bags + 1])
        return Pooling(self.instances(places), offsets, self.posterior)

    def log_odds(self, scores: NDArray) -> NDArray[np.float64]:
        """log P - log (1 - P) for each bag and class, from (instances, classes) scores."""
        logits = 2 * (scores if self.members is None else scores[self.members]).astype(np.float64)
        starts = self.offsets[:-1]
        if self.posterior == "max":
            return np.maximum.reduceat(logits, starts)
        minus_log_q = np.logaddexp(0, logits)
        if self.posterior == "mean":
            return self._log_sum(logits - minus_log_q) - self._log_sum(-minus_log_q)
        pooled = np.add.reduceat(minus_log_q, starts)
        if self.posterior == "geometric":
            pooled /= np.diff(self.offsets)[:, None]
        return pooled + np.log(np.maximum(-np.expm1(-pooled), np.finfo(float).tiny))

    def _log_sum(self, logs: NDArray) -> NDArray:
        top = np.maximum.reduceat(logs, self.offsets[:-1])
        return top + np.log(np.add.reduceat(np.exp(logs - top[owners(self.offsets)]), self.offsets[:-1]))


@dataclass(frozen=True, eq=False)
class Loss:
    """A labelled bag is one whose target is 0 or 1, and lambda is part of the weights."""

    pooling: Pooling
    targets: NDArray[np.float32]  # (bags, classes)
    weights: NDArray[np.float32]  # likewise

    def __call__(self, scores: NDArray, gradients: NDArray, threads: int) -> NDArray[np.float64]:
        """Each class's loss. Fills `gradients`, which point downhill."""
        bags, posterior = self.pooling, posterior_number(self.pooling.posterior)
        return core.bag_gradients(
            scores, bags.members, bags.offsets, self.targets, self.weights, posterior, gradients, threads
        )

    def scaled(self, factors: NDArray) -> "Loss":
        """The loss with each bag's weights multiplied by its factor."""
        return replace(self, weights=(self.weights * factors[:, None]).astype(np.float32))

    def normalised(self) -> "Loss":
        """The loss as a weighted mean over the bags, summed over the classes."""
        total = self.weights.sum(dtype=np.float64) / self.weights.shape[1]
        if not total:
            raise InputError("there is nothing to learn from: no bag has a weight above 0")
        return replace(self, weights=(self.weights / total).astype(np.float32))

    def best_constant(self) -> NDArray[np.float32]:
        """The score, for each class, that gives a typical bag the average target."""
        # One more bag of average weight, with a target of a half, keeps the score finite.
        weights = self.weights.astype(np.float64)
        spare = weights.sum() / np.count_nonzero(weights)
        total = weights.sum(0) + spare
        log_q = np.log1p(-((weights * self.targets).sum(0) + spare / 2) / total)
        if self.pooling.posterior == "noisy_or":
            log_q /= ((weights * np.diff(self.pooling.offsets)[:, None]).sum(0) + spare) / total
        return (np.log(np.expm1(-log_q)) / 2).astype(np.float32)
