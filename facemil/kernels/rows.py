"""A table of features that may be too large to copy, read a few megabytes at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil.errors import InputError

_CHUNK_VALUES = 1 << 20
_SAMPLE_ROWS = 4096


class Rows:
    """The rows of `blocks`, end to end: 2-D arrays of real numbers, all as wide."""

    def __init__(self, blocks: Sequence[NDArray], name: str) -> None:
        self.blocks, self.name = blocks, name
        self.offsets = offsets_of(list(map(len, blocks)))
        self.width: int = blocks[0].shape[1]

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def spans(self, count: int | None = None) -> Iterator[slice]:
        """All the rows, or `count` places in a list of them, in runs of a size to work on."""
        count, step = len(self) if count is None else count, max(_CHUNK_VALUES // self.width, 64)
        return (slice(first, min(first + step, count)) for first in range(0, count, step))

    def sample(self) -> NDArray[np.float32]:
        """Enough rows for statistics: the same on every call, and in step with no period in the data."""
        chosen = np.random.default_rng(0).choice(len(self), min(len(self), _SAMPLE_ROWS), replace=False)
        return self.take(np.sort(chosen))

    def read(self, span: slice) -> NDArray[np.float32]:
        first, last = np.searchsorted(self.offsets, [span.start, span.stop - 1], "right") - 1
        parts = list(self.blocks[first : last + 1])
        parts[-1] = parts[-1][: span.stop - self.offsets[last]]
        parts[0] = parts[0][span.start - self.offsets[first] :]
        return self._joined(parts)

    def take(self, rows: NDArray) -> NDArray[np.float32]:
        if len(self.blocks) == 1:
            return self._joined([self.blocks[0][rows]])
        owners = np.searchsorted(self.offsets, rows, "right") - 1
        places = zip(owners.tolist(), (rows - self.offsets[owners]).tolist(), strict=True)
        return self._joined([self.blocks[owner][row : row + 1] for owner, row in places])

    def _joined(self, parts: list[NDArray]) -> NDArray[np.float32]:
        with np.errstate(over="ignore", under="ignore"):
            joined = np.concatenate(parts, dtype=np.float32) if len(parts) > 1 else parts[0]
            joined = np.require(joined, np.float32, "A")
        if not np.isfinite(joined).all():
            raise InputError(f"{self.name} must not hold NaN, infinity or a number too large for float32")
        return joined
