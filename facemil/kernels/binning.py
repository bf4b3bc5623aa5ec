"""Features as bin numbers of one byte, which is what the search for stumps reads.

The caller's table may be too large to copy, so `Rows` reads it a few megabytes at a time.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil._native import core
from facemil.errors import InputError

_N_BINS = 256
# The bins narrow toward both ends, where the few instances that decide a bag's label stand out.
_QUANTILES = (1 - np.cos(np.pi * np.arange(1, _N_BINS) / _N_BINS)) / 2
_SAMPLE_ROWS = 4096  # from which the quantiles are taken
_FAR_DEVIATIONS = 256  # a feature that is nearer to 0 than this keeps 16 of float32's bits for its spread
_CHUNK_VALUES = 2**20  # that are read at a time
_TASK_FEATURES = 64  # whose edges one thread finds at a time


class Rows:
    """The rows of several arrays, end to end. They are read as float32, and must then be finite.

    Parameters
    ----------
    blocks : sequence of 2-D arrays of real numbers
        They have the same number of columns, and are not copied.
    name : str
        What an error message calls them.
    origin : float64 array of shape (n_features,), optional
        It is subtracted from each row before the rounding to float32. See `find_origin`.

    Attributes
    ----------
    width : int
        The number of features.
    offsets : int64 array of shape (n_blocks + 1,)
        Each block's first row, and then the number of rows.
    """

    def __init__(self, blocks: Sequence[NDArray], name: str, origin: NDArray | None = None) -> None:
        self.blocks, self.name = blocks, name
        self.offsets = offsets_of([len(block) for block in blocks])
        self.width: int = blocks[0].shape[1]
        self.origin = np.zeros(self.width) if origin is None else origin

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def chunks(self, count: int | None = None) -> Iterator[slice]:
        """Slices of a size to read at a time. They cover all rows, or else a list of `count` row numbers."""
        count = len(self) if count is None else count
        step = max(_CHUNK_VALUES // self.width, 64)
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def read(self, chunk: slice) -> NDArray[np.float32]:
        """The rows of a slice."""
        first, last = np.searchsorted(self.offsets, [chunk.start, chunk.stop - 1], "right") - 1
        parts = list(self.blocks[first : last + 1])
        parts[-1] = parts[-1][: chunk.stop - self.offsets[last]]
        parts[0] = parts[0][chunk.start - self.offsets[first] :]
        return self._join(parts)

    def take(self, rows: NDArray) -> NDArray[np.float32]:
        """The rows with these numbers."""
        return self._join(self._parts(rows))

    def sample(self) -> NDArray[np.float32]:
        """Enough rows for statistics. They are drawn at random, but are the same on every call."""
        return self.take(self._sampled_rows())

    def find_origin(self) -> NDArray[np.float64]:
        """For each feature, its median if float32 keeps more of its values apart from there, else 0.

        A Unix time is such a feature: float32 rounds it to about two minutes.
        """
        origin = np.zeros(self.width)
        if all(np.can_cast(dtype, np.float32) for dtype in {block.dtype for block in self.blocks}):
            return origin
        sampled = self._sampled_rows()
        with np.errstate(all="ignore"):  # values that are not finite are refused when they are read
            few = np.concatenate(self._parts(sampled[:: len(sampled) // 64 + 1]), dtype=np.float64)
            median = np.median(few, axis=0)
            is_far = abs(median) > _FAR_DEVIATIONS * np.median(abs(few - median), axis=0)
            if not is_far.any():
                return origin
            values = np.concatenate([part[:, is_far] for part in self._parts(sampled)], dtype=np.float64)
            helps = _count_distinct(values - median[is_far]) > _count_distinct(values)
        origin[is_far] = np.where(helps, median[is_far], 0)
        return origin

    def _sampled_rows(self) -> NDArray:
        return np.sort(
            np.random.default_rng(0).choice(len(self), min(len(self), _SAMPLE_ROWS), replace=False)
        )

    def _parts(self, rows: NDArray) -> list[NDArray]:
        """The rows with these numbers, in one or more arrays of their own type."""
        if len(self.blocks) == 1:
            return [self.blocks[0][rows]]
        block_numbers = np.searchsorted(self.offsets, rows, "right") - 1
        rows_in_block = rows - self.offsets[block_numbers]
        places = zip(block_numbers.tolist(), rows_in_block.tolist(), strict=True)
        return [self.blocks[block][row : row + 1] for block, row in places]

    def _join(self, parts: list[NDArray]) -> NDArray[np.float32]:
        with np.errstate(over="ignore", under="ignore"):
            if self.origin.any():
                parts = [np.concatenate(parts, dtype=np.float64) - self.origin]
            joined = np.concatenate(parts, dtype=np.float32) if len(parts) > 1 else parts[0]
            joined = np.require(joined, np.float32, "A")
        if not np.isfinite(joined).all():
            raise InputError(f"{self.name} must not hold NaN, infinity or a number too large for float32")
        return joined


def _count_distinct(values: NDArray) -> NDArray:
    """How many different values each column has as float32."""
    ordered = np.sort(values.astype(np.float32), axis=0)
    return 1 + np.count_nonzero(ordered[1:] != ordered[:-1], axis=0)


@dataclass(frozen=True, eq=False)
class Bins:
    """A table of binned features.

    Attributes
    ----------
    codes : uint8 array of shape (n_features, n_rows)
        Each value's bin, which is the number of its feature's edges that lie below it.
    edges : float32 array of shape (n_features, 256)
        The upper edge of each bin. They rise, and the last is infinite.
    cumulative_counts : int64 array of shape (n_features, 256)
        The number of rows in each bin or a lower one.
    """

    codes: NDArray[np.uint8]
    edges: NDArray[np.float32]
    cumulative_counts: NDArray[np.int64]

    @property
    def n_features(self) -> int:
        return self.codes.shape[0]

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    def first_features(self, count: int) -> "Bins":
        """The bins of only the first `count` features. Nothing is copied."""
        return Bins(self.codes[:count], self.edges[:count], self.cumulative_counts[:count])


def make_bins(rows: Rows, n_threads: int) -> Bins:
    """Bin each feature of `rows` by the quantiles of a sample."""
    edges = _find_edges_in_parallel(rows.sample(), n_threads)
    codes = np.empty((rows.width, len(rows)), np.uint8)
    for chunk in rows.chunks():
        core.assign_bins(rows.read(chunk), edges, codes, chunk.start, n_threads)
    return Bins(codes, edges, core.count_bins(codes, n_threads))


def _find_edges_in_parallel(sample: NDArray[np.float32], n_threads: int) -> NDArray[np.float32]:
    firsts = range(0, sample.shape[1], _TASK_FEATURES)
    tasks = [sample[:, first : first + _TASK_FEATURES] for first in firsts]
    if n_threads == 1 or sample.size < _CHUNK_VALUES:
        return np.concatenate([_find_edges(task) for task in tasks])
    with ThreadPoolExecutor(n_threads) as pool:
        return np.concatenate(list(pool.map(_find_edges, tasks)))


def _find_edges(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """The edges of each column of `sample`. Each lies half way between two neighbouring values."""
    ordered = np.array(sample.T, order="C")
    ordered.sort()
    last_rank = len(sample) - 1
    ranks = (_QUANTILES * last_rank).astype(np.intp)
    lower, upper = ordered[:, ranks], ordered[:, np.minimum(ranks + 1, last_rank)]
    edges = np.full((len(ordered), _N_BINS), np.inf, np.float32)
    with np.errstate(over="ignore", under="ignore"):
        middle = lower / 2 + upper / 2
        # Between two neighbouring floats, rounding may put the middle on the upper one.
        rounded_up = (middle >= upper) & (lower < upper)
        # In the lower half, an edge on a repeated value also moves just under it. That draws a common value
        # toward the middle bin, so that the coarse scan can split it from rare values on either side.
        on_low_repeat = (middle >= upper) & (_QUANTILES < 0.5)
        edges[:, :-1] = np.nextafter(middle, -np.inf, out=middle, where=rounded_up | on_low_repeat)
    return edges
