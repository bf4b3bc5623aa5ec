"""The evidence for giving each name to each track, and a prior probability from it.

1. Each subcluster votes, with the lines that its tracks are seen to speak. In an episode where a name has
   no line, a cluster votes for it if it looks like those who speak its lines elsewhere.
2. Each track is compared with the *other* tracks that probably have each name: by face, by context, and by
   whether they are on screen together. A fitted model adds its own lines, and gives new probabilities.
3. Step 2 is repeated, so that names reach the dark and turned faces.

The work is done a block of tracks at a time. Other blocks count through each name's mean face.
A table has a row for each track of a block, a column for each of its names, and a last one for "no name".
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, sigmoid
from facemil.cast.clustering import link_block
from facemil.cast.constraints import Constraints
from facemil.cast.fitted import WEIGHTS, Features, softmax, weighted_sum
from facemil.cast.similarity import (
    PairScorer,
    best_matches,
    co_occurrence,
    episode_blocks,
    pair_log_odds,
    time_gaps,
)
from facemil.tracks import Tracks


@dataclass(frozen=True)
class EvidenceParams:
    """The numbers that shape the features. They were set by hand; the features' weights are fitted."""

    passes: int = 2  # of step 2
    nearby_seconds: float = 30.0  # over which another track's weight in a mean fades to 1/e
    far_weight: float = 0.05  # the weight that is left at any distance, and in other blocks
    max_outside_weight: float = 10.0  # of a name's tracks in other blocks: more make its mean no better
    max_log_odds: float = 8.0  # between two tracks, so that no single pair decides
    min_odds: float = 0.3  # added to a sum of odds, since a person may have no like track yet
    candidate_log_odds: float = -2.0  # with a name's mean face, for the name to be tried in a block
    min_carried: float = 0.1  # the probability below which a cluster's match is not worth a column
    min_name_weight: float = 0.01  # of the tracks that have a name, for it to have a mean face
    min_vote: float = 0.02  # added to a track's own vote, since its lips may mislead


PARAMS = EvidenceParams()


class Lines(NamedTuple):
    """One row for each track that is on screen during a named line. Names are numbers."""

    track: NDArray
    name: NDArray
    spoken: NDArray  # the sighting's weight, times the probability that the track is the speaker
    silent: NDArray  # the rest of that weight


class Faces(NamedTuple):
    """What is known of every track before naming."""

    tracks: Tracks
    scorer: PairScorer
    constraints: Constraints
    cluster: NDArray  # from `list_cast`; -1 for none
    face_probability: NDArray
    given_name: NDArray  # a name's number, from a hint or from mentions; -1 for none


@dataclass(frozen=True, eq=False)
class Block:
    """Some tracks that are close in time, and their probabilities so far."""

    index: NDArray  # (n,): of the tracks
    subcluster: NDArray  # (n,): from 0
    speakers: NDArray  # (speakers,): the names that speak in the episode
    spoken: NDArray  # (n, speakers): as in `Lines`, added up
    silent: NDArray
    names: NDArray  # (names,): the speakers first, then the other names that are tried
    probability: NDArray  # (n, names + 1)


class NameFaces(NamedTuple):
    """The faces that probably have each name, over all blocks."""

    sums: NDArray  # (names, columns): the weighted sum of their rows of `PairScorer`
    weights: NDArray  # (names,)


def first_votes(faces: Faces, index: NDArray, speakers: NDArray, lines: Lines) -> list[Block]:
    """Step 1, for the tracks `index` of one episode, with the rising `speakers` and the `lines` of it."""
    blocks = []
    for block in episode_blocks(faces.tracks, index):
        first_members = link_block(faces.tracks, faces.scorer, block, faces.constraints)
        leaders, subcluster = np.unique(first_members, return_inverse=True)

        spoken, silent = _line_tables(block, speakers, lines)
        pooled = (group_sums(table, subcluster, len(leaders)) for table in (spoken, silent))
        votes = vote(*pooled)[subcluster]
        voted = Block(block, subcluster, speakers, spoken, silent, speakers, votes)
        voted = _with_names(voted, faces.given_name[block])
        blocks.append(replace(voted, probability=_with_given_names(voted.probability, voted, faces)))
    return blocks


def carried_to_silent_episodes(faces: Faces, blocks: list[Block], name_count: int) -> list[Block]:
    """The blocks, with each cluster voting for the name that it looks like, where that name has no line."""
    means = _mean_faces(faces, *_name_faces(faces, blocks, name_count))
    voted = np.flatnonzero(means.weights > PARAMS.min_name_weight)
    if not len(voted):
        return blocks
    found, cluster = np.unique(faces.cluster, return_inverse=True)
    pooled = faces.scorer.pooled(cluster, len(found))
    name_of_cluster, log_odds = best_matches(pooled, means[voted], faces.tracks.space)
    name = voted[name_of_cluster[cluster]]
    probability = np.where(faces.cluster >= 0, sigmoid(log_odds)[cluster], 0)

    carried = []
    for block in blocks:
        own_name, own_probability = name[block.index], probability[block.index]
        is_carried = (own_probability > PARAMS.min_carried) & ~np.isin(own_name, block.speakers)
        block = _with_names(block, own_name[is_carried])
        # That much of "no name" moves to the name.
        moved = block.probability[:, -1] * own_probability * is_carried
        table = block.probability + moved[:, None] * (own_name[:, None] == np.append(block.names, -1))
        table[:, -1] -= moved
        carried.append(replace(block, probability=table))
    return carried


def _line_tables(block: NDArray, speakers: NDArray, lines: Lines) -> tuple[NDArray, NDArray]:
    """(n, speakers) each: the lines that the tracks `block` are seen to speak, and to be silent in."""
    is_inside = np.isin(lines.track, block)
    order = np.argsort(block)
    row = order[np.searchsorted(block, lines.track[is_inside], sorter=order)]
    column = np.searchsorted(speakers, lines.name[is_inside])
    spoken, silent = np.zeros((2, len(block), len(speakers)), np.float32)
    np.add.at(spoken, (row, column), lines.spoken[is_inside])
    np.add.at(silent, (row, column), lines.silent[is_inside])
    return spoken, silent


def vote(spoken: NDArray, silent: NDArray) -> NDArray:
    """(n, names + 1): the probability of each name for n tracks or groups, by their own lines alone."""
    return softmax(weighted_sum(vote_features(spoken, silent), WEIGHTS["vote"]))


def vote_features(spoken: NDArray, silent: NDArray) -> Features:
    """(n, names + 1) each. The small numbers keep a ratio steady where there is next to no evidence."""
    all_spoken = spoken.sum(axis=1, keepdims=True)
    of_names = {
        "log lines": np.log(spoken + 0.05),
        "log share of own lines": np.log((spoken + 0.05) / (all_spoken + 0.3)),
        "log share not silent": np.log((spoken + 0.3) / (spoken + silent + 0.6)),
    }
    of_no_name = {"no name": np.ones_like(all_spoken), "no name, log lines": np.log(all_spoken + 0.1)}
    return _with_no_name(of_names, of_no_name)


def _with_no_name(of_names: Features, of_no_name: Features) -> Features:
    """Tables with a column for "no name", from features of (n, names) and features of (n, 1)."""
    count, names = next(iter(of_names.values())).shape
    features = {name: np.zeros((count, names + 1), np.float32) for name in of_names | of_no_name}
    for name, values in of_names.items():
        features[name][:, :-1] = values
    for name, values in of_no_name.items():
        features[name][:, -1:] = values
    return features


def _with_names(block: Block, names: NDArray) -> Block:
    """The block with columns for these `names` too. The value -1 is no name."""
    new = np.setdiff1d(names[names >= 0], block.names)
    columns = np.full(len(new), len(block.names))
    probability = np.insert(block.probability, columns, 0, axis=1)
    return replace(block, names=np.r_[block.names, new], probability=probability)


def _with_given_names(table: NDArray, block: Block, faces: Faces) -> NDArray:
    """A table of probabilities, in which each track that was given a name has that name for certain."""
    given = faces.given_name[block.index, None]
    is_that_name = given == np.append(block.names, -1)
    return np.where(given >= 0, is_that_name, table).astype(np.float32)


def next_pass(faces: Faces, blocks: Sequence[Block], name_count: int) -> Iterator[tuple[Block, Features]]:
    """Step 2: each block with new probabilities, and the features that gave them."""
    everywhere = _name_faces(faces, blocks, name_count)
    means = _mean_faces(faces, everywhere.sums, everywhere.weights)
    for block in blocks:
        block = _with_likely_names(faces, block, means)
        features = _name_features(faces, block, everywhere)
        probability = softmax(weighted_sum(features, WEIGHTS["prior"]))
        yield replace(block, probability=_with_given_names(probability, block, faces)), features


def after_passes(faces: Faces, blocks: list[Block], name_count: int, passes: int) -> list[Block]:
    """The blocks after step 2 has been done `passes` times."""
    for _ in range(passes):
        blocks = [block for block, _ in next_pass(faces, blocks, name_count)]
    return blocks


def _name_faces(faces: Faces, blocks: Sequence[Block], name_count: int) -> NameFaces:
    """Add up the faces of each name over the `blocks`."""
    sums = np.zeros((name_count, faces.scorer.rows.shape[1]))
    weights = np.zeros(name_count)
    for block in blocks:
        members = _member_weights(faces, block)
        sums[block.names] += members.T @ faces.scorer.rows[block.index]
        weights[block.names] += members.sum(axis=0)
    return NameFaces(sums, weights)


def _member_weights(faces: Faces, block: Block) -> NDArray:
    """(n, names): how much each track stands for each name. The square favours the sure tracks."""
    weights = faces.scorer.weights[block.index] * faces.face_probability[block.index]
    return (weights[:, None] * block.probability[:, :-1] ** 2).astype(np.float32)


def _with_likely_names(faces: Faces, block: Block, mean_faces: PairScorer) -> Block:
    """The block with a column for each name whose mean face is the best match of one of its subclusters."""
    subclusters = faces.scorer[block.index].pooled(block.subcluster, block.subcluster.max() + 1)
    log_odds = np.where(
        mean_faces.weights > PARAMS.min_name_weight, subclusters.log_odds(mean_faces), -np.inf
    )
    is_likely = log_odds.max(axis=1) > PARAMS.candidate_log_odds
    return _with_names(block, log_odds.argmax(axis=1)[is_likely])


def _mean_faces(faces: Faces, sums: NDArray, weights: NDArray) -> PairScorer:
    """A row for each name, from the fields of `NameFaces`."""
    rows = sums / np.maximum(weights, 1e-3)[:, None]
    return PairScorer(rows.astype(np.float32), faces.scorer.coefficients, weights.astype(np.float32))


def _name_features(faces: Faces, block: Block, everywhere: NameFaces) -> Features:
    """The (n, names + 1) tables of evidence for one block."""
    scorer = faces.scorer[block.index]
    members = _member_weights(faces, block)
    outside_sums = everywhere.sums[block.names] - members.T @ scorer.rows
    outside = _mean_faces(faces, outside_sums, everywhere.weights[block.names] - members.sum(axis=0))
    known = _Known(
        members=members,
        shares=(faces.face_probability[block.index, None] * block.probability).astype(np.float32),
        outside=np.clip(outside.weights, 0, PARAMS.max_outside_weight),
    )

    # Each track is compared with the other tracks.
    gaps = time_gaps(faces.tracks, block.index)
    co_occurs = co_occurrence(gaps)
    log_odds = pair_log_odds(faces.tracks, faces.scorer, block.index, gaps)
    outside_log_odds = scorer.log_odds(outside)
    nearness = np.exp(-np.maximum(gaps, 0) / PARAMS.nearby_seconds) + PARAMS.far_weight
    is_other = ~np.eye(len(gaps), dtype=bool)
    mean = known.mean(log_odds, outside_log_odds, nearness * is_other)
    by_face = known.mean(scorer.log_odds(scorer), outside_log_odds, is_other * np.float32(PARAMS.far_weight))
    closest = known.closest(log_odds, outside_log_odds, is_other & (co_occurs == 0))

    # Its whole subcluster is compared with the tracks outside it, which cannot merely agree with it.
    is_member = block.subcluster == np.arange(block.subcluster.max() + 1)[:, None]
    averaging = is_member * scorer.weights
    averaging /= averaging.sum(axis=1, keepdims=True)
    pooled_log_odds = averaging @ log_odds, averaging @ outside_log_odds
    pooled_mean = known.mean(*pooled_log_odds, (averaging @ nearness) * ~is_member)[block.subcluster]
    pooled_closest = known.closest(*pooled_log_odds, ~is_member)[block.subcluster]

    beside = co_occurs @ block.probability[:, :-1]
    is_speaker = np.arange(len(block.names)) < len(block.speakers)
    of_names = {
        "mean log odds": mean,
        "mean face log odds": by_face,
        "closest log odds": closest[:, :-1],
        "subcluster's mean log odds": pooled_mean,
        "subcluster's closest log odds": pooled_closest[:, :-1],
        "on screen together": np.minimum(beside, 1),
        "subcluster's on screen together": np.log1p(is_member @ beside)[block.subcluster],
        "silent in the episode": ~is_speaker * (len(block.speakers) > 0),
    }
    of_no_name = {
        "no name": np.ones((1, 1)),
        "no name, reliability": np.sqrt(scorer.weights[:, None]),
        "no name, log face probability": np.log(faces.face_probability[block.index, None]),
        "no name, closest log odds": closest[:, -1:],
        "no name, subcluster's closest log odds": pooled_closest[:, -1:],
    }
    return _with_no_name(of_names, of_no_name) | {"own lines": _own_lines(faces, block)}


class _Known(NamedTuple):
    """Who probably has each name. Its methods sum up, by name, the log odds of m tracks or subclusters.

    They take the log odds with the block's tracks, (m, n), and with each name's mean face outside it.
    """

    members: NDArray  # (n, names): see `_member_weights`
    shares: NDArray  # (n, names + 1): the probability of being a face with that name
    outside: NDArray  # (names,): the weight of the name's tracks in other blocks

    def mean(self, inside: NDArray, outside: NDArray, nearness: NDArray) -> NDArray:
        """(m, names): the mean log odds, weighted by the (m, n) `nearness`. It is 0 with nobody to go by."""
        outside_weight = PARAMS.far_weight * self.outside
        total = (nearness * inside) @ self.members + outside_weight * outside
        return total / (nearness @ self.members + outside_weight + 2 * PARAMS.far_weight)

    def closest(self, inside: NDArray, outside: NDArray, counts: NDArray) -> NDArray:
        """(m, names + 1): the log of the summed odds, which the closest match leads.

        `counts` is (m, n): which pairs take part. A name's sum is over the root of their number.
        """
        sums = (np.exp(np.minimum(inside, PARAMS.max_log_odds)) * counts) @ self.shares
        sums[:, :-1] += self.outside * np.exp(np.minimum(outside, PARAMS.max_log_odds))
        number = counts.astype(np.float32) @ self.shares + np.append(self.outside, 0)
        number[:, -1] = 0  # many unlike strangers do not make one more less likely
        return np.log((sums + PARAMS.min_odds) / np.sqrt(number + 1))


def _own_lines(faces: Faces, block: Block) -> NDArray:
    """(n, names + 1): the log of each track's own vote, over the vote of a track that is seen in no line."""
    nothing = np.zeros((1, len(block.speakers)), np.float32)
    votes = vote(np.vstack([block.spoken, nothing]), np.vstack([block.silent, nothing]))
    other_names = np.full(len(block.names) - len(block.speakers), len(block.speakers))
    votes = np.insert(votes, other_names, 0, axis=1)
    own, unseen = _with_given_names(votes[:-1], block, faces), votes[-1]
    return np.log((own + PARAMS.min_vote) / (unseen + PARAMS.min_vote))
