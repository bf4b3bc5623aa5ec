"""Find look-alikes that were grouped with someone else, by the lines that they are seen to speak."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from facemil.cast._linkage import link
from facemil.cast.agglomerate import BLOCK
from facemil.cast.looks import Looks
from facemil.ragged import group_sums

PIECE_ODDS = 2.5  # faces this alike are one person, whatever they say
RIVAL_LINES = 1.0  # seen spoken by a piece, for it to have a name of its own
MAJORITY = 0.6  # and their share of all that it is seen to speak


def look_alikes(labels: NDArray, looks: Looks, speaking: NDArray) -> Iterator[NDArray]:
    """Sets of one episode's tracks that share a label with others, but speak another character's lines."""
    for person in np.unique(labels):
        own = np.flatnonzero(labels == person)
        lines = speaking[own].sum(axis=0)
        if (lines >= RIVAL_LINES).sum() < 2 or len(own) > BLOCK:
            continue
        faces = looks[own]
        odds = faces.odds(faces)
        first = link(-odds, np.zeros_like(odds), faces.weights, np.ones(len(own)), -PIECE_ODDS, 0)
        heads, piece = np.unique(first, return_inverse=True)
        said, pieces = group_sums(speaking[own], piece, len(heads)), faces.pooled(piece, len(heads))
        sure = (said.max(axis=1) >= RIVAL_LINES) & (said.max(axis=1) >= MAJORITY * said.sum(axis=1))
        names, side = np.unique(said[sure].argmax(axis=1), return_inverse=True)
        if len(names) > 1:
            # The pieces that say little go with the side that they look like.
            sides = pieces.odds(pieces[sure].pooled(side, len(names))).argmax(axis=1)
            sides[sure] = side
            stays = lines[names].argmax()
            yield from (own[sides[piece] == other] for other in range(len(names)) if other != stays)
