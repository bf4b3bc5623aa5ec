"""The fitted weights of listing and naming, and the linear models that use them.

Every model is a weighted sum of a few named features. `scripts/fit_weights.py` writes the weights.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.tracks import Space

Features = dict[str, NDArray]  # by name; the arrays have one shape, or broadcast to it
Weights = Mapping[str, float]  # by the name of a feature

FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, Any] = json.loads(FILE.read_text(encoding="utf-8"))
OTHER_DESCRIPTOR = "other"


def is_fitted(space: Space) -> bool:
    """Whether there are weights for this very descriptor."""
    return space.name != OTHER_DESCRIPTOR and space.name in WEIGHTS["descriptors"]


def descriptor_weights(space: Space, model: str) -> Weights:
    """The weights of `model` for the descriptor of `space`, or else those for any other descriptor."""
    descriptor = space.name if is_fitted(space) else OTHER_DESCRIPTOR
    return WEIGHTS["descriptors"][descriptor][model]


def weighted_sum(features: Features, weights: Weights) -> NDArray:
    """The sum of each feature times its weight. A feature that has no weight is left out."""
    return np.asarray(sum(weights[name] * values for name, values in features.items() if name in weights))


def softmax(scores: NDArray) -> NDArray:
    """(n, choices): the probabilities of a conditional logit, from its (n, choices) scores."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
