"""The strong classifier: a constant and a sum of stumps for each class (Köstinger et al. 2011, Eq. 5)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import numbers
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError
from facemil.kernels.rows import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Stumps:
    """An instance with score F belongs to a class with probability 1 / (1 + exp(-2F)) (Eq. 7)."""

    width: int  # the number of features
    start: NDArray[np.float32]  # (classes,)
    features: NDArray[np.int64]  # (rounds, classes)
    thresholds: NDArray[np.float32]  # (rounds, classes)
    values: NDArray[np.float32]  # (rounds, classes, 2): added up to the threshold, and above it
    losses: NDArray[np.float64]  # (rounds + 1, classes): in training, at the start and after each round

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Stumps: {len(self)} for each of {len(self.start)} classes>"

    def scores(self, instances: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float32]:
        """F for each row of `instances` and each class."""
        array = numbers(instances, "instances", 2)
        if array.shape[1] != self.width:
            raise InputError(f"instances must have {self.width} features, not {array.shape[1]}")
        return self.score_rows(Rows([array], "instances"), thread_count(n_threads))

    def score_rows(self, rows: Rows, threads: int) -> NDArray[np.float32]:
        scores = np.tile(self.start, (len(rows), 1))
        for span, columns, places in self._columns(rows):
            core.add_stumps(
                columns, places, self.thresholds, self.values, scores[span], scores[span], threads
            )
        return scores

    def stages(self, rows: Rows, threads: int) -> Iterator[NDArray[np.float32]]:
        """The scores after each round, in one array that each round writes over."""
        chunks = list(self._columns(rows))
        scores = np.tile(self.start, (len(rows), 1))
        for stage in range(len(self)):
            thresholds, values = self.thresholds[stage, None], self.values[stage, None]
            for span, columns, places in chunks:
                core.add_stumps(
                    columns, places[stage, None], thresholds, values, scores[span], scores[span], threads
                )
            yield scores

    def credits(self) -> NDArray:
        """How far each feature's stumps lowered the training loss."""
        falls = -np.diff(self.losses, axis=0) * np.isfinite(self.thresholds)  # the others part no rows
        return np.bincount(self.features.ravel(), falls.ravel(), self.width)

    def _columns(self, rows: Rows) -> Iterator[tuple[slice, NDArray, NDArray]]:
        """For each run of rows, the features in use, and each stump's place among them."""
        used, places = np.unique(self.features, return_inverse=True)
        for span in rows.spans():
            columns = np.ascontiguousarray(rows.read(span).T[used])
            yield span, columns, places.reshape(self.features.shape)
