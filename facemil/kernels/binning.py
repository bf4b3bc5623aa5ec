"""Features as bin numbers of one byte, which is what the search for stumps reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.kernels.rows import Rows
from facemil.native import core

_SAMPLE_ROWS = 4096
# The bins narrow toward both ends, where the few instances that decide a bag's label stand out.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, 256) / 256)) / 2

Widen = Callable[[NDArray[np.float32]], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Bins:
    """A value's bin is the number of its feature's edges that lie below it."""

    codes: NDArray[np.uint8]  # (features, rows)
    edges: NDArray[np.float32]  # (features, 256), rising; the last is infinite
    at_most: NDArray[np.int64]  # (features, 256): the rows in each bin or a lower one


def make_bins(rows: Rows, threads: int, widen: Widen = np.asarray) -> Bins:
    """Bins the features that `widen` makes of each row, by the quantiles of a sample."""
    # The sample is the same on every call, and in step with no period in the data.
    chosen = np.random.default_rng(0).choice(len(rows), min(len(rows), _SAMPLE_ROWS), replace=False)
    sample = widen(rows.take(np.sort(chosen)))
    width = sample.shape[1]
    edges = np.concatenate([_edges(sample[:, left : left + 64]) for left in range(0, width, 64)])
    del sample
    codes = np.empty((width, len(rows)), np.uint8)
    for span in rows.spans(width - rows.width):
        core.assign_bins(widen(rows.read(span)), edges, codes, span.start, threads)
    return Bins(codes, edges, core.count_bins(codes, threads))


def _edges(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """Each column's edges, half way between neighbouring values."""
    ordered = np.array(sample.T, order="C")
    ordered.sort()
    ranks = (_QUANTILES * (len(sample) - 1)).astype(np.intp)
    lower, upper = ordered[:, ranks], ordered[:, np.minimum(ranks + 1, len(sample) - 1)]
    edges = np.full((len(ordered), 256), np.inf, np.float32)
    with np.errstate(over="ignore", under="ignore"):
        middle = lower / 2 + upper / 2
        # An edge that falls on a repeated value moves just under it in the lower half. That draws a common
        # value toward the middle bin, so that the coarse scan can part it from rare ones on either side.
        under = (middle >= upper) & ((lower < upper) | (_QUANTILES < 0.5))
        edges[:, :-1] = np.nextafter(middle, -np.inf, out=middle, where=under)
    return edges
