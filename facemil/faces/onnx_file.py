"""ONNX models to and from lists of nodes and NumPy arrays."""

import importlib.util
import runpy
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IR_VERSION = 8
OPERATOR_SETS = {"": 13, "com.microsoft": 1}
FLOAT, INT8, INT64 = 1, 3, 7  # TensorProto.DataType
ATTRIBUTES = {float: ("FLOAT", "f"), int: ("INT", "i"), str: ("STRING", "s"), list: ("INTS", "ints")}


class Node(NamedTuple):
    operator: str  # behind its domain and a dot, if it has one
    inputs: Sequence[str]
    output: str
    attributes: Mapping[str, Any]  # numbers, strings and lists of integers


@cache
def _model_class() -> Any:
    """onnx's own message class. Importing the whole package would cost each worker half a second."""
    spec: Any = importlib.util.find_spec("onnx")
    return runpy.run_path(str(Path(spec.origin).with_name("onnx_ml_pb2.py")))["ModelProto"]


def read_model(data: bytes) -> tuple[list[Node], dict[str, NDArray]]:
    """A model's nodes in order, and its float32 constants by name."""
    graph = _model_class().FromString(data).graph
    nodes = [
        Node(
            node.op_type,
            list(node.input),
            node.output[0],
            {each.name: _value(each) for each in node.attribute},
        )
        for node in graph.node
    ]
    constants = {
        tensor.name: (
            np.frombuffer(tensor.raw_data, "<f4")
            if tensor.HasField("raw_data")
            else np.array(tensor.float_data, "f4")
        ).reshape(tensor.dims)
        for tensor in graph.initializer
        if tensor.data_type == FLOAT
    }
    return nodes, constants


def write_model(nodes: Iterable[Node], constants: Mapping[str, NDArray], source: str, result: str) -> bytes:
    """A model from the float32 (n, 3, height, width) value `source` to the float32 value `result`."""
    sets = [{"domain": domain, "version": version} for domain, version in OPERATOR_SETS.items()]
    model = _model_class()(ir_version=IR_VERSION, opset_import=sets, graph={"name": "facemil"})
    sides = [{"dim_param": "n"}, {"dim_value": 3}, {"dim_param": "height"}, {"dim_param": "width"}]
    model.graph.input.add(name=source, type={"tensor_type": {"elem_type": FLOAT, "shape": {"dim": sides}}})
    model.graph.output.add(name=result, type={"tensor_type": {"elem_type": FLOAT}})
    for node in nodes:
        domain, _, operator = node.operator.rpartition(".")
        added = model.graph.node.add(op_type=operator, domain=domain, input=node.inputs, output=[node.output])
        for name, value in node.attributes.items():
            kind, field = ATTRIBUTES[type(value)]
            added.attribute.add(name=name, type=kind, **{field: value.encode() if field == "s" else value})
    for name, array in constants.items():
        code, layout = {"int8": (INT8, "i1"), "int64": (INT64, "<i8")}.get(array.dtype.name, (FLOAT, "<f4"))
        values = np.asarray(array, layout).tobytes()
        model.graph.initializer.add(name=name, dims=array.shape, data_type=code, raw_data=values)
    return model.SerializeToString()


def _value(attribute: Any) -> Any:
    values = {
        attribute.FLOAT: attribute.f,
        attribute.INT: attribute.i,
        attribute.STRING: attribute.s.decode(),
    }
    return values.get(attribute.type, list(attribute.ints))
