"""The YuNet face detector (Wu, Peng and Yu 2023)."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.faces.boxes import suppress
from facemil.faces.network import CPU, open_session
from facemil.faces.protocols import Faces
from facemil.faces.weights import HubFile

FILE = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
STRIDES = (8, 16, 32)
MAX_OVERLAP = 0.3


@dataclass(frozen=True)
class YuNet:
    """Finds faces from about 10 to 300 pixels, at the size given. With no `folder`, weights are the hub's."""

    folder: Path | None = None
    providers: tuple[str, ...] = CPU
    min_score: float = 0.5

    @property
    def name(self) -> str:
        return f"yunet-2023mar({self.min_score:g})"

    def detect(self, picture: NDArray) -> Faces:
        height, width = picture.shape[:2]
        padded = np.zeros((1, 3, height + -height % STRIDES[-1], width + -width % STRIDES[-1]), np.float32)
        padded[0, ::-1, :height, :width] = picture.transpose(2, 0, 1)
        outputs = _session(self.folder, self.providers).run(None, {"input": padded})
        face, thing, boxes, landmarks = (np.hstack(outputs[head : head + 3])[0] for head in range(0, 12, 3))
        scores = np.sqrt(face * thing)[:, 0]
        hits = np.flatnonzero(scores >= self.min_score)
        cells, strides = np.hsplit(_anchors(*padded.shape[2:])[hits], [2])
        sizes = np.exp(boxes[hits, 2:]) * strides
        boxes = np.hstack([(cells + boxes[hits, :2]) * strides - sizes / 2, sizes])
        landmarks = (cells[:, None] + landmarks[hits].reshape(-1, 5, 2)) * strides[:, None]
        kept = suppress(boxes, scores[hits], MAX_OVERLAP)
        return Faces(boxes[kept], landmarks[kept], scores[hits[kept]])


@lru_cache(maxsize=16)
def _anchors(height: int, width: int) -> NDArray:
    """Column, row and stride of each of the network's output cells."""
    levels = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        levels.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.vstack(levels).astype(np.float32)


@cache
def _session(folder: Path | None, providers: tuple[str, ...]) -> Any:
    import onnx

    model = onnx.load_from_string(FILE.read(folder))
    # The file declares 640x640, though the network is fully convolutional.
    del model.graph.value_info[:]
    for side, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], "hw", strict=True):
        side.dim_param = name
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    return open_session(model, providers)
