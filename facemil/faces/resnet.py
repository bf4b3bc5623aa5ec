"""dlib's ResNet-29 descriptor, rebuilt from dlib's own file in the package `face_recognition_models`."""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import checked_crops
from facemil.faces.runtime import CPU, Graph, channels_first, load_network
from facemil.faces.weights import PackageFile
from facemil.tracks import Space

FILE = PackageFile(
    "face_recognition_models",
    "models/dlib_face_recognition_resnet_model_v1.dat",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
DIMENSIONS = 128
RESIDUAL_BLOCKS = 14


@dataclass(frozen=True)
class ResNet29:
    """Gives an embedding of 128 numbers for each face, to compare by cosine."""

    providers: tuple[str, ...] = CPU  # onnxruntime's execution providers

    # Cosine distances. The threshold is the point of equal error on pairs of photographs.
    space: ClassVar[Space] = Space("dlib-resnet29", threshold=0.094, apart=0.16)
    # dlib's crop, and where MTCNN's landmarks lie in it.
    size: ClassVar[int] = 150
    template: ClassVar[NDArray] = np.array(
        [(47.4, 45.3), (101.3, 45.4), (73.8, 77.0), (50.5, 104.1), (98.0, 103.7)]
    )

    def describe(self, crops: NDArray) -> NDArray:
        """(n, 128) float32 embeddings, not normalised, for (n, 150, 150, 3) uint8 RGB crops."""
        crops = checked_crops(crops, self.size)
        network = load_network("resnet29", self.providers, _build)
        embeddings = [network(channels_first(crop[None])) for crop in crops]
        return np.array(embeddings, np.float32).reshape(-1, DIMENSIONS)


class _Convolution(NamedTuple):
    weights: NDArray  # (outputs, inputs, rows, columns)
    bias: NDArray
    stride: int
    pad: int


class _DlibReader:
    """Reads dlib's serialisation, layer by layer.

    The file's checksum has been verified, so fields of no use here are skipped unread.
    """

    def __init__(self, contents: bytes) -> None:
        self._contents = contents
        self._position = 0

    def input_means(self) -> NDArray:
        """(3,): the mean red, green and blue, which the input layer subtracts."""
        self._find_layer(b"input_rgb_image_sized")
        # A float is a mantissa and an exponent.
        return np.array([math.ldexp(*self._integers(2)) for _ in range(3)], np.float32)

    def convolution(self) -> _Convolution:
        """The next convolution, with the affine layer after it folded in."""
        self._find_layer(b"con_4")
        values = self._tensor()
        filters, rows, columns, stride, _, pad, _ = self._integers(7)
        weights = values[:-filters].reshape(filters, -1, rows, columns)
        bias = values[-filters:]
        self._find_layer(b"affine_")
        scale, shift = self._tensor().reshape(2, filters)
        return _Convolution(weights * scale[:, None, None, None], bias * scale + shift, stride, pad)

    def fully_connected(self) -> NDArray:
        """(inputs, outputs): the weights of the next fully connected layer."""
        self._find_layer(b"fc_2")
        outputs, inputs = self._integers(2)
        return self._tensor().reshape(inputs, outputs)

    def _find_layer(self, name: bytes) -> None:
        self._position = self._contents.index(name, self._position) + len(name)

    def _bytes(self, count: int) -> bytes:
        start = self._position
        self._position += count
        return self._contents[start : self._position]

    def _integers(self, count: int) -> list[int]:
        """An integer is a byte that holds its sign and its length, and then that many bytes."""
        integers = []
        for _ in range(count):
            (control,) = self._bytes(1)
            magnitude = int.from_bytes(self._bytes(control & 0x0F), "little")
            integers.append(-magnitude if control & 0x80 else magnitude)
        return integers

    def _tensor(self) -> NDArray:
        _version, *shape = self._integers(5)
        return np.frombuffer(self._bytes(4 * math.prod(shape)), "<f4")


def _build() -> Graph:
    """The network, from RGB values of 0 to 255 to embeddings (n, 128)."""
    reader = _DlibReader(FILE.read())
    graph = Graph()

    # dlib's input is (pixel - mean) / 256. That is folded into the first convolution.
    means = reader.input_means()
    first = reader.convolution()
    bias = first.bias - first.weights.sum(axis=(2, 3)) @ means / 256
    value = graph.convolve(graph.INPUT, first.weights / 256, bias, stride=first.stride, pad=first.pad)
    value = graph.add("Relu", value)
    value = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2])

    side = 35  # of the feature map, for a crop of 150 pixels
    for _ in range(RESIDUAL_BLOCKS):
        first, second = reader.convolution(), reader.convolution()
        value = _residual_block(graph, value, first, second, side)
        side //= first.stride

    value = graph.add("GlobalAveragePool", value)
    value = graph.add("Flatten", value)
    graph.add("MatMul", value, reader.fully_connected())
    return graph


def _residual_block(graph: Graph, value: str, first: _Convolution, second: _Convolution, side: int) -> str:
    """Two convolutions, added to their own input. A first stride of 2 halves the feature map's `side`."""
    residual = graph.convolve(value, first.weights, first.bias, stride=first.stride, pad=first.pad)
    residual = graph.add("Relu", residual)
    residual = graph.convolve(residual, second.weights, second.bias, pad=1)
    shortcut = value
    if first.stride == 2:
        # The two now differ in shape. dlib adds them as if each went on with zeros.
        output_channels, input_channels = first.weights.shape[:2]
        shortcut = graph.add("AveragePool", shortcut, kernel_shape=[2, 2], strides=[2, 2])
        shortcut = _pad_end(graph, shortcut, channels=output_channels - input_channels)
        if side % 2 == 0:
            residual = _pad_end(graph, residual, pixels=1)
    return graph.add("Relu", graph.add("Add", residual, shortcut))


def _pad_end(graph: Graph, value: str, *, channels: int = 0, pixels: int = 0) -> str:
    """Append channels of zeros, or rows and columns of them."""
    return graph.add("Pad", value, np.array([0, 0, 0, 0, 0, channels, pixels, pixels]))
