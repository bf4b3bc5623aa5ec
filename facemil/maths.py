"""Two formulas that SciPy and scikit-learn have too, but a run does not wait for those to load."""

import numpy as np
from numpy.typing import NDArray


def sigmoid(log_odds: NDArray) -> NDArray:
    """The probabilities with these log odds. Written with tanh, it cannot overflow."""
    return (1 + np.tanh(log_odds / 2)) / 2


def unit(vectors: NDArray, shortest: float = 1e-20) -> NDArray:
    """Each row at length 1. A row under `shortest` has no direction to trust, and stays short."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), shortest)
