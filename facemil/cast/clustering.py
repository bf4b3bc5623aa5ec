"""The default grouping: average linkage on the log odds that two tracks show one person.

1. Each episode is cut into blocks of tracks that are close in time.
2. Within a block, tracks are linked into subclusters, by faces and context.
3. The subclusters of all blocks are linked into clusters, by faces alone.

No matrix spans more than a block of tracks, or a batch of subclusters against the clusters so far.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import batches, sigmoid
from facemil.cast._linkage import link
from facemil.cast.constraints import Constraints
from facemil.cast.similarity import PairScorer, co_occurrence, pair_log_odds, time_blocks, time_gaps
from facemil.tracks import Tracks


@dataclass(frozen=True)
class ClusteringParams:
    """The numbers of the linkage. `scripts/fit_weights.py` scores them on the sets that it leaves out."""

    batch_subclusters: int = 1000  # that are linked at once
    subcluster_log_odds: float = 0.5  # the mean that a merge needs within a block
    cluster_log_odds: float = 0.0  # and between subclusters
    mirror_log_odds: float = 4.0  # more, to believe that one person is on screen twice
    member_log_odds: float = 2.0  # that a track is in the right cluster, if its face says nothing


PARAMS = ClusteringParams()


def agglomerate(
    tracks: Tracks, constraints: Constraints, threshold: float | None, n_threads: int | None
) -> tuple[NDArray, NDArray]:
    """(n,) each: a track's cluster, and the probability that it belongs there.

    Reliable tracks count most in an average, and tracks on screen together stay apart. With a `threshold`,
    only the faces' cosine distances are averaged, and groups merge up to that distance.
    """
    faces = PairScorer.of(tracks, threshold)
    clusters = np.arange(len(tracks))
    # Blocks would change the order of the merges, so a threshold uses them only when it must.
    if threshold is None or len(tracks) > PARAMS.batch_subclusters:
        for block in time_blocks(tracks):
            clusters[block] = block[link_block(tracks, faces, block, constraints, threshold is None)]
    clusters = _link_subclusters(clusters, faces, constraints)
    return clusters, _membership(clusters, faces)


def link_block(
    tracks: Tracks, faces: PairScorer, block: NDArray, constraints: Constraints, by_context: bool = True
) -> NDArray:
    """Step 2. (n,): for each of the tracks `block`, the first place in it of the same subcluster."""
    gaps = time_gaps(tracks, block)
    if by_context:
        log_odds = pair_log_odds(tracks, faces, block, gaps) - PARAMS.subcluster_log_odds
    else:
        log_odds = faces[block].log_odds(faces[block])
    conflicts = co_occurrence(gaps)
    if len(constraints.cannot_link):
        conflicts[constraints.forbidden(block, np.arange(len(block)), len(block))] = np.inf
    return link_tracks(log_odds, conflicts, faces.weights[block])


def link_tracks(log_odds: NDArray, conflicts: NDArray, weights: NDArray) -> NDArray:
    """(n,): each row's first fellow member, after merging groups while their mean `log_odds` is above 0."""
    return link(-log_odds, conflicts.copy(), weights, np.ones(len(weights)), 0, PARAMS.mirror_log_odds)


def _link_subclusters(subclusters: NDArray, faces: PairScorer, constraints: Constraints) -> NDArray:
    """(n,): each track's cluster. Takes the subclusters a batch at a time, the largest first."""
    _, subclusters, sizes = np.unique(subclusters, return_inverse=True, return_counts=True)
    # A cluster is kept in the row of its first subcluster.
    pooled = faces.pooled(subclusters, len(sizes))
    cluster_of = np.arange(len(sizes))
    clusters = np.zeros(0, np.int64)
    for batch in batches(np.argsort(-sizes, kind="stable"), PARAMS.batch_subclusters):
        active = np.r_[_nearest_clusters(pooled, batch, clusters), batch]
        row_of = np.full(len(sizes), -1)
        row_of[active] = np.arange(len(active))
        conflicts = constraints.conflicts(row_of[cluster_of[subclusters]], len(active))
        some = pooled[active]
        costs = PARAMS.cluster_log_odds - some.log_odds(some)
        parent = link(costs, conflicts, some.weights, sizes[active], 0, PARAMS.mirror_log_odds)

        merged = some.pooled(parent, len(active))
        pooled.rows[active] = merged.rows
        pooled.weights[active] = merged.weights
        sizes[active] = np.bincount(parent, sizes[active], len(active))
        cluster_of[active] = active[parent]
        cluster_of = cluster_of[cluster_of]
        clusters = np.r_[clusters, batch]
        clusters = clusters[cluster_of[clusters] == clusters]
    return cluster_of[subclusters]


def _nearest_clusters(pooled: PairScorer, batch: NDArray, clusters: NDArray) -> NDArray:
    """Those of the `clusters` so far that a subcluster of `batch` might join."""
    if len(clusters) <= PARAMS.batch_subclusters:
        return clusters
    log_odds = pooled[batch].log_odds(pooled[clusters])
    rows = np.arange(len(batch))
    nearest = []
    for _ in range(2):  # the second best too, in case the best is on screen at the same time
        best = log_odds.argmax(axis=1)
        nearest.append(best[log_odds[rows, best] > PARAMS.cluster_log_odds])
        log_odds[rows, best] = -np.inf
    return clusters[np.unique(np.concatenate(nearest))]


def _membership(clusters: NDArray, faces: PairScorer) -> NDArray:
    """(n,): how like the rest of its cluster each face is. A track alone is as sure as it is reliable."""
    found, clusters = np.unique(clusters, return_inverse=True)
    pooled = faces.pooled(clusters, len(found))
    log_odds = np.empty(len(faces), np.float32)
    for batch in batches(np.arange(len(faces)), 10 * PARAMS.batch_subclusters):
        log_odds[batch] = faces[batch].log_odds_with_rest(pooled[clusters[batch]])
    is_alone = np.bincount(clusters)[clusters] == 1
    return np.where(is_alone, np.sqrt(faces.weights), sigmoid(PARAMS.member_log_odds + log_odds))
