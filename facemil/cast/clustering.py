"""The default grouping: average linkage on log odds, within each episode and then across them.

No matrix spans more than a block of tracks, or a batch of groups with the people that they resemble.
"""

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.cast._linkage import link
from facemil.cast.constraints import Constraints
from facemil.cast.similarity import PairScorer, clothing_odds
from facemil.tracks import Tracks

BLOCK = 2000
BATCH = 1000
MARGINS = 3.0, 1.0, 0.5  # the log odds that a merge needs, in each pass: sure groups teach the next
MIRROR_ODDS = 4.0  # and how many more, to believe that one person is on screen twice
JOIN_ODDS = 1.5  # favours a poor face joining a clear one, but not another poor one: it bridges nothing
TELLING_CLOTHES = 2.0  # log odds
PLACED_ODDS = 2.0  # that a track is rightly placed, where its face says nothing either way


def agglomerate(tracks: Tracks, constraints: Constraints, threshold: float | None) -> tuple[NDArray, NDArray]:
    """Each track's group and the confidence in it. With a `threshold`, faces alone count."""
    blocks = [
        block
        for _, index in tracks.by_episode()
        if len(index)
        for block in np.array_split(
            index[np.argsort(tracks.start[index], kind="stable")], -(-len(index) // BLOCK)
        )
    ]
    groups = None
    for margin in MARGINS if threshold is None else (0.0,):
        looks = (
            PairScorer.learn(tracks, constraints.co_occurring, groups)
            if threshold is None
            else PairScorer.fixed(tracks, threshold)
        )
        provisional, groups = groups, np.empty(len(tracks), np.int64)
        for block in blocks:
            groups[block] = block[_link_block(tracks, block, looks[block], constraints, provisional, margin)]
    assert groups is not None
    if len(blocks) > 1:
        groups = _link_across(groups, looks, constraints, margin)
    return groups, _confidence(groups, looks)


def _link_block(
    tracks: Tracks,
    block: NDArray,
    looks: PairScorer,
    constraints: Constraints,
    provisional: NDArray | None,
    margin: float,
) -> NDArray:
    place = np.full(len(tracks), -1)
    place[block] = np.arange(len(block))
    conflicts, odds = constraints.conflicts(place, len(block)), looks.odds(looks)
    dressed = False
    if provisional is not None:
        clothes = clothing_odds(tracks.take(block), place[provisional[block]], conflicts)
        dressed = np.abs(clothes).max() >= TELLING_CLOTHES
        # Costumes change and light varies, so clothes must not overrule two clear faces.
        odds += clothes * (1 - np.outer(looks.weights, looks.weights))
        odds += JOIN_ODDS * np.abs(looks.weights[:, None] - looks.weights)
    groups = link(-odds, conflicts.copy(), looks.weights, np.ones(len(block)), -margin, MIRROR_ODDS)
    # Without clothes to tell by, a poor face that fits nobody is better left alone than guessed at.
    return reassign(groups, odds, conflicts, looks.weights) if dressed else groups


def _link_across(groups: NDArray, looks: PairScorer, constraints: Constraints, margin: float) -> NDArray:
    """Take the groups a batch at a time, largest first, and link them with the nearest people so far."""
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    pooled, person = looks.pooled(groups, len(counts)), np.arange(len(counts))
    known = np.zeros(0, np.int64)
    for batch in np.array_split(np.argsort(-counts, kind="stable"), -(-len(counts) // BATCH)):
        near = known
        if len(known) > BATCH:
            odds = pooled[batch].odds(pooled[known])
            best = np.argpartition(odds, -2, axis=1)[:, -2:]
            near = known[np.unique(best[np.take_along_axis(odds, best, axis=1) > margin])]
        active, place = np.r_[near, batch], np.full(len(counts), -1)
        place[active] = np.arange(len(active))
        some, conflicts = pooled[active], constraints.conflicts(place[person[groups]], len(active))
        parent = link(-some.odds(some), conflicts, some.weights, counts[active], -margin, MIRROR_ODDS)
        merged = some.pooled(parent, len(active))
        pooled.rows[active], pooled.weights[active] = merged.rows, merged.weights
        counts[active] = np.bincount(parent, counts[active], len(active))
        person[active] = active[parent]
        person, known = person[person], np.r_[known, batch]
        known = known[person[known] == known]
    return person[groups]


def _confidence(groups: NDArray, looks: PairScorer) -> NDArray:
    """How like the rest of its group each track's face is. A track alone is as sure as its face is clear."""
    group = looks.pooled(groups, len(groups))[groups]
    odds = PLACED_ODDS + looks.odds_with_rest(group)
    return np.where(group.weights > looks.weights, sigmoid(odds), looks.weights)


POOR = 0.5  # quality
ITERATIONS = 10
EVIDENCE = 1.25  # the weight of a track's mean odds with a group, beside the log of the group's share
CLASH_ODDS = 5.0
STRANGER = 0.05  # the prior share of somebody not yet in any group


def reassign(groups: NDArray, odds: NDArray, conflicts: NDArray, quality: NDArray) -> NDArray:
    """Mean-field inference, in which faces on screen together push each other into different groups.

    Groups, given and returned, are each track's first fellow member. Clear faces keep theirs.
    """
    poor = np.flatnonzero(quality < POOR)
    if not len(poor):
        return groups
    heads, seat = np.unique(groups, return_inverse=True)
    belief = np.eye(len(heads), dtype=np.float32)[seat]
    odds, clashes = odds[poor], np.minimum(conflicts[poor], 100)
    odds[np.arange(len(poor)), poor] = 0
    for _ in range(ITERATIONS):
        members = belief * quality[:, None]
        others = np.maximum(members.sum(axis=0) - members[poor], 1e-3)
        score = EVIDENCE * (odds @ members) / others - CLASH_ODDS * (clashes @ belief)
        claims = np.exp(np.clip(score, -40, 40)) * others / quality.sum()
        belief[poor] = (belief[poor] + claims / (claims.sum(axis=1, keepdims=True) + STRANGER)) / 2
    seat, sureness = belief.argmax(axis=1), belief.max(axis=1)
    outdone = (clashes > 0) & (seat[poor, None] == seat) & (sureness[poor, None] <= sureness)
    alone = poor[(sureness[poor] < 0.5) | outdone.any(axis=1)]
    seat[alone] = len(heads) + alone
    _, first, seat = np.unique(seat, return_index=True, return_inverse=True)
    return first[seat]
