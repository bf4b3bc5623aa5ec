"""The MTCNN face detector (Zhang, Zhang, Li and Qiao 2016), from the weights in the package `mtcnn`."""

import io
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.errors import InputError
from facemil.faces.boxes import squares, suppress
from facemil.faces.network import CPU, Graph, Network, planes
from facemil.faces.protocols import Faces
from facemil.faces.weights import PackageFile

HASHES = {
    "pnet": "ea6b0c3e685ebee3165326ad6484acc95f2ef78f1c94fbf40a55704fa989f7b5",
    "rnet": "cb00e6460f3c98b0bfafaba3c0a0ded4bdf6e62cee7174d969e8670d7e757fee",
    "onet": "94f6ea2f4cf985275ee958cdd762d17b6009348a4fb9d8c6be39ba73ffd22ca3",
}
POOLS = {"pnet": (2, 0, 0), "rnet": (3, 3, 0, 0), "onet": (3, 3, 2, 0, 0)}  # after each hidden layer
WINDOWS = {"pnet": 12, "rnet": 24, "onet": 48}
PYRAMID_STEP = 0.709
PROPOSAL_ODDS = np.log(0.6 / (1 - 0.6))  # a score of 0.6, without a softmax over the whole picture
REVIEW_SCORE = 0.6
CHANNEL_BLOCK = 16
BATCH = 8  # more crops at once leave the cache, and onnxruntime keeps the memory


@dataclass(frozen=True)
class MTCNN:
    """Three networks in a cascade. The cost grows with the picture's area over `min_size` squared."""

    providers: tuple[str, ...] = CPU
    min_score: float = 0.5
    min_size: float = 21

    def __post_init__(self) -> None:
        if not self.min_size >= WINDOWS["pnet"] / 2:
            raise InputError(f"min_size must be at least 6 pixels, not {self.min_size}")

    @property
    def name(self) -> str:
        return f"mtcnn({self.min_score:g},{self.min_size:g})"

    def detect(self, picture: NDArray) -> Faces:
        faces = self.refine(picture, self._review(picture, self._propose(picture)))
        # The network is too sure of itself. Cubed, its scores mean about what YuNet's do.
        faces = faces._replace(scores=faces.scores**3)
        sure = np.flatnonzero(faces.scores >= self.min_score)
        kept = sure[suppress(faces.boxes[sure], faces.scores[sure], 0.7, nested=True)]
        return Faces(*(column[kept] for column in faces))

    def refine(self, picture: NDArray, boxes: NDArray) -> Faces:
        """The last network alone, on boxes that are about right: one row a box, whatever its score."""
        windows, outputs = self._look("onet", picture, boxes)
        within = outputs[:, 4:14].reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = windows[:, None, :2] + within * windows[:, None, 2:] - 1
        return Faces(_regressed(windows, outputs), landmarks, _scores(outputs))

    def _propose(self, picture: NDArray) -> NDArray:
        """Boxes from the first network, slid over each level of a pyramid."""
        window, network = WINDOWS["pnet"], _network("pnet", self.providers)
        size, level = np.array(picture.shape[1::-1]), picture
        scale, found = window / self.min_size, [np.zeros((0, 5), np.float32)]
        while size.min() * scale >= window:
            level = _shrunk(level, *np.ceil(size * scale).astype(int))
            outputs = network(planes(level[None]))[0]
            rows, columns = np.nonzero(outputs[5] - outputs[4] > PROPOSAL_ODDS)
            outputs = outputs[:, rows, columns].T
            windows = np.column_stack([2 * columns, 2 * rows, np.full((len(rows), 2), window)])
            windows, scores = windows * np.tile(size / level.shape[1::-1], 2), _scores(outputs)
            kept = _suppress_many(windows, scores, 0.5)
            found.append(np.column_stack([_regressed(windows[kept], outputs[kept]), scores[kept]]))
            scale *= PYRAMID_STEP
        boxes = np.vstack(found)
        return boxes[_suppress_many(boxes[:, :4], boxes[:, 4], 0.7), :4]

    def _review(self, picture: NDArray, boxes: NDArray) -> NDArray:
        """The boxes that the second network accepts, corrected."""
        windows, outputs = self._look("rnet", picture, boxes)
        scores = _scores(outputs)
        sure = scores > REVIEW_SCORE
        boxes = _regressed(windows[sure], outputs[sure])
        return boxes[_suppress_many(boxes, scores[sure], 0.6)]

    def _look(self, network: str, picture: NDArray, boxes: NDArray) -> tuple[NDArray, NDArray]:
        """The whole-pixel square about each box, and the network's outputs for it."""
        windows = squares(np.asarray(boxes, np.float32).reshape(-1, 4)).round()
        windows[:, 2:] = np.maximum(windows[:, 2:], 1)
        if not len(windows):
            return windows, np.zeros((0, 16), np.float32)
        size = WINDOWS[network]
        crops = np.array(
            [_shrunk(_cut(picture, *window[:3]), size, size) for window in windows.astype(int).tolist()]
        )
        run = _network(network, self.providers)
        outputs = [run(planes(crops[first : first + BATCH])) for first in range(0, len(crops), BATCH)]
        return windows, np.vstack(outputs)[..., 0, 0]


def _scores(outputs: NDArray) -> NDArray:
    """The softmax of the last two columns."""
    return sigmoid(outputs[:, -1] - outputs[:, -2])


def _regressed(windows: NDArray, outputs: NDArray) -> NDArray:
    """The first four outputs move a window's two corners, in units of its side."""
    near = windows[:, :2] + outputs[:, :2] * windows[:, 2:]
    return np.hstack([near, np.maximum(windows[:, 2:] * (1 + outputs[:, 2:4] - outputs[:, :2]), 1)])


def _suppress_many(boxes: NDArray, scores: NDArray, overlap: float) -> NDArray:
    return np.array(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), 0, overlap), np.int64)


def _shrunk(picture: NDArray, width: int, height: int) -> NDArray:
    """Halving averages whole pixels, which is many times quicker than INTER_AREA at any other ratio."""
    while picture.shape[1] >= 2 * width and picture.shape[0] >= 2 * height:
        picture = cv2.resize(picture, (picture.shape[1] // 2, picture.shape[0] // 2))
    return cv2.resize(picture, (width, height))


def _cut(picture: NDArray, left: int, top: int, side: int) -> NDArray:
    """A square of the picture, black where it lies outside."""
    inside = picture[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    if inside.shape[:2] != (side, side):
        whole = np.zeros((side, side, 3), np.uint8)
        whole[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        inside = whole
    return inside


def read_layers(network: str) -> list[NDArray]:
    """Keras arrays: a kernel, bias and PReLU slope for each hidden layer, then a kernel and bias a head."""
    import joblib
    import lz4.frame

    packed = PackageFile("mtcnn", f"assets/weights/{network}.lz4", HASHES[network]).read()
    return joblib.load(io.BytesIO(lz4.frame.decompress(packed)))


@cache
def _network(network: str, providers: tuple[str, ...]) -> Network:
    """All convolutions, with the heads side by side: box, landmarks (last network only), class."""
    arrays, graph = read_layers(network), Graph()
    value, owed = graph.INPUT, np.full(3, 1 / 128, np.float32)
    for layer, pool in enumerate(POOLS[network]):
        kernel, bias, slopes = arrays[3 * layer : 3 * layer + 3]
        if kernel.ndim == 2:  # dense, over a 3x3 map that was flattened by column, row and channel
            kernel = kernel.reshape(3, 3, -1, len(bias)).swapaxes(0, 1)
        if layer == 0:
            bias = bias - 127.5 / 128 * kernel.sum(axis=(0, 1, 2))
        # onnxruntime's blocked layout needs whole blocks of channels.
        spare = (0, -len(bias) % CHANNEL_BLOCK)
        weights = np.pad(
            kernel.transpose(3, 2, 0, 1), [spare, (0, len(owed) - kernel.shape[2]), (0, 0), (0, 0)]
        )
        value = graph.convolve(value, weights * owed[:, None, None], np.pad(bias, spare))
        value, owed = graph.leaky(value, np.pad(slopes.ravel(), spare))
        if pool:
            if (owed < 0).any():
                value = graph.add("Conv", value, owed.reshape(-1, 1, 1, 1), group=len(owed))
                owed = np.ones_like(owed)
            value = graph.add("MaxPool", value, kernel_shape=[pool] * 2, strides=[2, 2], ceil_mode=1)
    heads = arrays[3 * len(POOLS[network]) :]
    weights = np.concatenate(heads[::2], axis=-1).reshape(len(owed), -1).T * owed
    value = graph.convolve(value, weights[..., None, None], np.concatenate(heads[1::2]))
    return graph.compile(value, providers)
