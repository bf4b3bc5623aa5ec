"""From a detection to the crop that a descriptor reads."""

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.errors import InputError
from facemil.faces.protocols import Descriptor, Detector

PHOTO_SIDES = (320, 640, 1280)


def similarity(source: NDArray, target: NDArray) -> NDArray:
    """(2, 3): the rotation, scale and shift that takes (n, 2) `source` nearest to `target`."""
    start, finish = source @ [1, 1j], target @ [1, 1j]
    centred = start - start.mean()
    turn = np.vdot(centred, finish) / np.vdot(centred, centred)
    shift = finish.mean() - turn * start.mean()
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])


def box_matrix(box: NDArray, size: int) -> NDArray:
    """(2, 3): takes the pixels of a square crop to those of an (x, y, width, height) box."""
    across, down = box[2] / size, box[3] / size
    return np.array([[across, 0, box[0] + (across - 1) / 2], [0, down, box[1] + (down - 1) / 2]], np.float64)


def crop_matrix(descriptor: Descriptor, box: NDArray, landmarks: NDArray) -> NDArray:
    """(2, 3): takes the pixels of the descriptor's crop to those of the picture."""
    if descriptor.template is None:
        return box_matrix(box, descriptor.size)
    # The error is minimised in the crop, as when the networks were trained; the reverse fit zooms in on
    # a turned face.
    return cv2.invertAffineTransform(similarity(landmarks, descriptor.template))


def crop(picture: NDArray, matrix: NDArray, size: int) -> NDArray:
    """The square crop whose pixels `matrix` takes to the picture's."""
    return cv2.warpAffine(picture, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def describe_photo(rgb: NDArray, detector: Detector, descriptor: Descriptor) -> NDArray | None:
    """(dim,): the descriptor of the main face in a photograph of any size, or None if there is no face."""
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise InputError(f"a photograph must be (height, width, 3) uint8, not {rgb.shape} {rgb.dtype}")
    for side in PHOTO_SIDES:
        small = _scaled(rgb, side / max(rgb.shape[:2]))
        # Detectors miss a face that fills the picture.
        margin = side // 8
        faces = detector.detect(np.pad(small, [(margin, margin), (margin, margin), (0, 0)]))
        if len(faces.scores):
            main = np.argmax(faces.boxes[:, 3] * faces.scores**4)
            box, landmarks = faces.boxes[main] - [margin, margin, 0, 0], faces.landmarks[main] - margin
            # Crop from a copy in which the face is about the crop's size: sharp, and not aliased.
            zoom = min(descriptor.size / box[3], len(rgb) / len(small))
            picture = _scaled(rgb, zoom * len(small) / len(rgb))
            matrix = crop_matrix(descriptor, box * zoom, landmarks * zoom)
            return descriptor.describe(crop(picture, matrix, descriptor.size)[None])[0]
        if side >= max(rgb.shape[:2]):
            break
    return None


def _scaled(picture: NDArray, factor: float) -> NDArray:
    height, width = (max(1, round(side * factor)) for side in picture.shape[:2])
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(picture, (width, height), interpolation=method)
