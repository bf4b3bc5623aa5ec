"""Building networks as ONNX graphs, keeping them on disk, and running them with onnxruntime.

facemil does not run the published model files as they are. Each network's module has a function that
builds a faster `Graph` from the same weights. `load_network` calls it once on a machine and keeps the
result in the user's cache folder, so later processes need neither the onnx package nor the rebuilding.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._cache import cached_arrays
from facemil.errors import InputError, ModelError

CPU = ("CPUExecutionProvider",)
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
IR_VERSION = 8
OPERATOR_SETS = {"": 13, "com.microsoft": 1}
CHANNEL_BLOCK = 16  # onnxruntime's fastest convolutions work on blocks of this many channels

Network = Callable[[NDArray], NDArray]  # from float32 pictures (n, 3, height, width) to the graph's output


class Node(NamedTuple):
    """One step of an ONNX graph. Its inputs and its output are the names of values."""

    operator: str  # such as "Conv", or "com.microsoft.DynamicQuantizeMatMul" with its domain
    inputs: list[str]
    output: str
    attributes: dict[str, Any]


def read_onnx(contents: bytes) -> tuple[list[Node], dict[str, NDArray]]:
    """The nodes of an ONNX file in order, and its constant arrays by name."""
    import onnx  # slow to import, and needed only to build a network

    graph = onnx.load_from_string(contents).graph
    nodes = []
    for node in graph.node:
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        nodes.append(Node(node.op_type, list(node.input), node.output[0], attributes))
    constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    return nodes, constants


class Graph:
    """A network under construction. Each method adds a step, and returns the name of its output.

    The input is `Graph.INPUT`, float32 (n, 3, height, width). The output is that of the last step.
    """

    INPUT = "input"

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, NDArray] = {}

    def add(self, operator: str, *inputs: str | NDArray, **attributes: Any) -> str:
        """Apply an ONNX operator. Each input is the name of a value, or a constant array."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self.nodes)}"
        self.nodes.append(Node(operator, names, output, attributes))
        return output

    def convolve(
        self, value: str, weights: NDArray, bias: NDArray, *, stride: int = 1, pad: int = 0, groups: int = 1
    ) -> str:
        """A convolution by `weights` (outputs, inputs / groups, rows, columns), plus `bias` (outputs,)."""
        return self.add("Conv", value, weights, bias, strides=[stride] * 2, pads=[pad] * 4, group=groups)

    def convolve_quantized(
        self, value: str, weights: NDArray, bias: NDArray, input_mean: NDArray | None = None
    ) -> str:
        """A 1x1 convolution by `weights` (outputs, inputs) in 8-bit arithmetic. It runs on the CPU only.

        The weights take 7 bits. Without VNNI, x86 adds pairs of products in 16 bits, and 8 would overflow.
        Given `input_mean` (inputs,), the bias makes up for the mean error of the rounded weights.
        """
        steps = np.maximum(np.abs(weights).max(axis=1), 1e-12) / 63
        integers = np.rint(weights.T / steps).astype(np.int8)
        if input_mean is not None:
            bias = bias + input_mean @ (weights.T - integers * steps)
        value = self.add("Transpose", value, perm=[0, 2, 3, 1])
        value = self.add("com.microsoft.DynamicQuantizeMatMul", value, integers, steps, "", bias)
        return self.add("Transpose", value, perm=[0, 3, 1, 2])

    def scale_channels(self, value: str, scales: NDArray) -> str:
        """Multiply each channel by its scale, as a depthwise convolution."""
        return self.add("Conv", value, scales.reshape(-1, 1, 1, 1), group=len(scales))

    def prelu(self, value: str, slopes: NDArray) -> tuple[str, NDArray]:
        """PReLU, except for a scale for each channel. Returns the output and that pending scale.

        The caller multiplies the next layer's weights by the pending scale, which is 1 - a in

            prelu(x) = (1 - a) * (relu(x) + x * a / (1 - a))

        onnxruntime's own PRelu is slow: it copies the data out of the blocked channel layout and back.
        A ReLU, a depthwise convolution and their sum all stay in that layout.
        """
        pending_scale = 1 - slopes
        linear = self.scale_channels(value, slopes / pending_scale)
        return self.add("Add", linear, self.add("Relu", value)), pending_scale

    def to_onnx(self) -> bytes:
        """The graph as the contents of an ONNX file."""
        from onnx import TensorProto, helper, numpy_helper

        nodes = []
        for node in self.nodes:
            domain, _, operator = node.operator.rpartition(".")
            nodes.append(
                helper.make_node(operator, node.inputs, [node.output], domain=domain, **node.attributes)
            )
        source = helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, ["n", 3, "height", "width"])
        result = helper.make_tensor_value_info(self.nodes[-1].output, TensorProto.FLOAT, None)
        constants = [numpy_helper.from_array(array, name) for name, array in self.constants.items()]
        graph = helper.make_graph(nodes, "facemil", [source], [result], constants)
        operator_sets = [helper.make_opsetid(*entry) for entry in OPERATOR_SETS.items()]
        model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=operator_sets)
        return model.SerializeToString()

    def _constant(self, array: NDArray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        return name


def channels_first(pictures: NDArray) -> NDArray:
    """(n, height, width, 3) pictures as the float32 (n, 3, height, width) that a network reads."""
    return np.ascontiguousarray(pictures.transpose(0, 3, 1, 2), np.float32)


@cache
def load_network(name: str, providers: tuple[str, ...], build: Callable[..., Graph], *args: Any) -> Network:
    """The network that `build(*args)` gives, ready to run on onnxruntime's `providers`.

    It is loaded once in a process, and built once on a machine. The module of `build` holds the checksums
    of its weights, so the cache notices other weights. `name` must differ for `args` that change the graph.
    """

    def build_arrays() -> dict[str, NDArray]:
        return {"onnx": np.frombuffer(build(*args).to_onnx(), np.uint8)}

    model = cached_arrays(name, [inspect.getfile(build), __file__], build_arrays)["onnx"]
    session = _start_session(model.tobytes(), providers)
    return lambda pictures: session.run(None, {Graph.INPUT: pictures})[0]


def _start_session(model: bytes, providers: Sequence[str]) -> Any:
    onnxruntime = _import_onnxruntime()
    options = onnxruntime.SessionOptions()
    # Left alone, onnxruntime starts a thread for every core, and they spin while they wait.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    # It would also keep a plan, and a block of memory, for each input shape that it has seen.
    options.enable_mem_pattern = False
    options.log_severity_level = 3  # errors only
    return onnxruntime.InferenceSession(model, options, providers=list(providers))


def checked_providers(providers: Sequence[str] | None) -> tuple[str, ...]:
    """The names of onnxruntime's execution providers as a tuple. None means the CPU.

    Raises ModelError for one that is not installed, where onnxruntime would fall back to the CPU.
    """
    if not providers:
        return CPU
    if not isinstance(providers, Sequence):
        raise InputError(f"providers must be a list of names, not {type(providers).__name__}")
    available = _import_onnxruntime().get_available_providers()
    wanted = (providers,) if isinstance(providers, str) else tuple(providers)
    for provider in wanted:
        if provider not in available:
            raise ModelError(f"onnxruntime has no provider {provider!r}; it has {', '.join(available)}")
    return wanted


@cache
def _import_onnxruntime() -> Any:
    """onnxruntime without its telemetry, which by default reports to Microsoft from the moment it loads."""
    # It reads the variable once, as it loads, so the caller's environment can be put back.
    was_unset = NO_TELEMETRY not in os.environ
    os.environ.setdefault(NO_TELEMETRY, "1")
    try:
        import onnxruntime
    finally:
        if was_unset:
            os.environ.pop(NO_TELEMETRY, None)
    onnxruntime.disable_telemetry_events()  # in case the caller loaded it first
    return onnxruntime
