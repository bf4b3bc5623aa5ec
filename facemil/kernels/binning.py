"""Features as bin numbers of one byte, which is what the search for stumps reads."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._native import core
from facemil.kernels.rows import Rows

# The bins narrow toward both ends, where the few instances that decide a bag's label stand out.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, 256) / 256)) / 2


@dataclass(frozen=True, eq=False)
class Bins:
    """A value's bin is the number of its feature's edges that lie below it."""

    codes: NDArray[np.uint8]  # (features, rows)
    edges: NDArray[np.float32]  # (features, 256), rising; the last is infinite
    at_most: NDArray[np.int64]  # (features, 256): the rows in each bin or a lower one


def make_bins(rows: Rows, threads: int) -> Bins:
    """Bins each feature by the quantiles of a sample."""
    edges = _all_edges(rows.sample(), threads)
    codes = np.empty((rows.width, len(rows)), np.uint8)
    for span in rows.spans():
        core.assign_bins(rows.read(span), edges, codes, span.start, threads)
    return Bins(codes, edges, core.count_bins(codes, threads))


def _all_edges(sample: NDArray[np.float32], threads: int) -> NDArray[np.float32]:
    bands = [sample[:, left : left + 64] for left in range(0, sample.shape[1], 64)]
    if threads == 1 or sample.size < 2**20:
        return np.concatenate(list(map(_edges, bands)))
    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(_edges, bands)))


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
