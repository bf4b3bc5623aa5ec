"""The scale of a descriptor's cosine distances, estimated from the tracks where its `Space` does not say."""

import math

import numpy as np
from numpy.typing import NDArray

from facemil.tracks import Tracks

SAMPLE = 1500
MANY = 100  # tracks, for their distances to show a distribution
LARGE_CAST = 0.03  # the share of pairs that are one person's
HIGHEST = 0.78  # a threshold, as a share of the distance between strangers


def calibrate(tracks: Tracks, vectors: NDArray, strangers: NDArray) -> tuple[float, float]:
    """The threshold, and the usual distance between two people, of which `strangers` are examples."""
    threshold, apart = tracks.space.threshold, tracks.space.apart
    if threshold is not None:
        return threshold, apart or threshold / 0.7
    sample = vectors[np.lexsort((tracks.start, tracks.episode))[:SAMPLE]]  # neighbours in time share people
    distances = 1 - sample @ sample.T
    middle, far = np.percentile(distances, [50, 80])
    pairs = distances[np.triu_indices(len(sample), 1)]
    np.fill_diagonal(distances, 2)
    near = np.percentile(distances.min(axis=1), 25)
    if apart is None and len(strangers) >= 5:
        apart = np.percentile(strangers, 60)
    # Tracks that are all about as far from each other may be one person's.
    apart = max(apart or far, min(1, 3 * near), 0.02)
    threshold = min(near + 0.55 * (apart - near), 0.7 * apart)
    if len(sample) >= MANY and middle > max(0.8 * far, 1.2 * near):  # most pairs are strangers
        fitted = _below_strangers(pairs, middle)
        # In a large cast a track's nearest neighbour may be a stranger, so `near` misleads.
        threshold = fitted if np.mean(pairs < threshold) < LARGE_CAST else max(threshold, fitted)
    return threshold, apart


def _below_strangers(pairs: NDArray, apart: float) -> float:
    """A threshold that errs on few pairs, if strangers' distances are normal about `apart`."""
    spread = max(np.sqrt(np.mean(np.square(pairs[pairs >= apart] - apart))), 1e-6)
    edges = np.linspace(0, HIGHEST * apart, 100)
    below = np.r_[0, np.cumsum(np.histogram(pairs.clip(0), edges)[0])]
    expected = len(pairs) * np.array([math.erfc((apart - edge) / spread / 2**0.5) / 2 for edge in edges])
    gain = below - 3 * expected  # 2 would be even, but a wrong merge spreads
    # Where a gap parts the two kinds of pair, every threshold in it does as well: take a high one.
    return edges[np.flatnonzero(gain >= 0.998 * gain.max() - 0.1)[-1]]
