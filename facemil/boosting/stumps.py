"""One fitted classifier: a constant and a sum of stumps for each class (Köstinger et al. 2011, Eq. 5).

A stump compares one feature with one threshold, and adds one of two values to the score.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import numbers
from facemil._native import core
from facemil._threads import thread_count
from facemil.errors import InputError
from facemil.kernels.binning import Rows


@dataclass(frozen=True, eq=False, repr=False)
class Stumps:
    """What `boost` learns. `len` gives its number of rounds.

    Attributes
    ----------
    width : int
        The number of features.
    start : float32 array of shape (n_classes,)
        The score before the first round.
    features : int64 array of shape (n_rounds, n_classes)
        The feature that each stump reads.
    thresholds : float32 array of shape (n_rounds, n_classes)
        Infinite for a stump that splits nothing.
    values : float32 array of shape (n_rounds, n_classes, 2)
        What a stump adds where its feature is at most the threshold, and where it is above.
    losses : float64 array of shape (n_rounds + 1, n_classes)
        The training loss at the start and after each round.
    """

    width: int
    start: NDArray[np.float32]
    features: NDArray[np.int64]
    thresholds: NDArray[np.float32]
    values: NDArray[np.float32]
    losses: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.features)

    def __repr__(self) -> str:
        return f"<Stumps: {len(self)} for each of {len(self.start)} classes>"

    def scores(self, instances: ArrayLike, *, n_threads: int | None = None) -> NDArray[np.float32]:
        """Score instances.

        Parameters
        ----------
        instances : array of shape (n_instances, width)
        n_threads : int, optional
            The default is OMP_NUM_THREADS, else every core.

        Returns
        -------
        float32 array of shape (n_instances, n_classes)
            An instance with score F belongs to the class with probability 1 / (1 + exp(-2F)) (Eq. 7).
        """
        array = numbers(instances, "instances", 2)
        if array.shape[1] != self.width:
            raise InputError(f"instances must have {self.width} features, not {array.shape[1]}")
        return self.score_rows(Rows([array], "instances"), thread_count(n_threads))

    def score_rows(self, rows: Rows, n_threads: int) -> NDArray[np.float32]:
        """`scores`, for arguments that are already checked."""
        scores = np.tile(self.start, (len(rows), 1))
        used, column_numbers = self._used_features()
        for chunk in rows.chunks():
            columns = np.ascontiguousarray(rows.read(chunk).T[used])
            part = scores[chunk]
            core.add_stumps(columns, column_numbers, self.thresholds, self.values, part, part, n_threads)
        return scores

    def staged_scores(self, rows: Rows, n_threads: int) -> Iterator[NDArray[np.float32]]:
        """The scores after each round. They come in one array, which the next round writes over."""
        scores = np.tile(self.start, (len(rows), 1))
        used, column_numbers = self._used_features()
        chunks = [(np.ascontiguousarray(rows.read(chunk).T[used]), scores[chunk]) for chunk in rows.chunks()]
        for number in range(len(self)):
            stumps = column_numbers[number, None], self.thresholds[number, None], self.values[number, None]
            for columns, part in chunks:
                core.add_stumps(columns, *stumps, part, part, n_threads)
            yield scores

    def gains(self) -> NDArray:
        """How far each feature's stumps lowered the training loss. The shape is (width,)."""
        splits = np.isfinite(self.thresholds)
        gains = -np.diff(self.losses, axis=0) * splits
        return np.bincount(self.features.ravel(), gains.ravel(), self.width)

    def _used_features(self) -> tuple[NDArray, NDArray]:
        """The features that some stump reads, and the number of each stump's feature among them."""
        used, column_numbers = np.unique(self.features, return_inverse=True)
        return used, column_numbers.reshape(self.features.shape)
