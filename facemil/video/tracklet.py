"""A track while it is being made: where the face went, and the few pictures of it worth describing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from facemil.errors import InputError, VideoError
from facemil.faces.align import crop_matrix
from facemil.faces.protocols import Descriptor, Detector, Faces
from facemil.video import appearance
from facemil.video.frame import Frame

SEARCH_SIDE = 640
MAX_FACES = 1000
SAME_PICTURE = 0.06  # crops whose correlation is within this of 1 are not both described


class Position(NamedTuple):
    time: float
    box: tuple[float, float, float, float]
    lips: float  # since the previous position; NaN if not measured
    link: float = 1.0  # 0 to 1: how like the previous position's picture this one is


class Sighting(NamedTuple):
    time: float
    quality: float
    crop: NDArray
    torso: NDArray
    portrait: NDArray


@dataclass(eq=False)
class Tracklet:
    """Holds at most `keep` sightings, however long it grows. The tracker fills `positions` and `end`."""

    descriptor: Descriptor
    keep: int
    positions: list[Position] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    end: float = 0.0

    def see(self, frame: Frame, box: NDArray, landmarks: NDArray, score: float) -> None:
        """Note a detection, in display pixels."""
        side = self.descriptor.size
        self.scores.append(score)
        self.sightings.append(
            Sighting(
                frame.time,
                appearance.face_quality(box, landmarks, score),
                frame.crop(crop_matrix(self.descriptor, box, landmarks), (side, side)),
                appearance.torso(frame, box),
                appearance.portrait(frame, box),
            )
        )
        if len(self.sightings) > self.keep:  # of the two nearest in time, the worse goes
            first = int(np.diff([sighting.time for sighting in self.sightings]).argmin())
            del self.sightings[min(first, first + 1, key=lambda index: self.sightings[index].quality)]

    def keep_distinct(self, count: int) -> None:
        """Keep the best sighting, then good ones that show something new, up to `count` in all."""
        quality = np.array([sighting.quality for sighting in self.sightings])
        sketches = np.array([appearance.sketch(sighting.crop) for sighting in self.sightings])
        kept = [int(quality.argmax())]
        while len(kept) < count:
            novelty = 1 - (sketches @ sketches[kept].T).max(axis=1)
            novelty[kept] = 0
            gain = quality**2 * np.sqrt(np.maximum(novelty - SAME_PICTURE, 0))
            if not gain.any():
                break
            kept.append(int(gain.argmax()))
        self.sightings = [self.sightings[index] for index in sorted(kept)]


class Tracker(Protocol):
    @property
    def name(self) -> str:
        """Changes whenever the results would."""

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        """The finished trails of one shot, each with the sightings to describe."""


def search(frame: Frame, detector: Detector) -> Faces:
    """The faces in a frame, in display pixels, found in a copy whose longer side is at most SEARCH_SIDE."""
    picture = frame.rgb(max(1, round(frame.width * SEARCH_SIDE / max(frame.width, frame.height))))
    boxes, landmarks, scores = (np.asarray(part, np.float64) for part in detector.detect(picture))
    if (boxes.size, landmarks.size) != (4 * scores.size, 10 * scores.size):
        raise InputError(f"detector {detector.name} must give a box and five landmarks for each score")
    boxes, landmarks = boxes.reshape(-1, 4), landmarks.reshape(-1, 5, 2)
    scale = frame.width / picture.shape[1]
    whole = (boxes[:, 2:] >= 1).all(axis=1) & (np.ptp(landmarks, axis=1).sum(axis=1) > 0)
    if whole.sum() > MAX_FACES:
        raise VideoError(
            f"{whole.sum()} faces at {frame.time:.1f} s, and the limit for one frame is {MAX_FACES}"
        )
    return Faces(boxes[whole] * scale, landmarks[whole] * scale, scores[whole])
