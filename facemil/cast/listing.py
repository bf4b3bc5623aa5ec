"""List the people in some tracks: group them, apply what is known, and set aside what is nobody."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, owners
from facemil.cast.clustering import agglomerate
from facemil.cast.constraints import Constraints
from facemil.cast.result import Cast, Hints
from facemil.errors import InputError
from facemil.tracks import Tracks

SURE = 0.8  # a detector's score that props do not keep up
STILL = 0.03  # mean lip motion below which a face shows no life
UNMISTAKABLE = 0.95  # confidence at which even such a face is somebody's
CLEAR = 0.5  # the quality that a group's tracks must reach between them

Grouping = Callable[[Tracks, Constraints, float | None], tuple[NDArray, NDArray]]


def list_cast(
    tracks: Tracks,
    *,
    threshold: float | None = None,
    hints: Hints | None = None,
    grouping: Grouping = agglomerate,
) -> Cast:
    """Group tracks into people, however many there are. Only `hints` give names here.

    `threshold` is the mean cosine distance below which two groups are one person. By default the tracks
    themselves set it, and clothing counts too.
    """
    check_threshold(threshold)
    count = len(tracks)
    tracks, hints = _with_gallery(tracks, _checked(hints or Hints(), count))
    vouched = np.isin(np.arange(len(tracks)), [*hints.names, *np.ravel(hints.same)])
    # A vector of zeros, which pipelines give for a face that they could not describe, resembles nobody.
    described = np.logical_or.reduceat(tracks.features.any(axis=1), tracks.offsets[:-1])
    kept = ~np.isin(np.arange(len(tracks)), hints.ignored) & (described | vouched)
    labels, confidence = np.full(len(tracks), -1), np.zeros(len(tracks), np.float32)
    if kept.any():
        faces = tracks if kept.all() else tracks.take(kept)
        constraints = Constraints.of(faces, _among(hints, kept))
        groups, sureness = grouping(faces, constraints, threshold)
        groups = constraints.joined(groups)
        somebody = _somebody(faces, groups, sureness, vouched[kept])
        labels[kept], confidence[kept] = np.where(somebody, groups, -1), sureness * somebody
    called = np.full(labels.max(initial=-1) + 2, "", object)  # the last is nobody's
    for track, name in hints.names.items():
        if kept[track]:
            called[labels[track]], confidence[track] = name, 1
    return Cast.ranked(labels[:count], called[labels[:count]], confidence[:count], tracks.seconds[:count])


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold <= 2:
        raise InputError(f"threshold is a cosine distance, above 0 and at most 2, not {threshold}")


def _somebody(tracks: Tracks, groups: NDArray, confidence: NDArray, vouched: NDArray) -> NDArray:
    """Which tracks show a person: not a lamp or a vase, nor a face too poor to tell from any other."""
    measured, track = ~np.isnan(tracks.lips), owners(tracks.face_offsets)
    still = np.bincount(track[measured], tracks.lips[measured] - STILL, len(tracks)) < 0
    prop = still & (tracks.score < SURE) & (confidence < UNMISTAKABLE)
    quality = tracks.best_quality
    convincing = np.bincount(groups, (tracks.score >= SURE) | (quality >= CLEAR)) > 0
    person = convincing & (np.bincount(groups, quality) >= CLEAR) | (np.bincount(groups, vouched) > 0)
    return person[groups] & ~prop | vouched


def _checked(hints: Hints, count: int) -> Hints:
    for track in [*hints.names, *hints.ignored, *np.ravel(hints.same), *np.ravel(hints.different)]:
        if not 0 <= track < count:
            raise InputError(f"hints name track {track}, but there are {count} tracks")
    return hints


def _among(hints: Hints, kept: NDArray) -> Hints:
    place = np.cumsum(kept) - 1
    same, different = (
        [(place[a], place[b]) for a, b in pairs if kept[a] and kept[b]]
        for pairs in (hints.same, hints.different)
    )
    return Hints({place[track]: name for track, name in hints.names.items() if kept[track]}, same, different)


def _with_gallery(tracks: Tracks, hints: Hints) -> tuple[Tracks, Hints]:
    """Each name's photographs become one more track, with that name, in an episode of their own."""
    if not hints.gallery:
        return tracks, hints
    albums = [np.atleast_2d(album) for album in hints.gallery.values()]
    times = np.arange(len(albums))
    photographs = Tracks.from_arrays(
        np.vstack(albums),
        offsets_of([len(album) for album in albums]),
        start=times,
        end=times,
        episode="/gallery",
        space=tracks.space,
        clothing=np.zeros((len(albums), tracks.clothing.shape[1])),
    )
    names = {**hints.names, **dict(enumerate(hints.gallery, len(tracks)))}
    return Tracks.concatenate([tracks, photographs]), replace(hints, names=names)
