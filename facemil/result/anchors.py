"""Point at a face by its time and place, and find it again. That outlasts track numbers and models."""

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil.tracks import Tracks

CORRECTION_COLUMNS = (
    *("action", "episode", "time", "x", "y", "name", "until"),
    *("other_episode", "other_time", "other_x", "other_y"),
)


def anchor(tracks: Tracks, track: int) -> tuple[str, float, int, int]:
    """The episode, the time and the centre of the face at the middle of a track."""
    middle = (tracks.face_offsets[track] + tracks.face_offsets[track + 1] - 1) // 2
    x, y, width, height = tracks.boxes[middle].tolist()
    time = round(float(tracks.times[middle]), 3)
    return tracks.episodes[tracks.episode[track]], time, round(x + width / 2), round(y + height / 2)


SLACK_SECONDS = 0.25
REACH = 0.6  # from a box's centre, in widths and heights: a little beyond its edge


def tracks_at(tracks: Tracks, places: NDArray) -> NDArray:
    """For each (time, x, y), the track of one episode whose box is there, or -1.

    A place whose x and y are NaN matches when one face alone is on screen.
    """
    found = np.full(len(places), -1)
    by_time = np.argsort(places[:, 0], kind="stable")
    edges = np.searchsorted(places[by_time, 0], [tracks.start - SLACK_SECONDS, tracks.end + SLACK_SECONDS])
    rows, offsets = ranges(*edges)
    if not len(rows):
        return found
    place, track = by_time[rows], owners(offsets)
    time, point = places[place, 0], places[place, 1:]
    on_screen = (tracks.start[track] <= time) & (time < tracks.end[track])
    boxes = _boxes_at(tracks, track, time)
    offset = np.abs((point - boxes[:, :2]) / boxes[:, 2:] - 0.5).max(axis=1)
    alone = on_screen & (np.bincount(place, on_screen)[place] == 1)
    hits = np.flatnonzero(np.where(np.isnan(offset), alone, offset <= REACH))
    hits = hits[np.lexsort((offset[hits], ~on_screen[hits]))]
    matched, first = np.unique(place[hits], return_index=True)
    found[matched] = track[hits[first]]
    return found


def _boxes_at(tracks: Tracks, track: NDArray, time: NDArray) -> NDArray:
    """One interpolation serves all tracks, once they are laid end to end in time."""
    span = np.ptp(tracks.times) + 1
    line = owners(tracks.face_offsets) * span + tracks.times
    first, last = line[tracks.face_offsets[track]], line[tracks.face_offsets[track + 1] - 1]
    wanted = np.clip(track * span + time, first, last)
    return np.column_stack([np.interp(wanted, line, column) for column in tracks.boxes.T])
