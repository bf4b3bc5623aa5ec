"""The papers' embeddings, made of pixels and needing no network."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.tracks import Space

SIDE = 50  # pixels, of an aligned face
SIGMA = 1.5  # pixels: the blur that gives the local brightness
DARKEST = 8.0  # grey levels: the floor under Eq. 4's divisor
FEATHER = 4.0  # pixels: the width of the mask's soft edge, from Eq. 5
OUTLINE = (24.5, 25.5, 17, 23)  # an ellipse stands for the mean face outline: its centre and half axes
WARP_SPREAD = np.array([0.04, 0.04, 1.0])  # of an affine warp's linear part, and its shift in pixels
LANDMARKS = np.array([(15, 18), (34, 18), (24.5, 28), (17, 37.5), (32, 37.5)])
# The corners of the eyes, the bridge, the nose's tip and wings, the mouth's corners and middle, the brows.
POINTS = np.array(
    [
        *((11, 18), (19, 18), (30, 18), (38, 18), (24, 18)),
        *((21, 28), (25, 28), (28, 28), (17, 38), (32, 38), (25, 38), (14, 12), (35, 12)),
    ]
)
PATCH_RADIUS = 5  # pixels
PARTS = (("quotient", 0, SIDE**2), ("patches", SIDE**2, SIDE**2 + 1053))


def self_quotient(grey: NDArray) -> NDArray:
    """Eqs. 2-4 (2006): a picture's detail over its local brightness."""
    picture = grey.astype(np.float32)
    low = cv2.GaussianBlur(picture, (0, 0), SIGMA)
    return (picture - low) / np.maximum(low, DARKEST)


@cache
def feathered_mask() -> NDArray:
    """Eq. 5 (2006), (50, 50): the face's outline convolved with exp(-(r / 4)^2)."""
    y, x = np.indices((SIDE, SIDE))
    outline = np.hypot((x - OUTLINE[0]) / OUTLINE[2], (y - OUTLINE[1]) / OUTLINE[3]) <= 1
    mask = cv2.GaussianBlur(
        outline.astype(np.float32), (0, 0), FEATHER / 2**0.5, borderType=cv2.BORDER_CONSTANT
    )
    mask.flags.writeable = False
    return mask


def repopulate(faces: NDArray, count: int, random: np.random.Generator) -> NDArray:
    """(n, 2500) `faces`, and after them `count` more: random ones under small random affine warps."""
    warps = np.eye(2, 3) + random.normal(size=(count, 2, 3)) * WARP_SPREAD
    warps[:, :, 2] += (SIDE - 1) / 2 * (1 - warps[:, :, :2].sum(axis=2))  # about the centre
    drawn = faces[random.integers(len(faces), size=count)].reshape(count, SIDE, SIDE)
    warped = [
        cv2.warpAffine(face, warp, (SIDE, SIDE)).ravel() for face, warp in zip(drawn, warps, strict=True)
    ]
    return np.vstack([faces, *warped])


def masked_quotient(face: NDArray) -> NDArray:
    """Eq. 6 (2006), (2500,): the self-quotient image of a (50, 50) face, with the background faded out."""
    return (self_quotient(face) * feathered_mask()).ravel()


def pixel_patches(face: NDArray) -> NDArray:
    """The 2011 embedding, (1053,): a disc at each point of a (50, 50) face, with mean 0 and variance 1."""
    y, x = np.indices((2 * PATCH_RADIUS + 1,) * 2) - PATCH_RADIUS
    disc = np.hypot(x, y) <= PATCH_RADIUS
    discs = face[POINTS[:, 1:] + y[disc], POINTS[:, :1] + x[disc]].astype(np.float32)
    discs -= discs.mean(axis=1, keepdims=True)
    # One grey level more keeps the noise of a flat patch small.
    return (discs / (discs.std(axis=1, keepdims=True) + 1)).ravel()


@dataclass(frozen=True)
class Pixels:
    """Both papers' embeddings of an aligned face, side by side: `masked_quotient`, then `pixel_patches`."""

    space: ClassVar[Space] = Space("quotient-and-patches-1", parts=PARTS)
    size: ClassVar[int] = 2 * SIDE  # halved by averaging, since a large face would alias
    template: ClassVar[NDArray] = 2 * LANDMARKS + 0.5

    def describe(self, crops: NDArray) -> NDArray:
        """(n, 3553) float32 embeddings for (n, 100, 100, 3) uint8 RGB crops."""
        faces = [cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), (SIDE, SIDE)) for crop in crops]
        return np.array([np.r_[masked_quotient(face), pixel_patches(face)] for face in faces], np.float32)


def quotients(features: NDArray) -> NDArray:
    """The 2006 paper's columns of what `Pixels` gives."""
    return features[:, : SIDE**2]


def patches(features: NDArray) -> NDArray:
    """The 2011 paper's columns of what `Pixels` gives."""
    return features[:, SIDE**2 :]
