from fractions import Fraction

import numpy as np
import pytest

from facemil import Space, Tracks
from facemil.errors import InputError


def make(**changes):
    given = {
        "features": np.arange(12).reshape(6, 2),
        "offsets": [0, 1, 4, 6],
        "start": [0, 1, 2],
        "end": [1, 2, 3],
    }
    return Tracks.from_arrays(**given | changes)


def test_taking_and_joining_keep_each_tracks_rows():
    tracks = make(episode=["b", "a", "b"], face_offsets=[0, 2, 2, 3], times=[0, 0.5, 2])
    joined = Tracks.concatenate([tracks.take([2]), tracks.take([True, True, False])])
    assert joined.features[:, 0].tolist() == [8, 10, 0, 2, 4, 6]
    assert joined.times.tolist() == [2, 0, 0.5] and joined.face_offsets.tolist() == [0, 1, 3, 3]
    assert {name: index.tolist() for name, index in joined.by_episode()} == {"a": [2], "b": [0, 1]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offsets": [0, 1, 4, 5]}, "offsets must run from 0 to the 6 rows"),
        ({"offsets": [0, 4, 4, 6]}, "offsets must rise"),
        ({"features": np.full((6, 2), np.nan)}, "features holds NaN"),
        ({"features": np.zeros(6)}, "features must be a 2-D array"),
        ({"features": np.zeros((6, 0))}, "features must have shape"),
        ({"features": [[1, 2], [3]]}, "its rows differ in length"),
        ({"features": np.ones((6, 2), complex)}, "features must hold real numbers"),
        ({"start": ["0:00", "0:01", "0:02"]}, "start must hold real numbers"),
        ({"quality": np.ones((6, 2))}, "quality must be a 1-D array"),
        ({"shot": 0}, "shot must be a 1-D array"),
        ({"episode": np.zeros((3, 2))}, "episode must be one label"),
        ({"face_offsets": [0, 1, 1, 1], "times": [0], "lips": [np.inf]}, "lips holds"),
        ({"start": [0, 1]}, "start has 2 values"),
        ({"end": [1, 0, 3]}, "no end before its start"),
        ({"episode": ["a", None, "a"]}, "episode holds None"),
        ({"episode": ["a", np.nan, "a"]}, "episode holds nan"),
        ({"episode": np.array([1, 1, np.nan])}, "episode holds nan"),
        ({"episode": ["a"]}, "episode has 1 values"),
        ({"face_offsets": [0, 2, 2, 3], "times": [0.5, 0, 2]}, "times must rise"),
        ({"colour": [1, 2, 3]}, "no column 'colour'"),
    ],
)
def test_bad_arrays_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make(**changes)


def test_descriptors_cannot_be_mixed():
    with pytest.raises(InputError, match="different descriptors"):
        Tracks.concatenate([make(), make(space=Space("other"))])


def test_times_may_be_fractions():
    assert make(start=[Fraction(half, 2) for half in range(3)]).start.tolist() == [0, 0.5, 1]
