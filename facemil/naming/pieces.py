"""Let the dialogue correct the cast, a piece at a time. A piece is tracks too alike to be two people."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums
from facemil.cast._linkage import link
from facemil.cast.agglomerate import BLOCK
from facemil.cast.looks import Looks
from facemil.naming.cues import Cues

PIECE_ODDS = 2.5
RIVAL_LINES = 1.0  # seen spoken by a piece, for it to have a name of its own
MAJORITY = 0.6  # and their share of all that it is seen to speak
SILENCE_ODDS = -2.0  # the most that dialogue holds against a name: a character may sit through a scene
MOVE_ODDS = 2.0


class Pieces(NamedTuple):
    """One episode's, one row each."""

    tracks: list[NDArray]
    looks: Looks
    names: list[str]
    speaking: NDArray  # (pieces, names): lines seen spoken
    heard: NDArray  # (pieces, names): log odds from the dialogue of that name, against a silent extra

    @classmethod
    def cut(cls, index: NDArray, cues: Cues, free: NDArray, labels: NDArray, looks: Looks) -> "Pieces":
        """The pieces of those of an episode's tracks, `index`, that are `free` to change person."""
        rows = np.flatnonzero(free[index])
        index, first = index[rows], np.arange(len(rows))
        for person in np.unique(labels[index]):
            whole = np.flatnonzero(labels[index] == person)
            for own in np.array_split(whole, -(-len(whole) // BLOCK)):
                faces, ones = looks[index[own]], np.ones(len(own))
                odds = faces.odds(faces)
                first[own] = own[link(-odds, np.zeros_like(odds), faces.weights, ones, -PIECE_ODDS, 0)]
        heads, piece = np.unique(first, return_inverse=True)
        speaking, likelihood = (
            group_sums(table[rows], piece, len(heads)) for table in (cues.speaking, cues.likelihood)
        )
        heard = np.maximum(likelihood[:, :-1] - likelihood[:, -1:], SILENCE_ODDS)
        tracks = [index[piece == number] for number in range(len(heads))]
        return cls(tracks, looks[index].pooled(piece, len(heads)), cues.names, speaking, heard)

    def people(self, labels: NDArray) -> NDArray:
        return labels[[tracks[0] for tracks in self.tracks]]


def look_alikes(pieces: Pieces, labels: NDArray) -> Iterator[NDArray]:
    """Sets of tracks that were grouped with someone, but speak another character's lines."""
    person, lines = pieces.people(labels), pieces.speaking.max(axis=1)
    sure = (lines >= RIVAL_LINES) & (lines >= MAJORITY * pieces.speaking.sum(axis=1))
    for label in np.unique(person[sure]):
        own = np.flatnonzero(person == label)
        voiced = own[sure[own]]
        names, side = np.unique(pieces.speaking[voiced].argmax(axis=1), return_inverse=True)
        # The pieces that say little go with the side that they look like.
        sides = pieces.looks[own].odds(pieces.looks[voiced].pooled(side, len(names))).argmax(axis=1)
        sides[sure[own]] = side
        for other in np.delete(np.arange(len(names)), pieces.speaking[own].sum(axis=0)[names].argmax()):
            yield np.concatenate([pieces.tracks[piece] for piece in own[sides == other]])


def move_strays(pieces: Pieces, labels: NDArray, called: NDArray, people: Looks, together: NDArray) -> None:
    """Relabel each piece whose face and dialogue both suit a named person clearly better than its own."""
    column = {name: number for number, name in enumerate(pieces.names)}
    named = np.array([person for person in np.flatnonzero(people.weights) if called[person] in column], int)
    person, weights = pieces.people(labels), pieces.looks.weights
    own = person[:, None] == named
    odds = np.where(
        own, pieces.looks.odds_with_rest(people[person])[:, None], pieces.looks.odds(people[named])
    )
    score = odds + pieces.heard[:, [column[name] for name in called[named]]]
    gain = score - (score * own).sum(axis=1, keepdims=True)
    loose = (called[person] == "") | own.any(axis=1) & (2 * weights < people.weights[person])
    moves = np.argwhere((gain >= MOVE_ODDS) & loose[:, None])
    for piece, target in moves[np.argsort(-gain[tuple(moves.T)], kind="stable")]:
        tracks = pieces.tracks[piece]
        if loose[piece] and named[target] not in labels[together[np.isin(together, tracks).any(axis=1)]]:
            labels[tracks], loose[piece] = named[target], False
