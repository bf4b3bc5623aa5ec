"""Geometry of (x, y, width, height) boxes."""

import numpy as np
from numpy.typing import NDArray


def intersections(first: NDArray, second: NDArray) -> NDArray:
    """(n, m): the area that each box of `first` shares with each of `second`."""
    near = np.maximum(first[:, None, :2], second[None, :, :2])
    far = np.minimum((first[:, :2] + first[:, 2:])[:, None], (second[:, :2] + second[:, 2:])[None])
    sides = np.maximum(far - near, 0)
    return sides[..., 0] * sides[..., 1]


def suppress(boxes: NDArray, scores: NDArray, overlap: float, *, nested: bool = False) -> NDArray:
    """Non-maximum suppression: the indices, best first, of the boxes that no better kept box overlaps.

    Overlap is intersection over union or, with `nested`, over the smaller box.
    """
    areas = boxes[:, 2] * boxes[:, 3]
    rest, kept = np.argsort(-scores, kind="stable"), []
    while rest.size:
        best, rest = rest[0], rest[1:]
        kept.append(best)
        shared = intersections(boxes[best, None], boxes[rest])[0]
        whole = np.minimum(areas[best], areas[rest]) if nested else areas[best] + areas[rest] - shared
        rest = rest[shared <= overlap * whole]
    return np.array(kept, np.int64)


def squares(boxes: NDArray) -> NDArray:
    """Each box grown about its centre to a square."""
    side = boxes[:, 2:].max(axis=1, keepdims=True)
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - side) / 2, side, side])
