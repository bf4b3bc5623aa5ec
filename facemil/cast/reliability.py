"""How far each track can be trusted: whether it is a face at all, and how well it shows whose.

Both come from one track alone, so neither depends on who else is in the run.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners, sigmoid
from facemil.cast.fitted import Features, descriptor_weights, is_fitted, weighted_sum
from facemil.tracks import Tracks


@dataclass(frozen=True)
class ReliabilityParams:
    """The numbers that shape the features. They were set by hand; the features' weights are fitted."""

    min_reliability: float = 0.1
    lively_percentile: float = 75  # of an episode's lip motion, which is the unit for its tracks
    min_motion: float = 0.04  # in that unit. Below it a track is a photograph: living faces reach 0.2
    still_motion: float = 0.3  # less counts as this much: living faces can be stiller than a noisy prop
    motion_prior_count: float = 3  # measurements at the unit that each track is taken to have


PARAMS = ReliabilityParams()


def reliability(tracks: Tracks) -> NDArray:
    """(n,) float32, from 0.1 to 1: how like its person's other faces each track is expected to be."""
    expected = weighted_sum(track_features(tracks), descriptor_weights(tracks.space, "reliability"))
    return np.clip(expected, PARAMS.min_reliability, 1).astype(np.float32)


def face_probability(tracks: Tracks) -> NDArray:
    """(n,): the probability that each track is a living face, and no prop, photograph or back of a head."""
    motion, counts = lip_motion(tracks)
    features = track_features(tracks) | prop_features(tracks, motion, counts)
    probability = sigmoid(weighted_sum(features, descriptor_weights(tracks.space, "face")))
    # Another descriptor may come with another measure of lips, in which 0 only means silence.
    is_photograph = is_fitted(tracks.space) & (motion < PARAMS.min_motion)
    return probability * ~is_photograph


def is_described(tracks: Tracks) -> NDArray:
    """(n,) bool. Pipelines give a vector of zeros for a face that they could not describe."""
    return np.logical_or.reduceat(tracks.features.any(axis=1), tracks.offsets[:-1])


def track_features(tracks: Tracks) -> Features:
    """(n,) each. A network gives a short embedding for a face that it cannot make out."""
    lengths = np.sqrt(np.einsum("ij,ij->i", tracks.features, tracks.features))
    longest = np.maximum.reduceat(lengths, tracks.offsets[:-1])
    return {
        "constant": np.ones(len(tracks)),
        "quality": tracks.best_quality,
        "detector score": tracks.score,
        "log embedding length": np.log(longest + 1e-6),
        "log embeddings": np.log(np.diff(tracks.offsets)),
    }


def prop_features(tracks: Tracks, motion: NDArray, counts: NDArray) -> Features:
    """(n,) each. A small face has cause for a low score. A large one with a low score is seen from behind."""
    trust = counts / (counts + PARAMS.motion_prior_count)
    return {
        "log height": np.log(face_heights(tracks) + 1),
        "log motion": trust * np.log(np.maximum(motion, PARAMS.still_motion)),
        "detector log odds": np.log((tracks.score + 0.01) / (1.01 - tracks.score)),
    }


def face_heights(tracks: Tracks) -> NDArray:
    """(n,): each track's mean height in pixels, or 0 if it has no boxes."""
    totals = np.bincount(owners(tracks.face_offsets), tracks.boxes[:, 3], len(tracks))
    return totals / np.maximum(np.diff(tracks.face_offsets), 1)


def lip_motion(tracks: Tracks) -> tuple[NDArray, NDArray]:
    """(n,) each: a track's mean lip motion against its episode's (1 if unknown), and its measurements."""
    is_measured = ~np.isnan(tracks.lips)
    track = owners(tracks.face_offsets)[is_measured]
    counts = np.bincount(track, minlength=len(tracks))
    means = np.bincount(track, np.abs(tracks.lips[is_measured]), len(tracks)) / np.maximum(counts, 1)
    motion = np.ones(len(tracks))
    for _, index in tracks.by_episode():
        measured = index[counts[index] > 0]
        lively = np.percentile(means[measured], PARAMS.lively_percentile) if len(measured) else 0
        if lively > 0:
            motion[measured] = means[measured] / lively
    return motion, counts
