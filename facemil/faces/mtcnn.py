"""The MTCNN face detector (Zhang, Zhang, Li and Qiao 2016), from the weights in the package `mtcnn`.

It is a cascade of three networks. The proposal network slides over a pyramid of the picture and suggests
boxes. The refinement network rejects most of them. The output network scores the rest, and adds landmarks.
"""

import io
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.errors import InputError
from facemil.faces.align import non_maximum_suppression
from facemil.faces.protocols import Faces, check_rgb
from facemil.faces.runtime import CHANNEL_BLOCK, CPU, Graph, Network, channels_first, load_network
from facemil.faces.weights import PackageFile


class _Stage(NamedTuple):
    """One of the three networks."""

    name: str
    window: int  # the side of the square that it reads, in pixels
    pools: tuple[int, ...]  # the side of the max pool after each hidden layer, or 0 for none
    sha256: str


PNET = _Stage("pnet", 12, (2, 0, 0), "ea6b0c3e685ebee3165326ad6484acc95f2ef78f1c94fbf40a55704fa989f7b5")
RNET = _Stage("rnet", 24, (3, 3, 0, 0), "cb00e6460f3c98b0bfafaba3c0a0ded4bdf6e62cee7174d969e8670d7e757fee")
ONET = _Stage("onet", 48, (3, 3, 2, 0, 0), "94f6ea2f4cf985275ee958cdd762d17b6009348a4fb9d8c6be39ba73ffd22ca3")
PNET_STRIDE = 2  # pixels between the windows of the proposal network
BATCH = 8  # crops in one call; more would leave the CPU's cache, and onnxruntime would keep the memory


@dataclass(frozen=True)
class MTCNN:
    """The cost grows with the picture's area, divided by the square of `min_size`."""

    providers: tuple[str, ...] = CPU  # onnxruntime's execution providers
    min_score: float = 0.2  # 0 to 1, on about the scale of YuNet's scores
    min_size: float = 21  # pixels: the smallest face to look for
    track_score: float = 0.4  # a track is kept if one of its detections scores this much

    # From the authors' code, except that the refinement network accepts and suppresses from 0.6, not 0.7.
    pyramid_step: ClassVar[float] = 0.709  # the size of each level, relative to the one before
    min_proposal_score: ClassVar[float] = 0.6
    min_refined_score: ClassVar[float] = 0.6
    max_overlap_in_level: ClassVar[float] = 0.5  # intersection over union
    max_overlap_across_levels: ClassVar[float] = 0.7  # intersection over union
    max_overlap_refined: ClassVar[float] = 0.6  # intersection over union
    max_nested: ClassVar[float] = 0.7  # the share of the smaller box that may lie inside the other

    def __post_init__(self) -> None:
        if not isinstance(self.min_size, Real) or not self.min_size >= PNET.window / 2:
            raise InputError(f"min_size must be at least 6 pixels, not {self.min_size!r}")

    @property
    def name(self) -> str:
        return f"mtcnn({self.min_score:g},{self.min_size:g},{self.track_score:g})"

    def detect(self, picture: NDArray) -> Faces:
        """The faces in a (height, width, 3) uint8 RGB picture, best first."""
        check_rgb(picture, "a picture")
        proposals = self._propose(picture)
        boxes, landmarks, scores = self.refine(picture, self._filter(picture, proposals))
        scores = scores**3  # the network is overconfident; cubed, its scores mean about what YuNet's do
        kept: list[int] = []
        for index in np.argsort(-scores, kind="stable"):
            is_nested = any(_nested_share(boxes[index], boxes[other]) > self.max_nested for other in kept)
            if scores[index] >= self.min_score and not is_nested:
                kept.append(index)
        return Faces(boxes[kept], landmarks[kept], scores[kept])

    def refine(self, picture: NDArray, boxes: NDArray) -> Faces:
        """Run the output network alone, on `boxes` (n, 4) that are about right.

        The result has one face for each box, in the same order, whatever its score.
        """
        windows, outputs = self._run_on_boxes(ONET, picture, boxes)
        # Five x and then five y, as fractions of the window. The authors' code counts pixels from 1.
        fractions = outputs[:, 4:14].reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = windows[:, None, :2] + fractions * windows[:, None, 2:] - 1
        return Faces(_regressed_boxes(windows, outputs), landmarks, _scores(outputs))

    def _propose(self, picture: NDArray) -> NDArray:
        """(n, 4): boxes from the proposal network, over all the levels of a pyramid."""
        picture_size = np.array(picture.shape[1::-1])
        scale = PNET.window / self.min_size
        level = picture
        found = [np.zeros((0, 5), np.float32)]
        while picture_size.min() * scale >= PNET.window:
            level = _resized(level, *np.ceil(picture_size * scale).astype(int))
            found.append(self._propose_in_level(level, picture_size))
            scale *= self.pyramid_step
        proposals = np.vstack(found)
        boxes, scores = proposals[:, :4], proposals[:, 4]
        return boxes[non_maximum_suppression(boxes, scores, self.max_overlap_across_levels)]

    def _propose_in_level(self, level: NDArray, picture_size: NDArray) -> NDArray:
        """(n, 5): boxes in the pixels of the whole picture, each with its score."""
        outputs = self._network(PNET)(channels_first(level[None]))[0]
        # Comparing log odds saves a softmax over the whole level.
        min_log_odds = np.log(self.min_proposal_score / (1 - self.min_proposal_score))
        rows, columns = np.nonzero(outputs[-1] - outputs[-2] > min_log_odds)
        outputs = outputs[:, rows, columns].T
        scores = _scores(outputs)

        sides = np.full((len(rows), 2), PNET.window)
        windows = np.column_stack([PNET_STRIDE * columns, PNET_STRIDE * rows, sides])
        windows = windows * np.tile(picture_size / level.shape[1::-1], 2)
        kept = non_maximum_suppression(windows, scores, self.max_overlap_in_level)
        return np.column_stack([_regressed_boxes(windows[kept], outputs[kept]), scores[kept]])

    def _filter(self, picture: NDArray, boxes: NDArray) -> NDArray:
        """The boxes that the refinement network accepts, as it corrects them."""
        windows, outputs = self._run_on_boxes(RNET, picture, boxes)
        scores = _scores(outputs)
        accepted = scores > self.min_refined_score
        boxes = _regressed_boxes(windows[accepted], outputs[accepted])
        return boxes[non_maximum_suppression(boxes, scores[accepted], self.max_overlap_refined)]

    def _run_on_boxes(self, stage: _Stage, picture: NDArray, boxes: NDArray) -> tuple[NDArray, NDArray]:
        """The square window about each box, (n, 4), and the network's outputs for it, (n, outputs)."""
        windows = _square_windows(np.asarray(boxes, np.float32).reshape(-1, 4))
        if not len(windows):
            return windows, np.zeros((0, 16), np.float32)
        squares = (_cut_square(picture, x, y, side) for x, y, side, _ in windows.astype(int).tolist())
        crops = np.array([_resized(square, stage.window, stage.window) for square in squares])
        network = self._network(stage)
        batches = (crops[first : first + BATCH] for first in range(0, len(crops), BATCH))
        outputs = np.vstack([network(channels_first(batch)) for batch in batches])
        return windows, outputs[..., 0, 0]

    def _network(self, stage: _Stage) -> Network:
        return load_network(f"mtcnn-{stage.name}", self.providers, _build, stage)


def _scores(outputs: NDArray) -> NDArray:
    """The probability of a face: the softmax of the last two outputs."""
    return sigmoid(outputs[:, -1] - outputs[:, -2])


def _regressed_boxes(windows: NDArray, outputs: NDArray) -> NDArray:
    """The first four outputs move a window's top left and bottom right corners, in units of its side."""
    top_left_shift, bottom_right_shift = outputs[:, :2], outputs[:, 2:4]
    corners = windows[:, :2] + top_left_shift * windows[:, 2:]
    sizes = windows[:, 2:] * (1 + bottom_right_shift - top_left_shift)
    return np.hstack([corners, np.maximum(sizes, 1)])


def _square_windows(boxes: NDArray) -> NDArray:
    """Each box grown about its centre to a square of whole pixels."""
    sides = boxes[:, 2:].max(axis=1, keepdims=True)
    corners = boxes[:, :2] + (boxes[:, 2:] - sides) / 2
    sides = np.maximum(sides, 1)
    return np.hstack([corners, sides, sides]).round()


def _nested_share(box: NDArray, other: NDArray) -> float:
    """The share of the smaller box's area that lies inside the other box."""
    top_left = np.maximum(box[:2], other[:2])
    bottom_right = np.minimum(box[:2] + box[2:], other[:2] + other[2:])
    shared_area = np.maximum(bottom_right - top_left, 0).prod()
    return shared_area / min(box[2:].prod(), other[2:].prod())


def _resized(picture: NDArray, width: int, height: int) -> NDArray:
    """Halving averages whole pixels, which is many times quicker than INTER_AREA at any other ratio."""
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, (width, height))


def _cut_square(picture: NDArray, x: int, y: int, side: int) -> NDArray:
    """A square of the picture, black where it lies outside."""
    inside = picture[max(y, 0) : max(y + side, 0), max(x, 0) : max(x + side, 0)]
    height, width = inside.shape[:2]
    if height == width == side:
        return inside
    square = np.zeros((side, side, 3), np.uint8)
    top, left = max(-y, 0), max(-x, 0)
    square[top : top + height, left : left + width] = inside
    return square


def _read_weights(stage: _Stage) -> list[NDArray]:
    """Keras arrays: kernel, bias and PReLU slopes for each hidden layer, then kernel and bias per head."""
    import joblib
    import lz4.frame

    packed = PackageFile("mtcnn", f"assets/weights/{stage.name}.lz4", stage.sha256).read()
    return joblib.load(io.BytesIO(lz4.frame.decompress(packed)))


def _build(stage: _Stage) -> Graph:
    """One network as convolutions only, for RGB values of 0 to 255.

    Its heads stand side by side in the output: 4 for the box, 10 for landmarks (ONET only), 2 for the class.
    """
    arrays = _read_weights(stage)
    graph = Graph()
    value = graph.INPUT
    # The input is (pixel - 127.5) / 128. That is folded into the first layer.
    pending_scale = np.full(3, 1 / 128, np.float32)  # see Graph.prelu
    for layer, pool in enumerate(stage.pools):
        kernel, bias, slopes = arrays[3 * layer : 3 * layer + 3]
        if kernel.ndim == 2:  # fully connected, over a 3x3 map that was flattened by column, row and channel
            kernel = kernel.reshape(3, 3, -1, len(bias)).swapaxes(0, 1)
        if layer == 0:
            bias = bias - 127.5 / 128 * kernel.sum(axis=(0, 1, 2))

        # Channels of zeros fill up onnxruntime's blocks.
        extra_outputs = (0, -len(bias) % CHANNEL_BLOCK)
        extra_inputs = (0, len(pending_scale) - kernel.shape[2])
        weights = np.pad(kernel.transpose(3, 2, 0, 1), [extra_outputs, extra_inputs, (0, 0), (0, 0)])
        value = graph.convolve(value, weights * pending_scale[:, None, None], np.pad(bias, extra_outputs))
        value, pending_scale = graph.prelu(value, np.pad(slopes.ravel(), extra_outputs))
        if pool:
            if (pending_scale < 0).any():  # a negative scale cannot wait until after a maximum
                value = graph.scale_channels(value, pending_scale)
                pending_scale = np.ones_like(pending_scale)
            value = graph.add("MaxPool", value, kernel_shape=[pool] * 2, strides=[2, 2], ceil_mode=1)

    heads = arrays[3 * len(stage.pools) :]
    kernel = np.concatenate(heads[::2], axis=-1)
    bias = np.concatenate(heads[1::2])
    weights = kernel.reshape(len(pending_scale), -1).T * pending_scale
    graph.convolve(value, weights[..., None, None], bias)
    return graph
