import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from facemil.errors import InputError
from facemil.kernels import edge_change_ratio


def dilated(edges, radius):
    padded = np.pad(edges, radius)
    for axis in (0, 1):
        padded = sliding_window_view(padded, 2 * radius + 1, axis).any(-1)
    return padded


def oracle(previous, current, radius):
    pairs = [(previous != 0, current != 0), (current != 0, previous != 0)]
    return max((edges & ~dilated(others, radius)).sum() / max(edges.sum(), 1) for edges, others in pairs)


@pytest.mark.parametrize("width", [1, 7, 63, 64, 65, 128, 200, 333])
def test_equals_the_oracle(instruction_set, width):
    rng = np.random.default_rng(width)
    for radius in (0, 1, 2, 3, 6, 20, 64, 127, 140):
        shape = (2, rng.integers(1, 40), width)
        density = 0.5 / (2 * radius + 1) / min(2 * radius + 1, shape[1])
        maps = (rng.random(shape) < density) * rng.integers(1, 256, shape, np.uint8)
        assert edge_change_ratio(*maps, radius) == oracle(*maps, radius)


def test_bands_of_a_large_map_join_up():
    maps = np.random.default_rng(0).integers(0, 50, (2, 2200, 2000), np.uint8) == 0
    assert edge_change_ratio(*maps, 1, n_threads=1) == oracle(*maps, 1)
    assert edge_change_ratio(*maps, 1, n_threads=3) == oracle(*maps, 1)


def test_blank_maps():
    blank, lit = np.zeros((4, 4), bool), np.eye(4, dtype=bool)
    assert edge_change_ratio(blank, blank) == edge_change_ratio(lit, lit) == 0
    assert edge_change_ratio(blank, lit) == edge_change_ratio(lit, blank, 10**30) == 1
    assert edge_change_ratio(blank[:0], blank[:0]) == 0


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int32, np.float32])
def test_any_type_and_strides(instruction_set, dtype):
    maps = (np.random.default_rng(0).random((2, 90, 150)) < 0.05).astype(dtype)
    for views in (maps[:, ::-1, ::2], maps.transpose(0, 2, 1), maps[:, 5:, 3:]):
        assert edge_change_ratio(*views, 1) == oracle(*views, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0], [[1, 0]]), "previous must be a 2-D"),
        (([[1, 0]], [[1], [0]]), "current must have the shape"),
        (([[1, 0]], [[1, np.nan]]), "current must not hold NaN"),
        (([["a"]], [[1]]), "previous must hold real numbers"),
        (([[1]], [[1]], -1), "radius"),
        (([[1]], [[1]], 1.5), "radius"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        edge_change_ratio(*arguments)
