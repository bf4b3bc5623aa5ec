"""What is kept of a face besides its descriptor: how good it is, the clothes below it, a portrait."""

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.faces.align import box_matrix
from facemil.video.frame import Frame

SHARP_SIZE = 32  # pixels: at this height a face is worth half of a large one
TORSO_SIDE = 16
PORTRAIT_SIDE = 96
OPPONENTS = np.array([[0.299, 0.587, 0.114], [0.41, -0.49, 0.08], [0.16, 0.41, -0.57]])  # near CIE L, a and b
LIGHTNESS = np.array([10, 50, 110, 200])  # bin centres, closer where most clothes are: dark and dull
CHROMA = np.array([-22, -7, 0, 7, 22])
CLOTHING_BINS = len(LIGHTNESS) * len(CHROMA) ** 2


def face_quality(box: NDArray, landmarks: NDArray, score: float) -> float:
    """0 to 1: how far a descriptor can be trusted, from the face's size, turn and score."""
    eyes, mouth = landmarks[:2].mean(axis=0), landmarks[3:].mean(axis=0)
    frontal = np.hypot(*(landmarks[1] - landmarks[0])) / max(np.hypot(*(mouth - eyes)), 1e-6)
    size = box[3] ** 2 / (box[3] ** 2 + SHARP_SIZE**2)
    return float(size * min(1, 0.3 + 0.8 * frontal) * score)


def torso(frame: Frame, box: NDArray) -> NDArray:
    """(pixels, 3) RGB: those of the chest below a face that are in the picture."""
    size = box[3]
    chest = np.array([box[0] + box[2] / 2 - 0.65 * size, box[1] + 1.3 * size, 1.3 * size, 1.5 * size])
    near, far = np.maximum(chest[:2], 0), np.minimum(chest[:2] + chest[2:], (frame.width, frame.height))
    columns, rows = np.rint(TORSO_SIDE * (far - near) / chest[2:]).astype(int).tolist()
    if min(columns, rows) < TORSO_SIDE / 4:
        return np.zeros((0, 3), np.uint8)
    return frame.crop(box_matrix(np.r_[near, chest[2:]], TORSO_SIDE), (columns, rows)).reshape(-1, 3)


def clothing(pixels: NDArray) -> NDArray:
    """The root of a soft colour histogram, so that a dot product is the Bhattacharyya coefficient."""
    if not len(pixels):
        return np.zeros(CLOTHING_BINS, np.float32)
    light, red, yellow = (
        np.column_stack([np.interp(values, centres, one) for one in np.eye(len(centres))])
        for values, centres in zip(OPPONENTS @ pixels.T, (LIGHTNESS, CHROMA, CHROMA), strict=True)
    )
    counts = light.T @ (red[:, :, None] * yellow[:, None]).reshape(len(pixels), -1)
    return np.sqrt(counts.ravel() / len(pixels)).astype(np.float32)


def sketch(crop: NDArray) -> NDArray:
    """A small unit vector of a crop's light and shade, to tell whether two crops show the same picture."""
    small = cv2.resize(cv2.resize(crop[..., 1], (64, 64)), (16, 16), interpolation=cv2.INTER_AREA).ravel()
    small = small - small.mean()
    return small / max(np.linalg.norm(small), 1.0)


def portrait(frame: Frame, box: NDArray) -> NDArray:
    side = 1.35 * box[2:].max()
    square = np.r_[box[:2] + (box[2:] - side) / 2, side, side]
    return frame.crop(box_matrix(square, PORTRAIT_SIDE), (PORTRAIT_SIDE, PORTRAIT_SIDE))


def jpeg(rgb: NDArray) -> NDArray:
    _, content = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])
    return content.ravel()
