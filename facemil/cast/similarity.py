"""The log odds that two tracks show one person.

They are the sum of two fitted models. The faces' part compares embeddings, and trusts them as far as both
are reliable. It holds between any two tracks. The context's part compares clothing and posture, and holds
only between tracks that are close in time. Neither is refitted to the people of a run.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import batches, owners, sigmoid
from facemil.cast._linkage import add_rows
from facemil.cast.constraints import inner_times
from facemil.cast.fitted import Features, descriptor_weights, is_fitted, weighted_sum
from facemil.cast.reliability import reliability
from facemil.tracks import Space, Tracks


@dataclass(frozen=True)
class SimilarityParams:
    """The numbers that shape the features. They were set by hand; the features' weights are fitted.

    Colours are compared by the Hellinger distance of their histograms, which runs from 0 to 1.
    """

    block_tracks: int = 300  # at most. That is several minutes, and context fades sooner
    context_seconds: float = 100.0  # the gap over which context fades to 1/e
    setting_distance: float = 0.25  # beyond which two pictures are hardly of one set
    unknown_setting: float = 0.3  # how far two tracks are taken to be on one set, if that was not measured
    usual_clothing_distance: float = 0.4  # for a track with no other nearby
    clothing_noise: float = 0.06  # a distance that light alone makes: uniforms are no closer than usual
    matching_clothing: float = 0.5  # of the usual distance nearby: within it, clothing counts on any set
    # A block's context counts not at all, and fully, at these correlations with what its faces say.
    trust_correlations: tuple[float, float] = (0.05, 0.15)
    cohort_tracks: int = 100  # of a block, with which each track is compared for its baseline
    cohort_percentile: float = 25  # of those similarities: low enough to be a stranger's
    baseline_margin: float = 0.1  # by which a baseline may exceed the similarity of co-occurring tracks
    prior_co_occurring_pairs: float = 10  # with a similarity of 0, that each block is taken to have
    small_cluster_log_odds: float = 3.0  # over 1 plus its weight: it matches a stranger by chance more often
    # The rest serve descriptors that have no fitted weights.
    sample_tracks: int = 1500  # from which the threshold is estimated
    threshold_place: float = 0.55  # between one person's distance (0) and that of strangers (1)
    threshold_share: float = 0.7  # a threshold over the distance of strangers, if only it is known
    false_merge_cost: float = 3.0  # against 1 for a pair that is left apart: a wrong merge spreads


PARAMS = SimilarityParams()
TERMS = 6  # columns of a scorer's row after the embedding


@dataclass(frozen=True, eq=False)
class PairScorer:
    """The faces' log odds, for some tracks or some groups of tracks.

    For two tracks with reliabilities r and s, and with fitted weights w:

        log odds = w0 + sqrt(r s) (w1 similarity + w2 mean baseline) + w3 r s + w4 (r s)^2

    That is a weighted dot product of two rows. So the mean row of a group gives its mean log odds
    with anything else, and no matrix of all pairs is needed.
    """

    rows: NDArray  # (n, dimensions + TERMS) float32: the embedding, and terms of the reliability and baseline
    coefficients: NDArray  # (dimensions + TERMS,) float32: the weight of each column in the dot product
    weights: NDArray  # (n,) float32: how much each row counts in a mean

    @classmethod
    def of(cls, tracks: Tracks, threshold: float | None = None) -> "PairScorer":
        """The scorer of `tracks`. With a `threshold`, any two are at even odds at that cosine distance."""
        pair = descriptor_weights(tracks.space, "pair")
        rows = track_embeddings(tracks, TERMS)
        embeddings = rows[:, :-TERMS]
        trust = reliability(tracks)
        weights = trust**2
        baseline = np.zeros(len(tracks), np.float32)
        if threshold is None and is_fitted(tracks.space) and tracks.space.apart:
            apart = tracks.space.apart
            slope = pair["similarity"] / apart
            baseline = stranger_baselines(tracks, embeddings, apart)
        else:
            if threshold is None:
                threshold, apart = calibrate(tracks, embeddings)
            else:
                apart = threshold / PARAMS.threshold_share
                trust = np.ones_like(trust)
            # Choose the slope that puts two fully reliable faces at even odds at the threshold.
            strangers_log_odds = pair["constant"] + pair["reliability"] + pair["reliability squared"]
            slope = -strangers_log_odds / (apart - threshold)

        # The similarity, and the mean of the two baselines, are each multiplied by both roots.
        root = np.sqrt(trust)
        embeddings *= root[:, None]
        columns = [
            (root, slope * (apart - 1)),
            # (1 + a)(1 + b) - (1 - a)(1 - b) is four times the mean of a and b.
            (root * (1 + baseline), pair["baseline"] / 4),
            (root * (1 - baseline), -pair["baseline"] / 4),
            (trust, pair["reliability"]),
            (trust**2, pair["reliability squared"]),
            (np.ones_like(trust), pair["constant"]),
        ]
        terms, term_weights = zip(*columns, strict=True)
        coefficients = np.r_[np.full(embeddings.shape[1], slope), term_weights].astype(np.float32)
        rows[:, -TERMS:] = np.column_stack(terms)
        return cls(rows, coefficients, weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, index: NDArray) -> "PairScorer":
        return PairScorer(self.rows[index], self.coefficients, self.weights[index])

    def pooled(self, groups: NDArray, count: int) -> "PairScorer":
        """A row for each of `count` groups, given the (n,) group of each row."""
        weights = np.bincount(groups, self.weights, count).astype(np.float32)
        sums = np.zeros((count, self.rows.shape[1]), np.float32)
        add_rows(self.rows, self.weights, np.asarray(groups, np.int64), sums)
        sums /= np.maximum(weights, 1e-9)[:, None]
        return PairScorer(sums, self.coefficients, weights)

    def of_photographs(self, embeddings: NDArray) -> "PairScorer":
        """Rows for fully reliable faces from outside the run. Each of `embeddings` is a mean of unit ones."""
        terms = np.ones((len(embeddings), TERMS))
        rows = np.hstack([embeddings, terms], dtype=np.float32)
        return PairScorer(rows, self.coefficients, np.ones(len(rows), np.float32))

    def log_odds(self, other: "PairScorer") -> NDArray:
        """(len(self), len(other)) float32."""
        return (self.rows * self.coefficients) @ other.rows.T

    def log_odds_with_rest(self, groups: "PairScorer") -> NDArray:
        """(n,): each row's mean log odds with what else is pooled in the same row of `groups`."""
        with_group = np.einsum("ij,ij,j->i", self.rows, groups.rows, self.coefficients)
        with_itself = np.einsum("ij,ij,j->i", self.rows, self.rows, self.coefficients)
        total = with_group * groups.weights - with_itself * self.weights
        return total / np.maximum(groups.weights - self.weights, 1e-3)


def best_matches(clusters: PairScorer, people: PairScorer, space: Space) -> tuple[NDArray, NDArray]:
    """(clusters,) each: the row of the most alike of some known `people`, and the log odds of that match.

    Most of the people may be absent, so the odds are less the fitted margin that a stranger can reach.
    """
    best = np.zeros(len(clusters), np.int64)
    log_odds = np.zeros(len(clusters), np.float32)
    for batch in batches(np.arange(len(clusters)), PARAMS.block_tracks):
        table = clusters[batch].log_odds(people)
        best[batch], log_odds[batch] = table.argmax(axis=1), table.max(axis=1)
    log_odds -= PARAMS.small_cluster_log_odds / (1 + clusters.weights)
    return best, log_odds - descriptor_weights(space, "gallery")["margin"]


def track_embeddings(tracks: Tracks, spare_columns: int = 0) -> NDArray:
    """(n, dimensions + spare_columns) float32: each track's mean direction, and then zeros.

    A track's clear faces count most.
    """
    features = np.asarray(tracks.features, np.float32)
    rows = np.zeros((len(tracks), features.shape[1] + spare_columns), np.float32)
    weights = np.maximum(tracks.quality, 0.01) ** 2 / _lengths(features)
    add_rows(features, weights.astype(np.float32), owners(tracks.offsets), rows[:, : features.shape[1]])
    rows /= _lengths(rows)[:, None]
    return rows


def _lengths(rows: NDArray) -> NDArray:
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-15)


def similarities(first: NDArray, second: NDArray, apart: float) -> NDArray:
    """(n, m) for two sets of unit embeddings: 1 for the same one, and 0 at the cosine distance `apart`."""
    return 1 - (1 - first @ second.T) / apart


def stranger_baselines(tracks: Tracks, embeddings: NDArray, apart: float) -> NDArray:
    """(n,): each track's similarity to strangers in the same footage. Blurred faces resemble everybody.

    Tracks that co-occur are surely strangers. They bound it, in case nearly all tracks are one person's.
    """
    baselines = np.zeros(len(tracks), np.float32)
    for block in time_blocks(tracks):
        similarity = similarities(embeddings[block], embeddings[block], apart)
        of_strangers = similarity[co_occurrence(time_gaps(tracks, block)) > 0] / 2  # each pair is there twice
        level = of_strangers.sum() / (len(of_strangers) / 2 + PARAMS.prior_co_occurring_pairs)
        cohort = similarity[:, :: 1 + len(block) // PARAMS.cohort_tracks]
        low = np.percentile(cohort, PARAMS.cohort_percentile, axis=1)
        baselines[block] = np.minimum(low, level + PARAMS.baseline_margin)
    return baselines


def time_blocks(tracks: Tracks) -> list[NDArray]:
    """The indices of the tracks, in blocks of about equal size. Each is a stretch of one episode."""
    return [block for _, index in tracks.by_episode() for block in episode_blocks(tracks, index)]


def episode_blocks(tracks: Tracks, index: NDArray) -> list[NDArray]:
    """The tracks `index` of one episode, in order of time and cut into blocks."""
    in_time_order = index[np.argsort(tracks.start[index], kind="stable")]
    return batches(in_time_order, PARAMS.block_tracks)


def co_occurrence(gaps: NDArray) -> NDArray:
    """(n, n) float32: 1 where two tracks with these `time_gaps` are on screen at once, else 0."""
    matrix = (gaps < 0).astype(np.float32)
    np.fill_diagonal(matrix, 0)
    return matrix


def time_gaps(tracks: Tracks, block: NDArray) -> NDArray:
    """(n, n) float32: the seconds between the tracks `block` of one episode. Below 0 they overlap."""
    start, end = inner_times(tracks, block)
    after = (start[:, None] - end).astype(np.float32)
    return np.maximum(after, after.T)


def pair_log_odds(tracks: Tracks, faces: PairScorer, block: NDArray, gaps: NDArray) -> NDArray:
    """(n, n) float32: by faces and context, between the tracks `block` of one episode, with those `gaps`."""
    face_log_odds = faces[block].log_odds(faces[block])
    if not tracks.clothing.shape[1] and not tracks.body.shape[1]:
        return face_log_odds
    context = weighted_sum(context_features(tracks, block, gaps), descriptor_weights(tracks.space, "pair"))
    # Where everybody wears a uniform, or no bodies are in view, context does not go with the faces.
    is_pair = gaps > 0
    agreement = _correlation(context[is_pair], sigmoid(face_log_odds[is_pair]))
    return face_log_odds + float(np.interp(agreement, PARAMS.trust_correlations, (0, 1))) * context


def context_features(tracks: Tracks, block: NDArray, gaps: NDArray) -> Features:
    """(n, n) each, for the tracks `block` of one episode. What was not measured gives zeros.

    Each is measured against what is usual among the tracks nearby, since light and sets differ.
    """
    clothing, body, setting = tracks.clothing[block], tracks.body[block], tracks.setting[block]
    closeness = np.exp(-np.maximum(gaps, 0) / PARAMS.context_seconds)
    np.fill_diagonal(closeness, 0)
    has_setting = setting.any(axis=1)
    same_set = _bell(_hellinger_distances(setting) / PARAMS.setting_distance)
    same_set[~(has_setting[:, None] & has_setting)] = PARAMS.unknown_setting

    has_clothing = clothing.any(axis=1)
    both_dressed = closeness * (has_clothing[:, None] & has_clothing)
    clothing_distance = np.hypot(_hellinger_distances(clothing), np.float32(PARAMS.clothing_noise))
    clothing_distance /= _usual(clothing_distance, both_dressed, PARAMS.usual_clothing_distance)
    body_likeness = body @ body.T
    body_likeness -= _usual(body_likeness, closeness * same_set, 0)
    return {
        # On one set, other clothes mean another person. On another, the person may have changed.
        "clothing on one set": both_dressed * same_set * (1 - clothing_distance),
        "matching clothing": both_dressed * _bell(clothing_distance / PARAMS.matching_clothing),
        # A camera set-up that recurs shows the same head, the same shoulders and the same wall behind.
        "body on one set": closeness * same_set * body_likeness,
    }


def _usual(values: NDArray, weights: NDArray, prior: float) -> NDArray:
    """(n, n): for each pair, the mean of its two rows' weighted means. The `prior` has a weight of 1."""
    means = (np.einsum("ij,ij->i", values, weights) + prior) / (weights.sum(axis=1) + 1)
    return (means[:, None] + means) / 2


def _hellinger_distances(roots: NDArray) -> NDArray:
    """(n, n), from the square roots of n histograms."""
    return np.sqrt(np.maximum(1 - roots @ roots.T, 0))


def _bell(distance: NDArray) -> NDArray:
    return np.exp(-(distance**2))


def _correlation(first: NDArray, second: NDArray) -> float:
    """Pearson's, or 0 if either does not vary."""
    if not len(first) or not np.ptp(first) or not np.ptp(second):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def calibrate(tracks: Tracks, embeddings: NDArray) -> tuple[float, float]:
    """A descriptor's threshold and its usual distance between strangers, as `Space` defines them.

    What `tracks.space` does not say is estimated from the tracks' unit `embeddings`.
    """
    threshold, apart = tracks.space.threshold, tracks.space.apart
    if threshold is not None:
        is_usable = apart is not None and apart > threshold
        return threshold, apart if apart and is_usable else threshold / PARAMS.threshold_share

    in_time_order = np.lexsort((tracks.start, tracks.episode))  # neighbours in time share people
    sample = in_time_order[: PARAMS.sample_tracks]
    sample = sample[embeddings[sample].any(axis=1)]
    if len(sample) < 2:
        return PARAMS.threshold_share, 1.0
    distances = 1 - embeddings[sample] @ embeddings[sample].T
    is_pair = np.triu(np.ones(distances.shape, bool), 1)
    pairs = distances[is_pair]
    np.fill_diagonal(distances, np.inf)
    near = np.percentile(distances.min(axis=1), 25)  # one person's, unless nearly everyone is seen once

    if apart is None:
        same_episode = tracks.episode[sample, None] == tracks.episode[sample]
        strangers = distances[is_pair & same_episode & (time_gaps(tracks, sample) < 0)]
        apart = np.median(strangers) if len(strangers) >= 5 else np.percentile(pairs, 80)
    # Tracks that are all about as far from each other may be one person's.
    apart = max(apart, min(1, 3 * near), 0.02)
    highest = near + PARAMS.threshold_place * (apart - near)
    return _below_strangers(pairs, min(highest, 0.95 * apart)), float(apart)


def _below_strangers(pairs: NDArray, highest: float) -> float:
    """The threshold, up to `highest`, that errs on fewest `pairs` if strangers' distances are normal."""
    far = pairs[pairs > highest]
    if len(far) < 2:
        return float(highest)
    centre = np.median(far)
    spread = max(np.sqrt(np.mean((far[far >= centre] - centre) ** 2)), 1e-6)
    edges = np.linspace(0, highest, 100)
    pairs_below = np.r_[0, np.cumsum(np.histogram(pairs.clip(0), edges)[0])]
    tails = [math.erfc((centre - edge) / spread / math.sqrt(2)) / 2 for edge in edges]
    gain = pairs_below - PARAMS.false_merge_cost * len(far) * np.array(tails)
    # Where a gap parts the two kinds of pair, every threshold in it does as well. Take a high one.
    is_as_good = gain >= 0.998 * gain.max() - 0.5
    return float(edges[is_as_good][-1])
