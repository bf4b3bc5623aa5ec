"""What the pipeline asks of a detector and a descriptor. Both must pickle, to be sent to workers.

A detector finds the faces in a picture. A descriptor turns the crop of one face into an embedding:
a vector that lies close to the embeddings of the same person's other faces.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from facemil.errors import InputError
from facemil.tracks import Space


class Faces(NamedTuple):
    """The faces in one picture, in its pixels. Left and right are as the viewer sees them."""

    boxes: NDArray  # (n, 4): x, y, width, height
    landmarks: NDArray  # (n, 5, 2): left eye, right eye, nose, left and right corner of the mouth
    scores: NDArray  # (n,), 0 to 1


class Detector(Protocol):
    """It may also have a `track_score`, 0.7 by default: a track is kept if one detection scores this much."""

    @property
    def name(self) -> str:
        """Changes whenever the results would: stored tracks are keyed by it."""

    def detect(self, picture: NDArray) -> Faces:
        """The faces in a (height, width, 3) uint8 RGB picture."""


class Descriptor(Protocol):
    @property
    def space(self) -> Space:
        """What the embeddings mean. Its name changes whenever the results would."""

    @property
    def size(self) -> int:
        """The side of the square crops that it reads."""

    @property
    def template(self) -> NDArray | None:
        """(5, 2): where the landmarks belong in a crop. With None, a crop is the detector's box."""

    def describe(self, crops: NDArray) -> NDArray:
        """(n, dim) float32 embeddings for (n, size, size, 3) uint8 RGB crops."""


def check_rgb(value: object, name: str, shape: tuple[int | str, ...] = ("height", "width", 3)) -> None:
    """Raise InputError unless `value` is a uint8 array of `shape`, in which a word stands for any length."""
    wanted = f"{name} must be a uint8 RGB array of shape ({', '.join(map(str, shape))})"
    if not isinstance(value, np.ndarray):
        raise InputError(f"{wanted}, not {type(value).__name__}")
    lengths_fit = all(
        isinstance(want, str) or want == got for want, got in zip(shape, value.shape, strict=False)
    )
    has_pixels = all(value.shape[-3:])
    if value.dtype != np.uint8 or value.ndim != len(shape) or not lengths_fit or not has_pixels:
        raise InputError(f"{wanted}, not {value.dtype} of shape {value.shape}")


def checked_crops(crops: NDArray | list[NDArray], size: int) -> NDArray:
    """`crops` as one (n, size, size, 3) uint8 array. Raises InputError if they are anything else."""
    shape = (size, size, 3)
    if isinstance(crops, list | tuple):
        for crop in crops:
            check_rgb(crop, "a crop", shape)
        crops = np.array(crops, np.uint8).reshape(-1, *shape)
    check_rgb(crops, "the crops", ("n", *shape))
    return crops
