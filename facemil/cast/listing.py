"""List the people in some tracks: set aside what is nobody, group the rest, and apply the hints."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import numbers, unit
from facemil.cast.clustering import agglomerate
from facemil.cast.constraints import Constraints
from facemil.cast.reliability import face_probability, is_described, reliability
from facemil.cast.result import Cast, Hints
from facemil.cast.similarity import PairScorer, best_matches
from facemil.errors import InputError
from facemil.tracks import Tracks


@dataclass(frozen=True)
class ListingParams:
    """The numbers of listing. They were set by hand. The first two are probabilities of being a face."""

    min_face: float = 0.5  # for a track to be grouped: more likely a face than not
    sure_face: float = 0.9  # for one track of a cluster at least, since props resemble each other
    min_reliability: float = 0.4  # for that same track: a poorer face could be anybody's


PARAMS = ListingParams()

# Takes the tracks, their constraints and the user's threshold and a number of threads.
# Returns each track's group and the confidence in it.
Grouping = Callable[[Tracks, Constraints, float | None, int | None], tuple[NDArray, NDArray]]


def list_cast(
    tracks: Tracks,
    *,
    threshold: float | None = None,
    hints: Hints | None = None,
    grouping: Grouping = agglomerate,
    n_threads: int | None = None,
) -> Cast:
    """Group tracks into people, however many there are.

    threshold: the mean cosine distance below which two groups are one person. By default a fitted model
        decides, by faces, clothing and setting.
    hints: what you already know. Only hints give names here.
    grouping: the method, such as `facemil.cast.anisotropic.ManifoldGrouping()`.
    n_threads: for that method's kernels. None is every core. The default method uses one.

    Returns a `Cast` with a person, a name and a confidence for each track.
    """
    check_threshold(threshold)
    hints = checked_hints(tracks, hints)
    if not callable(grouping):
        raise InputError(f"grouping must be a function, not {type(grouping).__name__}")
    is_hinted = _mask(len(tracks), [*hints.names, *np.ravel(hints.same)])
    face_chance = np.where(is_hinted, 1, face_probability(tracks) * is_described(tracks))
    kept = (face_chance >= PARAMS.min_face) & ~_mask(len(tracks), hints.ignored)
    labels = np.full(len(tracks), -1)
    names = np.full(len(tracks), "", object)
    confidence = np.zeros(len(tracks), np.float32)
    if not kept.any():
        return Cast(labels, names, confidence)

    faces = tracks if kept.all() else tracks.take(kept)
    hints = _hints_among(hints, kept)
    constraints = Constraints.of(faces, hints)
    clusters, membership = grouping(faces, constraints, threshold, n_threads)
    clusters = constraints.joined(clusters)
    name_of_cluster = np.full(clusters.max() + 1, "", object)
    for track, name in hints.names.items():
        name_of_cluster[clusters[track]] = name
        membership[track] = 1
    if hints.gallery:
        name_of_cluster = _match_gallery(faces, clusters, name_of_cluster, constraints, hints, threshold)

    # Clusters with one name are one person.
    cluster_of_name = {name: cluster for cluster, name in enumerate(name_of_cluster) if name}
    people = np.array([cluster_of_name.get(name, cluster) for cluster, name in enumerate(name_of_cluster)])
    is_clear = is_hinted[kept] | is_clear_face(faces, face_chance[kept])
    is_person = np.bincount(clusters, is_clear)[clusters] > 0
    labels[kept] = np.where(is_person, people[clusters], -1)
    names[kept] = np.where(is_person, name_of_cluster[clusters], "")
    confidence[kept] = membership * face_chance[kept] * is_person
    return Cast.ranked(labels, names, confidence, tracks.seconds)


def is_clear_face(tracks: Tracks, face_chance: NDArray) -> NDArray:
    """(n,) bool: which tracks could be a person on their own, given their `face_probability`."""
    return (face_chance >= PARAMS.sure_face) & (reliability(tracks) >= PARAMS.min_reliability)


def check_threshold(threshold: float | None) -> None:
    """Raise InputError unless `threshold` is None or a cosine distance."""
    if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold <= 2):
        raise InputError(f"threshold is a cosine distance, above 0 and at most 2, not {threshold!r}")


def checked_hints(tracks: Tracks, hints: Hints | None) -> Hints:
    """`hints`, or empty ones for None. Raises InputError unless they are about these `tracks`."""
    if not isinstance(tracks, Tracks):
        raise InputError(f"tracks must be Tracks, not {type(tracks).__name__}: see Tracks.from_arrays")
    if hints is None:
        return Hints()
    if not isinstance(hints, Hints):
        raise InputError(f"hints must be Hints, not {type(hints).__name__}")
    for track in [*hints.names, *hints.ignored, *np.ravel(hints.same), *np.ravel(hints.different)]:
        if not isinstance(track, int | np.integer) or not 0 <= track < len(tracks):
            raise InputError(f"hints name track {track}, but there are {len(tracks)} tracks")
    return hints


def _mask(count: int, indices: object) -> NDArray:
    mask = np.zeros(count, bool)
    mask[np.array(indices, np.int64)] = True
    return mask


def _hints_among(hints: Hints, kept: NDArray) -> Hints:
    """The hints about the tracks that are `kept`, numbered among those."""
    place = np.cumsum(kept) - 1
    return Hints(
        names={place[track]: name for track, name in hints.names.items() if kept[track]},
        same=[(place[a], place[b]) for a, b in hints.same if kept[a] and kept[b]],
        different=[(place[a], place[b]) for a, b in hints.different if kept[a] and kept[b]],
        gallery=hints.gallery,
    )


def _match_gallery(
    tracks: Tracks,
    clusters: NDArray,
    names: NDArray,
    constraints: Constraints,
    hints: Hints,
    threshold: float | None,
) -> NDArray:
    """The `names` of the clusters, with those added that the gallery gives. The best matches go first."""
    gallery_names = list(hints.gallery)
    best, log_odds = gallery_matches(tracks, clusters, hints.gallery.values(), threshold)
    rivals = clusters[np.vstack([constraints.co_occurring, constraints.cannot_link])]
    rivals = np.unique(np.vstack([rivals, rivals[:, ::-1]]), axis=0)
    names = names.copy()
    matched = np.flatnonzero((log_odds > 0) & (names == ""))
    for cluster in matched[np.argsort(-log_odds[matched], kind="stable")]:
        name = gallery_names[best[cluster]]
        first, stop = np.searchsorted(rivals[:, 0], [cluster, cluster + 1])
        if name not in names[rivals[first:stop, 1]]:
            names[cluster] = name
    return names


def gallery_matches(
    tracks: Tracks, clusters: NDArray, albums: Iterable[NDArray], threshold: float | None = None
) -> tuple[NDArray, NDArray]:
    """`best_matches` for each cluster, among `albums` that each hold a person's (photographs, dimensions)."""
    albums = [numbers(np.atleast_2d(album), "gallery", 2) for album in albums]
    if any(album.shape[1] != tracks.features.shape[1] for album in albums):
        raise InputError("the gallery's embeddings must come from the same descriptor as the tracks'")
    pooled = PairScorer.of(tracks, threshold).pooled(clusters, clusters.max() + 1)
    mean_faces = np.array([unit(album).mean(axis=0) for album in albums])
    best, log_odds = best_matches(pooled, pooled.of_photographs(mean_faces), tracks.space)
    return best, np.where(pooled.weights > 0, log_odds, -np.inf)
