"""The 2006 paper's tracker: detect on every fifth frame, and link detections by a Kalman gate."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import Descriptor, Detector
from facemil.video.flow import lip_speed
from facemil.video.frame import Frame
from facemil.video.tracklet import Position, Tracklet, detect_faces


@dataclass(frozen=True)
class KalmanParams:
    """The numbers that the paper leaves open. A step is one run of the detector."""

    step_deviation: tuple[float, ...] = (0.2, 0.2, 0.12)  # of x, y and scale, in face heights; by trial
    gate: float = 11.34  # a squared Mahalanobis distance that holds 99% of a Gaussian in three dimensions
    max_undetected_steps: int = 5  # by trial
    max_embeddings: int = 25  # of one track; by trial


PARAMS = KalmanParams()


def link(last: NDArray, steps: NDArray, boxes: NDArray) -> NDArray:
    """Link detections to tracks, the nearest pairs first.

    Observations are free of noise and the mean velocity is zero. So the filter predicts a track's last
    box, with a diagonal covariance that grows with each step since it was seen.

    Args:
        last: (tracks, 4), each track's latest box: x, y, width and height.
        steps: (tracks,), the steps since that box.
        boxes: (detections, 4), the new boxes.

    Returns:
        (detections,): the index of the track that each detection continues, or -1.
    """
    predicted = _states(last)
    deviations = np.array(PARAMS.step_deviation) * predicted[:, 2:]
    errors = (_states(boxes)[:, None] - predicted) / deviations
    squared_mahalanobis = (errors**2).sum(axis=2) / steps
    nearest_first = np.unravel_index(np.argsort(squared_mahalanobis, axis=None), squared_mahalanobis.shape)

    owners = np.full(len(boxes), -1)
    for box, track in zip(*nearest_first, strict=True):
        if squared_mahalanobis[box, track] > PARAMS.gate:
            break
        if owners[box] < 0 and track not in owners:
            owners[box] = track
    return owners


def _states(boxes: NDArray) -> NDArray:
    """(n, 3): the x and y of each box's centre, and its height."""
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    return np.column_stack([centres, boxes[:, 3]])


@dataclass(frozen=True)
class KalmanTracker:
    """The tracker of Arandjelović and Cipolla 2006, section 2.1.

    Attributes:
        interval: Seconds between detections. The paper takes every fifth frame, at 25 a second.
        min_faces: A track with fewer detections is dropped.
        lips: Measures lip motion from two successive frames and a face's landmarks in the first.
    """

    interval: float = 0.2
    min_faces: int = 10
    lips: Callable[[Frame, Frame, NDArray], float] = lip_speed

    @property
    def name(self) -> str:
        return f"kalman-2({self.interval:g},{self.min_faces},{self.lips.__name__})"

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        """The finished tracklets of one shot's `frames`."""
        for tracklet in self._tracklets(frames, detector, descriptor):
            if len(tracklet.positions) >= self.min_faces:
                yield tracklet

    def _tracklets(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        last_steps: dict[Tracklet, int] = {}  # each open tracklet, and the step of its latest detection
        detected: list[tuple[Tracklet, Frame, NDArray]] = []  # their lips are measured on the next frame
        start, step = np.inf, -1
        for frame in frames:
            for tracklet, before, landmarks in detected:
                lips = self.lips(before, frame, landmarks)
                tracklet.positions[-1] = tracklet.positions[-1]._replace(lips=lips)

            start = min(start, frame.time)
            previous_step = step
            step = int((frame.time - start) / self.interval + 0.1)  # timestamps are rounded
            detected = _detect(frame, step, last_steps, detector, descriptor) if step > previous_step else []

            for tracklet, last_step in list(last_steps.items()):
                if last_step == step:
                    tracklet.end = frame.end
                elif step - last_step > PARAMS.max_undetected_steps:
                    del last_steps[tracklet]
                    yield tracklet
        yield from last_steps


def _detect(
    frame: Frame, step: int, last_steps: dict[Tracklet, int], detector: Detector, descriptor: Descriptor
) -> list[tuple[Tracklet, Frame, NDArray]]:
    """Add each face in `frame` to its tracklet, or to a new one. Returns each with its landmarks."""
    faces = detect_faces(frame, detector)
    tracklets = list(last_steps)
    last_boxes = np.reshape([tracklet.positions[-1].box for tracklet in tracklets], (-1, 4))
    owners = link(last_boxes, step - np.array(list(last_steps.values())), faces.boxes)

    detected = []
    for owner, box, landmarks, score in zip(owners, *faces, strict=True):
        tracklet = tracklets[owner] if owner >= 0 else Tracklet(descriptor, PARAMS.max_embeddings)
        tracklet.positions.append(Position(frame.time, tuple(box), np.nan))
        tracklet.add_detection(frame, box, landmarks, float(score))
        last_steps[tracklet] = step
        detected.append((tracklet, frame, landmarks))
    return detected
