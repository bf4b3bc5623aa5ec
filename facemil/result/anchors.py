"""Point at a face by its time and place, and find it again. That outlasts track numbers and models."""

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, ranges
from facemil.tracks import Tracks

ROUNDING_SECONDS = 0.0006  # a time that was rounded to the millisecond may lie just before its frame
SLACK_SECONDS = 0.25  # another model may find a track that starts or ends this much later or earlier
REACH = 0.6  # from a box's centre, in widths and heights: a little beyond its edge


def anchors(tracks: Tracks, which: NDArray | slice = slice(None)) -> NDArray:
    """(tracks, 3): the time and the centre of the face at the middle of each track, rounded."""
    first, stop = tracks.face_offsets[:-1][which], tracks.face_offsets[1:][which]
    middle = (first + stop - 1) // 2
    boxes = tracks.boxes[middle].astype(np.float64)
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    return np.column_stack([tracks.times[middle].round(3), centres.round()])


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
    on_screen = (tracks.start[track] <= time + ROUNDING_SECONDS) & (
        time + ROUNDING_SECONDS < tracks.end[track]
    )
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
