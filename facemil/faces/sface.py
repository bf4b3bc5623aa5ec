"""The SFace descriptor (Zhong et al. 2021): a MobileNet, rebuilt as it loads so that it runs fast."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from facemil.faces.network import CPU, Graph, Network, planes
from facemil.faces.onnx_file import read_model
from facemil.faces.weights import HubFile
from facemil.tracks import Space

FILE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
WIDE = 256  # input channels, from which a layer is quicker in 8 bits


@dataclass(frozen=True)
class SFace:
    """128 numbers for a face, to compare by cosine. With no `folder`, the weights are the hub's.

    Unless `exact`, the wide layers run in 8 bits, which hardly moves a face.
    """

    folder: Path | None = None
    providers: tuple[str, ...] = CPU
    exact: bool = False

    space: ClassVar[Space] = Space("sface-2021dec", threshold=0.685, apart=0.88)
    size: ClassVar[int] = 112
    template: ClassVar[NDArray] = np.array(
        [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
    )

    def describe(self, crops: NDArray) -> NDArray:
        network = _network(self.folder, self.providers, self.exact)
        # One crop at a time keeps the early layers in the cache.
        return np.array([network(planes(crop[None])) for crop in crops], np.float32).reshape(-1, 128)


@cache
def _network(folder: Path | None, providers: tuple[str, ...], exact: bool) -> Network:
    """The file's network with its batch norms folded and its PReLUs rewritten, for speed."""
    nodes, constants = read_model(FILE.read(folder))
    layers: dict[str, list[dict[str, Any]]] = {}
    for node in nodes:
        arrays = [constants[name] for name in node.inputs[1:]]
        layers.setdefault(node.operator, []).append({**node.attributes, "arrays": arrays})
    *norms, before_last, after_last = map(_gain_and_shift, layers["BatchNormalization"])

    graph = Graph()
    value, owed = graph.INPUT, np.ones(3, np.float32)
    for convolution, (gain, shift), prelu in zip(layers["Conv"], norms, layers["PRelu"], strict=True):
        groups = convolution["group"]
        weights = convolution["arrays"][0] * (gain[:, None] * owed.reshape(groups, -1))[..., None, None]
        stride, pad = convolution["strides"][0], convolution["pads"][0]
        if weights.shape[1] >= WIDE and providers == CPU and not exact:
            value = graph.convolve_in_bytes(value, weights[..., 0, 0], shift)
        else:
            value = graph.convolve(value, weights, shift, stride=stride, pad=pad, groups=groups)
        value, owed = graph.leaky(value, prelu["arrays"][0].ravel())

    convolutions = graph.compile(value, providers)

    # The last layer is two thirds of the file, and onnxruntime would copy it several times over.
    matrix, bias = (np.require(array, requirements="A") for array in layers["Gemm"][0]["arrays"])
    gains, shifts = (owed * before_last[0])[:, None, None], before_last[1][:, None, None]

    def network(crop: NDArray) -> NDArray:
        features = convolutions((crop - 127.5) / 128) * gains + shifts
        return (np.vecdot(matrix, features.ravel()) + bias) * after_last[0] + after_last[1]

    return network


def _gain_and_shift(norm: dict[str, Any]) -> tuple[NDArray, NDArray]:
    scale, bias, mean, variance = norm["arrays"]
    gain = scale / np.sqrt(variance + norm["epsilon"])
    return gain, bias - mean * gain
