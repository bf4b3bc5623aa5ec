"""A cast, and what a user may already know about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Candidate(NamedTuple):
    """A name that a person may have, on evidence too thin to give it."""

    track: int  # one of the person's tracks
    name: str
    probability: float
    lines: tuple[tuple[str, int], ...]  # some that mention the name: an episode's id and a line's index


@dataclass(frozen=True, eq=False)
class Cast:
    """Who each track shows. The first three fields have one value for each track."""

    labels: NDArray  # int64: the person, from 0 by falling screen time; -1 for nobody
    names: NDArray  # object, each a str; empty for no name
    confidence: NDArray  # float32: the probability that the name is right or, without one, the person
    # By episode id, for each line: a track of the person who is seen to speak it, or -1.
    # Tracks count from 0 within the episode.
    speakers: Mapping[str, NDArray] = field(default_factory=dict)
    candidates: tuple[Candidate, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # by episode id: why its dialogue was not used

    @classmethod
    def ranked(cls, groups: NDArray, names: NDArray, confidence: NDArray, seconds: NDArray) -> "Cast":
        """A cast whose people are `groups` (any integers, or -1), numbered by their tracks' `seconds`."""
        found, index = np.unique(groups, return_inverse=True)
        totals = np.bincount(index, seconds, len(found))
        longest_first = np.argsort(np.where(found < 0, np.inf, -totals), kind="stable")
        rank = np.argsort(longest_first)
        return cls(np.where(groups < 0, -1, rank[index]), names, confidence.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Hints:
    """Facts that outrank appearance and dialogue. Integers are indices of tracks."""

    names: Mapping[int, str] = field(default_factory=dict)
    same: Sequence[tuple[int, int]] = ()  # pairs of tracks whose people are one
    different: Sequence[tuple[int, int]] = ()  # pairs of tracks that show two people
    ignored: Sequence[int] = ()  # tracks that are given to nobody
    gallery: Mapping[str, NDArray] = field(default_factory=dict)  # embeddings of reference photographs
    # These two serve subtitles that name no speakers. Each maps a label, such as "Dad", to a name.
    characters: Mapping[str, str] | None = None  # the whole cast: no other name is given
    aliases: Mapping[str, str] = field(default_factory=dict)
