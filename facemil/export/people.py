"""The people that the tables and the report list, from a cast that is given track by track."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast
from facemil.tracks import Tracks


@dataclass(frozen=True, eq=False)
class People:
    """Each person of a cast in order of id, then each name that was given to faces with no person."""

    ids: NDArray  # (people,) int64; -1 for a name alone
    names: NDArray  # (people,) object: the name that the person carries for longest, or ""
    of_track: NDArray  # (tracks,) an index into the above; len(self) for an unidentified face

    def __len__(self) -> int:
        return len(self.ids)


def find_people(tracks: Tracks, cast: Cast) -> People:
    spellings, name = np.unique(np.append("", cast.names.astype(str)), return_inverse=True)
    name = name[1:]  # 0 is no name
    beyond_ids = cast.labels.max(initial=0) + 1
    nobody = beyond_ids + len(spellings)
    key = np.select([cast.labels >= 0, name > 0], [cast.labels, beyond_ids + name], nobody)
    keys, of_track = np.unique(np.append(key, nobody), return_inverse=True)
    keys, of_track = keys[:-1], of_track[:-1]

    named = name > 0
    pairs, pair = np.unique(of_track[named] * len(spellings) + name[named], return_inverse=True)
    longest_first = pairs[np.argsort(-np.bincount(pair, tracks.seconds[named]), kind="stable")]
    owner, first = np.unique(longest_first // len(spellings), return_index=True)
    names = np.full(len(keys), "", object)
    names[owner] = spellings[longest_first[first] % len(spellings)]
    return People(np.where(keys < beyond_ids, keys, -1), names, of_track)
