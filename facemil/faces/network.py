"""Building ONNX graphs from arrays, and running them on one thread."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.errors import ModelError
from facemil.faces.onnx_file import Node, write_model

CPU = ("CPUExecutionProvider",)
NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"

Network = Callable[[NDArray], NDArray]


@cache
def _runtime() -> Any:
    """onnxruntime without its telemetry, which by default reports to Microsoft from the moment it loads."""
    # It reads the variable once, as it loads, so the caller's environment can be put back.
    unset = NO_TELEMETRY not in os.environ
    os.environ.setdefault(NO_TELEMETRY, "1")
    try:
        import onnxruntime
    finally:
        if unset:
            os.environ.pop(NO_TELEMETRY, None)
    onnxruntime.disable_telemetry_events()  # in case the caller loaded it first
    return onnxruntime


def checked_providers(providers: Sequence[str] | None) -> tuple[str, ...]:
    """The execution providers, if this onnxruntime has them all; it would fall back to the CPU unasked."""
    if not providers:
        return CPU
    available = _runtime().get_available_providers()
    wanted = (providers,) if isinstance(providers, str) else tuple(providers)
    for provider in wanted:
        if provider not in available:
            raise ModelError(f"onnxruntime has no provider {provider!r}; it has {', '.join(available)}")
    return wanted


class Graph:
    """A network under construction. Values are names; its input is `Graph.INPUT`, (n, 3, height, width)."""

    INPUT = "input"

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.constants: dict[str, NDArray] = {}

    def add(self, operator: str, *inputs: str | NDArray, **attributes: int | list[int]) -> str:
        """Applies an ONNX operator to values and constant arrays."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(Node(operator, names, f"value{len(self.nodes)}", attributes))
        return self.nodes[-1].output

    def convolve(
        self, value: str, weights: NDArray, bias: NDArray, *, stride: int = 1, pad: int = 0, groups: int = 1
    ) -> str:
        """`weights` is (outputs, inputs / groups, rows, columns)."""
        return self.add("Conv", value, weights, bias, strides=[stride] * 2, pads=[pad] * 4, group=groups)

    def convolve_in_bytes(self, value: str, weights: NDArray, bias: NDArray) -> str:
        """A pointwise convolution by (outputs, inputs) `weights` in 8-bit arithmetic, on the CPU only.

        Weights take 7 bits: without VNNI, x86 adds pairs of products in 16 bits, which 8 would overflow.
        """
        steps = np.maximum(np.abs(weights).max(axis=1), 1e-12) / 63
        whole = np.rint(weights.T / steps).astype(np.int8)
        value = self.add("Transpose", value, perm=[0, 2, 3, 1])
        value = self.add("com.microsoft.DynamicQuantizeMatMul", value, whole, steps, "", bias)
        return self.add("Transpose", value, perm=[0, 3, 1, 2])

    def leaky(self, value: str, slopes: NDArray) -> tuple[str, NDArray]:
        """PReLU up to a gain for each channel, which the caller folds into the next layer's weights.

        prelu(x) = (1 - a) (relu(x) + x a / (1 - a)). onnxruntime leaves its blocked layout and comes back
        for every PRelu node, whereas a Relu and a depthwise convolution with a fused sum stay within it.
        """
        gains = 1 - slopes
        linear = self.add("Conv", value, (slopes / gains).reshape(-1, 1, 1, 1), group=len(slopes))
        return self.add("Add", linear, self.add("Relu", value)), gains

    def compile(self, result: str, providers: Sequence[str]) -> Network:
        """The function from the input to `result`, on one thread: onnxruntime would spin on every core."""
        onnxruntime = _runtime()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_mem_pattern = (
            False  # it would keep a plan, and a block of memory, for each input shape
        )
        model = write_model(self.nodes, self.constants, self.INPUT, result)
        session = onnxruntime.InferenceSession(model, options, providers=list(providers))
        return lambda pictures: session.run(None, {Graph.INPUT: pictures})[0]

    def _constant(self, array: NDArray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants[name] = array
        return name


def planes(pictures: NDArray) -> NDArray:
    """(n, height, width, 3) pictures as the float32 (n, 3, height, width) that the networks read."""
    return np.ascontiguousarray(pictures.transpose(0, 3, 1, 2), np.float32)
