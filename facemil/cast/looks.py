"""The log odds that two tracks show one person, from their faces, in a metric that the video teaches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, unit
from facemil.cast.calibration import calibrate
from facemil.tracks import Tracks

SLOPE = 12.0  # log odds for a change as large as the distance between strangers, for two clear faces
WHITENING = 0.6  # the trust in the spread within groups, given many tracks
WHITENING_TRACKS = 50  # with this many, half of it
POSE_RIDGE = 4.0  # keeps a short video from taking one person's looks for the effect of quality
TYPICAL_QUALITY = 0.8  # of the faces that a descriptor's thresholds were measured on
PRIOR_PAIRS = 6.0, 0.3  # how firmly those hold against this video's level, and its slope with quality
SAMPLE = 1500


@dataclass(frozen=True, eq=False)
class Looks:
    """The odds are a bilinear form, so a group's weighted mean row gives its mean odds with any other."""

    rows: NDArray  # (n, dim + 2) float32
    weights: NDArray  # (n,) float32

    @classmethod
    def learn(cls, tracks: Tracks, together: NDArray, groups: NDArray | None = None) -> "Looks":
        """`together` are pairs of different people. With provisional `groups`, what varies within them
        counts for less: the 2006 paper's data-specific subspace, for embeddings."""
        vectors, quality = track_vectors(tracks), track_quality(tracks)
        pairs = together[:: 1 + len(together) // (20 * SAMPLE)]
        threshold, apart = calibrate(tracks, vectors, _distances(vectors, *pairs.T))
        vectors = _without_trend(vectors, quality)
        if groups is not None:
            vectors = _whitened(vectors, groups)
        # Poor faces look alike, by how much depends on the descriptor and the footage.
        design = np.column_stack([np.ones(len(tracks)), TYPICAL_QUALITY - quality])
        given, excess = design[pairs].mean(axis=1), _distances(vectors, *pairs.T) / apart - 1
        fit = np.linalg.solve(given.T @ given + np.diag(PRIOR_PAIRS), given.T @ excess)
        level = apart * np.clip(1 + design @ fit, 0.3, 1.1)
        return cls._of(vectors, level * threshold / apart, SLOPE * quality**0.75 / level, quality)

    @classmethod
    def fixed(cls, tracks: Tracks, threshold: float) -> "Looks":
        """Odds that are even at one cosine distance."""
        ones = np.ones(len(tracks))
        return cls._of(
            track_vectors(tracks), threshold * ones, SLOPE * ones / threshold, track_quality(tracks)
        )

    @classmethod
    def _of(cls, vectors: NDArray, threshold: NDArray, slope: NDArray, quality: NDArray) -> "Looks":
        """odds(i, j) = sqrt(slope_i slope_j) ((threshold_i + threshold_j) - |v_i - v_j|^2) / 2."""
        vectors = vectors - vectors.mean(axis=0)  # changes no distance, and saves float32's digits
        reach = (threshold - np.einsum("ij,ij->i", vectors, vectors)) / 2
        rows = np.column_stack([vectors, reach, np.ones(len(reach))]).astype(np.float32)
        return cls(rows * np.sqrt(slope, dtype=np.float32)[:, None], quality)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: NDArray) -> "Looks":
        return Looks(self.rows[index], self.weights[index])

    def pooled(self, groups: NDArray, count: int) -> "Looks":
        weights = group_sums(self.weights, groups, count)
        sums = group_sums(self.rows * self.weights[:, None], groups, count)
        return Looks(sums / np.maximum(weights, 1e-9)[:, None], weights)

    def odds(self, other: "Looks") -> NDArray:
        """(len(self), len(other)) float32."""
        return self.rows @ other._swapped().T

    def odds_with_rest(self, wholes: "Looks") -> NDArray:
        """Each row's mean odds with what else is pooled in the same row of `wholes`."""
        rest = wholes.rows * wholes.weights[:, None] - self.rows * self.weights[:, None]
        return np.einsum("ij,ij->i", rest, self._swapped()) / np.maximum(wholes.weights - self.weights, 1e-3)

    def _swapped(self) -> NDArray:
        return np.hstack([self.rows[:, :-2], self.rows[:, :-3:-1]])


def track_quality(tracks: Tracks) -> NDArray:
    return np.clip(np.maximum.reduceat(tracks.quality, tracks.offsets[:-1]), 0.01, 1)


def track_vectors(tracks: Tracks) -> NDArray:
    """(n, dim) unit vectors: each track's mean direction, in which its clear faces count most."""
    vectors = np.empty((len(tracks), tracks.features.shape[1]), np.float32)
    for first in range(0, len(tracks), SAMPLE):  # in parts, so that the features are never copied whole
        offsets = tracks.offsets[first : first + SAMPLE + 1]
        rows = slice(offsets[0], offsets[-1])
        weighted = unit(tracks.features[rows]) * np.maximum(tracks.quality[rows, None], 0.01) ** 2
        vectors[first : first + SAMPLE] = unit(np.add.reduceat(weighted, offsets[:-1] - offsets[0]))
    return vectors


def _distances(vectors: NDArray, first: NDArray, second: NDArray) -> NDArray:
    """The cosine distance, where the vectors are of unit length."""
    return np.square(vectors[first] - vectors[second]).sum(axis=1) / 2


def _without_trend(vectors: NDArray, quality: NDArray) -> NDArray:
    """Small and turned faces all drift one way, whoever they show. Take that drift out."""
    centred = quality - quality.mean()
    return vectors - np.outer(centred, centred @ vectors / (centred @ centred + POSE_RIDGE))


def _whitened(vectors: NDArray, groups: NDArray) -> NDArray:
    names, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    residuals = (
        vectors - (group_sums(vectors, groups, len(names)) / sizes[:, None].astype(np.float32))[groups]
    )
    first, second = np.random.default_rng(0).integers(len(groups), size=(2, 4 * SAMPLE))
    first, second = first[groups[first] != groups[second]], second[groups[first] != groups[second]]
    freedom = len(groups) - len(names)
    if freedom < 4 or not len(first) or not residuals.any():
        return vectors
    _, spreads, axes = np.linalg.svd(residuals[:: 1 + len(groups) // (4 * SAMPLE)], full_matrices=False)
    variances = spreads**2 / max(np.sum(spreads**2) / vectors.shape[1], 1e-20)
    trust = WHITENING * freedom / (freedom + WHITENING_TRACKS)
    shrink = 1 - 1 / np.sqrt(1 + variances * trust / (1 - trust))
    whitened = vectors - (vectors @ axes.T * shrink) @ axes
    # Strangers stay as far apart as they were, so that the thresholds keep their meaning.
    before, after = (np.median(_distances(each, first, second)) for each in (vectors, whitened))
    return whitened * np.sqrt(before / after, dtype=np.float32) if after else vectors
