"""The SFace descriptor (Zhong et al. 2021): a MobileNet, rebuilt as it loads so that it runs fast."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from facemil.faces.network import CPU, Graph, open_session, planes
from facemil.faces.weights import HubFile
from facemil.tracks import Space

FILE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
FEATURE_MAP = (1024, 7, 7)


@dataclass(frozen=True)
class SFace:
    """128 numbers for a face, to compare by cosine. With no `folder`, the weights are the hub's."""

    folder: Path | None = None
    providers: tuple[str, ...] = CPU

    space: ClassVar[Space] = Space("sface-2021dec", threshold=0.685)
    size: ClassVar[int] = 112
    template: ClassVar[NDArray] = np.array(
        [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
    )

    def describe(self, crops: NDArray) -> NDArray:
        session, projection, offset = _load(self.folder, self.providers)
        maps = np.empty((len(crops), projection.shape[1]), np.float32)
        # One crop at a time keeps the early layers in the cache; all at once reads the projection once.
        for row, crop in zip(maps, crops, strict=True):
            row[:] = session.run(None, {Graph.INPUT: (planes(crop[None]) - 127.5) / 128})[0].ravel()
        return maps @ projection.T + offset


@cache
def _load(folder: Path | None, providers: tuple[str, ...]) -> tuple[Any, NDArray, NDArray]:
    """The convolutions as a session, and the last layer's matrix and offset, with every batch norm folded."""
    import onnx

    source = onnx.load_from_string(FILE.read(folder)).graph
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in source.initializer}
    layers: dict[str, list[dict[str, Any]]] = {}
    for node in source.node:
        layer = {option.name: onnx.helper.get_attribute_value(option) for option in node.attribute}
        layers.setdefault(node.op_type, []).append(layer | {"arrays": [arrays[n] for n in node.input[1:]]})
    *norms, before_last, after_last = map(_gain_and_shift, layers["BatchNormalization"])

    graph = Graph()
    value, owed = graph.INPUT, np.ones(3, np.float32)
    for convolution, (gain, shift), prelu in zip(layers["Conv"], norms, layers["PRelu"], strict=True):
        groups = convolution["group"]
        weights = convolution["arrays"][0] * (gain[:, None] * owed.reshape(groups, -1))[..., None, None]
        stride, pad = convolution["strides"][0], convolution["pads"][0]
        value = graph.convolve(value, weights, shift, stride=stride, pad=pad, groups=groups)
        value, owed = graph.leaky(value, prelu["arrays"][0].ravel())

    matrix, bias = layers["Gemm"][0]["arrays"]
    cells = FEATURE_MAP[1] * FEATURE_MAP[2]
    offset = (matrix @ np.repeat(before_last[1], cells) + bias) * after_last[0] + after_last[1]
    projection = matrix * np.repeat(owed * before_last[0], cells)
    projection *= after_last[0][:, None]
    return open_session(graph.finish(value), providers), projection, offset


def _gain_and_shift(norm: dict[str, Any]) -> tuple[NDArray, NDArray]:
    scale, bias, mean, variance = norm["arrays"]
    gain = scale / np.sqrt(variance + norm["epsilon"])
    return gain, bias - mean * gain
