"""The Viola-Jones frontal face detector, which the 2006 paper uses."""

from dataclasses import dataclass
from pathlib import Path
from threading import local
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.errors import ModelError
from facemil.faces.mtcnn import MTCNN
from facemil.faces.protocols import Faces, check_rgb

CASCADE = "haarcascade_frontalface_alt2.xml"

_thread = local()  # each thread has its own cascade, which keeps the picture that it is searching


def contrib(name: str) -> Any:
    """A part of OpenCV that only its contrib build has. Any other build installed later overwrites it."""
    if not hasattr(cv2, name):
        raise ModelError(
            f"this OpenCV has no cv2.{name}, which the papers' method needs: uninstall every opencv-* "
            "package, then pip install opencv-contrib-python-headless"
        )
    return getattr(cv2, name)


@dataclass(frozen=True)
class ViolaJones:
    """The cascade alone decides what is a face. MTCNN's last network adds the landmarks and the score."""

    min_size: int = 24  # pixels: the smallest face to look for
    scale_step: float = 1.2  # the ratio between one window size and the next
    neighbours: int = 1  # other windows that must agree; few, because the tracker drops lone detections

    @property
    def name(self) -> str:
        return f"viola-jones({self.min_size},{self.scale_step:g},{self.neighbours})"

    def detect(self, picture: NDArray) -> Faces:
        """The faces in a (height, width, 3) uint8 RGB picture, from left to right."""
        check_rgb(picture, "a picture")
        if not hasattr(_thread, "cascade"):
            path = Path(contrib("data").haarcascades, CASCADE)
            _thread.cascade = contrib("CascadeClassifier")(str(path))
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        found = _thread.cascade.detectMultiScale(
            grey, self.scale_step, self.neighbours, minSize=(self.min_size, self.min_size)
        )
        # Sorted, because OpenCV's order depends on its threads.
        boxes = np.unique(np.reshape(found, (-1, 4)), axis=0).astype(np.float32)
        return MTCNN().refine(picture, boxes)._replace(boxes=boxes)
