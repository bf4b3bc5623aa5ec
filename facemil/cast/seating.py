"""Place the poor faces again, all at once. Greedy linkage lets one wrong early guess block the right ones."""

import numpy as np
from numpy.typing import NDArray

POOR = 0.5  # quality
ROUNDS = 10
EVIDENCE = 1.25  # the weight of a track's mean odds with a group, beside the log of the group's share
CLASH_ODDS = 5.0
STRANGER = 0.05  # the prior share of somebody not yet in any group


def reseat(groups: NDArray, odds: NDArray, conflicts: NDArray, quality: NDArray) -> NDArray:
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
    for _ in range(ROUNDS):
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
