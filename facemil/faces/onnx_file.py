"""The few messages of the ONNX file format that the networks need, read and written directly.

Importing the `onnx` package takes longer than loading every network, and each worker would pay for it.
The field numbers are those of onnx.proto, which never change; the tests check them against that package.
"""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

IR_VERSION = 8
OPERATOR_SETS = {"": 13, "com.microsoft": 1}
FLOAT, INT8, INT64 = 1, 3, 7  # TensorProto.DataType
INTS = 7  # AttributeProto.AttributeType

Field = tuple[int, float | str | list[bytes]]


class Node(NamedTuple):
    operator: str  # behind its domain and a dot, if it has one
    inputs: Sequence[str]
    output: str
    attributes: Mapping[str, Any]  # numbers, strings and lists of integers


def read_model(data: bytes) -> tuple[list[Node], dict[str, NDArray]]:
    """A model's nodes in order, and its float32 constants by name as views of `data`."""
    graph = _fields(_fields(memoryview(data))[7][0])
    nodes, constants = [], {}
    for node in map(_fields, graph[1]):
        options = dict(map(_read_attribute, node[5]))
        nodes.append(Node(_text(node[4][0]), list(map(_text, node[1])), _text(node[2][0]), options))
    for tensor in map(_fields, graph[5]):
        if tensor[2] == [FLOAT]:
            values = [*tensor[9], *tensor[4], b""][0]  # raw, or packed: the same bytes either way
            constants[_text(tensor[8][0])] = np.frombuffer(values, "<f4").reshape(tensor[1])
    return nodes, constants


def write_model(nodes: Iterable[Node], constants: Mapping[str, NDArray], source: str, result: str) -> bytes:
    """A model from the float32 (n, 3, height, width) value `source` to the float32 value `result`."""
    sides: list[Field] = [(2, "n"), (1, 3), (2, "height"), (2, "width")]
    shape = _message(*((1, _message(side)) for side in sides))
    graph: list[Field] = [
        *((1, _node(node)) for node in nodes),
        (2, "facemil"),
        *((5, _tensor(name, array)) for name, array in constants.items()),
        (11, _message((1, source), (2, _message((1, _message((1, FLOAT), (2, shape))))))),
        (12, _message((1, result), (2, _message((1, _message((1, FLOAT))))))),
    ]
    sets = [(8, _message((1, domain), (2, version))) for domain, version in OPERATOR_SETS.items()]
    return b"".join(_message((1, IR_VERSION), (7, _message(*graph)), *sets))


def _read_attribute(message: memoryview) -> tuple[str, Any]:
    fields = _fields(message)
    return _text(fields[1][0]), fields[8] or [*fields[2], *fields[3], *map(_text, fields[4])][0]


def _node(node: Node) -> list[bytes]:
    inputs = [(1, name) for name in node.inputs]
    attributes = [(5, _attribute(*attribute)) for attribute in node.attributes.items()]
    domain, _, operator = node.operator.rpartition(".")
    return _message(*inputs, (2, node.output), (4, operator), *attributes, (7, domain))


def _attribute(name: str, value: float | str | list[int]) -> list[bytes]:
    if isinstance(value, list):
        return _message((1, name), (20, INTS), *((8, number) for number in value))
    kind = [float, int, str].index(type(value)) + 1  # its AttributeType, and the field that holds it less 1
    return _message((1, name), (20, kind), (kind + 1, value))


def _tensor(name: str, array: NDArray) -> list[bytes]:
    kind, layout = {"int8": (INT8, "i1"), "int64": (INT64, "<i8")}.get(array.dtype.name, (FLOAT, "<f4"))
    values = [np.asarray(array, layout).tobytes()]
    return _message(*((1, side) for side in array.shape), (2, kind), (8, name), (9, values))


def _message(*fields: Field) -> list[bytes]:
    """Protocol-buffer encoding, in pieces so that nesting does not copy the weights."""
    pieces = []
    for number, value in fields:
        if isinstance(value, int):
            pieces += [_varint(number << 3), _varint(value)]
        elif isinstance(value, float):
            pieces += [_varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            body = [value.encode()] if isinstance(value, str) else value
            pieces += [_varint(number << 3 | 2), _varint(sum(map(len, body))), *body]
    return pieces


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _fields(message: memoryview) -> defaultdict[int, list[Any]]:
    """Each field's values: integers, floats, and views of strings or inner messages."""
    fields: defaultdict[int, list[Any]] = defaultdict(list)
    position = 0
    while position < len(message):
        key, position = _read_varint(message, position)
        value: Any
        if key & 7 == 5:
            value, position = struct.unpack_from("<f", message, position)[0], position + 4
        else:
            value, position = _read_varint(message, position)
            if key & 7 == 2:
                value, position = message[position : position + value], position + value
        fields[key >> 3].append(value)
    return fields


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    number = shift = 0
    while data[position] & 128:
        number |= (data[position] & 127) << shift
        position, shift = position + 1, shift + 7
    return number | data[position] << shift, position + 1


def _text(view: memoryview) -> str:
    return str(view, "utf-8")
