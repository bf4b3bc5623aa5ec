"""List the people in some tracks: set aside what is nobody, group the rest, and apply the hints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of, unit
from facemil.cast.clustering import agglomerate
from facemil.cast.constraints import Constraints
from facemil.cast.reliability import face_probability
from facemil.cast.result import Cast, Hints
from facemil.errors import InputError
from facemil.tracks import Tracks


@dataclass(frozen=True)
class ListingParams:
    """Bounds on the probability that a track is a face."""

    min_face: float = 0.5  # for a track to be grouped: more likely a face than not
    sure_face: float = 0.9  # for one track of a cluster at least, since props resemble each other


PARAMS = ListingParams()

# Takes the tracks, their constraints and the user's threshold. Returns each track's group and confidence.
Grouping = Callable[[Tracks, Constraints, float | None], tuple[NDArray, NDArray]]


def list_cast(
    tracks: Tracks,
    *,
    threshold: float | None = None,
    hints: Hints | None = None,
    grouping: Grouping = agglomerate,
) -> Cast:
    """Group tracks into people, however many there are.

    threshold: the mean cosine distance below which two groups are one person. By default a fitted model
        decides, by faces, clothing and setting.
    hints: what you already know. Only hints give names here.
    grouping: the method, such as `facemil.cast.anisotropic.ManifoldGrouping()`.

    Returns a `Cast` with a person, a name and a confidence for each track.
    """
    check_threshold(threshold)
    hints = checked_hints(tracks, hints)
    count = len(tracks)
    tracks, hints = _with_gallery(tracks, hints)

    is_hinted = _mask(len(tracks), [*hints.names, *np.ravel(hints.same)])
    is_face = np.where(is_hinted, 1, face_probability(tracks))
    kept = (is_face >= PARAMS.min_face) & ~_mask(len(tracks), hints.ignored)
    labels = np.full(len(tracks), -1)
    confidence = np.zeros(len(tracks), np.float32)
    if kept.any():
        faces = tracks if kept.all() else tracks.take(kept)
        constraints = Constraints.of(faces, _hints_among(hints, kept))
        clusters, membership = grouping(faces, constraints, threshold)
        clusters = constraints.joined(clusters)
        has_sure_face = np.bincount(clusters, is_face[kept] >= PARAMS.sure_face)[clusters] > 0
        labels[kept] = np.where(has_sure_face, clusters, -1)
        confidence[kept] = membership * is_face[kept] * has_sure_face

    name_of_label = np.full(labels.max(initial=-1) + 2, "", object)  # the last is for the label -1
    for track, name in hints.names.items():
        if kept[track]:
            name_of_label[labels[track]] = name
            confidence[track] = 1
    labels = labels[:count]
    return Cast.ranked(labels, name_of_label[labels], confidence[:count], tracks.seconds[:count])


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
    )


def _with_gallery(tracks: Tracks, hints: Hints) -> tuple[Tracks, Hints]:
    """Each name's photographs become one more track, with that name, in an episode of their own."""
    if not hints.gallery:
        return tracks, hints
    albums = [unit(np.atleast_2d(album)) for album in hints.gallery.values()]
    # Reliability goes by an embedding's length, so a photograph gets that of the clearest faces here.
    lengths = np.linalg.norm(tracks.features[:: 1 + len(tracks.features) // 1000], axis=1)
    times = np.arange(len(albums))
    photographs = Tracks.from_arrays(
        np.vstack(albums) * (lengths.max(initial=0) or 1),
        offsets_of([len(album) for album in albums]),
        start=times,
        end=times,
        episode="/gallery",
        space=tracks.space,
    )
    names = {**hints.names, **dict(enumerate(hints.gallery, len(tracks)))}
    return Tracks.concatenate([tracks, photographs]), replace(hints, names=names)
