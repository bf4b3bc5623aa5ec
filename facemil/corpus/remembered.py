"""Every face track that a folder has seen, and who the machine took it to be.

The folder remembers a track as a time and a point in a video. A remembered track's number never changes.
It outlasts a run that leaves its video out, a skip, and a change of models. So corrections and person ids
are tied to remembered tracks, and not to the tracks of one run.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil.result.anchors import anchors, tracks_at
from facemil.tracks import Tracks

Skips = tuple[tuple[float, float], ...]  # ranges of time that the user leaves out

# Each column's type, and its value for a track of which nothing is known.
COLUMNS = {
    "video": (np.int32, -1),
    "track": (np.int32, -1),
    "time": (np.float64, np.nan),
    "x": (np.float32, np.nan),
    "y": (np.float32, np.nan),
    "seconds": (np.float32, 0),
    "person": (np.int32, -1),
    "name": (np.int32, 0),
    "confidence": (np.float32, 0),
}


class Video(NamedTuple):
    """A video that the folder has seen, as it was in the last run that had it."""

    fingerprint: str
    copy: int  # from 0, where one run has several videos with the same contents
    episode: str
    footage_file: str
    skips: Skips
    has_dialogue: bool


@dataclass(frozen=True, eq=False)
class RememberedTracks:
    """Columns with a row for each track. `person` and `name` are the proposed cast, before corrections."""

    video: NDArray  # an index into `videos`
    track: NDArray  # its number in that video's footage after skips; -1 if it has none
    time: NDArray  # with x and y, a point on the face
    x: NDArray
    y: NDArray
    seconds: NDArray
    person: NDArray  # a lasting id; -1 for nobody
    name: NDArray  # an index into `names`; 0 for no name
    confidence: NDArray

    videos: tuple[Video, ...] = ()
    names: tuple[str, ...] = ("",)
    next_person: int = 0  # the lowest id that the folder has never used
    name_of_person: Mapping[int, str] = field(default_factory=dict)  # also for those whom edits make

    def __len__(self) -> int:
        return len(self.video)

    def numbers_of(self, videos: Sequence[tuple[str, int]]) -> list[int]:
        """The index in `videos` of each (fingerprint, copy)."""
        numbers = {(video.fingerprint, video.copy): number for number, video in enumerate(self.videos)}
        return [numbers[video] for video in videos]

    def of_videos(self, numbers: Sequence[int]) -> NDArray:
        """The row of each track of these videos, with the videos' tracks end to end."""
        rank = np.full(len(self.videos), -1)
        rank[list(numbers)] = np.arange(len(numbers))
        present = np.flatnonzero((rank[self.video] >= 0) & (self.track >= 0))
        return present[np.lexsort((self.track[present], rank[self.video[present]]))]

    def with_videos(
        self, found: Sequence[tuple[Video, Tracks]], pointed_at: Collection[int]
    ) -> "RememberedTracks":
        """A copy in which each track of these videos has a row: its old one, or else a new one.

        Where new footage has one track for several rows, one that a correction is `pointed_at` wins.
        """
        videos = list(self.videos)
        numbers = {(video.fingerprint, video.copy): number for number, video in enumerate(videos)}
        columns = {name: getattr(self, name).copy() for name in COLUMNS}
        priority = self.seconds + 1e6 * np.isin(np.arange(len(self)), list(pointed_at))
        added = []
        for video, tracks in found:
            number = numbers.setdefault((video.fingerprint, video.copy), len(videos))
            if number == len(videos):
                videos.append(video._replace(footage_file=""))
            old, videos[number] = videos[number], video
            if (old.footage_file, old.skips) == (video.footage_file, video.skips):
                continue
            earlier = np.flatnonzero((self.video == number) & ~np.isnan(self.time))
            rows, matched = self._match(earlier, tracks, priority)
            columns["track"][earlier] = -1
            columns["track"][rows] = matched
            columns["seconds"][rows] = tracks.seconds[matched]
            added.append(_new_rows(number, tracks, np.setdiff1d(np.arange(len(tracks)), matched)))
        columns = {name: np.concatenate([columns[name], *(new[name] for new in added)]) for name in COLUMNS}
        return replace(self, videos=tuple(videos), **columns)

    def without(self, fingerprints: Collection[str], pointed_at: Collection[int]) -> "RememberedTracks":
        """A copy that knows nothing of these videos, but for the tracks that corrections point at."""
        numbers = [number for number, video in enumerate(self.videos) if video.fingerprint in fingerprints]
        theirs = np.isin(self.video, numbers)
        erased = theirs.copy()
        erased[list(pointed_at)] = False
        columns = {name: getattr(self, name).copy() for name in COLUMNS if name != "video"}
        for name, values in columns.items():
            _, unknown = COLUMNS[name]
            values[theirs if name == "track" else erased] = unknown
        videos = list(self.videos)
        for number in numbers:
            videos[number] = Video(videos[number].fingerprint, videos[number].copy, "", "", (), False)
        return replace(self, videos=tuple(videos), **columns)

    def with_cast(
        self, people: NDArray, names: NDArray, confidence: NDArray, name_of_person: Mapping[int, str]
    ) -> "RememberedTracks":
        """A copy with another proposed cast: a person id, a name (as text) and a confidence for each."""
        distinct = sorted({"", *names.tolist(), *name_of_person.values()})
        number_of = {name: number for number, name in enumerate(distinct)}
        return replace(
            self,
            names=tuple(distinct),
            next_person=max(self.next_person, int(people.max(initial=-1)) + 1),
            name_of_person=name_of_person,
            person=people.astype(np.int32),
            name=np.array([number_of[name] for name in names.tolist()], np.int32),
            confidence=confidence.astype(np.float32),
        )

    def name_texts(self) -> NDArray:
        """(tracks,) object: each one's proposed name, or ""."""
        return np.array(self.names, object)[self.name]

    def _match(self, rows: NDArray, tracks: Tracks, priority: NDArray) -> tuple[NDArray, NDArray]:
        """Pair rows with the tracks that are at their places, one to one."""
        places = np.column_stack([self.time[rows], self.x[rows], self.y[rows]])
        found = tracks_at(tracks, places)
        rows, places, found = rows[found >= 0], places[found >= 0], found[found >= 0]
        # Footage that the folder has had before gets back the very rows that were made from it.
        is_its_own = (places == anchors(tracks)[found]).all(axis=1)
        best = group_best(priority[rows] + 1e5 * is_its_own, found)
        return rows[best], found[best]


def _new_rows(video: int, tracks: Tracks, which: NDArray) -> dict[str, NDArray]:
    time, x, y = anchors(tracks)[which].T
    seconds = tracks.seconds[which]
    return unknown_tracks(len(which), video=video, track=which, time=time, x=x, y=y, seconds=seconds)


def unknown_tracks(count: int, **known: NDArray | int) -> dict[str, Any]:
    """The columns of `count` remembered tracks, of which only some values are `known`."""
    return {
        name: np.full(count, known.get(name, unknown), dtype) for name, (dtype, unknown) in COLUMNS.items()
    }


NO_TRACKS = RememberedTracks(**unknown_tracks(0))
