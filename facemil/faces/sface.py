"""The SFace descriptor (Zhong et al. 2021).

The network is a MobileNet: 27 layers of convolution, batch norm and PReLU, then a fully connected layer
between two more batch norms. It is rebuilt from the published file so that it runs fast.

On the CPU its widest layers run in 8 bits. Two steps from Nagel et al. 2019, "Data-Free Quantization",
keep that close to the exact network: channel equalisation and bias correction. Neither needs sample
faces, because the batch norms leave each channel with a mean of about 0 and a variance of about 1.
"""

from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.faces.protocols import checked_crops
from facemil.faces.runtime import CPU, Graph, Node, channels_first, load_network, read_onnx
from facemil.faces.weights import HubFile
from facemil.tracks import Space

FILE = HubFile(
    "opencv/face_recognition_sface",
    "3d7082438a6e4551e840c9b2bb60b71e8da4b524",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
DIMENSIONS = 128
MIN_QUANTIZED_CHANNELS = (
    512  # a layer with fewer input channels is hardly faster in 8 bits, and far less exact
)


@dataclass(frozen=True)
class SFace:
    """Gives an embedding of 128 numbers for each face, to compare by cosine."""

    folder: Path | None = None  # where the model file is; None is the model hub
    providers: tuple[str, ...] = CPU  # onnxruntime's execution providers
    exact: bool = False  # if False, the widest layers run in 8 bits on the CPU

    # Cosine distances. The threshold is the point of equal error on pairs of photographs.
    space: ClassVar[Space] = Space("sface-2021dec", threshold=0.685, apart=0.88)
    # The crop that the network was trained on, as in cv2.FaceRecognizerSF.
    size: ClassVar[int] = 112
    template: ClassVar[NDArray] = np.array(
        [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
    )

    def describe(self, crops: NDArray) -> NDArray:
        """(n, 128) float32 embeddings, not normalised, for (n, 112, 112, 3) uint8 RGB crops."""
        crops = checked_crops(crops, self.size)
        quantize = self.providers == CPU and not self.exact
        name = "sface-8bit" if quantize else "sface"
        network = load_network(name, self.providers, _build, self.folder, quantize)
        # One crop at a time keeps the early layers in the CPU's cache.
        embeddings = [network((channels_first(crop[None]) - 127.5) / 128) for crop in crops]
        return np.array(embeddings, np.float32).reshape(-1, DIMENSIONS)


class _Layer(NamedTuple):
    """A convolution with its batch norm folded in, and the PReLU after it."""

    weights: NDArray  # (outputs, inputs / groups, rows, columns)
    bias: NDArray  # (outputs,)
    slopes: NDArray  # (outputs,)
    stride: int
    pad: int
    groups: int


def _build(folder: Path | None, quantize: bool) -> Graph:
    """The network, from one crop with values of -1 to 1 to its embedding (1, 128, 1, 1)."""
    nodes, constants = read_onnx(FILE.read(folder))
    layers = _read_layers(nodes, constants)

    def is_quantized(layer: _Layer | None) -> bool:
        return quantize and layer is not None and layer.weights.shape[1] >= MIN_QUANTIZED_CHANNELS

    graph = Graph()
    value = graph.INPUT
    # Each channel of `value` is the true one divided by its pending scale (see Graph.prelu).
    pending_scale = np.ones(3, np.float32)
    true_mean = np.zeros(3, np.float32)
    for layer, following in zip_longest(layers, layers[1:]):
        # 8-bit values share one range, so they lose least when all their channels are of the same size.
        output_scale = np.abs(1 - layer.slopes)  # a positive scale passes through a PReLU
        if is_quantized(following):
            output_scale = output_scale * _equalising_scale(following.weights[..., 0, 0])
        weight_scale = output_scale[:, None] * pending_scale.reshape(layer.groups, -1)
        weights = layer.weights * weight_scale[..., None, None]
        bias = layer.bias * output_scale
        if is_quantized(layer):
            value = graph.convolve_quantized(value, weights[..., 0, 0], bias, true_mean / pending_scale)
        else:
            value = graph.convolve(
                value, weights, bias, stride=layer.stride, pad=layer.pad, groups=layer.groups
            )
        value, prelu_scale = graph.prelu(value, layer.slopes)
        pending_scale = prelu_scale / output_scale
        true_mean = (1 - layer.slopes) / np.sqrt(2 * np.pi)  # of the PReLU of a standard normal variable

    weights, bias = _read_last_layer(nodes, constants)
    weights = (weights * pending_scale[:, None]).reshape(DIMENSIONS, -1)
    value = graph.add("Reshape", value, np.array([1, -1, 1, 1]))
    if quantize:
        graph.convolve_quantized(value, weights, bias)
    else:
        graph.convolve(value, weights[..., None, None], bias)
    return graph


def _equalising_scale(weights: NDArray) -> NDArray:
    """(inputs,): how much to enlarge each input of `weights` (outputs, inputs), which shrink to match.

    An input with large weights would set the rounding step for all the others. The square root shares that
    unevenness equally between the weights and the inputs.
    """
    relative = np.abs(weights) / np.linalg.norm(weights, axis=1, keepdims=True)
    return np.sqrt(relative.max(axis=0))


def _read_layers(nodes: list[Node], constants: dict[str, NDArray]) -> list[_Layer]:
    """The convolutional layers. In the file, each is three nodes in a row."""
    layers = []
    for convolution, norm, prelu in zip(nodes, nodes[1:], nodes[2:], strict=False):
        if convolution.operator == "Conv":
            scale, shift = _scale_and_shift(norm, constants)
            weights = constants[convolution.inputs[1]] * scale[:, None, None, None]
            slopes = constants[prelu.inputs[1]].ravel()
            shape = convolution.attributes
            layers.append(
                _Layer(weights, shift, slopes, shape["strides"][0], shape["pads"][0], shape["group"])
            )
    return layers


def _read_last_layer(nodes: list[Node], constants: dict[str, NDArray]) -> tuple[NDArray, NDArray]:
    """Weights (128, channels, pixels) and bias (128,), with the batch norms on both sides folded in."""
    *_, input_norm, output_norm = (node for node in nodes if node.operator == "BatchNormalization")
    input_scale, input_shift = _scale_and_shift(input_norm, constants)
    output_scale, output_shift = _scale_and_shift(output_norm, constants)
    (fully_connected,) = (node for node in nodes if node.operator == "Gemm")
    weights = constants[fully_connected.inputs[1]].reshape(DIMENSIONS, len(input_scale), -1)
    bias = constants[fully_connected.inputs[2]] + weights.sum(axis=2) @ input_shift
    weights = weights * input_scale[:, None] * output_scale[:, None, None]
    return weights, bias * output_scale + output_shift


def _scale_and_shift(norm: Node, constants: dict[str, NDArray]) -> tuple[NDArray, NDArray]:
    """A batch norm as x * scale + shift, with one of each for a channel."""
    gamma, beta, mean, variance = (constants[name] for name in norm.inputs[1:])
    scale = gamma / np.sqrt(variance + norm.attributes["epsilon"])
    return scale, beta - mean * scale
