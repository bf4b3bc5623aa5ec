"""The log odds that two tracks show one person, from their faces and their clothing."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, unit
from facemil.tracks import Tracks

SLOPE = 12.0  # log odds for a change as large as the distance between strangers, for two clear faces
WHITENING = 0.6  # the trust in the spread within groups, given many tracks
WHITENING_TRACKS = 50  # with this many, half of it
POSE_RIDGE = 4.0  # keeps a short video from taking one person's looks for the effect of quality
TYPICAL_QUALITY = 0.8  # of the faces that a descriptor's thresholds were measured on
PRIOR_PAIRS = 6.0, 0.3  # how firmly those hold against this video's level, and its slope with quality
SAMPLE = 1500


@dataclass(frozen=True, eq=False)
class PairScorer:
    """The odds are a bilinear form, so a group's weighted mean row gives its mean odds with any other."""

    rows: NDArray  # (n, dim + 2) float32
    weights: NDArray  # (n,) float32

    @classmethod
    def learn(cls, tracks: Tracks, co_occurring: NDArray, groups: NDArray | None = None) -> "PairScorer":
        """`together` are pairs of different people. With provisional `groups`, what varies within them
        counts for less: the 2006 paper's data-specific subspace, for embeddings."""
        vectors, quality = track_vectors(tracks), tracks.best_quality
        pairs = co_occurring[:: 1 + len(co_occurring) // (20 * SAMPLE)]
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
    def fixed(cls, tracks: Tracks, threshold: float) -> "PairScorer":
        """Odds that are even at one cosine distance."""
        ones = np.ones(len(tracks))
        return cls._of(track_vectors(tracks), threshold * ones, SLOPE * ones / threshold, tracks.best_quality)

    @classmethod
    def _of(cls, vectors: NDArray, threshold: NDArray, slope: NDArray, quality: NDArray) -> "PairScorer":
        """odds(i, j) = sqrt(slope_i slope_j) ((threshold_i + threshold_j) - |v_i - v_j|^2) / 2."""
        vectors = vectors - vectors.mean(axis=0)  # changes no distance, and saves float32's digits
        reach = (threshold - np.einsum("ij,ij->i", vectors, vectors)) / 2
        rows = np.column_stack([vectors, reach, np.ones(len(reach))]).astype(np.float32)
        return cls(rows * np.sqrt(slope, dtype=np.float32)[:, None], quality)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: NDArray) -> "PairScorer":
        return PairScorer(self.rows[index], self.weights[index])

    def pooled(self, groups: NDArray, count: int) -> "PairScorer":
        weights = group_sums(self.weights, groups, count)
        sums = group_sums(self.rows * self.weights[:, None], groups, count)
        return PairScorer(sums / np.maximum(weights, 1e-9)[:, None], weights)

    def odds(self, other: "PairScorer") -> NDArray:
        """(len(self), len(other)) float32."""
        return self.rows @ other._swapped().T

    def odds_with_rest(self, wholes: "PairScorer") -> NDArray:
        """Each row's mean odds with what else is pooled in the same row of `wholes`."""
        rest = wholes.rows * wholes.weights[:, None] - self.rows * self.weights[:, None]
        return np.einsum("ij,ij->i", rest, self._swapped()) / np.maximum(wholes.weights - self.weights, 1e-3)

    def _swapped(self) -> NDArray:
        return np.hstack([self.rows[:, :-2], self.rows[:, :-3:-1]])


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


LAGS = 0, 60, 600  # seconds between tracks: each band is weighed alone, for clothes change between scenes
LEAST_PAIRS = 6
MOST_ODDS = 5.0


def clothing_odds(tracks: Tracks, groups: NDArray, conflicts: NDArray) -> NDArray:
    """(n, n) log odds for the tracks of one episode. About zero for uniforms, or with no bodies in view.

    Provisional `groups` give pairs of one person, and with the tracks' `conflicts`, pairs of two.
    """
    odds = np.zeros((len(tracks), len(tracks)), np.float32)
    if not tracks.clothing.any():
        return odds
    likeness = tracks.clothing @ tracks.clothing.T
    band = np.digitize(np.abs(tracks.start[:, None] - tracks.start), LAGS)
    same, clash = groups[:, None] == groups, np.zeros(odds.shape, bool)
    clash[tuple(groups[index] for index in np.nonzero(conflicts))] = True
    different = clash[np.ix_(groups, groups)] & ~same
    # Within a shot, the light and the set make everyone's colours alike.
    fair = (tracks.shot[:, None] != tracks.shot) | (tracks.shot < 0)
    np.fill_diagonal(fair, False)
    for number in range(1, len(LAGS)):
        pairs = (band == number) & (likeness > 0)
        one, two = likeness[pairs & fair & same], likeness[pairs & fair & different]
        if min(len(one), len(two)) >= LEAST_PAIRS:
            slope = max(0, one.mean() - two.mean()) / ((one.var() + two.var()) / 2 + 0.005)
            odds[pairs] = np.clip(
                slope * (likeness[pairs] - (one.mean() + two.mean()) / 2), -MOST_ODDS, MOST_ODDS
            )
    return odds
