"""Leaving time ranges, such as titles and recaps, out of an episode."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, owners, ranges
from facemil.dialogue.lines import COLUMNS
from facemil.result import Episode
from facemil.tracks import Footage

Skips = Sequence[Sequence[float]]  # each a start and an end


def leave_out(episode: Episode, skips: Skips) -> Episode:
    """The episode with no face and no line inside the ranges."""
    if not skips or episode.footage is None:
        return episode
    dialogue = episode.dialogue
    if dialogue is not None:
        kept = ~_within((dialogue.start + dialogue.end) / 2, skips)
        dialogue = replace(dialogue, **{name: getattr(dialogue, name)[kept] for name in COLUMNS})
    return replace(episode, footage=_cut(episode.footage, skips), dialogue=dialogue)


def _cut(footage: Footage, skips: Skips) -> Footage:
    """Shots and tracks are cut where a range starts or ends, so that shot time leaves it out too."""
    tracks, shots = footage.tracks, footage.shots
    cuts = np.unique(np.append(shots, np.clip(skips, shots[0, 0], shots[-1, 1])))
    shots = np.column_stack([cuts[:-1], cuts[1:]])
    shot, offsets = ranges(
        np.searchsorted(cuts[1:], tracks.start, "right"), np.searchsorted(cuts[:-1], tracks.end)
    )
    origin = owners(offsets)
    pieces = tracks.take(origin)
    start, end = np.maximum(pieces.start, shots[shot, 0]), np.minimum(pieces.end, shots[shot, 1])
    piece = owners(pieces.face_offsets)
    inside = (start[piece] <= pieces.times) & (pieces.times < end[piece]) & ~_within(pieces.times, skips)
    sizes = np.bincount(piece[inside], minlength=len(pieces))
    pieces = replace(
        pieces,
        shot=shot.astype(np.int32),
        start=start,
        end=end,
        face_offsets=offsets_of(sizes),
        times=pieces.times[inside],
        boxes=pieces.boxes[inside],
        lips=pieces.lips[inside],
    )
    portraits = [np.frombuffer(footage.portrait(track), np.uint8) for track in origin[sizes > 0]]
    return replace(
        footage,
        tracks=pieces.take(sizes > 0),
        shots=shots,
        portraits=np.concatenate([np.zeros(0, np.uint8), *portraits]),
        portrait_offsets=offsets_of([len(each) for each in portraits]),
    )


def _within(times: NDArray, skips: Skips) -> NDArray:
    return np.logical_or.reduce([(start <= times) & (times < end) for start, end in skips])
