"""Classifiers of the same bags that err differently, and whose log-odds are averaged.

The mean posterior learns well where much of a bag shares its label. It cannot learn from one witness in a
bag, since its best fit then gives a positive bag a probability of a half. Two other members can: one
boosts on a summary of each bag, and one on the instances under the noisy-OR posterior.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil._native import core
from facemil.boosting.exemplars import Exemplars
from facemil.boosting.loss import Loss, Pooling
from facemil.boosting.rounds import Descent, Plan
from facemil.boosting.stumps import Stumps
from facemil.kernels.binning import make_bins
from facemil.kernels.rows import Rows

SUMMARY = "summary"
_BALLAST = 0.05  # without it, thin cuts learn the training bags by heart, a few instances of each
_SMALL = 2**22  # values, which a round searches in about a millisecond


@dataclass(frozen=True, eq=False)
class Committee:
    """Each member goes by its posterior, or SUMMARY. The first has the posterior that was asked for."""

    exemplars: Exemplars
    members: dict[str, Stumps]

    @property
    def first(self) -> Stumps:
        return next(iter(self.members.values()))

    def log_odds(self, rows: Rows, pooling: Pooling, threads: int) -> NDArray:
        """(bags, classes)"""
        views = self._views(rows, pooling, threads)
        return np.mean([bags.log_odds(stumps.score_rows(seen, threads)) for stumps, seen, bags in views], 0)

    def stages(self, rows: Rows, pooling: Pooling, threads: int) -> Iterator[NDArray]:
        """The log-odds after each round."""
        views = self._views(rows, pooling, threads)
        votes = [map(bags.log_odds, stumps.stages(seen, threads)) for stumps, seen, bags in views]
        return (np.mean(stage, 0) for stage in zip(*votes, strict=True))

    def instance_log_odds(self, rows: Rows, threads: int) -> NDArray:
        """(instances, classes), by the members that see instances."""
        rows = self.exemplars.beside(rows, threads)
        scores = [
            stumps.score_rows(rows, threads) for role, stumps in self.members.items() if role != SUMMARY
        ]
        return 2 * np.array(scores, np.float64).mean(0)

    def importances(self) -> NDArray:
        """Each feature's share of the fall in the training losses, its part in the exemplars' included."""
        count, width = self.exemplars.points.shape
        total = np.zeros(width)
        for stumps in self.members.values():
            own, of_exemplars, of_greatest = np.split(stumps.credits(), [width, width + count])
            total += own + of_exemplars @ self.exemplars.shares() + (of_greatest if len(of_greatest) else 0)
        return total / (total.sum() or 1)

    def _views(self, rows: Rows, pooling: Pooling, threads: int) -> Iterator[tuple[Stumps, Rows, Pooling]]:
        widened = self.exemplars.beside(rows, threads)
        return ((stumps, *_view(role, widened, pooling, rows.width)) for role, stumps in self.members.items())


def roles(rows: Rows, pooling: Pooling) -> list[str]:
    """The members that are worth their time and memory on these bags."""
    listed = int(pooling.offsets[-1])
    if listed == len(pooling):  # every member would see the same
        return [pooling.posterior]
    if max(listed, len(rows)) * rows.width <= _SMALL:
        others = [SUMMARY, "noisy_or"]
    else:  # the summaries of very small bags would outweigh the instances
        others = [SUMMARY if len(rows) >= 4 * len(pooling) else "noisy_or"]
    return list(dict.fromkeys([pooling.posterior, *others]))


def start(
    members: list[str], rows: Rows, width: int, loss: Loss, plan: Plan, random: np.random.Generator
) -> dict[str, Descent]:
    """A fit for each member. `rows` has `width` features, and then the distances to the exemplars."""
    plan = replace(plan, ballast=_BALLAST)
    views = {}
    if SUMMARY in members:  # first, so that its floats are freed before the instances' bins are made
        summaries, singly = _view(SUMMARY, rows, loss.pooling, width)
        views[SUMMARY] = make_bins(summaries, plan.threads), singly
        del summaries
    instances = make_bins(rows, plan.threads)
    # On large data, each further member searches a sixteenth as many values a round as the first.
    budget = max(_SMALL, len(rows) * plan.searched(rows.width) // 16)
    descents = {members[0]: Descent(instances, loss, plan, random)}
    for role in members[1:]:
        bins, pooling = views.get(role, (instances, replace(loss.pooling, posterior=role)))
        columns, count = bins.codes.shape
        searched = min(plan.searched(columns), max(budget // count, 1))
        # A few summaries are soon parted without error. One bag's weight keeps that from outvoting the rest.
        limited = replace(plan, max_features=searched, damping=1 / count if role == SUMMARY else 0)
        descents[role] = Descent(bins, replace(loss, pooling=pooling), limited, random)
    return descents


def _view(role: str, rows: Rows, pooling: Pooling, width: int) -> tuple[Rows, Pooling]:
    """What a member scores, and how those scores become the bags'."""
    if role != SUMMARY:
        return rows, replace(pooling, posterior=role)
    singly = Pooling(None, np.arange(len(pooling) + 1), "max")
    return Rows([_summaries(rows, pooling, width)], rows.name), singly


def _summaries(rows: Rows, pooling: Pooling, width: int) -> NDArray[np.float32]:
    """For each bag, the least of each feature and distance, and then the greatest of each feature."""
    extremes = np.full((len(pooling), rows.width + width), np.inf, np.float32)
    extremes[:, rows.width :] = -np.inf
    bags = owners(pooling.offsets)
    for span in rows.spans(len(bags)):
        values = rows.read(span) if pooling.members is None else rows.take(pooling.members[span])
        core.widen_extremes(values, bags[span], extremes)
    return extremes
