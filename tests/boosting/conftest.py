import numpy as np
import pytest


@pytest.fixture(scope="session")
def witness_bags():
    """Makes bags of noise. In each but those of class 0, the first instance has two features raised."""

    def make(count=120, classes=2, width=8, seed=0):
        random = np.random.default_rng(seed)
        y = np.arange(count) % classes
        bags = [random.normal(size=(random.integers(3, 12), width)) for _ in y]
        for bag, label in zip(bags, y, strict=True):
            bag[0, 2 * label : 2 * label + 2] += 4 * (label > 0)
        return bags, y

    return make
