"""The default tracker: search the whole picture now and then, and follow each face in between."""

from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import Descriptor, Detector, Faces
from facemil.video import _patches
from facemil.video.frame import Frame
from facemil.video.tracklet import Position, Tracklet, search

STEP = 0.07  # seconds: the least between the frames that are followed
MEMORY = 16  # such frames, through which a new face is followed back
LOST = 0.55  # a lower correlation between two frames loses the face
DRIFT = 0.6  # correlation that may be lost in sum without the detector's agreeing
PATIENCE = 3.0  # seconds that a face is followed without it
REUNION = 0.9  # seconds within which a lost face may be picked up where it was
NEAR = 0.6  # faces: how far a detection may be from the face that it continues
SURE = 0.7  # a trail that never scores this much is no face
DESCRIBED = 6  # faces of a track, at most
DESCRIBE_EVERY = 2.5  # seconds of a track that earn it one more than the two that any may have
SOONER = 0.35  # of the interval: a shot's second search, and the one after a face has changed


class Pose(NamedTuple):
    """A face's square in the picture, as `_patches` has it, and its parts in that square."""

    centre: complex
    axis: complex
    mouth: complex
    eyes: complex
    shape: complex  # the box's width and height, in squares

    @classmethod
    def of(cls, box: NDArray, landmarks: NDArray) -> "Pose":
        centre, side = complex(*(box[:2] + box[2:] / 2)), float(np.sqrt(box[2] * box[3]))
        points = ((landmarks @ [1, 1j] - centre) / side).tolist()
        mouth, eyes = (points[3] + points[4]) / 2, (points[0] + points[1]) / 2
        return cls(centre, side, mouth + 0.04j, eyes + 0.05j, complex(*box[2:]) / side)

    def position(self, time: float, lips: float, link: float) -> Position:
        size = self.shape * abs(self.axis)
        corner = self.centre - size / 2
        return Position(time, (corner.real, corner.imag, size.real, size.imag), lips, link)

    def gap(self, other: "Pose") -> float:
        """How far apart two faces are in place and size, in faces."""
        small, large = sorted((abs(self.axis), abs(other.axis)))
        return abs(self.centre - other.centre) / large + 0.5 * (1 - small / large)

    def moved(self, old: Frame, new: Frame) -> tuple["Pose", float, float]:
        """The pose in the new frame, the lip motion on the way, and the correlation."""
        centre, axis, link, mouth, eyes = _patches.follow(
            old.luma, old.to_luma, new.luma, new.to_luma, *self[:4]
        )
        inside = 0 <= centre.real < new.width and 0 <= centre.imag < new.height
        return Pose(centre, axis, *self[2:]), lip_motion(mouth, eyes), link if inside else 0.0


def lip_motion(mouth: float, eyes: float) -> float:
    """Noise, turning and changing light alter the eyes too, so they are discounted; not fully, for blinks."""
    return mouth - eyes / 2


@dataclass(eq=False)
class Face:
    """A face being followed."""

    trail: Tracklet
    pose: Pose
    seen: float  # when the detector last agreed
    drift: float = 0.0
    lost: bool = False
    doubtful: list[Position] = field(default_factory=list)  # count only if the detector agrees again

    def step(self, old: Frame, new: Frame) -> None:
        pose, lips, link = self.pose.moved(old, new)
        self.lost = link < LOST or new.time - self.seen > PATIENCE
        if not self.lost:
            self.pose, self.drift = pose, self.drift + max(0, 1 - link)
            path = self.trail.positions if self.drift < DRIFT else self.doubtful
            path.append(pose.position(new.time, lips, link))

    def confirm(self, time: float, pose: Pose) -> None:
        path = self.trail.positions
        path += self.doubtful
        lips, link = (np.nan, 0.0) if self.lost else path.pop()[2:]
        path.append(pose.position(time, lips, link))
        self.pose, self.seen, self.drift, self.lost, self.doubtful = pose, time, 0.0, False, []

    @property
    def last(self) -> float:
        return (self.doubtful or self.trail.positions)[-1].time


@dataclass(frozen=True)
class PatchTracker:
    """Searches at a shot's start, then every `interval` seconds, and sooner where a face has changed."""

    interval: float = 1.0

    @property
    def name(self) -> str:
        return f"follower-1({self.interval:g})"

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        faces: list[Face] = []
        past: deque[tuple[Frame, list[Pose]]] = deque(maxlen=MEMORY)
        times: list[float] = []
        searched, searches, end = -np.inf, 0, 0.0
        for frame in frames:
            end = frame.time + frame.duration
            if past and frame.time - past[-1][0].time < STEP:
                continue
            restless = searches == 1
            for face in faces:
                if not face.lost:
                    face.step(past[-1][0], frame)
                restless |= face.seen == searched and (face.lost or face.drift > DRIFT / 2)
            past.append((frame, []))
            times.append(frame.time)
            if frame.time - searched >= self.interval * (SOONER if restless else 1):
                searched, searches = frame.time, searches + 1
                _assign(search(frame, detector), faces, past, descriptor)
            past[-1][1].extend(face.pose for face in faces if not face.lost and face.drift < DRIFT)
            for face in [face for face in faces if face.lost and frame.time - face.last > REUNION]:
                faces.remove(face)
                yield from _finished(face.trail, times)
        times.append(end)
        for face in faces:
            yield from _finished(face.trail, times)


def _assign(
    found: Faces, faces: list[Face], past: deque[tuple[Frame, list[Pose]]], descriptor: Descriptor
) -> None:
    """Give each detection to the nearest face being followed, or start a new one."""
    frame = past[-1][0]
    poses = [Pose.of(box, landmarks) for box, landmarks in zip(found.boxes, found.landmarks, strict=True)]
    gaps = [
        (gap + face.lost * 0.1, index, number)
        for index, pose in enumerate(poses)
        for number, face in enumerate(faces)
        if (gap := pose.gap(face.pose)) < NEAR
    ]
    owners: dict[int, Face] = {}
    for _, index, number in sorted(gaps):
        if index not in owners and faces[number].seen != frame.time:
            owners[index] = faces[number]
            faces[number].confirm(frame.time, poses[index])
    for _, _, number in gaps:
        # A follower that slid onto another's face.
        faces[number].lost |= faces[number].seen != frame.time
    for index, pose in enumerate(poses):
        if index not in owners:
            owners[index] = Face(Tracklet(descriptor, 2 * DESCRIBED, _backward(pose, past)), pose, frame.time)
            faces.append(owners[index])
        owners[index].trail.see(frame, found.boxes[index], found.landmarks[index], float(found.scores[index]))


def _backward(pose: Pose, past: deque[tuple[Frame, list[Pose]]]) -> list[Position]:
    """A new face's path up to the latest frame, from where it first can be made out."""
    frame, path, drift = past[-1][0], [], 0.0
    for earlier, taken in list(past)[-2::-1]:
        before, lips, link = pose.moved(frame, earlier)
        drift += max(0, 1 - link)
        if link < LOST or drift > DRIFT or any(before.gap(other) < NEAR for other in taken):
            break
        path.append(pose.position(frame.time, lips, link))
        taken.append(before)
        frame, pose = earlier, before
    return [pose.position(frame.time, np.nan, 1.0), *reversed(path)]


def _finished(trail: Tracklet, times: list[float]) -> Iterator[Tracklet]:
    """The trail, if it is a face's. It lasts until the first of `times` at which it was not there."""
    if max(trail.scores) >= SURE:
        trail.end = times[bisect(times, trail.positions[-1].time)]
        trail.keep_distinct(min(DESCRIBED, 2 + int((trail.end - trail.positions[0].time) / DESCRIBE_EVERY)))
        yield trail
