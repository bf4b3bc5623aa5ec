"""A frame reduced to what shot finding needs, and the ways to compare two of them."""

from functools import cached_property
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from facemil.kernels import edge_change_ratio
from facemil.video import _pixels
from facemil.video.frame import Frame

SIZE = 128, 72  # whatever the frame's shape
EDGE_STRENGTH = 2.5  # times the picture's own mean gradient, so that dark scenes have edges too
EDGE_RADIUS = 1
BLACK = 24  # luma
STEADY = 0.15  # a change so small, by a cheap measure, that the dearer ones need not be taken


class Thumb:
    """`starts` and `blended` are the verdicts, which shot finding fills in."""

    blank: bool
    black: bool

    def __init__(self, frame: Frame, previous: "Thumb | None") -> None:
        self.time = frame.time
        self._grey = frame.thumbnail(*SIZE)
        self.half = _halved(self._grey)
        self.quarter = _halved(self.half)
        self.bars = _pixels.bars(self.half, BLACK)
        self.level, self.contrast = _pixels.moments(self.half)

        # It takes more to stop being blank than to start, so that a nearly black scene does not flicker.
        slack = 1.5 if previous and previous.blank else 1
        self.blank = self.contrast < 2 * slack and bool(self.edges.mean() / 255 < 0.005 * slack)
        self.black = self.blank and self.level < BLACK + (4 if previous and previous.black else 0)
        self.colour = frame.rgb(16).mean((0, 1)) if self.blank else None
        self.step = change(previous, self) if previous else 0.0
        self.starts = self.blended = False

    @cached_property
    def edges(self) -> NDArray:
        return _pixels.canny(self._grey, EDGE_STRENGTH)


def change_ratio(first: Thumb, second: Thumb) -> float:
    """The edge change ratio (Arandjelović and Cipolla 2006, Eq. 1) inside any black bars that both have."""
    inside = _inside(first, second, 2)
    return edge_change_ratio(first.edges[inside], second.edges[inside], EDGE_RADIUS, n_threads=1)


def drift(first: Thumb, second: Thumb) -> float:
    """The plain difference, which costs next to nothing: about 1 for unrelated views."""
    inside = _inside(first, second, 1)
    return _pixels.drift(first.half[inside], second.half[inside])


def mismatch(first: Thumb, second: Thumb) -> float:
    """What neither motion nor a change of light explains: 0 for the same view, about 1 for unrelated ones."""
    inside = _inside(first, second, 1)
    one, other = first.half[inside], second.half[inside]
    return min((_pixels.mismatch(one, other) + _pixels.mismatch(other, one)) / 2, 1.0)


def change(first: Thumb, second: Thumb) -> float:
    """From 0 to 1. Edges change at a cut but also in fast motion, which `mismatch` discounts."""
    if first.colour is not None and second.colour is not None:
        return min(float(np.abs(first.colour - second.colour).max()) / 64, 1.0)
    if first.blank or second.blank:
        return min(abs(first.contrast - second.contrast) / 8, 1.0)
    if (rough := drift(first, second)) < STEADY:
        return rough / 2  # about what the measures below come to
    ratio = change_ratio(first, second)
    return ratio if ratio < STEADY else sqrt(ratio * mismatch(first, second))


def blend(first: Thumb, middle: Thumb, last: Thumb) -> tuple[float, float]:
    """`middle` as a mix of the others: the share of `last`, and the error over their distance."""
    return _pixels.blend(first.quarter, middle.quarter, last.quarter)


def _halved(picture: NDArray) -> NDArray:
    half = np.empty((picture.shape[0] // 2, picture.shape[1] // 2), np.uint8)
    _pixels.halve(picture, half)
    return half


def _inside(first: Thumb, second: Thumb, scale: int) -> tuple[slice, slice]:
    """The part within the bars, and clear of their own edge, at `scale` times the size of `half`."""
    rows, columns = min(first.bars[0], second.bars[0]), min(first.bars[1], second.bars[1])
    rows, columns = rows and scale * (rows + 1), columns and scale * (columns + 1)
    return slice(rows, -rows or None), slice(columns, -columns or None)
