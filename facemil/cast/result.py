"""A cast, and what a person may already know about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Cast:
    """Who each track shows, one value a track."""

    labels: NDArray  # int64: the person, from 0 by falling screen time; -1 for nobody
    names: NDArray  # object, each a str; empty for no name
    confidence: NDArray  # float32, 0 to 1: in the name where there is one, else in the person

    @classmethod
    def ranked(cls, groups: NDArray, names: NDArray, confidence: NDArray, seconds: NDArray) -> "Cast":
        """With the groups, any integers or -1, numbered by their tracks' seconds."""
        found, index = np.unique(groups, return_inverse=True)
        totals = np.where(found < 0, -np.inf, np.bincount(index, seconds, len(found)))
        rank = np.argsort(np.argsort(-totals, kind="stable"))
        return cls(np.where(groups < 0, -1, rank[index]), names, confidence.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Hints:
    """Facts that outrank appearance and dialogue. Integers are indices of tracks."""

    names: Mapping[int, str] = field(default_factory=dict)
    same: Sequence[tuple[int, int]] = ()
    different: Sequence[tuple[int, int]] = ()
    ignored: Sequence[int] = ()
    gallery: Mapping[str, NDArray] = field(default_factory=dict)  # descriptors of reference photographs
