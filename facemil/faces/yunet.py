"""The YuNet face detector (Wu, Peng and Yu 2023)."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.faces.boxes import suppress
from facemil.faces.network import CPU, Graph, Network
from facemil.faces.onnx_file import read_model
from facemil.faces.protocols import Faces
from facemil.faces.weights import HubFile

FILE = HubFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
STRIDES = (8, 16, 32)
MAX_OVERLAP = 0.3
HEAD_ORDER = (0, 2, 1, 3)  # the file has class, box, objectness, landmarks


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
        for plane, colour in zip(padded[0, ::-1], cv2.split(picture), strict=True):
            plane[:height, :width] = colour
        outputs = _network(self.folder, self.providers)(padded)[0]
        scores = np.sqrt(sigmoid(outputs[:2]).prod(axis=0))  # the geometric mean of class and objectness
        hits = np.flatnonzero(scores >= self.min_score)
        _, boxes, landmarks = np.hsplit(outputs[:, hits].T, [2, 6])
        cells, strides = np.hsplit(_anchors(*padded.shape[2:])[hits], [2])
        sizes = np.exp(boxes[:, 2:]) * strides
        boxes = np.hstack([(cells + boxes[:, :2]) * strides - sizes / 2, sizes])
        landmarks = (cells[:, None] + landmarks.reshape(-1, 5, 2)) * strides[:, None]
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
def _network(folder: Path | None, providers: tuple[str, ...]) -> Network:
    """Gives (1, 16, cells): class, objectness, box and landmarks.

    The file is fixed at 640x640 and has four narrow heads at each stride. Side by side they fill one of
    onnxruntime's channel blocks, so they are merged.
    """
    nodes, constants = read_model(FILE.read(folder))
    convolutions = [node for node in nodes if node.operator == "Conv"]
    heads = convolutions[-24:]  # for each head, for each stride: a pointwise and a depthwise layer
    graph = Graph()
    values: dict[str, Any] = {"input": graph.INPUT, **constants}
    for node in nodes[: nodes.index(heads[0])]:
        inputs = [values[name] for name in node.inputs]
        values[node.output] = graph.add(node.operator, *inputs, **node.attributes)
    levels = []
    for level in range(len(STRIDES)):
        value = values[heads[2 * level].inputs[0]]
        for layer, (pad, groups) in enumerate([(0, 1), (1, 16)]):
            parts = [heads[6 * head + 2 * level + layer].inputs for head in HEAD_ORDER]
            weights, bias = (np.concatenate([constants[part[index]] for part in parts]) for index in (1, 2))
            value = graph.convolve(value, weights, bias, pad=pad, groups=groups)
        levels.append(graph.add("Reshape", value, np.array([1, 16, -1])))
    return graph.compile(graph.add("Concat", *levels, axis=2), providers)
