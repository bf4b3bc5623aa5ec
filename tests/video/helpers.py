import os
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

import facemil
from facemil.faces.protocols import Faces
from facemil.video.decode import open_video
from facemil.video.tracker import PatchTracker

LANDMARKS = np.array([[0.3, 0.35], [0.7, 0.35], [0.5, 0.55], [0.35, 0.75], [0.65, 0.75]])


def read(source):
    with open_video(source, exact=True) as video:
        return list(video), video.damage


def with_sound(seconds):
    def prepare(container, _):
        stream = container.add_stream("flac", 8000, {"frame_size": "800"}, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, seconds * 8000), np.int16), "s16", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux(stream.encode(sound) + stream.encode())

    return prepare


class GreenSquares:
    """A detector and descriptor for the faces of `face_film`."""

    name = "green-squares"
    space, size, template = facemil.Space("colours", 0.5), 32, None

    def detect(self, picture):
        is_green = picture[..., 1].astype(int) > picture[..., [0, 2]].max(axis=2).astype(int) + 40
        stats = cv2.connectedComponentsWithStats(is_green.astype(np.uint8))[2][1:]
        boxes = stats[stats[:, 4] > 400, :4].astype(float)
        return Faces(boxes, boxes[:, None, :2] + LANDMARKS * boxes[:, None, 2:], np.full(len(boxes), 0.9))

    def describe(self, crops):
        return crops.mean(axis=(1, 2)) + 1


@dataclass
class Noted(GreenSquares):
    """Leaves a file for each process in which it runs. It fails in bright shots while `fail` exists."""

    folder: Path

    def detect(self, picture):
        (self.folder / f"{os.getpid()}.process").touch()
        if picture.mean() > 150 and (self.folder / "fail").exists():
            raise ZeroDivisionError("a bug")
        return super().detect(picture)


STAGES = GreenSquares(), GreenSquares(), PatchTracker()


def face_film(shot, lengths):
    """Grey shots with these numbers of frames. In each, a green square drifts to the right."""
    pictures = []
    for seed, length in enumerate(lengths):
        room = shot(seed, 1)[0][..., [1, 1, 1]]
        face = shot(seed + 100, 1)[0][:30, :30] // 4 + np.uint8([20, 170, 20])
        for number in range(length):
            left = 10 + 20 * (seed % 4) + number // 4
            pictures.append(room.copy())
            pictures[-1][30:60, left : left + 30] = face
    return pictures
