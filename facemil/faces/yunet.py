"""The YuNet face detector (Wu, Peng and Yu 2023).

The network lays three grids over the picture, with cells of 8, 16 and 32 pixels. Each cell predicts one
face: a score, a box and five landmarks. Non-maximum suppression then keeps one cell for each face.
"""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.faces.align import non_maximum_suppression
from facemil.faces.protocols import Faces, check_rgb
from facemil.faces.runtime import CPU, Graph, Node, load_network, read_onnx
from facemil.faces.weights import HubFile

FILE = HubFile(
    "opencv/face_detection_yunet",
    "3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
    "face_detection_yunet_2023mar.onnx",
    "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
STRIDES = (8, 16, 32)  # the side of each grid's cells, in pixels
OUTPUTS = 16  # for each cell: class, objectness, 4 for the box and 10 for the landmarks


@dataclass(frozen=True)
class YuNet:
    """Finds faces of about 10 to 300 pixels, in the picture at the size given."""

    folder: Path | None = None  # where the model file is; None is the model hub
    providers: tuple[str, ...] = CPU  # onnxruntime's execution providers
    min_score: float = 0.5  # 0 to 1; low, because a track is judged by all its detections together

    max_overlap: ClassVar[float] = 0.3  # intersection over union; the default of cv2.FaceDetectorYN

    @property
    def name(self) -> str:
        return f"yunet-2023mar({self.min_score:g})"

    def detect(self, picture: NDArray) -> Faces:
        """The faces in a (height, width, 3) uint8 RGB picture, best first."""
        check_rgb(picture, "a picture")
        network = load_network("yunet", self.providers, _build, self.folder)
        padded = _padded_bgr(picture)
        outputs = network(padded)[0]
        scores = np.sqrt(sigmoid(outputs[:2]).prod(axis=0))  # the geometric mean of class and objectness
        hits = np.flatnonzero(scores >= self.min_score)
        boxes, landmarks = _decode(outputs[:, hits].T, _grid_cells(*padded.shape[2:])[hits])
        kept = non_maximum_suppression(boxes, scores[hits], self.max_overlap)
        return Faces(boxes[kept], landmarks[kept], scores[hits[kept]])


def _padded_bgr(picture: NDArray) -> NDArray:
    """The network's input: (1, 3, height, width) BGR, padded with black to whole cells."""
    height, width = picture.shape[:2]
    cell = max(STRIDES)
    padded = np.zeros((1, 3, height + -height % cell, width + -width % cell), np.float32)
    for plane, colour in zip(padded[0, ::-1], cv2.split(picture), strict=True):
        plane[:height, :width] = colour
    return padded


@lru_cache(maxsize=16)
def _grid_cells(height: int, width: int) -> NDArray:
    """(cells, 3): the column, row and stride of each cell, in the order of the network's outputs."""
    grids = []
    for stride in STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        grids.append(np.column_stack([columns, rows, np.full_like(rows, stride)]))
    return np.vstack(grids).astype(np.float32)


def _decode(outputs: NDArray, cells: NDArray) -> tuple[NDArray, NDArray]:
    """Boxes (n, 4) and landmarks (n, 5, 2) in pixels. `outputs` (n, 16) are in units of their cells."""
    positions, strides = cells[:, :2], cells[:, 2:]
    centres = (positions + outputs[:, 2:4]) * strides
    sizes = np.exp(outputs[:, 4:6]) * strides
    landmark_offsets = outputs[:, 6:].reshape(-1, 5, 2)
    landmarks = (positions[:, None] + landmark_offsets) * strides[:, None]
    return np.hstack([centres - sizes / 2, sizes]), landmarks


def _build(folder: Path | None) -> Graph:
    """The file's network for pictures of any size. Its output is (1, 16, cells).

    The file has four narrow heads on each grid. Side by side they fill one of onnxruntime's blocks of
    channels, so they are merged into one head.
    """
    nodes, constants = read_onnx(FILE.read(folder))
    convolutions = [node for node in nodes if node.operator == "Conv"]
    # The last 24 convolutions are the heads: 4 heads, on 3 grids, of 2 layers each.
    head_layers = convolutions[-24:]
    classes, boxes, objectness, landmarks = (head_layers[first : first + 6] for first in range(0, 24, 6))
    heads = (classes, objectness, boxes, landmarks)

    graph = Graph()
    values: dict[str, str | NDArray] = {"input": graph.INPUT, **constants}
    for node in nodes[: nodes.index(head_layers[0])]:
        inputs = [values[name] for name in node.inputs]
        values[node.output] = graph.add(node.operator, *inputs, **node.attributes)

    grids = []
    for grid in range(len(STRIDES)):
        pointwise = [head[2 * grid] for head in heads]
        depthwise = [head[2 * grid + 1] for head in heads]
        value = str(values[pointwise[0].inputs[0]])
        value = graph.convolve(value, *_merged(pointwise, constants))
        value = graph.convolve(value, *_merged(depthwise, constants), pad=1, groups=OUTPUTS)
        grids.append(graph.add("Reshape", value, np.array([1, OUTPUTS, -1])))
    graph.add("Concat", *grids, axis=2)
    return graph


def _merged(convolutions: list[Node], constants: dict[str, NDArray]) -> tuple[NDArray, NDArray]:
    """The weights and bias of one convolution that has the output channels of them all."""
    weights = np.concatenate([constants[node.inputs[1]] for node in convolutions])
    bias = np.concatenate([constants[node.inputs[2]] for node in convolutions])
    return weights, bias
