"""Distances to sampled instances, as further features. A stump on one cuts a ball out of the space."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.loss import Pooling
from facemil.errors import InputError
from facemil.kernels import min_min_distances
from facemil.kernels.rows import Rows

_USUAL, _FEWEST = 128, 32  # exemplars, with "auto"
_DISTANCES, _PRODUCTS = 2**21, 2**29  # the most that "auto" spends on them
_FARTHEST = 1e6  # in standard deviations; keeps squared distances within float32


@dataclass(frozen=True, eq=False)
class Exemplars:
    """Instances in units of each feature's standard deviation. There may be none."""

    centre: NDArray[np.float64]  # (features,)
    scale: NDArray[np.float64]  # (features,); 0 for a constant feature
    points: NDArray[np.float32]  # (exemplars, features)

    def beside(self, rows: Rows, threads: int) -> Rows:
        """`rows`, each followed by its distance to each exemplar."""
        return _WidenedRows(rows, self, threads) if len(self.points) else rows

    def standardised(self, values: NDArray) -> NDArray[np.float32]:
        return np.clip((values - self.centre) * self.scale, -_FARTHEST, _FARTHEST).astype(np.float32)

    def shares(self) -> NDArray:
        """(exemplars, features): how much of what sets an exemplar apart lies in each feature."""
        squares = np.square(self.points, dtype=np.float64)
        return squares / np.maximum(squares.sum(1, keepdims=True), np.finfo(float).tiny)


def choose_exemplars(
    rows: Rows, pooling: Pooling, count: int | str, random: np.random.Generator
) -> Exemplars:
    """Up to `count` instances, drawn evenly from the bags. With "auto", as many as cost little time."""
    if isinstance(count, str) and count == "auto":
        affordable = min(_USUAL, _DISTANCES // len(rows), _PRODUCTS // (len(rows) * rows.width))
        count = affordable if affordable >= _FEWEST else 0
    if not isinstance(count, int | Integral) or count < 0:
        raise InputError(f"n_exemplars must be 'auto', 0 or a positive integer, not {count!r}")
    nothing = np.empty((0, rows.width), np.float32)
    if not count:
        return Exemplars(np.zeros(rows.width), np.zeros(rows.width), nothing)
    sample, sizes = rows.sample(), np.diff(pooling.offsets)
    spread = sample.std(0, dtype=np.float64)
    varies = sample.min(0) < sample.max(0)
    units = Exemplars(sample.mean(0, dtype=np.float64), 1 / np.where(varies, spread, np.inf), nothing)
    chances = np.repeat(1 / (sizes * len(sizes)), sizes)
    places = random.choice(len(chances), min(count, len(chances)), replace=False, p=chances)
    return replace(units, points=units.standardised(rows.take(np.unique(pooling.instances(places)))))


class _WidenedRows(Rows):
    def __init__(self, rows: Rows, exemplars: Exemplars, threads: int) -> None:
        super().__init__(rows.blocks, rows.name)
        self.width += len(exemplars.points)
        self._exemplars, self._threads = exemplars, threads

    def _joined(self, parts: list[NDArray]) -> NDArray[np.float32]:
        values, points = super()._joined(parts), self._exemplars.points
        # Each row is a track of one face.
        ours = self._exemplars.standardised(values), np.arange(len(values) + 1)
        theirs = points, np.arange(len(points) + 1)
        return np.hstack([values, min_min_distances(*ours, *theirs, n_threads=self._threads)])
