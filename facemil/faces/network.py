"""Building ONNX graphs from arrays, and running them on one thread."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from facemil.errors import ModelError

if TYPE_CHECKING:
    import onnx
    import onnxruntime

CPU = ("CPUExecutionProvider",)


def open_session(model: "onnx.ModelProto", providers: Sequence[str]) -> "onnxruntime.InferenceSession":
    """A one-thread session: left alone, onnxruntime spins on every core whatever OMP_NUM_THREADS says."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=list(providers))


def checked_providers(providers: Sequence[str] | None) -> tuple[str, ...]:
    """The execution providers, if this onnxruntime has them all; it would fall back to the CPU unasked."""
    if not providers:
        return CPU
    import onnxruntime

    available = onnxruntime.get_available_providers()
    wanted = (providers,) if isinstance(providers, str) else tuple(providers)
    for provider in wanted:
        if provider not in available:
            raise ModelError(f"onnxruntime has no provider {provider!r}; it has {', '.join(available)}")
    return wanted


class Graph:
    """A network under construction. Values are names; its input is `Graph.INPUT`, (n, 3, height, width)."""

    INPUT = "input"

    def __init__(self) -> None:
        from onnx import TensorProto, helper

        pictures = helper.make_tensor_value_info(self.INPUT, TensorProto.FLOAT, ["n", 3, "height", "width"])
        graph = helper.make_graph([], "facemil", [pictures], [])
        self._model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])

    def add(self, operator: str, *inputs: str | NDArray, **attributes: Any) -> str:
        """Applies an ONNX operator to values and constant arrays."""
        from onnx import helper

        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value{len(self._model.graph.node)}"
        self._model.graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def convolve(
        self, value: str, weights: NDArray, bias: NDArray, *, stride: int = 1, pad: int = 0, groups: int = 1
    ) -> str:
        """`weights` is (outputs, inputs / groups, rows, columns)."""
        return self.add("Conv", value, weights, bias, strides=[stride] * 2, pads=[pad] * 4, group=groups)

    def leaky(self, value: str, slopes: NDArray) -> tuple[str, NDArray]:
        """PReLU up to a gain for each channel, which the caller folds into the next layer's weights.

        prelu(x) = (1 - a) (relu(x) + x a / (1 - a)). onnxruntime leaves its blocked layout and comes back
        for every PRelu node, whereas a Relu and a depthwise convolution with a fused sum stay within it.
        """
        gains = 1 - slopes
        linear = self.add("Conv", value, (slopes / gains).reshape(-1, 1, 1, 1), group=len(slopes))
        return self.add("Add", linear, self.add("Relu", value)), gains

    def finish(self, *outputs: str) -> "onnx.ModelProto":
        from onnx import TensorProto, helper

        self._model.graph.output.extend(
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs
        )
        return self._model

    def _constant(self, array: NDArray) -> str:
        from onnx import TensorProto

        floating = array.dtype.kind == "f"
        tensor = self._model.graph.initializer.add(dims=array.shape)
        tensor.name = f"constant{len(self._model.graph.initializer)}"
        tensor.data_type = TensorProto.FLOAT if floating else TensorProto.INT64
        tensor.raw_data = np.asarray(array, "<f4" if floating else "<i8").tobytes()
        return tensor.name


def planes(pictures: NDArray) -> NDArray:
    """(n, height, width, 3) pictures as the float32 (n, 3, height, width) that the networks read."""
    return np.ascontiguousarray(pictures.transpose(0, 3, 1, 2), np.float32)
