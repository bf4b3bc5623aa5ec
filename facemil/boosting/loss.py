"""The loss over bags (Köstinger et al. 2011, Eqs. 1-4), and the bags' posteriors (Eqs. 10-13).

An instance with score F belongs to a class with probability p = 1 / (1 + exp(-2F)). A posterior pools the
probabilities of a bag's instances into the bag's probability P. The loss is the weighted cross-entropy of P.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil._native import core
from facemil.errors import InputError
from facemil.kernels.boosting import posterior_number


@dataclass(frozen=True, eq=False)
class Pooling:
    """Which instances each bag holds, and how their scores become the bag's probability.

    Attributes
    ----------
    members : int64 array of shape (n_members,), or None
        The instances of all bags, end to end. None means that the bags hold the instances in order.
    offsets : int64 array of shape (n_bags + 1,)
        Bag i holds `members[offsets[i]:offsets[i + 1]]`.
    posterior : {"mean", "geometric", "noisy_or", "max"}
    """

    members: NDArray[np.int64] | None
    offsets: NDArray[np.int64]
    posterior: str

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def sizes(self) -> NDArray[np.int64]:
        """The number of instances in each bag."""
        return np.diff(self.offsets)

    def instances(self, positions: NDArray) -> NDArray:
        """The instances at these positions in `members`."""
        return positions if self.members is None else self.members[positions]

    def select(self, bags: NDArray) -> "Pooling":
        """The pooling of only the bags with these numbers, over the same instances."""
        positions, offsets = ranges(self.offsets[bags], self.offsets[bags + 1])
        return Pooling(self.instances(positions), offsets, self.posterior)

    def log_odds(self, scores: NDArray) -> NDArray[np.float64]:
        """log P - log(1 - P), of shape (n_bags, n_classes), from scores of shape (n_instances, n_classes)."""
        member_scores = scores if self.members is None else scores[self.members]
        logits = 2 * member_scores.astype(np.float64)
        starts = self.offsets[:-1]
        if self.posterior == "max":
            return np.maximum.reduceat(logits, starts)

        # With q = 1 - p. The logarithms stay exact where p is very near 0 or 1.
        minus_log_q = np.logaddexp(0, logits)
        if self.posterior == "mean":
            log_p = logits - minus_log_q
            return self._log_sum_exp(log_p) - self._log_sum_exp(-minus_log_q)

        # Under noisy-OR, 1 - P is the product of the q. Under "geometric", it is their geometric mean.
        minus_log_bag_q = np.add.reduceat(minus_log_q, starts)
        if self.posterior == "geometric":
            minus_log_bag_q /= self.sizes[:, None]
        bag_p = np.maximum(-np.expm1(-minus_log_bag_q), np.finfo(float).tiny)
        return minus_log_bag_q + np.log(bag_p)

    def _log_sum_exp(self, logs: NDArray) -> NDArray:
        """log(sum(exp(logs))) over each bag."""
        starts = self.offsets[:-1]
        largest = np.maximum.reduceat(logs, starts)
        ratios = np.exp(logs - largest[owners(self.offsets)])
        return largest + np.log(np.add.reduceat(ratios, starts))


@dataclass(frozen=True, eq=False)
class Loss:
    """The sum of -w (t log P + (1 - t) log(1 - P)) over the bags, for each class.

    Attributes
    ----------
    pooling : Pooling
    targets : float32 array of shape (n_bags, n_classes)
        t, which is 0 or 1 for a labelled bag and a prior probability for an unlabelled one.
    weights : float32 array of shape (n_bags, n_classes)
        w. The paper's lambda is already part of the unlabelled bags' weights.
    """

    pooling: Pooling
    targets: NDArray[np.float32]
    weights: NDArray[np.float32]

    def __call__(self, scores: NDArray, gradients: NDArray, n_threads: int) -> NDArray[np.float64]:
        """Each class's loss at `scores`, which has shape (n_instances, n_classes).

        The loss's negative gradient is written into `gradients`, which has the same shape.
        """
        bags = self.pooling
        posterior = posterior_number(bags.posterior)
        return core.bag_gradients(
            scores, bags.members, bags.offsets, self.targets, self.weights, posterior, gradients, n_threads
        )

    def is_labelled(self) -> NDArray[np.bool_]:
        """For each bag, whether it has a weight, and only targets of 0 or 1 where it has."""
        is_label_or_ignored = (self.targets % 1 == 0) | (self.weights == 0)
        return self.weights.any(1) & is_label_or_ignored.all(1)

    def bag_classes(self) -> NDArray:
        """For each bag, the column of its highest target, or -1 if all its targets are 0."""
        return np.where(self.targets.any(1), self.targets.argmax(1), -1)

    def scaled(self, factors: NDArray) -> "Loss":
        """The loss with each bag's weights multiplied by its factor. `factors` has shape (n_bags,)."""
        return replace(self, weights=(self.weights * factors[:, None]).astype(np.float32))

    def normalised(self) -> "Loss":
        """The loss as a weighted mean over the bags: a class's weights sum to 1, on average."""
        n_classes = self.weights.shape[1]
        total = self.weights.sum(dtype=np.float64) / n_classes
        if not total:
            raise InputError("there is nothing to learn from: no bag has a weight above 0")
        return replace(self, weights=(self.weights / total).astype(np.float32))

    def best_constant(self) -> NDArray[np.float32]:
        """The score, for each class, that gives a typical bag the mean target."""
        weights = self.weights.astype(np.float64)
        # One more bag, of mean weight and with a target of a half, keeps the score finite.
        extra_weight = weights.sum() / np.count_nonzero(weights)
        total_weight = weights.sum(0) + extra_weight
        mean_target = ((weights * self.targets).sum(0) + extra_weight / 2) / total_weight
        log_q = np.log1p(-mean_target)
        if self.pooling.posterior == "noisy_or":
            mean_size = ((weights * self.pooling.sizes[:, None]).sum(0) + extra_weight) / total_weight
            log_q /= mean_size
        log_odds = np.log(np.expm1(-log_q))
        return (log_odds / 2).astype(np.float32)
