"""What `SSMILBoost` adds to the paper's single classifier: exemplars, and a committee of classifiers.

Exemplars are sampled instances. The distance to each becomes a further feature, so that a stump can cut a
ball out of the space, and not only a half of it.

The committee's members are boosted on the same bags, and their log-odds are averaged. The mean posterior
learns well where much of a bag shares its label. It cannot learn from a single witness in a bag, since its
best fit then gives a positive bag a probability of a half. Two other members can: one is boosted on a summary
of each bag, and one on the instances under the noisy-OR posterior.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil._native import core
from facemil.boosting.loss import Loss, Pooling
from facemil.boosting.rounds import Booster, BoostingParams
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError
from facemil.kernels import min_min_distances
from facemil.kernels.binning import Bins, Rows, make_bins

SUMMARY = "summary"  # the role of the member that sees summaries; the other members' roles are posteriors

MemberInputs = dict[str, tuple[Bins, Pooling]]  # by role: the rows that a member learns from, and its bags


@dataclass(frozen=True)
class EnsembleParams:
    """The ensemble's fixed numbers. A "value" is one feature of one instance.

    benchmarks/test_mil_accuracy.py measures the accuracy that they give, and test_boosting.py the speed.
    """

    # See BoostingParams. Without it, splits learn the training bags by heart, by a few instances of each.
    l2_regularization: float = 0.05
    # The share of the features that a round searches with max_features="auto". Random shares make the members
    # differ. A single classifier with no exemplars, which few bags may lead to, does better with more.
    auto_max_features: float = 0.05
    auto_max_features_alone: float = 0.2
    # Data is small up to this many values, which a round searches in about a millisecond.
    max_small_values: int = 2**22
    # On large data, a further member searches this many times fewer values in a round than the first.
    search_divisor: int = 16
    # Instances in the average bag. The summaries of smaller bags take more memory than their instances.
    min_summarised_size: int = 4
    # Exemplars that "auto" draws. If it can afford fewer than the minimum, it draws none.
    max_exemplars: int = 128
    min_exemplars: int = 32
    # What "auto" can afford: distances to keep, and multiplications to work them out.
    max_distances: int = 2**21
    max_products: int = 2**29
    # Standard deviations. Farther values are clipped, so that squared distances fit in float32.
    max_deviation: float = 1e6


PARAMS = EnsembleParams()


@dataclass(frozen=True, eq=False)
class Exemplars:
    """Sampled instances, with each feature in units of its standard deviation. There may be none.

    Attributes
    ----------
    centre : float64 array of shape (n_features,)
        Each feature's mean.
    scale : float64 array of shape (n_features,)
        One over each feature's standard deviation, or 0 for a constant feature.
    points : float32 array of shape (n_exemplars, n_features)
    """

    centre: NDArray[np.float64]
    scale: NDArray[np.float64]
    points: NDArray[np.float32]

    def append_distances(self, rows: Rows, n_threads: int) -> Rows:
        """`rows`, each followed by its distance to each exemplar. Distances are worked out when read."""
        return _RowsWithDistances(rows, self, n_threads) if len(self.points) else rows

    def standardise(self, values: NDArray) -> NDArray[np.float32]:
        """`values`, of shape (n_instances, n_features), in the units of `points`."""
        deviations = (values - self.centre) * self.scale
        return np.clip(deviations, -PARAMS.max_deviation, PARAMS.max_deviation).astype(np.float32)

    def feature_shares(self) -> NDArray:
        """For each exemplar, each feature's share of its squared distance from the centre."""
        squares = np.square(self.points, dtype=np.float64)
        return squares / np.maximum(squares.sum(1, keepdims=True), np.finfo(float).tiny)


class _RowsWithDistances(Rows):
    def __init__(self, rows: Rows, exemplars: Exemplars, n_threads: int) -> None:
        super().__init__(rows.blocks, rows.name, rows.origin)
        self.width += len(exemplars.points)
        self._exemplars, self._n_threads = exemplars, n_threads

    def _join(self, parts: list[NDArray]) -> NDArray[np.float32]:
        values = super()._join(parts)
        instances, points = self._exemplars.standardise(values), self._exemplars.points
        # The kernel compares groups of rows. Here each row is a group of its own.
        instance_offsets, point_offsets = np.arange(len(instances) + 1), np.arange(len(points) + 1)
        distances = min_min_distances(
            instances, instance_offsets, points, point_offsets, n_threads=self._n_threads
        )
        return np.hstack([values, distances])


def choose_exemplars(
    rows: Rows, pooling: Pooling, n_exemplars: int | str, random: np.random.Generator
) -> Exemplars:
    """Draw up to `n_exemplars` instances, evenly from the bags. "auto" draws as many as cost little time."""
    if isinstance(n_exemplars, str) and n_exemplars == "auto":
        n_values = len(rows) * rows.width
        affordable = min(PARAMS.max_distances // len(rows), PARAMS.max_products // n_values)
        n_exemplars = min(affordable, PARAMS.max_exemplars) if affordable >= PARAMS.min_exemplars else 0
    if not isinstance(n_exemplars, int | Integral) or n_exemplars < 0:
        raise InputError(f"n_exemplars must be 'auto', 0 or a positive integer, not {n_exemplars!r}")
    no_points = np.empty((0, rows.width), np.float32)
    if not n_exemplars:
        return Exemplars(np.zeros(rows.width), np.zeros(rows.width), no_points)

    sample = rows.sample()
    varies = sample.min(0) < sample.max(0)
    deviation = np.where(varies, sample.std(0, dtype=np.float64), np.inf)
    units = Exemplars(sample.mean(0, dtype=np.float64), 1 / deviation, no_points)

    chances = np.repeat(1 / (pooling.sizes * len(pooling)), pooling.sizes)
    positions = random.choice(len(chances), min(n_exemplars, len(chances)), replace=False, p=chances)
    chosen = np.unique(pooling.instances(positions))
    return replace(units, points=units.standardise(rows.take(chosen)))


@dataclass(frozen=True, eq=False)
class Committee:
    """The fitted ensemble. Its methods take `rows` that are measured from `origin`, with no distances.

    Attributes
    ----------
    origin : float64 array of shape (n_features,)
        What is subtracted from each feature before it is rounded to float32. It is 0 for most.
    exemplars : Exemplars
    members : dict of str to Stumps
        Each member by its role, which is a posterior or SUMMARY. The first has the caller's posterior.
    """

    origin: NDArray[np.float64]
    exemplars: Exemplars
    members: dict[str, Stumps]

    @property
    def first(self) -> Stumps:
        """The member that has the caller's posterior."""
        return next(iter(self.members.values()))

    def log_odds(self, rows: Rows, pooling: Pooling, n_threads: int) -> NDArray:
        """The members' mean log-odds, of shape (n_bags, n_classes)."""
        votes = [
            member_pooling.log_odds(stumps.score_rows(member_rows, n_threads))
            for stumps, member_rows, member_pooling in self._members_with_inputs(rows, pooling, n_threads)
        ]
        return np.mean(votes, 0)

    def staged_log_odds(self, rows: Rows, pooling: Pooling, n_threads: int) -> Iterator[NDArray]:
        """`log_odds` after each round."""
        staged_votes = [
            map(member_pooling.log_odds, stumps.staged_scores(member_rows, n_threads))
            for stumps, member_rows, member_pooling in self._members_with_inputs(rows, pooling, n_threads)
        ]
        return (np.mean(votes, 0) for votes in zip(*staged_votes, strict=True))

    def instance_log_odds(self, rows: Rows, n_threads: int) -> NDArray:
        """The mean log-odds of the members that see instances, of shape (n_instances, n_classes)."""
        rows = self.exemplars.append_distances(rows, n_threads)
        members = [stumps for role, stumps in self.members.items() if role != SUMMARY]
        scores = np.array([stumps.score_rows(rows, n_threads) for stumps in members], np.float64)
        return 2 * scores.mean(0)

    def feature_importances(self) -> NDArray:
        """Each feature's share of the fall in the training losses. The shape is (n_features,)."""
        n_exemplars, n_features = self.exemplars.points.shape
        total = np.zeros(n_features)
        for role, stumps in self.members.items():
            by_feature, by_exemplar, by_maximum = np.split(
                stumps.gains(), [n_features, n_features + n_exemplars]
            )
            gains = by_feature + by_exemplar @ self.exemplars.feature_shares()
            total += gains + by_maximum if role == SUMMARY else gains
        return total / (total.sum() or 1)

    def _members_with_inputs(
        self, rows: Rows, pooling: Pooling, n_threads: int
    ) -> Iterator[tuple[Stumps, Rows, Pooling]]:
        """Each member, the rows that it scores, and how those scores become the bags'."""
        with_distances = self.exemplars.append_distances(rows, n_threads)
        for role, stumps in self.members.items():
            if role == SUMMARY:
                yield stumps, *_summarise(with_distances, pooling, rows.width)
            else:
                yield stumps, with_distances, replace(pooling, posterior=role)


def choose_roles(rows: Rows, pooling: Pooling) -> list[str]:
    """The roles of the members that are worth their time and memory on these bags."""
    n_members = int(pooling.offsets[-1])
    if n_members == len(pooling):  # each bag is one instance, so all members would see the same
        return [pooling.posterior]
    n_values = max(n_members, len(rows)) * rows.width
    if n_values <= PARAMS.max_small_values:
        others = [SUMMARY, "noisy_or"]
    elif len(rows) >= PARAMS.min_summarised_size * len(pooling):
        others = [SUMMARY]
    else:
        others = ["noisy_or"]
    return [pooling.posterior, *(role for role in others if role != pooling.posterior)]


def make_inputs(
    roles: list[str], rows: Rows, n_features: int, pooling: Pooling, n_threads: int
) -> MemberInputs:
    """What each role learns from. `rows` has `n_features` features, and then the exemplars' distances."""
    inputs = {}
    if SUMMARY in roles:  # first, so that the summaries' floats are freed before the instances are binned
        summaries, summary_pooling = _summarise(rows, pooling, n_features)
        inputs[SUMMARY] = make_bins(summaries, n_threads), summary_pooling
        del summaries
    bins = make_bins(rows, n_threads)
    return {role: inputs.get(role) or (bins, replace(pooling, posterior=role)) for role in roles}


def make_boosters(
    inputs: MemberInputs, loss: Loss, params: BoostingParams, random: np.random.Generator
) -> dict[str, Booster]:
    """A Booster for each role, with the targets and weights of `loss`."""
    first_bins, _ = next(iter(inputs.values()))
    values_of_first = first_bins.n_rows * params.n_searched(first_bins.n_features)
    values_of_others = max(PARAMS.max_small_values, values_of_first // PARAMS.search_divisor)
    boosters: dict[str, Booster] = {}
    for role, (bins, pooling) in inputs.items():
        max_features = params.n_searched(bins.n_features)
        if boosters:
            max_features = min(max_features, max(values_of_others // bins.n_rows, 1))
        # A few summaries are soon split without error. Damping by one bag's weight keeps that member from
        # outvoting the others then.
        damping = 1 / len(pooling) if role == SUMMARY else 0
        member_params = replace(
            params, max_features=max_features, l2_regularization=PARAMS.l2_regularization, damping=damping
        )
        boosters[role] = Booster(bins, replace(loss, pooling=pooling), member_params, random)
    return boosters


def _summarise(rows: Rows, pooling: Pooling, n_features: int) -> tuple[Rows, Pooling]:
    """One row for each bag, and a pooling in which each bag holds only its own row.

    The row has the bag's minimum of each feature and distance, and then its maximum of each feature.
    """
    summaries = np.full((len(pooling), rows.width + n_features), np.inf, np.float32)
    summaries[:, rows.width :] = -np.inf
    bag_numbers = owners(pooling.offsets)
    for chunk in rows.chunks(len(bag_numbers)):
        values = rows.read(chunk) if pooling.members is None else rows.take(pooling.members[chunk])
        core.widen_extremes(values, bag_numbers[chunk], summaries)
    return Rows([summaries], rows.name), Pooling(None, np.arange(len(pooling) + 1), "max")
