"""The geometry between a detector and a descriptor: from boxes and landmarks to an aligned crop.

A box is (x, y, width, height). A matrix is an affine map of shape (2, 3), as OpenCV uses.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.errors import InputError
from facemil.faces.protocols import Descriptor, Detector, check_rgb

# A photograph is searched at each of these longer sides in turn, in pixels, until a face is found.
PHOTO_SIDES = (320, 640, 1280)


def non_maximum_suppression(boxes: NDArray, scores: NDArray, max_overlap: float) -> NDArray:
    """The indices of the boxes to keep, best first, from `boxes` (n, 4) with `scores` (n,).

    A box is dropped when its intersection over union with a better, kept box is above `max_overlap`.
    """
    return np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, max_overlap), np.int64)


def similarity(source: NDArray, target: NDArray) -> NDArray:
    """The matrix of the rotation, scale and shift that take `source` (n, 2) nearest to `target` (n, 2)."""
    # With points as complex numbers, this is the least-squares fit of target = factor * source + shift.
    source_points = source @ [1, 1j]
    target_points = target @ [1, 1j]
    centred = source_points - source_points.mean()
    factor = np.vdot(centred, target_points) / np.vdot(centred, centred)
    shift = target_points.mean() - factor * source_points.mean()
    return np.array([[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]])


def box_matrix(box: NDArray, size: int) -> NDArray:
    """The matrix that takes the pixels of a square crop, `size` on a side, to those of `box`."""
    x, y, width, height = box[:4]
    x_scale = width / size
    y_scale = height / size
    # Coordinates refer to the centres of pixels, as in cv2.resize.
    x_shift = x + (x_scale - 1) / 2
    y_shift = y + (y_scale - 1) / 2
    return np.array([[x_scale, 0, x_shift], [0, y_scale, y_shift]], np.float64)


def crop_matrix(descriptor: Descriptor, box: NDArray, landmarks: NDArray) -> NDArray:
    """The matrix from the descriptor's crop to the picture, given `box` (4,) and `landmarks` (5, 2)."""
    if descriptor.template is None:
        return box_matrix(box, descriptor.size)
    # The error is minimised in the crop, as when the networks were trained. The reverse fit would zoom in
    # on a turned face.
    return cv2.invertAffineTransform(similarity(landmarks, descriptor.template))


def crop(picture: NDArray, matrix: NDArray, size: int) -> NDArray:
    """The (size, size) crop of `picture` whose pixels `matrix` takes to the picture's."""
    return cv2.warpAffine(picture, matrix, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def describe_photo(rgb: NDArray, detector: Detector, descriptor: Descriptor) -> NDArray | None:
    """The embedding (dim,) of the main face in a photograph, or None if it shows no face.

    `rgb` is (height, width, 3) uint8, of any size. The main face is the largest of the clear ones.
    """
    check_rgb(rgb, "a photograph")
    if not hasattr(detector, "detect") or not hasattr(descriptor, "describe"):
        raise InputError("describe_photo needs a detector and then a descriptor, as choose_models gives them")
    longer_side = max(rgb.shape[:2])
    for side in PHOTO_SIDES:
        searched = _resized(rgb, side / longer_side)
        face = _main_face(searched, detector, margin=side // 8)
        if face is not None:
            box, landmarks = face
            # Crop from a copy in which the face is about the crop's size: it is sharp, and not aliased.
            zoom = min(descriptor.size / box[3], len(rgb) / len(searched))
            picture = _resized(rgb, zoom * len(searched) / len(rgb))
            matrix = crop_matrix(descriptor, box * zoom, landmarks * zoom)
            return descriptor.describe(crop(picture, matrix, descriptor.size)[None])[0]
        if side >= longer_side:
            break
    return None


def _main_face(picture: NDArray, detector: Detector, margin: int) -> tuple[NDArray, NDArray] | None:
    """A box and its landmarks. The margin is added because detectors miss a face that fills the picture."""
    faces = detector.detect(np.pad(picture, [(margin, margin), (margin, margin), (0, 0)]))
    if not len(faces.scores):
        return None
    heights = faces.boxes[:, 3]
    main = np.argmax(heights * faces.scores**4)
    return faces.boxes[main] - [margin, margin, 0, 0], faces.landmarks[main] - margin


def _resized(picture: NDArray, factor: float) -> NDArray:
    height, width = (max(1, round(side * factor)) for side in picture.shape[:2])
    method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
    return cv2.resize(picture, (width, height), interpolation=method)
