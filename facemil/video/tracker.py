"""The default tracker: run the detector now and then, and follow each face by its pixels in between.

For each frame of a shot, `_ShotTracker.add` takes these steps:

1. Every face moves to where its patch of the previous frame fits best (`_patches.pyx`).
2. If a detection is due, each detection confirms the nearest face or starts a new one. A new face is
   also followed back through the recent frames, to find where it came in.
3. A face that has been lost for too long is finished.
"""

from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import Descriptor, Detector
from facemil.video import _patches
from facemil.video.frame import Frame
from facemil.video.tracklet import Position, Tracklet, detect_faces


@dataclass(frozen=True)
class TrackerParams:
    """The default tracker's numbers. They were chosen by trial, and are not fitted.

    Distances are in face sizes. Drift is the sum of 1 - correlation over the frames since a detection.
    """

    min_step_seconds: float = 0.07  # between the frames that are used
    history_frames: int = 16  # used frames through which a new face is followed back
    min_correlation: float = 0.55  # between two frames; below it the face is lost
    max_drift: float = 0.6  # past it, positions count only if the detector finds the face again
    max_undetected_seconds: float = 10.0  # for which a face that holds still is followed without one
    max_gap_seconds: float = 0.9  # within which a lost face may be picked up where it was
    max_distance: float = 0.6  # from a detection to the face that it continues
    lost_penalty: float = 0.1  # added to a lost face's distance, so that a followed one wins a tie
    size_weight: float = 0.5  # the distance for each unit of relative difference in size
    early_detection: float = 0.35  # of the interval: a shot's second detection, and one after a face changed
    track_score: float = 0.7  # a tracklet that never scores this is dropped; a detector may have its own
    min_embeddings: int = 2  # that any track may have
    max_embeddings: int = 6
    seconds_per_embedding: float = 2.5  # of a track's length, for each further one
    mouth_offset: float = 0.04  # from the corners of the mouth down to the centre of its patch
    eyes_offset: float = 0.05  # from the eyes down to the centre of their patch
    # Noise, turning and changing light alter the eyes as they do the mouth, so lip motion is the mouth's
    # change over the eyes'. This is added to the eyes' change, which is in units of the face's contrast.
    min_eyes_change: float = 0.05


PARAMS = TrackerParams()


@dataclass(frozen=True)
class PatchTracker:
    """Detects at a shot's start, then every `interval` seconds, and sooner where a face has changed."""

    interval: float = 1.0

    @property
    def name(self) -> str:
        return f"patches-2({self.interval:g})"

    def track(
        self, frames: Iterable[Frame], detector: Detector, descriptor: Descriptor
    ) -> Iterator[Tracklet]:
        """The finished tracklets of one shot's `frames`, each as soon as its face has gone."""
        shot = _ShotTracker(self.interval, detector, descriptor)
        for frame in frames:
            yield from shot.add(frame)
        yield from shot.finish()


class Pose(NamedTuple):
    """A face's square in the picture, and its parts in that square. A point (x, y) is the number x + iy."""

    centre: complex  # in display pixels
    axis: complex  # the square's top edge, from left to right: it gives both the size and the roll
    mouth: complex  # from the centre, in sides of the square
    eyes: complex
    shape: complex  # the box's width and height, in sides of the square

    @classmethod
    def from_detection(cls, box: NDArray, landmarks: NDArray) -> "Pose":
        """The pose of a face with this (4,) box and these (5, 2) landmarks."""
        centre = complex(*(box[:2] + box[2:] / 2))
        side = float(np.sqrt(box[2] * box[3]))
        points = (landmarks @ [1, 1j] - centre) / side
        left_eye, right_eye, _, mouth_left, mouth_right = points.tolist()
        mouth = (mouth_left + mouth_right) / 2 + PARAMS.mouth_offset * 1j
        eyes = (left_eye + right_eye) / 2 + PARAMS.eyes_offset * 1j
        return cls(centre, side, mouth, eyes, complex(*box[2:]) / side)

    def position(self, time: float, lips: float, correlation: float) -> Position:
        """This pose as an upright box."""
        size = self.shape * abs(self.axis)
        corner = self.centre - size / 2
        return Position(time, (corner.real, corner.imag, size.real, size.imag), lips, correlation)

    def distance(self, other: "Pose") -> float:
        """How far apart two faces are in place and in size, in face sizes."""
        small, large = sorted((abs(self.axis), abs(other.axis)))
        return abs(self.centre - other.centre) / large + PARAMS.size_weight * (1 - small / large)

    def follow(self, old: Frame, new: Frame) -> tuple["Pose", float, float]:
        """The pose in the `new` frame, the lip motion on the way, and the two patches' correlation."""
        centre, axis, correlation, mouth_change, eyes_change = _patches.follow(
            old.luma, old.to_luma, new.luma, new.to_luma, self.centre, self.axis, self.mouth, self.eyes
        )
        lips = mouth_change / (eyes_change + PARAMS.min_eyes_change)
        is_in_picture = 0 <= centre.real < new.width and 0 <= centre.imag < new.height
        pose = Pose(centre, axis, self.mouth, self.eyes, self.shape)
        return pose, lips, correlation if is_in_picture else 0.0


@dataclass(eq=False)
class _Face:
    """A face that is being followed."""

    tracklet: Tracklet
    pose: Pose
    detected_at: float  # the time of its latest detection
    drift: float = 0.0
    is_lost: bool = False
    unconfirmed: list[Position] = field(default_factory=list)  # those past `max_drift`

    @property
    def last_time(self) -> float:
        return (self.unconfirmed or self.tracklet.positions)[-1].time

    def follow(self, old: Frame, new: Frame) -> None:
        """Move on to the `new` frame, or become lost."""
        pose, lips, correlation = self.pose.follow(old, new)
        is_overdue = new.time - self.detected_at > PARAMS.max_undetected_seconds
        self.is_lost = correlation < PARAMS.min_correlation or is_overdue
        if self.is_lost:
            return
        self.pose = pose
        self.drift += max(0, 1 - correlation)
        positions = self.tracklet.positions if self.drift < PARAMS.max_drift else self.unconfirmed
        positions.append(pose.position(new.time, lips, correlation))

    def confirm(self, time: float, pose: Pose) -> None:
        """The detector has found this face at `pose`, which replaces the followed one."""
        positions = self.tracklet.positions
        positions += self.unconfirmed
        if self.is_lost:
            positions.append(pose.position(time, np.nan, 0.0))
        else:
            followed = positions.pop()
            positions.append(pose.position(time, followed.lips, followed.correlation))
        self.pose = pose
        self.detected_at = time
        self.drift = 0.0
        self.is_lost = False
        self.unconfirmed = []


class _PastFrame(NamedTuple):
    frame: Frame
    poses: list[Pose]  # of the faces that are known in it


class _ShotTracker:
    """The state of `PatchTracker` within one shot."""

    def __init__(self, interval: float, detector: Detector, descriptor: Descriptor) -> None:
        self._interval = interval
        self._detector = detector
        self._descriptor = descriptor
        self._faces: list[_Face] = []
        self._history: deque[_PastFrame] = deque(maxlen=PARAMS.history_frames)
        self._times: list[float] = []  # of every frame that was used
        self._end = 0.0  # of the latest frame
        self._detected_at = -np.inf
        self._detector_calls = 0

    def add(self, frame: Frame) -> list[Tracklet]:
        """Take the shot's next frame, and return the tracklets that are now finished."""
        self._end = frame.time + frame.duration
        if self._times and frame.time - self._times[-1] < PARAMS.min_step_seconds:
            return []
        for face in self._faces:
            if not face.is_lost:
                face.follow(self._history[-1].frame, frame)
        self._history.append(_PastFrame(frame, []))
        self._times.append(frame.time)
        if self._is_detection_due(frame.time):
            self._detect(frame)

        gone = []
        for face in self._faces:
            if not face.is_lost and face.drift < PARAMS.max_drift:
                self._history[-1].poses.append(face.pose)
            elif face.is_lost and frame.time - face.last_time > PARAMS.max_gap_seconds:
                gone.append(face)
        return self._close(gone)

    def finish(self) -> list[Tracklet]:
        """End the shot, and return the tracklets that were still open."""
        self._times.append(self._end)
        return self._close(list(self._faces))

    def _is_detection_due(self, time: float) -> bool:
        just_detected = (face for face in self._faces if face.detected_at == self._detected_at)
        has_changed = any(face.is_lost or face.drift > PARAMS.max_drift / 2 for face in just_detected)
        is_early = has_changed or self._detector_calls == 1
        return time - self._detected_at >= self._interval * (PARAMS.early_detection if is_early else 1)

    def _detect(self, frame: Frame) -> None:
        """Give each detection to the nearest face, or start a new face with it."""
        self._detected_at = frame.time
        self._detector_calls += 1
        boxes, landmarks, scores = detect_faces(frame, self._detector)
        poses = list(map(Pose.from_detection, boxes, landmarks))
        matches = self._match(poses, frame.time)
        for index, pose in enumerate(poses):
            face = matches.get(index)
            if face is None:
                tracklet = Tracklet(self._descriptor, 2 * PARAMS.max_embeddings, self._follow_back(pose))
                face = _Face(tracklet, pose, frame.time)
                self._faces.append(face)
            face.tracklet.add_detection(frame, boxes[index], landmarks[index], float(scores[index]))

    def _match(self, poses: list[Pose], time: float) -> dict[int, _Face]:
        """Confirm faces by detections, the nearest pairs first. Returns the face for each pose's index."""
        near_pairs = []
        for pose_index, pose in enumerate(poses):
            for face_index, face in enumerate(self._faces):
                distance = pose.distance(face.pose)
                if distance < PARAMS.max_distance:
                    cost = distance + PARAMS.lost_penalty * face.is_lost
                    near_pairs.append((cost, pose_index, face_index))

        matches: dict[int, _Face] = {}
        for _, pose_index, face_index in sorted(near_pairs):
            face = self._faces[face_index]
            if pose_index not in matches and face.detected_at != time:
                matches[pose_index] = face
                face.confirm(time, poses[pose_index])
        # A face that is near a detection but did not get it has slid onto another's face.
        for _, _, face_index in near_pairs:
            face = self._faces[face_index]
            face.is_lost |= face.detected_at != time
        return matches

    def _follow_back(self, pose: Pose) -> list[Position]:
        """A new face's positions, from where it can first be made out up to the latest frame."""
        *earlier_frames, (frame, _) = self._history
        positions = []
        drift = 0.0
        for earlier in reversed(earlier_frames):
            earlier_pose, lips, correlation = pose.follow(frame, earlier.frame)
            drift += max(0, 1 - correlation)
            is_taken = any(earlier_pose.distance(other) < PARAMS.max_distance for other in earlier.poses)
            if correlation < PARAMS.min_correlation or drift > PARAMS.max_drift or is_taken:
                break
            positions.append(pose.position(frame.time, lips, correlation))
            earlier.poses.append(earlier_pose)
            frame, pose = earlier.frame, earlier_pose
        positions.append(pose.position(frame.time, np.nan, 1.0))
        return positions[::-1]

    def _close(self, faces: list[_Face]) -> list[Tracklet]:
        """Stop following `faces`, and return the tracklets of those that the detector was sure of."""
        tracklets = []
        for face in faces:
            self._faces.remove(face)
            tracklet = face.tracklet
            if max(tracklet.scores) < getattr(self._detector, "track_score", PARAMS.track_score):
                continue
            # It lasts until the first frame in which it was not there.
            tracklet.end = self._times[bisect(self._times, tracklet.positions[-1].time)]
            seconds = tracklet.end - tracklet.positions[0].time
            embeddings = PARAMS.min_embeddings + int(seconds / PARAMS.seconds_per_embedding)
            tracklet.keep_distinct(min(embeddings, PARAMS.max_embeddings))
            tracklets.append(tracklet)
        return tracklets
