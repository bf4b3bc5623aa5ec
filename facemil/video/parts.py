"""Read one video in parts, so that many workers can share it and a killed run can resume within it.

A part is a run of whole shots. No track crosses a shot boundary, so no track crosses a join.

1. `plan` cuts what is still missing into spans of time. A span owns the shots that start in it.
2. `extract.read_parts` reads one span. It begins a little early, so that the shot detector has settled by
   the span's start, and it reads past the span's end to finish its last shot.
3. Each end of a part is a `Join`: a time, and a hash of all that the reader remembers at that time. Two parts
   fit only if both agree on their join. So parts that fit are exactly what one whole read gives, however
   the video was cut. Where they do not fit, that part is planned again, with a longer lead-in.
4. `joined` puts the parts together.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from facemil._arrays import offsets_of
from facemil.tracks import Footage, Tracks


@dataclass(frozen=True)
class PartParams:
    """How a video is cut, in seconds of video. No result depends on these numbers, only the time taken."""

    part_seconds: float = (
        60.0  # the least in a stored part; a killed run loses about this much for each worker
    )
    # A lead-in for each attempt. The first covers what the shot detector remembers. The second also covers
    # the time for which a combed frame is remembered.
    lead_ins: tuple[float, ...] = (3.5, 40.0)
    min_span_seconds: float = 20.0  # each join costs the decoding of a lead-in and of about one shot
    # Spans come in waves, each with this share of what is left. So the last ones are short, and the workers
    # finish together though some scenes cost more than others.
    wave_share: float = 0.75
    # One shot cannot be shared, so other workers may run out of work. After this much of a shot, its worker
    # takes a second thread.
    long_shot_seconds: float = 15.0


PARAMS = PartParams()


class Span(NamedTuple):
    """A task: to read the shots that start from `start` up to `stop`, in seconds."""

    start: float = 0.0
    stop: float = inf
    lead_in: float = 0.0


class Join(NamedTuple):
    """The start of a shot, and the reader's state there."""

    time: float
    state: str


START = Join(0.0, "start")
END = Join(inf, "end")


class Part(NamedTuple):
    """The footage between two joins. Its shots are numbered from 0."""

    begin: Join
    end: Join
    footage: Footage
    damage_rank: float  # of all parts' messages of damage, the one with the lowest rank is the video's


def plan(parts: Iterable[Part], attempt: int, workers: int, seconds: float | None) -> list[Span]:
    """The spans that a video still lacks, the longest first.

    Args:
        parts: Those that have been read, in any order.
        attempt: From 0, an index into `lead_ins`.
        workers: How many may read at once.
        seconds: The length that the video declares. Without one, no gap is shared out.
    """
    _, gaps = _walk(parts)
    lengths = [max(min(stop, seconds or 0) - start, 0) for start, stop in gaps]
    spans = []
    for (start, stop), length in zip(gaps, lengths, strict=True):
        gap_workers = ceil(workers * length / sum(lengths)) if length else 1
        cuts = start + np.cumsum(_span_lengths(length, gap_workers))[:-1]
        edges = [start, *cuts.tolist(), stop]
        spans += [Span(first, last, PARAMS.lead_ins[attempt]) for first, last in pairwise(edges)]
    return sorted(spans, key=lambda span: span.start - min(span.stop, seconds or inf))


def _span_lengths(seconds: float, workers: int) -> list[float]:
    lengths: list[float] = []
    while workers > 1 and seconds * (1 - PARAMS.wave_share) / workers >= PARAMS.min_span_seconds:
        lengths += [seconds * PARAMS.wave_share / workers] * workers
        seconds *= 1 - PARAMS.wave_share
    count = min(workers, max(int(seconds / PARAMS.min_span_seconds), 1))
    return lengths + [seconds / count] * count


def _walk(parts: Iterable[Part]) -> tuple[list[Part], list[tuple[float, float]]]:
    """Go from the start to the end. Returns the parts on the way, and the (start, stop) of each gap."""
    # Runs that cut the video differently may leave two parts that begin together. The longer one is taken.
    by_begin = {part.begin: part for part in sorted(parts, key=lambda part: part.end)}
    taken, gaps = [], []
    position = START
    while position != END:
        if position in by_begin:
            taken.append(by_begin[position])
            position = by_begin[position].end
        else:
            following = min((begin for begin in by_begin if begin.time > position.time), default=END)
            gaps.append((position.time, following.time))
            position = following
    return taken, gaps


def joined(parts: Sequence[Part]) -> Footage | None:
    """The whole video's footage, or None if some part is missing or does not fit."""
    parts, gaps = _walk(parts)
    if gaps:
        return None
    pieces = [part.footage for part in parts]
    first_shots = offsets_of([len(piece.shots) for piece in pieces])[:-1].tolist()
    tracks = [
        replace(piece.tracks, shot=piece.tracks.shot + first_shot)
        for piece, first_shot in zip(pieces, first_shots, strict=True)
    ]
    return replace(
        pieces[0],
        tracks=Tracks.concatenate(tracks),
        shots=np.concatenate([piece.shots for piece in pieces]),
        portraits=np.concatenate([piece.portraits for piece in pieces]),
        portrait_offsets=offsets_of(np.concatenate([np.diff(piece.portrait_offsets) for piece in pieces])),
        damage=min(parts, key=lambda part: part.damage_rank).footage.damage,
    )
