"""What the pipeline asks of a detector and a descriptor. Both must pickle, to be sent to workers.

A detector finds the faces in a picture. A descriptor turns the crop of one face into an embedding:
a vector that lies close to the embeddings of the same person's other faces.
"""

from typing import NamedTuple, Protocol

from numpy.typing import NDArray

from facemil.tracks import Space


class Faces(NamedTuple):
    """The faces in one picture, in its pixels. Left and right are as the viewer sees them."""

    boxes: NDArray  # (n, 4): x, y, width, height
    landmarks: NDArray  # (n, 5, 2): left eye, right eye, nose, left and right corner of the mouth
    scores: NDArray  # (n,), 0 to 1


class Detector(Protocol):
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
