import os
from pathlib import Path

import cv2
import numpy as np
import pytest

from facemil.demo import photo_folder


@pytest.fixture(scope="session")
def photograph():
    """(person, number) -> a 92x112 RGB photograph from ORL (AT&T Laboratories Cambridge)."""
    return lambda person, number: cv2.imread(photo_folder() / f"s{person}" / f"{number}.pgm")


@pytest.fixture(scope="session")
def group(photograph):
    """A picture with three faces of different sizes, and the centre of each from left to right."""
    picture, centres = np.full((250, 420, 3), 60, np.uint8), []
    for person, left, top, zoom in [(22, 20, 30, 0.6), (26, 110, 90, 1), (35, 240, 40, 1.6)]:
        face = cv2.resize(photograph(person, 1), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        picture[top : top + face.shape[0], left : left + face.shape[1]] = face
        centres.append((left + 46 * zoom, top + 63 * zoom))
    return picture, np.array(centres)


@pytest.fixture(scope="session")
def model_folder():
    if "FACEMIL_EVAL_DATA" not in os.environ:
        pytest.skip("YuNet and SFace are tested only where FACEMIL_EVAL_DATA holds their files")
    return Path(os.environ["FACEMIL_EVAL_DATA"]) / "data" / "models"
