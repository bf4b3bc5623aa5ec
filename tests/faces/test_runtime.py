import os
import subprocess
import sys

import numpy as np
import onnx
import platformdirs
import pytest

from facemil.faces.runtime import CPU, Graph, load_network, read_onnx

PICTURE = np.ones((1, 3, 2, 2), np.float32)
DETECT = """
import os, sys, numpy
from facemil.faces.models import choose_models
choose_models("builtin").detector.detect(numpy.zeros((64, 64, 3), numpy.uint8))
assert "ORT_DISABLE_TELEMETRY" not in os.environ
print("onnx" in sys.modules)
"""


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name)
    return tmp_path / "facemil"


def run(graph, values):
    return load_network("test", CPU, lambda: graph)(values)


@pytest.fixture
def load():
    """Loads a network that doubles its input, as a new process would. Returns how often it has been built."""
    builds = []

    def build():
        graph = Graph()
        graph.scale_channels(graph.INPUT, np.full(3, 2.0))
        builds.append(graph)
        return graph

    def load():
        network = load_network.__wrapped__("double", CPU, build)
        assert (network(PICTURE) == 2).all()
        return len(builds)

    return load


def test_a_network_is_built_once_for_each_version_of_the_code(load, monkeypatch):
    assert [load(), load()] == [1, 1]
    monkeypatch.setattr(np, "__version__", "another")
    assert [load(), load()] == [2, 2]


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-30], lambda data: data.replace(b"\0\0\0\x40", b"\0\0\0\x41")],
    ids=["empty", "cut short", "one weight changed"],
)
def test_a_damaged_network_is_built_again(load, cache_folder, damage):
    load()
    (path,) = cache_folder.rglob("*.*")
    path.write_bytes(damage(path.read_bytes()))
    assert [load(), load()] == [2, 2]


def test_a_cache_that_cannot_be_written_is_done_without(load, cache_folder):
    cache_folder.write_text("a file, where the folder should be")
    assert [load(), load()] == [1, 2]


@pytest.mark.new_process
def test_a_second_process_needs_no_onnx_and_neither_leaves_telemetry(tmp_path):
    """onnxruntime's telemetry, when it is on, starts by writing a device identifier in the user's cache."""
    settings = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    settings["HOME"] = str(tmp_path)
    outputs = [subprocess.check_output([sys.executable, "-c", DETECT], env=settings) for _ in range(2)]
    assert outputs == [b"True\n", b"False\n"]
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["mtcnn-pnet.npz"]


def test_a_quantized_convolution_does_not_overflow():
    weights = np.array([[1, 1, 1], [-2, -2, 1]], np.float32)
    values = np.array([[1, 0], [1, 0.5], [1, 0.2]], np.float32)
    graph = Graph()
    graph.convolve_quantized(graph.INPUT, weights, np.ones(2))
    np.testing.assert_allclose(run(graph, values[None, :, None])[0, :, 0], weights @ values + 1, atol=0.03)


def test_prelu_times_its_pending_scale_is_the_textbooks():
    slopes = np.array([-0.5, 0.2, 1.1], np.float32)
    values = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype(np.float32)
    graph = Graph()
    _, pending_scale = graph.prelu(graph.INPUT, slopes)
    expected = np.where(values > 0, values, values * slopes[:, None, None])
    np.testing.assert_allclose(run(graph, values) * pending_scale[:, None, None], expected, atol=1e-5)


def test_a_graph_is_valid_onnx_and_reads_back():
    graph = Graph()
    value = graph.convolve(graph.INPUT, np.arange(6.0).reshape(2, 3, 1, 1), np.zeros(2), stride=2)
    graph.add("LeakyRelu", value, alpha=0.25)
    model = onnx.load_from_string(graph.to_onnx())
    onnx.checker.check_model(onnx.shape_inference.infer_shapes(model, strict_mode=True))
    np.testing.assert_equal(read_onnx(graph.to_onnx()), (graph.nodes, graph.constants))
