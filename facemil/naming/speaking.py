"""Which face on screen speaks each line, going by the lips and by who is in the picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, owners
from facemil.cast.constraints import overlaps
from facemil.dialogue import Dialogue
from facemil.tracks import Tracks

IN_PICTURE = 0.75  # the chance that a speaker's face is on screen, at any moment of the line
LIP_ODDS = 2.0  # log odds of speech for the liveliest lips in a video, and against it for the stillest
ENOUGH = 0.6  # seconds of lips that are worth half of those odds


class Sightings(NamedTuple):
    """One row for each track that is on screen during each line."""

    track: NDArray
    line: NDArray
    share: NDArray  # of the line, for which the track is there
    lips: NDArray  # log odds of speech from the lips alone
    speaks: NDArray  # the probability that this is the speaker


def sightings(tracks: Tracks, dialogue: Dialogue) -> Sightings:
    """For one episode. Lines that nobody in the picture could speak are left out."""
    track, line = overlaps(tracks.start, tracks.end, dialogue.start, dialogue.end)
    start = np.maximum(tracks.start[track], dialogue.start[line])
    end = np.minimum(tracks.end[track], dialogue.end[line])
    useful = (dialogue.visible & (dialogue.speaker != ""))[line] & (end > start)
    track, line, start, end = track[useful], line[useful], start[useful], end[useful]
    lips = _lip_odds(tracks, track, start, end)
    # Faces compete only with those on screen with them, and the camera favours the speaker.
    first, second = _rivals(line, start, end)
    prominence = tracks.best_quality[track]
    both = np.minimum(end[first], end[second]) - np.maximum(start[first], start[second])
    shared = both / (end - start)[first]
    crowd, claims = (
        np.bincount(first, shared * values[second], len(track))
        for values in (prominence, prominence * np.exp(lips))
    )
    speaks = IN_PICTURE * prominence * np.exp(lips) / (IN_PICTURE * claims + (1 - IN_PICTURE) * crowd)
    return Sightings(track, line, (end - start) / (dialogue.end - dialogue.start)[line], lips, speaks)


def speakers(tracks: Tracks, dialogue: Dialogue) -> NDArray:
    """For each line of one episode, the track that is seen to speak it, or -1."""
    seen = sightings(tracks, dialogue)
    rows = np.flatnonzero((seen.speaks > 0.5) & (seen.lips >= 0))
    best = rows[group_best((seen.speaks * seen.share)[rows], seen.line[rows])]
    found = np.full(len(dialogue), -1)
    found[seen.line[best]] = seen.track[best]
    return found


def _rivals(line: NDArray, start: NDArray, end: NDArray) -> tuple[NDArray, NDArray]:
    first, second = overlaps(start, end, start, end)
    return first[line[first] == line[second]], second[line[first] == line[second]]


def _lip_odds(tracks: Tracks, track: NDArray, start: NDArray, end: NDArray) -> NDArray:
    """Each stretch's mean lip motion, placed between this video's still and lively ones. 0 if unmeasured."""
    measured = ~np.isnan(tracks.lips)
    stride = 1 + tracks.end.max(initial=0) - tracks.start.min(initial=0)
    keys = (owners(tracks.face_offsets) * stride + tracks.times)[measured]
    first, stop = (np.searchsorted(keys, track * stride + times, "right") for times in (start, end))
    known, sums = stop > first, np.r_[0, np.cumsum(tracks.lips[measured], dtype=np.float64)]
    if not known.any():
        return np.zeros(len(track))
    motion = np.maximum(sums[stop] - sums[first], 0) / np.maximum(stop - first, 1)
    level = np.log(motion + 0.1 * np.percentile(motion[known], 85) + 1e-9)
    still, lively = np.percentile(level[known], [15, 85])
    place = np.clip((2 * level - still - lively) / max(lively - still, 0.5), -1.25, 1.25)
    return known * LIP_ODDS * place * (end - start) / (end - start + ENOUGH)
