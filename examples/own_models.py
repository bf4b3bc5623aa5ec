"""A run with your own detector and descriptor: own_models.py VIDEO OUT

Both are pickled and sent to the workers, so open a network's session when it is first used.
"""

import sys

import numpy as np

import facemil
from facemil.faces.models import choose_models
from facemil.faces.protocols import Faces
from facemil.tracks import Space


class LargeFaces:
    """The builtin detector, without the faces in the background."""

    name = "large-faces-1"  # stored tracks are keyed by it: change it when the results would change
    inner = choose_models("builtin").detector

    def detect(self, picture):
        faces = self.inner.detect(picture)
        large = faces.boxes[:, 3] >= len(picture) / 10
        return Faces(*(column[large] for column in faces))


class Pixels:
    """The simplest descriptor there is. Put your network in `describe`."""

    space = Space("pixels-1", threshold=0.4)
    size = 24
    template = None  # crop the detector's box, with no alignment

    def describe(self, crops):
        grey = crops.mean(axis=3, dtype=np.float32).reshape(len(crops), -1)
        return grey - grey.mean(axis=1, keepdims=True)


result = facemil.run(sys.argv[1], sys.argv[2], detector=LargeFaces(), descriptor=Pixels())
print(len(result.tracks), "tracks, described by", result.tracks.space.name)
