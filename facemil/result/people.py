"""The people that the tables and the report list, from a cast that is given track by track."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil.cast.result import Cast
from facemil.result.screen_time import merge_spans
from facemil.tracks import Tracks


@dataclass(frozen=True, eq=False)
class People:
    """By falling screen time: each person of a cast, and each name given to faces that have no person."""

    ids: NDArray  # (people,) int64; -1 for a name alone
    names: NDArray  # (people,) object: the name that the person carries for longest, or ""
    of_track: NDArray  # (tracks,) an index into the above; len(self) for an unidentified face

    def __len__(self) -> int:
        return len(self.ids)

    def label(self, who: int) -> str:
        """What to call somebody, named or not."""
        return self.names[who] or f"Person {self.ids[who]}"


def find_people(tracks: Tracks, cast: Cast) -> People:
    spellings = np.array(sorted({"", *cast.names.tolist()}), object)
    name = np.searchsorted(spellings, cast.names)  # 0 is no name
    beyond_ids = cast.labels.max(initial=0) + 1
    known = (cast.labels >= 0) | (name > 0)
    key = np.where(cast.labels >= 0, cast.labels, beyond_ids + name)
    keys, who = np.unique(key[known], return_inverse=True)

    episodes = max(len(tracks.episodes), 1)
    group = who * episodes + tracks.episode[known]
    group, start, end = merge_spans(group, tracks.start[known], tracks.end[known])
    order = np.argsort(-np.bincount(group // episodes, end - start).round(3), kind="stable")
    of_track = np.full(len(tracks), len(keys))
    of_track[known] = np.argsort(order)[who]

    names = spellings[_longest_name(of_track, name, tracks.seconds, len(keys))]
    return People(np.where(keys < beyond_ids, keys, -1)[order], names, of_track)


def _longest_name(who: NDArray, name: NDArray, seconds: NDArray, people: int) -> NDArray:
    named, width = name > 0, name.max(initial=0) + 1
    pairs, pair = np.unique((who * width + name)[named], return_inverse=True)
    best = pairs[group_best(np.bincount(pair, seconds[named]), pairs // width)]
    longest = np.zeros(people, np.int64)
    longest[best // width] = best % width
    return longest
