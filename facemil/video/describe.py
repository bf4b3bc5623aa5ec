"""Describe finished tracklets: embed their faces, measure their context, and fill the columns of `Tracks`.

A tracklet gives more than one track if its face changes person on the way.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, unit
from facemil.errors import InputError
from facemil.faces.protocols import Descriptor
from facemil.tracks import Tracks
from facemil.video.tracklet import Tracklet

# From RGB to lightness, red against green, and yellow against blue: close to CIE L, a and b.
TO_OPPONENT_COLOURS = np.array([[0.299, 0.587, 0.114], [0.41, -0.49, 0.08], [0.16, 0.41, -0.57]])


@dataclass(frozen=True)
class DescribeParams:
    """How a tracklet becomes tracks. The values were chosen by trial, and are not fitted."""

    position_spacing: float = 0.15  # seconds between the positions that are kept
    split_correlation: float = 0.85  # a tracklet is split only where two frames correlate less than this
    split_quality: float = 0.4  # and only if faces of this quality, on both sides, differ
    # The colour histograms' bin centres, in 8-bit levels. They are closer where most clothes are:
    # dark and dull.
    lightness_bins: tuple[int, ...] = (10, 50, 110, 200)
    chroma_bins: tuple[int, ...] = (-22, -7, 0, 7, 22)
    body_size: tuple[int, int] = (4, 8)  # pixels across and down the body's thumbnail
    jpeg_quality: int = 80  # of a portrait, 0 to 100


PARAMS = DescribeParams()
COLOUR_BINS = len(PARAMS.lightness_bins) * len(PARAMS.chroma_bins) ** 2
BODY_VALUES = PARAMS.body_size[0] * PARAMS.body_size[1] * 3


class Track(NamedTuple):
    """One track's share of each column of `Tracks`, and its portrait."""

    shot: int
    start: float
    end: float
    score: float
    clothing: NDArray  # (COLOUR_BINS,)
    body: NDArray  # (BODY_VALUES,)
    setting: NDArray  # (COLOUR_BINS,)
    features: NDArray  # (samples, dim): the embeddings
    quality: NDArray  # (samples,)
    times: NDArray  # (positions,)
    boxes: NDArray  # (positions, 4)
    lips: NDArray  # (positions,)
    portrait: NDArray  # uint8: a JPEG file


def describe(tracklet: Tracklet, shot: int) -> list[Track]:
    """The tracks of a finished `tracklet`, which is in shot number `shot`, in time order.

    Raises InputError if the descriptor does not give one finite embedding for each crop.
    """
    embeddings = _embed(tracklet)
    sample_times = np.array([sample.time for sample in tracklet.samples])
    quality = np.array([sample.quality for sample in tracklet.samples])
    times, boxes, lips, _ = map(np.array, zip(*tracklet.positions, strict=True))

    tracks = []
    for start, end in pairwise([times[0], *_changes_of_person(tracklet, embeddings), tracklet.end]):
        sampled = np.flatnonzero((sample_times >= start) & (sample_times < end))
        samples = [tracklet.samples[index] for index in sampled]
        best_sample = samples[quality[sampled].argmax()]
        inside = (times >= start) & (times < end)
        kept, mean_lips = _thin_positions(times[inside], lips[inside])
        track = Track(
            shot=shot,
            start=start,
            end=end,
            score=float(np.mean(tracklet.scores)),
            clothing=_colour_histogram(np.vstack([sample.torso for sample in samples])),
            body=_body_thumbnail([sample.body for sample in samples]),
            setting=_colour_histogram(best_sample.setting.reshape(-1, 3)),
            features=embeddings[sampled],
            quality=quality[sampled],
            times=times[inside][kept],
            boxes=boxes[inside][kept],
            lips=mean_lips,
            portrait=_jpeg(best_sample.portrait),
        )
        tracks.append(track)
    return tracks


def to_columns(tracks: Sequence[Track], descriptor: Descriptor, episode: str) -> Tracks:
    """One episode's `tracks`, which `descriptor` embedded, as the column arrays of `Tracks`."""
    if tracks:
        features = np.concatenate([track.features for track in tracks])
    else:  # A blank crop shows how long an embedding is.
        blank = np.zeros((1, descriptor.size, descriptor.size, 3), np.uint8)
        features = np.asarray(descriptor.describe(blank))[:0]
    return Tracks.from_arrays(
        features,
        offsets_of([len(track.features) for track in tracks]),
        episode=episode,
        space=descriptor.space,
        shot=[track.shot for track in tracks],
        start=[track.start for track in tracks],
        end=[track.end for track in tracks],
        score=[track.score for track in tracks],
        clothing=np.reshape([track.clothing for track in tracks], (-1, COLOUR_BINS)),
        body=np.reshape([track.body for track in tracks], (-1, BODY_VALUES)),
        setting=np.reshape([track.setting for track in tracks], (-1, COLOUR_BINS)),
        quality=np.concatenate([[], *(track.quality for track in tracks)]),
        face_offsets=offsets_of([len(track.times) for track in tracks]),
        times=np.concatenate([[], *(track.times for track in tracks)]),
        boxes=np.concatenate([np.zeros((0, 4)), *(track.boxes for track in tracks)]),
        lips=np.concatenate([[], *(track.lips for track in tracks)]),
    )


def _embed(tracklet: Tracklet) -> NDArray:
    """(samples, dim) float32: the embedding of each sample."""
    descriptor = tracklet.descriptor
    crops = np.array([sample.crop for sample in tracklet.samples])
    embeddings = np.asarray(descriptor.describe(crops), np.float32)
    if embeddings.ndim != 2 or len(embeddings) != len(crops) or not np.isfinite(embeddings).all():
        raise InputError(f"descriptor {descriptor.space.name} must give one finite vector for each crop")
    return embeddings


def _changes_of_person(tracklet: Tracklet, embeddings: NDArray) -> list[float]:
    """The times at which a missed cut, or two faces crossing, put another person in the tracklet."""
    threshold = tracklet.descriptor.space.threshold
    if threshold is None:
        return []
    samples = tracklet.samples
    directions = unit(embeddings)
    times = np.array([position.time for position in tracklet.positions])
    correlations = np.array([position.correlation for position in tracklet.positions])
    clear_samples = [index for index, sample in enumerate(samples) if sample.quality >= PARAMS.split_quality]

    changes = []
    for before, after in pairwise(clear_samples):
        between = np.flatnonzero((times > samples[before].time) & (times <= samples[after].time))
        weakest = between[correlations[between].argmin()]
        cosine_distance = 1 - directions[before] @ directions[after]
        if correlations[weakest] < PARAMS.split_correlation and cosine_distance > threshold:
            changes.append(times[weakest])
    return changes


def _thin_positions(times: NDArray, lips: NDArray) -> tuple[NDArray, NDArray]:
    """The indices of the positions to keep, and for each the mean lip motion since the one before.

    The first position in each `position_spacing` is kept, and the last of all.
    """
    slots = (times - times[0]) // PARAMS.position_spacing
    first_in_slot = np.unique(slots, return_index=True)[1]
    kept = np.union1d(first_in_slot, len(times) - 1)

    group_starts = np.r_[0, kept[:-1] + 1]
    measured = ~np.isnan(lips)
    counts = np.add.reduceat(measured, group_starts, dtype=np.float64)
    sums = np.add.reduceat(np.where(measured, lips, 0), group_starts)
    return kept, sums / np.where(counts, counts, np.nan)


def _colour_histogram(pixels: NDArray) -> NDArray:
    """The square root of a soft colour histogram of (n, 3) RGB pixels, or zeros if there are none.

    The dot product of two is their Bhattacharyya coefficient.
    """
    if not len(pixels):
        return np.zeros(COLOUR_BINS, np.float32)
    lightness, redness, yellowness = TO_OPPONENT_COLOURS @ pixels.T
    light_weights = _soft_bins(lightness, PARAMS.lightness_bins)
    red_weights = _soft_bins(redness, PARAMS.chroma_bins)
    yellow_weights = _soft_bins(yellowness, PARAMS.chroma_bins)
    chroma_weights = (red_weights[:, :, None] * yellow_weights[:, None]).reshape(len(pixels), -1)
    counts = light_weights.T @ chroma_weights
    return np.sqrt(counts.ravel() / len(pixels)).astype(np.float32)


def _soft_bins(values: NDArray, centres: tuple[int, ...]) -> NDArray:
    """(values, centres): each value shared between the two bins that are nearest to it."""
    return np.column_stack([np.interp(values, centres, one_hot) for one_hot in np.eye(len(centres))])


def _body_thumbnail(pictures: list[NDArray]) -> NDArray:
    """The mean of some RGB pictures as a small unit vector. The dot product of two is their correlation."""
    mean = np.array(pictures, np.float32).mean(axis=0)
    small = cv2.resize(mean, PARAMS.body_size, interpolation=cv2.INTER_AREA)
    levels = np.sqrt(small)  # so that dark clothes count as much as light ones
    centred = levels - levels.mean(axis=(0, 1))
    return unit(centred.reshape(1, -1), 1.0)[0]


def _jpeg(rgb: NDArray) -> NDArray:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    _, content = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, PARAMS.jpeg_quality])
    return content.ravel()
