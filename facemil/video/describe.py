"""From a finished trail to tracks: describe its best faces, and cut it where it changes person."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import unit
from facemil.errors import InputError
from facemil.video import appearance
from facemil.video.tracklet import Tracklet

SPACING = 0.15  # seconds: the least between the positions that are kept
BROKEN = 0.85  # a track is cut only where the picture changed at least this much
CLEAR = 0.4  # and only on the word of faces of this quality


class Track(NamedTuple):
    """One track's share of each column of `Tracks`, and its portrait."""

    start: float
    end: float
    score: float
    clothing: NDArray
    features: NDArray
    quality: NDArray
    times: NDArray
    boxes: NDArray
    lips: NDArray
    portrait: NDArray


def describe(trail: Tracklet) -> list[Track]:
    crops = np.array([sighting.crop for sighting in trail.sightings])
    features = np.asarray(trail.descriptor.describe(crops), np.float32)
    if features.ndim != 2 or len(features) != len(crops) or not np.isfinite(features).all():
        raise InputError(
            f"descriptor {trail.descriptor.space.name} must give one finite vector for each crop"
        )
    seen, quality = np.array([(sighting.time, sighting.quality) for sighting in trail.sightings]).T
    times, boxes, lips, links = map(np.array, zip(*trail.positions, strict=True))
    cuts = _changes_of_person(features, seen, quality, times, links, trail.descriptor.space.threshold)
    tracks = []
    for start, end in pairwise([times[0], *cuts, trail.end]):
        mine = np.flatnonzero((seen >= start) & (seen < end))
        inside = (times >= start) & (times < end)
        sightings = [trail.sightings[index] for index in mine]
        tracks.append(
            Track(
                start,
                end,
                float(np.mean(trail.scores)),
                appearance.clothing(np.vstack([sighting.torso for sighting in sightings])),
                features[mine],
                quality[mine],
                *_spaced(times[inside], boxes[inside], lips[inside]),
                appearance.jpeg(sightings[quality[mine].argmax()].portrait),
            )
        )
    return tracks


def _changes_of_person(
    features: NDArray,
    seen: NDArray,
    quality: NDArray,
    times: NDArray,
    links: NDArray,
    threshold: float | None,
) -> list[float]:
    """The times at which a missed cut, or two faces crossing, put another person in the trail."""
    if threshold is None:
        return []
    units, cuts = unit(features), []
    for before, after in pairwise(np.flatnonzero(quality >= CLEAR)):
        between = np.flatnonzero((times > seen[before]) & (times <= seen[after]))
        weakest = between[links[between].argmin()]
        if links[weakest] < BROKEN and 1 - units[before] @ units[after] > threshold:
            cuts.append(times[weakest])
    return cuts


def _spaced(times: NDArray, boxes: NDArray, lips: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Fewer positions, the first and last among them, each with the mean lip motion since the one before."""
    kept = np.union1d(np.unique((times - times[0]) // SPACING, return_index=True)[1], len(times) - 1)
    first, measured = np.r_[0, kept[:-1] + 1], ~np.isnan(lips)
    counts = np.add.reduceat(measured, first, dtype=np.float64)
    sums = np.add.reduceat(np.where(measured, lips, 0), first)
    return times[kept], boxes[kept], sums / np.where(counts, counts, np.nan)
