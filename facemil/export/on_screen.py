"""A WebVTT track for each episode that says who is on screen. A player shows it as it shows subtitles."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from facemil.export.vtt import cue_text, webvtt
from facemil.result import Result
from facemil.result.intervals import merge_intervals

AT_THE_TOP = "line:0"  # so that it does not cover the subtitles


def files(result: Result, episode_numbers: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of EPISODE.on-screen.vtt, for each of these episodes that was read."""
    for number in episode_numbers:
        episode = result.episodes[number]
        if episode.footage:
            yield f"{episode.id}.on-screen.vtt", webvtt(_cues(result, number), AT_THE_TOP)


def _cues(result: Result, number: int) -> Iterator[tuple[float, float, str]]:
    """A cue for each stretch in which the same people are on screen. The leading people come first."""
    people = result.people
    own = np.arange(result.offsets[number], result.offsets[number + 1])
    own = own[people.of_track[own] != people.nobody]
    present = merge_intervals(people.of_track[own], result.tracks.start[own], result.tracks.end[own])
    changes = np.union1d(present.start, present.end)
    for start, end in pairwise(changes.tolist()):
        rows = present.group[(present.start <= start) & (start < present.end)]
        if len(rows):
            yield start, end, cue_text(", ".join(map(people.label, rows)))
