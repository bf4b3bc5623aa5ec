"""The SFace descriptor (Zhong et al. 2021).

The network is a MobileNet: 27 layers of convolution, batch norm and PReLU, then a fully connected layer
between two more batch norms. It is rebuilt from the published file so that it runs fast.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from facemil.faces.runtime import CPU, Graph, Network, Node, channels_first, load_network, read_onnx
from facemil.faces.weights import HubFile
from facemil.tracks import Space

FILE = HubFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec.onnx",
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
DIMENSIONS = 128
MIN_QUANTIZED_CHANNELS = 256  # a layer with fewer input channels is no faster in 8 bits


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
        quantize = self.providers == CPU and not self.exact
        name = "sface-8bit" if quantize else "sface"
        network = load_network(name, self.providers, _build, self.folder, quantize)
        # One crop at a time keeps the early layers in the CPU's cache.
        embeddings = [_embed(network, crop) for crop in crops]
        return np.array(embeddings, np.float32).reshape(-1, DIMENSIONS)


def _embed(network: Network, crop: NDArray) -> NDArray:
    """The graph runs the convolutions, and NumPy the last layer.

    That layer is two thirds of the file, and onnxruntime would keep several copies of it in memory.
    """
    last = network.arrays
    pixels = (channels_first(crop[None]) - 127.5) / 128
    features = network(pixels) * last["input_scale"] + last["input_shift"]
    outputs = np.vecdot(last["weights"], features.ravel()) + last["bias"]
    return outputs * last["output_scale"] + last["output_shift"]


def _build(folder: Path | None, quantize: bool) -> Graph:
    """The file's network, with each batch norm folded into the convolution before it."""
    nodes, constants = read_onnx(FILE.read(folder))

    def layers(operator: str) -> list[Node]:
        return [node for node in nodes if node.operator == operator]

    *norms, last_input_norm, last_output_norm = (
        _scale_and_shift(node, constants) for node in layers("BatchNormalization")
    )
    graph = Graph()
    value = graph.INPUT
    pending_scale = np.ones(3, np.float32)  # see Graph.prelu
    for convolution, (scale, shift), prelu in zip(layers("Conv"), norms, layers("PRelu"), strict=True):
        groups = convolution.attributes["group"]
        weight_scale = scale[:, None] * pending_scale.reshape(groups, -1)
        weights = constants[convolution.inputs[1]] * weight_scale[..., None, None]
        if quantize and weights.shape[1] >= MIN_QUANTIZED_CHANNELS:
            value = graph.convolve_quantized(value, weights[..., 0, 0], shift)
        else:
            stride = convolution.attributes["strides"][0]
            pad = convolution.attributes["pads"][0]
            value = graph.convolve(value, weights, shift, stride=stride, pad=pad, groups=groups)
        value, pending_scale = graph.prelu(value, constants[prelu.inputs[1]].ravel())

    (fully_connected,) = layers("Gemm")
    input_scale, input_shift = last_input_norm
    output_scale, output_shift = last_output_norm
    graph.arrays = {
        "input_scale": (pending_scale * input_scale)[:, None, None],
        "input_shift": input_shift[:, None, None],
        "weights": constants[fully_connected.inputs[1]],
        "bias": constants[fully_connected.inputs[2]],
        "output_scale": output_scale,
        "output_shift": output_shift,
    }
    return graph


def _scale_and_shift(norm: Node, constants: dict[str, NDArray]) -> tuple[NDArray, NDArray]:
    """A batch norm as x * scale + shift, with one of each for a channel."""
    gamma, beta, mean, variance = (constants[name] for name in norm.inputs[1:])
    scale = gamma / np.sqrt(variance + norm.attributes["epsilon"])
    return scale, beta - mean * scale
