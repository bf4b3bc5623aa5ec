"""The 2006 paper's tracker: detect on every fifth frame, and link detections by a Kalman gate."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import Descriptor, Detector
from facemil.video.flow import lip_speed
from facemil.video.frame import Frame
from facemil.video.tracklet import Position, Tracklet, search

NOISE = np.array([0.2, 0.2, 0.12])  # the spread of one step in x, y and scale, in faces
GATE = 11.34  # holds 99% of a Gaussian in three dimensions
PATIENCE = 5  # steps that a face may go undetected
DESCRIBED = 25  # faces of a track, at most


def link(last: NDArray, steps: NDArray, boxes: NDArray) -> NDArray:
    """For each of `boxes`, the track that it continues, or -1. The nearest pairs are linked first.

    Observations are free of noise and the mean velocity is zero, so the filter predicts a track's `last`
    box, with a diagonal covariance that grows with the `steps` since it was seen.
    """
    old, new = (np.column_stack([b[:, :2] + b[:, 2:] / 2, b[:, 3]]) for b in (last, boxes))
    errors = (new[:, None] - old) / (NOISE * old[:, 2:])
    distances = (errors**2).sum(axis=2) / steps
    owners = np.full(len(boxes), -1)
    for box, track in zip(*np.unravel_index(np.argsort(distances, axis=None), distances.shape), strict=True):
        if distances[box, track] > GATE:
            break
        if owners[box] < 0 and track not in owners:
            owners[box] = track
    return owners


@dataclass(frozen=True)
class KalmanTracker:
    """Detects every `interval` seconds: the fifth frame at 25 a second, though the decoder spares some.

    `lips` is given two successive frames, and a face's landmarks in the first.
    """

    interval: float = 0.2
    min_faces: int = 10
    lips: Callable[[Frame, Frame, NDArray], float] = lip_speed

    @property
    def name(self) -> str:
        return f"kalman-1({self.interval:g},{self.min_faces},{self.lips.__name__})"

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        seen: dict[Tracklet, int] = {}  # each live trail, and the step of its last detection
        waiting: list[tuple[Tracklet, Frame, NDArray]] = []  # for the next frame, to measure their lips
        start, step = np.inf, -1
        for frame in frames:
            for trail, before, landmarks in waiting:
                trail.positions[-1] = trail.positions[-1]._replace(lips=self.lips(before, frame, landmarks))
            start = min(start, frame.time)
            step, previous = int((frame.time - start) / self.interval + 0.1), step
            waiting = self._detect(frame, step, seen, detector, descriptor) if step > previous else []
            for trail in list(seen):
                if seen[trail] == step:
                    trail.end = frame.time + frame.duration
                elif step - seen[trail] > PATIENCE:
                    del seen[trail]
                    if len(trail.positions) >= self.min_faces:
                        yield trail
        yield from (trail for trail in seen if len(trail.positions) >= self.min_faces)

    @staticmethod
    def _detect(
        frame: Frame, step: int, seen: dict[Tracklet, int], detector: Detector, descriptor: Descriptor
    ) -> list[tuple[Tracklet, Frame, NDArray]]:
        faces, trails, found = search(frame, detector), list(seen), []
        last = np.reshape([trail.positions[-1].box for trail in trails], (-1, 4))
        owners = link(last, step - np.array(list(seen.values())), faces.boxes)
        for owner, box, landmarks, score in zip(owners, *faces, strict=True):
            trail = trails[owner] if owner >= 0 else Tracklet(descriptor, DESCRIBED)
            trail.positions.append(Position(frame.time, tuple(box), np.nan))
            trail.see(frame, box, landmarks, float(score))
            seen[trail] = step
            found.append((trail, frame, landmarks))
        return found
