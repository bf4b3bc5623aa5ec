"""How long each person is on screen in each episode. docs/outputs.md defines the figures."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners

if TYPE_CHECKING:
    from facemil.result import Result


class ScreenTime(NamedTuple):
    """A row for each person seen or heard in an episode, and one for its unidentified faces."""

    episode: NDArray
    who: NDArray  # an index into the people; their number for the unidentified
    face_seconds: NDArray
    shot_seconds: NDArray
    lines: NDArray


def merge_spans(
    group: NDArray, start: NDArray, end: NDArray, gap: float = 0.0
) -> tuple[NDArray, NDArray, NDArray]:
    """Each group's intervals in order, joined where they overlap or lie within `gap` seconds."""
    if not len(group):
        return group, start, end
    order = np.lexsort((start, group))
    # Whole milliseconds are exact, so each group can be lifted clear of the last and all done at once.
    group, start, end = group[order], _milliseconds(start[order]), _milliseconds(end[order])
    slack = round(gap * 1000)
    lift = np.unique(group, return_inverse=True)[1] * (end.max() - start.min() + slack + 1)
    reach = np.maximum.accumulate(end + lift)
    first = np.flatnonzero(np.append(True, (start + lift)[1:] > reach[:-1] + slack))
    return group[first], start[first] / 1000, np.maximum.reduceat(end, first) / 1000


def screen_time(result: "Result") -> ScreenTime:
    tracks, counted, width = result.tracks, result.counted, len(result.people) + 1
    episode, (shots, first_shot) = owners(result.offsets), result.shots
    seen = (episode * width + result.people.of_track)[counted]
    read = np.flatnonzero([each.footage is not None for each in result.episodes])
    heard = (result.spoken.episode * width + result.spoken.credited)[np.isin(result.spoken.episode, read)]
    keys = np.unique(np.concatenate([seen, heard, read * width + width - 1]))

    def covered(start: NDArray, end: NDArray) -> NDArray:
        key, start, end = merge_spans(seen, start[counted], end[counted])
        return np.bincount(np.searchsorted(keys, key), end - start, len(keys))

    face_seconds = covered(tracks.start, tracks.end)
    shot_seconds = covered(*shots[first_shot[episode] + tracks.shot].T)
    lines = np.bincount(np.searchsorted(keys, heard), minlength=len(keys))
    return ScreenTime(keys // width, keys % width, face_seconds, shot_seconds, lines)


def _milliseconds(seconds: NDArray) -> NDArray:
    return np.rint(seconds * 1000).astype(np.int64)
