import cv2
import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from facemil.kernels import edge_change_ratio

FRAMES = {"small": (180, 320), "paper": (576, 720), "large": (2_160, 3_840)}


def dilate_and_count(previous, current, radius):
    square = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    return max(
        cv2.countNonZero(cv2.subtract(edges, cv2.dilate(others, square))) / cv2.countNonZero(edges)
        for edges, others in ((previous, current), (current, previous))
    )


CONTENDERS = {
    "facemil": lambda *arguments: edge_change_ratio(*arguments, n_threads=1),
    "facemil, two threads": lambda *arguments: edge_change_ratio(*arguments, n_threads=2),
    "OpenCV dilate and count": dilate_and_count,
}


@pytest.mark.parametrize("contender", CONTENDERS)
@pytest.mark.parametrize("size", FRAMES)
def test_edge_change_ratio(race, size, contender):
    height, width = FRAMES[size]
    maps = (np.random.default_rng(0).random((2, height, width)) < 0.05) * np.uint8(255)
    previous, current = maps
    ratio = race(
        f"Edge counting, {width} x {height}", contender, lambda: CONTENDERS[contender](previous, current, 2)
    )
    far = maximum_filter(maps[::-1], (1, 5, 5)) == 0
    assert ratio == max(np.count_nonzero(maps * far, axis=(1, 2)) / np.count_nonzero(maps, axis=(1, 2)))
