"""Face tracks as column arrays: what a video is reduced to, and all that the later stages see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import checked_offsets, numbers, offsets_of, ranges
from facemil.errors import InputError

CONTEXT_COLUMNS = ("clothing", "body", "setting")
TRACK_COLUMNS = ("episode", "shot", "start", "end", "score", *CONTEXT_COLUMNS)
NO_COLUMNS = np.zeros((0, 0), np.float32)
ROW_COLUMNS = {"offsets": ("features", "quality"), "face_offsets": ("times", "boxes", "lips")}


@dataclass(frozen=True)
class Space:
    """What a descriptor's embeddings mean. Tracks from different spaces cannot be compared.

    name: changes whenever the embeddings would.
    threshold: the cosine distance at which two clear faces are as likely one person as two.
    apart: the usual cosine distance between two people.
    parts: for an embedding that joins several kinds of value, each kind's name, first column and stop.

    A distance that is None is estimated from the tracks.
    """

    name: str = "custom"
    threshold: float | None = None
    apart: float | None = None
    parts: tuple[tuple[str, int, int], ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """One face followed through part of a shot, n times. Times are seconds; boxes are display pixels."""

    episodes: tuple[str, ...]
    space: Space
    episode: NDArray  # (n,) int32, an index into `episodes`
    shot: NDArray  # (n,) int32, from 0 in each episode; -1 if unknown
    start: NDArray  # (n,) float64
    end: NDArray  # (n,) float64, exclusive
    score: NDArray  # (n,) float32, the detector's belief that this is a face, 0 to 1
    clothing: NDArray  # (n, bins) float32, a unit vector, or zeros where no body is in view

    offsets: NDArray  # (n + 1,) int64, each track's described faces: one or more
    features: NDArray  # (described, dim) float32
    quality: NDArray  # (described,) float32, 0 to 1: low for small, blurred or turned faces

    face_offsets: NDArray  # (n + 1,) int64, each track's positions in time order: possibly none
    times: NDArray  # (faces,) float64
    boxes: NDArray  # (faces, 4) float32: x, y, width, height
    lips: NDArray  # (faces,) float32, mouth motion since the previous position; NaN if not measured

    # These two are like `clothing`, and have no columns unless they are given.
    body: NDArray = field(default_factory=lambda: NO_COLUMNS)  # a thumbnail of the head and upper body
    setting: NDArray = field(default_factory=lambda: NO_COLUMNS)  # the colours of the whole picture

    def __post_init__(self) -> None:
        for column in CONTEXT_COLUMNS:
            if getattr(self, column) is NO_COLUMNS:
                object.__setattr__(self, column, np.zeros((len(self), 0), np.float32))
        for offsets, columns in ROW_COLUMNS.items():
            for column in columns:
                rows = len(getattr(self, column))
                checked_offsets(getattr(self, offsets), rows, offsets, least=int(offsets == "offsets"))
        for column in TRACK_COLUMNS:
            if len(getattr(self, column)) != len(self):
                given = len(getattr(self, column))
                raise InputError(f"{column} has {given} values, but offsets describe {len(self)} tracks")
        if len(self.face_offsets) != len(self.offsets):
            raise InputError(f"face_offsets must have {len(self.offsets)} values, as offsets has")
        if self.features.ndim != 2 or self.boxes.shape[1:] != (4,) or self.clothing.ndim != 2:
            raise InputError("features and clothing must be 2-D, and boxes must have four columns")
        if self.start.ndim != 1 or self.end.ndim != 1 or (self.end < self.start).any():
            raise InputError("start and end must be one time for each track, with no end before its start")
        if not np.isin(np.flatnonzero(np.diff(self.times) < 0) + 1, self.face_offsets).all():
            raise InputError("times must rise within each track")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return f"<Tracks: {len(self)} in {len(self.episodes)} episodes, described by {self.space.name}>"

    @property
    def seconds(self) -> NDArray:
        """(n,): each track's length."""
        return self.end - self.start

    @property
    def best_quality(self) -> NDArray:
        """(n,): the quality of each track's best face, from 0.01 to 1."""
        return np.clip(np.maximum.reduceat(self.quality, self.offsets[:-1]), 0.01, 1)

    def part(self, name: str) -> NDArray | None:
        """(described, k): the columns of `features` that the space calls `name`. None if it has none."""
        for part, first, stop in self.space.parts:
            if part == name:
                return self.features[:, first:stop]
        return None

    @classmethod
    def from_arrays(
        cls,
        features: ArrayLike,
        offsets: ArrayLike,
        *,
        start: ArrayLike,
        end: ArrayLike,
        episode: ArrayLike | None = None,
        space: Space | None = None,
        **columns: ArrayLike,
    ) -> "Tracks":
        """Tracks from your own embeddings: track i has features[offsets[i]:offsets[i + 1]].

        features: (faces, dimensions), an embedding for each face.
        offsets: (tracks + 1,), rising from 0 to the number of faces.
        start, end: (tracks,), in seconds.
        episode: one label for each track, or one for all. Labels are sorted, and turned into strings.
        space: what the embeddings mean, if you know.
        columns: any other column of `Tracks`, by name.
        """
        features = numbers(features, "features", 2)
        if not features.shape[1]:
            raise InputError(f"features must have shape (faces, dimensions), not {features.shape}")
        offsets = checked_offsets(offsets, len(features))
        count, faces = len(offsets) - 1, np.size(columns.get("times", ()))
        arrays: dict[str, Any] = {
            "start": numbers(np.atleast_1d(start), "start", 1).astype(np.float64),
            "end": numbers(np.atleast_1d(end), "end", 1).astype(np.float64),
            "shot": np.full(count, -1, np.int32),
            "score": np.ones(count, np.float32),
            "clothing": np.zeros((count, 0), np.float32),
            "body": np.zeros((count, 0), np.float32),
            "setting": np.zeros((count, 0), np.float32),
            "features": np.asarray(features, np.float32),
            "quality": np.ones(len(features), np.float32),
            "face_offsets": np.zeros(count + 1, np.int64),
            "times": np.zeros(0),
            "boxes": np.zeros((faces, 4), np.float32),
            "lips": np.full(faces, np.nan, np.float32),
        }
        for name, values in columns.items():
            if name not in arrays:
                raise InputError(f"Tracks has no column {name!r}; it has {', '.join(arrays)}")
            arrays[name] = np.asarray(numbers(values, name, arrays[name].ndim), arrays[name].dtype)
        for name, values in arrays.items():
            measured = values[~np.isnan(values)] if name == "lips" else values
            if not np.isfinite(measured).all():
                raise InputError(f"{name} holds NaN or infinity")
        episodes, episode_index = _episode_column(episode, count)
        return cls(episodes, space or Space(), episode_index, offsets=offsets, **arrays)

    @classmethod
    def concatenate(cls, parts: Sequence["Tracks"]) -> "Tracks":
        """The parts' tracks in order. Episodes with the same id are one episode."""
        if not parts:
            raise InputError("parts is empty: give at least one Tracks")
        if len(spaces := {(part.space.name, part.features.shape[1]) for part in parts}) > 1:
            raise InputError(f"tracks from different descriptors cannot be mixed: {sorted(spaces)}")
        episodes = tuple(dict.fromkeys(name for part in parts for name in part.episodes))
        number = {name: index for index, name in enumerate(episodes)}
        parts = [
            replace(part, episode=np.array([number[name] for name in part.episodes], np.int32)[part.episode])
            for part in parts
        ]
        names = [*TRACK_COLUMNS, *(column for columns in ROW_COLUMNS.values() for column in columns)]
        arrays = {name: _join([getattr(part, name) for part in parts], name) for name in names}
        for name in ROW_COLUMNS:
            arrays[name] = offsets_of(np.concatenate([np.diff(getattr(part, name)) for part in parts]))
        return cls(episodes, parts[0].space, **arrays)

    def take(self, which: ArrayLike) -> "Tracks":
        """The tracks picked by an array of indices or a mask."""
        index = np.asarray(which) if np.size(which) else np.zeros(0, np.int64)
        if index.dtype == bool or (index < 0).any():
            index = np.arange(len(self))[index]
        # Tracks that follow each other, such as those of an episode, are taken without a copy.
        is_run = len(index) > 0 and index[-1] < len(self) and bool((np.diff(index) == 1).all())
        picked = slice(index[0], index[-1] + 1) if is_run else index
        arrays = {name: getattr(self, name)[picked] for name in TRACK_COLUMNS}
        for name, columns in ROW_COLUMNS.items():
            offsets = getattr(self, name)
            rows, arrays[name] = ranges(offsets[index], offsets[index + 1])
            picked = slice(offsets[index[0]], offsets[index[-1] + 1]) if is_run else rows
            arrays |= {column: getattr(self, column)[picked] for column in columns}
        return replace(self, **arrays)

    def by_episode(self) -> Iterator[tuple[str, NDArray]]:
        """Each episode's id with the indices of its tracks, which may be none."""
        order = np.argsort(self.episode, kind="stable")
        edges = np.searchsorted(self.episode[order], np.arange(len(self.episodes) + 1))
        for number, name in enumerate(self.episodes):
            yield name, order[edges[number] : edges[number + 1]]


def _join(parts: list[NDArray], name: str) -> NDArray:
    """One column of several `Tracks`, end to end. Where context was not measured, it is filled with zeros."""
    if name not in CONTEXT_COLUMNS:
        return np.concatenate(parts)
    width = max(part.shape[1] for part in parts)
    if any(part.shape[1] not in (0, width) for part in parts):
        raise InputError(f"{name} has a different number of columns in different parts")
    return np.concatenate([part if part.shape[1] else np.zeros((len(part), width), "f") for part in parts])


def _episode_column(episode: ArrayLike | None, count: int) -> tuple[tuple[str, ...], NDArray]:
    """The ids of the episodes in order, and the place of each of `count` tracks among them."""
    given = "episode" if episode is None else episode
    labels = np.asarray(given, object)
    if labels.ndim > 1:
        raise InputError(f"episode must be one label for each track, not of shape {labels.shape}")
    for label in set(labels.ravel().tolist()):
        if label is None or str(label) == "<NA>" or label != label:
            raise InputError(f"episode holds {label}: give every track the label of its episode")
    if not labels.ndim:
        return (str(given),), np.zeros(count, np.int32)
    labels = np.asarray(given)
    if labels.dtype == object:
        labels = labels.astype(str)
    labels, index = np.unique(labels, return_inverse=True)
    return tuple(map(str, labels)), index.astype(np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class Footage:
    """All that is kept of one video."""

    tracks: Tracks
    shots: NDArray  # (shots, 2) float64: start, and exclusive end
    portraits: NDArray  # uint8: a small JPEG of each track's best face, end to end
    portrait_offsets: NDArray  # (n + 1,) int64
    width: int  # as displayed
    height: int
    rate: tuple[int, int]  # frames a second, as an exact fraction
    damage: str = ""  # why part of the video is missing; empty if it is whole

    @property
    def seconds(self) -> float:
        return float(self.shots[-1, 1])

    def portrait(self, track: int) -> bytes:
        return self.portraits[self.portrait_offsets[track] : self.portrait_offsets[track + 1]].tobytes()
