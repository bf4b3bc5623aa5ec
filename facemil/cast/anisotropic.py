"""Cast listing by Arandjelović and Cipolla 2006 (Algorithm 1), and that paper's two isotropic baselines."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil.cast import manifold, subspaces
from facemil.cast.constraints import Constraints
from facemil.errors import InputError
from facemil.faces import pixels
from facemil.tracks import Tracks

MAX_TRACKS = 2000
WARPS = 30  # synthetic faces added to each track
DETECTIONS = 5  # a second: the paper searches every fifth frame of 25
NOISE = 1 / 8  # a class's least spread along any axis, as a share of the high-precision distance


class Comparison(NamedTuple):
    """One episode's tracks against each other."""

    distances: NDArray  # (n, n): Eq. 11
    counts: NDArray  # (n,): the faces that support each track
    high_precision: float
    high_recall: float


def quotient_subspaces(tracks: Iterable[NDArray], rank: int) -> NDArray:
    """(n, rank, 2500): each track's `Pixels` descriptors, repopulated and reduced to a subspace."""
    # Each track has the same draws, so that its subspace does not depend on the others.
    filled = (pixels.repopulate(pixels.quotients(faces), WARPS, np.random.default_rng(0)) for faces in tracks)
    return np.array([subspaces.track_subspace(faces, rank) for faces in filled])


def compare(
    tracks: Tracks,
    *,
    generic: subspaces.Discriminant | None = None,
    threshold: float | None = None,
    n_threads: int | None = None,
) -> Comparison:
    """Algorithm 1, steps 2 and 3. `threshold` replaces the high-precision distance.

    `generic` defaults to the shipped one for `Pixels`. A learned descriptor with none is discriminant
    already: its tracks are compared by their main directions, with no constraint.
    """
    if not 1 <= len(tracks) <= MAX_TRACKS:
        raise InputError(
            f"the 2006 method takes 1 to {MAX_TRACKS} tracks an episode, not {len(tracks)}: "
            "cut the video into parts, or use the default method"
        )
    faces, counts = np.split(tracks.features, tracks.offsets[1:-1]), np.diff(tracks.offsets)
    if tracks.space == pixels.Pixels.space:
        generic = generic or subspaces.Discriminant.load()
        bases = quotient_subspaces(faces, generic.rank)
    else:
        bases = np.array([subspaces.track_subspace(rows, generic.rank if generic else 1) for rows in faces])
        # A few faces stand for the whole track: count those that the paper's detector would have seen.
        counts = np.maximum(counts, DETECTIONS * tracks.seconds)
    if generic:
        distances = subspaces.adapted_distances(bases, counts, generic, n_threads)
        points = generic.high_precision, generic.high_recall
    elif equal_error := tracks.space.threshold or 2 * (threshold or 0):
        distances = subspaces.subspace_distances(bases, bases[0, :0], n_threads)
        points = equal_error / 2, equal_error
    else:
        raise InputError(f"{tracks.space.name} has no calibrated threshold: pass threshold or generic")
    return Comparison(distances, counts, threshold or points[0], points[1])


def high_precision(comparison: Comparison) -> NDArray:
    """The isotropic baseline that repeats people rather than mix them."""
    return subspaces.isotropic_classes(comparison.distances, comparison.high_precision)


def high_recall(comparison: Comparison) -> NDArray:
    """The isotropic baseline that mixes people rather than repeat them."""
    return subspaces.isotropic_classes(comparison.distances, comparison.high_recall)


def anisotropic(comparison: Comparison) -> NDArray:
    """Algorithm 1, steps 4 to 9: the high-precision classes, merged as Gaussians in the manifold space."""
    points, seeds = manifold.manifold_space(comparison.distances), high_precision(comparison)
    return manifold.merge_classes(points, comparison.counts, seeds, _model(comparison))


def typicality(comparison: Comparison, labels: NDArray) -> NDArray:
    """0 to 1: each track's likelihood under its class over the peak's, for each dimension of the space."""
    points = manifold.manifold_space(comparison.distances)
    squared_mahalanobis = manifold.squared_mahalanobis(points, comparison.counts, labels, _model(comparison))
    return np.exp(-squared_mahalanobis / 2 / points.shape[1])


def representatives(comparison: Comparison, labels: NDArray) -> NDArray:
    """The most likely track of each class, for `labels` that run from 0."""
    return group_best(typicality(comparison, labels), labels)


@dataclass(frozen=True)
class ManifoldGrouping:
    """A grouping for `list_cast`, an episode at a time. A track's confidence is its `typicality`."""

    classes: Callable[[Comparison], NDArray] = anisotropic
    generic: subspaces.Discriminant | None = None

    def __call__(
        self, tracks: Tracks, constraints: Constraints, threshold: float | None
    ) -> tuple[NDArray, NDArray]:
        groups, confidence, hinted = np.arange(len(tracks)), np.zeros(len(tracks)), constraints.hinted()
        for _, index in tracks.by_episode():
            if not len(index):
                continue
            comparison = compare(tracks.take(index), generic=self.generic, threshold=threshold)
            labels = self.classes(comparison)
            confidence[index] = typicality(comparison, labels)
            # A class follows its hinted tracks, and is divided between them if they disagree.
            for members in (np.flatnonzero(labels == label) for label in np.unique(labels)):
                leaders = members[hinted[index[members]]] if hinted[index[members]].any() else members[:1]
                nearest = leaders[comparison.distances[np.ix_(members, leaders)].argmin(axis=1)]
                groups[index[members]] = constraints.root[index[nearest]]
        return np.where(hinted, constraints.root, groups), confidence


def _model(comparison: Comparison) -> manifold.Gaussians:
    return manifold.Gaussians(floor=(NOISE * comparison.high_precision) ** 2)
