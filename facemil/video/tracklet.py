"""What every tracker shares: its protocol, the call to the detector, and the tracklet that it builds.

A tracklet is a track while it is being made. It holds where the face went (`Position`) and a few
pictures of it (`FaceSample`). `describe.py` turns a finished one into tracks.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.errors import InputError, VideoError
from facemil.faces.align import box_matrix, crop_matrix
from facemil.faces.protocols import Descriptor, Detector, Faces
from facemil.video.frame import Frame

MAX_FACES = 1000  # in one frame
BLACK_LEVEL = 16  # of luma, in most video


@dataclass(frozen=True)
class SampleParams:
    """How faces are detected and sampled. The values were chosen by trial, and are not fitted."""

    detection_side: int = 640  # pixels: the longer side of the picture that the detector sees, at most
    half_quality_height: int = 32  # pixels: a face of this height has half the quality of a large one
    profile_quality: float = 0.3  # the quality of a face in profile, as a share of a frontal one's
    frontal_gain: float = 0.8  # quality gained for each unit of eye distance over eye-to-mouth distance
    min_novelty: float = 0.06  # two crops whose correlation is within this of 1 show the same picture
    torso_top: float = 1.3  # face heights from the top of the face down to the chest
    torso_width: float = 1.3  # face heights
    torso_height: float = 1.5  # face heights
    torso_side: int = 16  # pixels across the crop of the chest
    body_top: float = -0.6  # face heights from the top of the face down to the top of the body's picture
    body_width: float = 2.0  # face heights; the picture is twice as high
    body_side: int = 16  # pixels across it
    setting_size: tuple[int, int] = (32, 18)  # pixels sampled from the whole picture
    # A dark picture is brightened until its brightest 1% reaches this level of luma, by at most this gain.
    min_white_level: int = 146
    max_gain: float = 6.0
    portrait_margin: float = 1.35  # the side of a portrait, in longer sides of the face's box
    portrait_side: int = 96  # pixels


PARAMS = SampleParams()


class Position(NamedTuple):
    """Where a face is in one frame."""

    time: float
    box: tuple[float, float, float, float]  # x, y, width and height, in display pixels
    lips: float  # mouth motion since the previous position; NaN if not measured
    correlation: float = 1.0  # 0 to 1, with the picture at the previous position


class FaceSample(NamedTuple):
    """The pictures that are cut out at one detection. All are uint8 RGB."""

    time: float
    quality: float  # 0 to 1
    crop: NDArray  # (size, size, 3): the aligned face, for the descriptor
    torso: NDArray  # (pixels, 3): the chest; no pixels if it is out of view
    body: NDArray  # (2 * side, side, 3): the head and the upper body
    setting: NDArray  # (rows, columns, 3): the whole picture
    portrait: NDArray  # (side, side, 3): the face, for people to look at


@dataclass(eq=False)
class Tracklet:
    """One face, followed through part of a shot. The tracker fills `positions` and `end`."""

    descriptor: Descriptor
    max_samples: int  # so memory does not grow with the tracklet's length
    positions: list[Position] = field(default_factory=list)
    samples: list[FaceSample] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)  # the detector's, for every detection
    end: float = 0.0

    def add_detection(self, frame: Frame, box: NDArray, landmarks: NDArray, score: float) -> None:
        """Sample the face that has this (4,) box and these (5, 2) landmarks, in display pixels."""
        side = self.descriptor.size
        crop = frame.crop(crop_matrix(self.descriptor, box, landmarks), (side, side))
        pictures = crop, _torso(frame, box), _body(frame, box), _setting(frame), _portrait(frame, box)
        brightened = (_brighten(picture, frame) for picture in pictures)
        self.scores.append(score)
        self.samples.append(FaceSample(frame.time, _face_quality(box, landmarks, score), *brightened))
        if len(self.samples) > self.max_samples:
            self._drop_one_sample()

    def _drop_one_sample(self) -> None:
        """Drop the worse of the two samples that are nearest in time."""
        first = int(np.diff([sample.time for sample in self.samples]).argmin())
        worse = min(first, first + 1, key=lambda index: self.samples[index].quality)
        del self.samples[worse]

    def keep_distinct(self, count: int) -> None:
        """Keep the best sample, then good ones that show something new, up to `count` in all."""
        quality = np.array([sample.quality for sample in self.samples])
        miniatures = np.array([_miniature(sample.crop) for sample in self.samples])
        kept = [int(quality.argmax())]
        while len(kept) < count:
            correlations = miniatures @ miniatures[kept].T
            novelty = 1 - correlations.max(axis=1)
            novelty[kept] = 0
            gain = quality**2 * np.sqrt(np.maximum(novelty - PARAMS.min_novelty, 0))
            if not gain.any():
                break
            kept.append(int(gain.argmax()))
        self.samples = [self.samples[index] for index in sorted(kept)]


class Tracker(Protocol):
    """Follows the faces of one shot. It keeps no state from one shot to the next."""

    @property
    def name(self) -> str:
        """Changes whenever the results would: stored tracks are keyed by it."""

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        """The finished tracklets of one shot's frames, each with the samples to describe."""


def detect_faces(frame: Frame, detector: Detector) -> Faces:
    """Run the detector on a scaled-down copy of `frame`, and return its faces in display pixels.

    Raises InputError if the detector's arrays do not fit together, and VideoError past `MAX_FACES`.
    """
    longer_side = max(frame.width, frame.height)
    picture = frame.rgb(max(1, round(frame.width * PARAMS.detection_side / longer_side)))
    picture = _brighten(picture, frame)
    boxes, landmarks, scores = (np.asarray(part, np.float64) for part in detector.detect(picture))
    if (boxes.size, landmarks.size) != (4 * scores.size, 10 * scores.size):
        raise InputError(f"detector {detector.name} must give a box and five landmarks for each score")
    boxes = boxes.reshape(-1, 4)
    landmarks = landmarks.reshape(-1, 5, 2)

    has_area = (boxes[:, 2:] >= 1).all(axis=1)
    has_distinct_landmarks = np.ptp(landmarks, axis=1).sum(axis=1) > 0
    usable = has_area & has_distinct_landmarks
    if usable.sum() > MAX_FACES:
        raise VideoError(
            f"{usable.sum()} faces at {frame.time:.1f} s, and the limit for one frame is {MAX_FACES}"
        )
    scale = frame.width / picture.shape[1]
    return Faces(boxes[usable] * scale, landmarks[usable] * scale, scores[usable])


def _brighten(picture: NDArray, frame: Frame) -> NDArray:
    """A `picture` that was cut from `frame`, made brighter if the frame is dark."""
    gain = _gain(frame.luma)
    return cv2.convertScaleAbs(picture, alpha=gain) if gain > 1 and picture.size else picture


def _gain(luma: NDArray) -> float:
    step = max(1, len(luma) // 32)  # a few thousand pixels are enough
    levels = luma[::step, ::step].ravel()
    rank = len(levels) * 99 // 100
    white = int(np.partition(levels, rank)[rank])
    gain = (PARAMS.min_white_level - BLACK_LEVEL) / max(white - BLACK_LEVEL, 1)
    return min(gain, PARAMS.max_gain)


def _face_quality(box: NDArray, landmarks: NDArray, score: float) -> float:
    """0 to 1: how far a face's embedding can be trusted, from its size, its turn and the detector's score."""
    eyes = landmarks[:2].mean(axis=0)
    mouth = landmarks[3:].mean(axis=0)
    eye_distance = np.hypot(*(landmarks[1] - landmarks[0]))
    frontalness = eye_distance / max(np.hypot(*(mouth - eyes)), 1e-6)
    pose_quality = min(1, PARAMS.profile_quality + PARAMS.frontal_gain * frontalness)
    height = box[3]
    size_quality = height**2 / (height**2 + PARAMS.half_quality_height**2)
    return float(size_quality * pose_quality * score)


def _torso(frame: Frame, box: NDArray) -> NDArray:
    """(pixels, 3) RGB: the part of the chest below a face that is inside the picture."""
    x, y, width, height = box
    size = np.array([PARAMS.torso_width, PARAMS.torso_height]) * height
    corner = np.array([x + width / 2 - size[0] / 2, y + PARAMS.torso_top * height])
    top_left = np.maximum(corner, 0)
    bottom_right = np.minimum(corner + size, (frame.width, frame.height))
    columns, rows = np.rint(PARAMS.torso_side * (bottom_right - top_left) / size).astype(int).tolist()
    if min(columns, rows) < PARAMS.torso_side / 4:
        return np.zeros((0, 3), np.uint8)
    matrix = box_matrix(np.r_[top_left, size], PARAMS.torso_side)
    return frame.crop(matrix, (columns, rows)).reshape(-1, 3)


def _body(frame: Frame, box: NDArray) -> NDArray:
    x, y, width, height = box
    side = PARAMS.body_width * height
    square = np.array([x + (width - side) / 2, y + PARAMS.body_top * height, side, side])
    return frame.crop(box_matrix(square, PARAMS.body_side), (PARAMS.body_side, 2 * PARAMS.body_side))


def _setting(frame: Frame) -> NDArray:
    columns, rows = PARAMS.setting_size
    across, down = frame.width / columns, frame.height / rows
    return frame.crop([[across, 0, across / 2], [0, down, down / 2]], (columns, rows))


def _portrait(frame: Frame, box: NDArray) -> NDArray:
    side = PARAMS.portrait_margin * box[2:].max()
    corner = box[:2] + (box[2:] - side) / 2
    matrix = box_matrix(np.r_[corner, side, side], PARAMS.portrait_side)
    return frame.crop(matrix, (PARAMS.portrait_side, PARAMS.portrait_side))


def _miniature(crop: NDArray) -> NDArray:
    """A crop's light and shade as a small unit vector. The dot product of two is their correlation."""
    green = cv2.resize(crop[..., 1], (64, 64))
    small = cv2.resize(green, (16, 16), interpolation=cv2.INTER_AREA).ravel()
    centred = small - small.mean()
    return centred / max(np.linalg.norm(centred), 1.0)
