"""A cast, and what a person may already know about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Cast:
    """Who each track shows, one value a track."""

    labels: NDArray  # int64: the person, from 0 by falling screen time; -1 for nobody
    names: NDArray  # object, each a str; empty for no name
    confidence: NDArray  # float32, 0 to 1: in the name where there is one, else in the person


@dataclass(frozen=True, eq=False)
class Hints:
    """Facts that outrank appearance and dialogue. Integers are indices of tracks."""

    names: Mapping[int, str] = field(default_factory=dict)
    same: Sequence[tuple[int, int]] = ()
    different: Sequence[tuple[int, int]] = ()
    ignored: Sequence[int] = ()
    gallery: Mapping[str, NDArray] = field(default_factory=dict)  # descriptors of reference photographs
