"""dlib's ResNet-29 descriptor, read from dlib's own file in the package `face_recognition_models`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from facemil.faces.network import CPU, Graph, Network, planes
from facemil.faces.weights import PackageFile
from facemil.tracks import Space

FILE = PackageFile(
    "face_recognition_models",
    "models/dlib_face_recognition_resnet_model_v1.dat",
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
BLOCKS = 14


@dataclass(frozen=True)
class ResNet29:
    """128 numbers for a face, to compare by cosine."""

    providers: tuple[str, ...] = CPU

    space: ClassVar[Space] = Space("dlib-resnet29", threshold=0.094, apart=0.16)
    size: ClassVar[int] = 150
    template: ClassVar[NDArray] = np.array(
        [(47.4, 45.3), (101.3, 45.4), (73.8, 77.0), (50.5, 104.1), (98.0, 103.7)]
    )

    def describe(self, crops: NDArray) -> NDArray:
        network = _network(self.providers)
        rows = [network(planes(crop[None])) for crop in crops]
        return np.array(rows, np.float32).reshape(-1, 128)


class _Reader:
    """dlib's serialisation. Its checksum is verified, so fields of no use here are skipped unread."""

    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def take(self, count: int) -> bytes:
        self.position += count
        return self.data[self.position - count : self.position]

    def integer(self) -> int:
        control = self.take(1)[0]
        size = int.from_bytes(self.take(control & 0x0F), "little")
        return -size if control & 0x80 else size

    def integers(self, count: int) -> list[int]:
        return [self.integer() for _ in range(count)]

    def tensor(self) -> NDArray:
        _version, *shape = self.integers(5)
        return np.frombuffer(self.take(4 * math.prod(shape)), "<f4")

    def seek_past(self, layer: bytes) -> None:
        """Moves to just after the next layer's name."""
        self.position = self.data.index(layer, self.position) + len(layer)


def _convolutions(reader: _Reader) -> Iterator[tuple[NDArray, NDArray, int, int]]:
    """Each convolution's weights, bias, stride and padding, with the affine layer after it folded in."""
    while True:
        reader.seek_past(b"con_4")
        values = reader.tensor()
        filters, rows, columns, stride, _, pad, _ = reader.integers(7)
        reader.seek_past(b"affine_")
        gains, offsets = reader.tensor().reshape(2, filters)
        weights = values[:-filters].reshape(filters, -1, rows, columns)
        yield weights * gains[:, None, None, None], values[-filters:] * gains + offsets, stride, pad


@cache
def _network(providers: tuple[str, ...]) -> Network:
    reader, graph = _Reader(FILE.read()), Graph()
    reader.seek_past(b"input_rgb_image_sized")
    means = np.array([math.ldexp(*reader.integers(2)) for _ in range(3)], np.float32)
    layers = _convolutions(reader)

    weights, bias, stride, pad = next(layers)
    bias = bias - weights.sum(axis=(2, 3)) @ means / 256
    value = graph.add("Relu", graph.convolve(graph.INPUT, weights / 256, bias, stride=stride, pad=pad))
    value, side = graph.add("MaxPool", value, kernel_shape=[3, 3], strides=[2, 2]), 35
    for _ in range(BLOCKS):
        (weights, bias, stride, pad), (last_weights, last_bias, _, _) = next(layers), next(layers)
        inner = graph.add("Relu", graph.convolve(value, weights, bias, stride=stride, pad=pad))
        inner = graph.convolve(inner, last_weights, last_bias, pad=1)
        if stride == 2:
            # dlib adds tensors of unequal shape as if they went on with zeros.
            value = graph.add("AveragePool", value, kernel_shape=[2, 2], strides=[2, 2])
            value = graph.add("Pad", value, np.array([0, 0, 0, 0, 0, len(bias) - weights.shape[1], 0, 0]))
            if side % 2 == 0:
                inner = graph.add("Pad", inner, np.array([0, 0, 0, 0, 0, 0, 1, 1]))
            side //= 2
        value = graph.add("Relu", graph.add("Add", inner, value))
    reader.seek_past(b"fc_2")
    outputs, inputs = reader.integers(2)
    value = graph.add("Flatten", graph.add("GlobalAveragePool", value))
    value = graph.add("MatMul", value, reader.tensor().reshape(inputs, outputs))
    return graph.compile(value, providers)
