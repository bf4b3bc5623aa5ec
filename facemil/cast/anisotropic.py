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

MAX_TRACKS = 2000  # of one episode: the method is cubic in the tracks


@dataclass(frozen=True)
class AnisotropicParams:
    """The numbers of Algorithm 1. The paper gives the second; the others were chosen on rendered episodes."""

    synthetic_faces: int = 30  # added to each track, by affine repopulation
    detections_per_second: int = 5  # the paper searches every fifth frame of 25
    min_spread: float = 1 / 8  # of a class along any axis, as a share of the high-precision distance


PARAMS = AnisotropicParams()


class Comparison(NamedTuple):
    """One episode's tracks against each other."""

    distances: NDArray  # (n, n): Eq. 11
    counts: NDArray  # (n,): the faces that support each track
    high_precision: float
    high_recall: float


def quotient_subspaces(tracks: Iterable[NDArray], rank: int) -> NDArray:
    """(n, rank, 2500): a subspace for each track's (faces, 2500) self-quotient images, repopulated."""
    bases = []
    for faces in tracks:
        # Each track has the same draws, so that its subspace does not depend on the others.
        repopulated = pixels.repopulate(faces, PARAMS.synthetic_faces, np.random.default_rng(0))
        bases.append(subspaces.track_subspace(repopulated, rank))
    return np.array(bases)


def compare(
    tracks: Tracks,
    *,
    generic: subspaces.Discriminant | None = None,
    threshold: float | None = None,
    n_threads: int | None = None,
) -> Comparison:
    """Algorithm 1, steps 2 and 3: the distances between one episode's tracks.

    generic: the generic constraint subspace. Self-quotient images use the shipped one by default.
        Learned embeddings need none: their tracks are then compared by their main directions.
    threshold: replaces the high-precision distance.
    n_threads: for the kernels. None is every core.
    """
    if not 1 <= len(tracks) <= MAX_TRACKS:
        raise InputError(
            f"the 2006 method takes 1 to {MAX_TRACKS} tracks an episode, not {len(tracks)}: "
            "cut the video into parts, or use the default method"
        )
    counts = np.diff(tracks.offsets)
    quotients = tracks.part("quotient")
    if quotients is not None:
        generic = generic or subspaces.Discriminant.load()
        bases = quotient_subspaces(np.split(quotients, tracks.offsets[1:-1]), generic.rank)
    else:
        rank = generic.rank if generic else 1
        embeddings = np.split(tracks.features, tracks.offsets[1:-1])
        bases = np.array([subspaces.track_subspace(faces, rank) for faces in embeddings])
        # A few faces stand for the whole track: count those that the paper's detector would have seen.
        counts = np.maximum(counts, PARAMS.detections_per_second * tracks.seconds)

    if generic:
        distances = subspaces.adapted_distances(bases, counts, generic, n_threads)
        return Comparison(distances, counts, threshold or generic.high_precision, generic.high_recall)

    equal_error = tracks.space.threshold or 2 * (threshold or 0)
    if not equal_error:
        raise InputError(f"{tracks.space.name} has no calibrated threshold: pass threshold or generic")
    nothing_removed = bases[0, :0]
    distances = subspaces.subspace_distances(bases, nothing_removed, n_threads)
    return Comparison(distances, counts, threshold or equal_error / 2, equal_error)


def high_precision(comparison: Comparison) -> NDArray:
    """(n,) labels by the isotropic baseline that repeats people rather than mix them."""
    return subspaces.isotropic_classes(comparison.distances, comparison.high_precision)


def high_recall(comparison: Comparison) -> NDArray:
    """(n,) labels by the isotropic baseline that mixes people rather than repeat them."""
    return subspaces.isotropic_classes(comparison.distances, comparison.high_recall)


def anisotropic(comparison: Comparison) -> NDArray:
    """(n,) labels by Algorithm 1, steps 4 to 9: the high-precision classes, merged as Gaussians."""
    points = manifold.manifold_space(comparison.distances)
    seeds = high_precision(comparison)
    return manifold.merge_classes(points, comparison.counts, seeds, _model(comparison))


def typicality(comparison: Comparison, labels: NDArray) -> NDArray:
    """(n,) from 0 to 1: each track's likelihood under its class over the peak's, for each dimension."""
    points = manifold.manifold_space(comparison.distances)
    squared_distances = manifold.squared_mahalanobis(points, comparison.counts, labels, _model(comparison))
    return np.exp(-squared_distances / 2 / points.shape[1])


def representatives(comparison: Comparison, labels: NDArray) -> NDArray:
    """(classes,): the most likely track of each class, for `labels` that run from 0."""
    return group_best(typicality(comparison, labels), labels)


@dataclass(frozen=True)
class ManifoldGrouping:
    """A grouping for `list_cast`, an episode at a time. A track's confidence is its `typicality`.

    classes: `anisotropic`, or one of the baselines.
    generic: as in `compare`.
    """

    classes: Callable[[Comparison], NDArray] = anisotropic
    generic: subspaces.Discriminant | None = None

    def __call__(
        self, tracks: Tracks, constraints: Constraints, threshold: float | None, n_threads: int | None
    ) -> tuple[NDArray, NDArray]:
        groups = np.arange(len(tracks))
        confidence = np.zeros(len(tracks))
        is_hinted = constraints.hinted()
        for _, index in tracks.by_episode():
            if not len(index):
                continue
            comparison = compare(
                tracks.take(index), generic=self.generic, threshold=threshold, n_threads=n_threads
            )
            labels = self.classes(comparison)
            confidence[index] = typicality(comparison, labels)
            leaders = _leaders(labels, comparison.distances, is_hinted[index])
            groups[index] = constraints.must_link[index[leaders]]
        return np.where(is_hinted, constraints.must_link, groups), confidence


def _leaders(labels: NDArray, distances: NDArray, is_hinted: NDArray) -> NDArray:
    """(n,): the nearest hinted track in each track's class, or else the first track of that class."""
    leaders = np.empty(len(labels), np.int64)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        hinted = members[is_hinted[members]]
        candidates = hinted if len(hinted) else members[:1]
        nearest = distances[np.ix_(members, candidates)].argmin(axis=1)
        leaders[members] = candidates[nearest]
    return leaders


def _model(comparison: Comparison) -> manifold.Gaussians:
    min_spread = PARAMS.min_spread * comparison.high_precision
    return manifold.Gaussians(floor=min_spread**2)
