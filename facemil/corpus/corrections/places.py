"""Finding the episodes and the faces that corrections point at."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from facemil.cast.similarity import track_embeddings
from facemil.corpus.corrections.file import EVERY_EPISODE, FINGERPRINT_DIGITS, Correction, Spot, is_like
from facemil.corpus.remembered import RememberedTracks
from facemil.result import Episode
from facemil.result.anchors import tracks_at

OTHER_VIDEO = "it was made on another video with the id {}"


class NotFound(Exception):
    """A correction points at nothing. The message says why."""


class Places:
    """The episodes of one run, and the number under which the folder remembers each of their tracks.

    `videos` gives the (fingerprint, copy) of each episode that was read. Without `remembered`, it can find
    episodes but not faces.
    """

    def __init__(
        self,
        episodes: Sequence[Episode] = (),
        videos: Mapping[str, tuple[str, int]] | None = None,
        remembered: RememberedTracks | None = None,
    ) -> None:
        videos = videos or {}
        self._footage = {episode.id: episode.footage for episode in episodes if episode.footage}
        self._fingerprints = {id: videos[id][0][:FINGERPRINT_DIGITS] for id in self._footage}
        self._ids: dict[str, list[str]] = {}
        for id, fingerprint in self._fingerprints.items():
            self._ids.setdefault(fingerprint, []).append(id)

        sizes = [len(footage.tracks) for footage in self._footage.values()]
        self._first_track = dict(zip(self._footage, np.cumsum([0, *sizes]).tolist(), strict=False))
        self.remembered_of_track = np.zeros(0, np.int64)
        self.track_of_remembered = np.zeros(0, np.int64)  # -1 for one that is not in this run
        if remembered is not None:
            numbers = remembered.numbers_of([videos[id] for id in self._footage])
            self.remembered_of_track = remembered.of_videos(numbers)
            self.track_of_remembered = np.full(len(remembered), -1)
            self.track_of_remembered[self.remembered_of_track] = np.arange(len(self.remembered_of_track))

    def fingerprint(self, episode: str) -> str:
        return self._fingerprints[episode]

    def videos_of(self, correction: Correction) -> tuple[str, ...]:
        """The fingerprint for each spot: the one in the row, or else that of the episode with its id."""
        if correction.action == "skip" and correction.spots[0].episode == EVERY_EPISODE:
            return ()
        return tuple(
            spot.fingerprint or self._fingerprints[self._by_id(spot.episode)] for spot in correction.spots
        )

    def remembered_of(self, correction: Correction, videos: Sequence[str]) -> tuple[int, ...]:
        """The remembered track at each spot."""
        found = tuple(map(self._remembered_at, correction.spots, videos))
        if len(set(found)) < len(found):
            raise NotFound("both places are in one track")
        return found

    def skipped_episodes(self, correction: Correction, videos: Sequence[str]) -> dict[str, float]:
        """The id and the length of each episode that a `skip` row shortens."""
        spot = correction.spots[0]
        lengths = {id: footage.seconds for id, footage in self._footage.items()}
        named = [self._by_contents(spot, videos[0])] if videos else list(lengths)
        episodes = {id: lengths[id] for id in named if spot.time < lengths[id]}
        if not episodes:
            raise NotFound(f"{spot.episode} ends before {spot.time:g} s")
        until = correction.cells["until"]
        if re.fullmatch(r"\d+:\d+:00", until) and correction.until > 2 * max(lengths.values()):
            raise NotFound(f"a spreadsheet may have made hours of the minutes in {until}: give seconds")
        return episodes

    def why_gone(self, spot: Spot, video: str, track: int) -> str:
        """Why a remembered `track` is not in its episode. "" if it is, or if the run leaves that out."""
        if not self._footage or self.track_of_remembered[track] >= 0:
            return ""
        if video in self._ids:
            return f"{spot.episode} no longer has that track at {spot.time:g} s"
        return OTHER_VIDEO.format(spot.episode) if spot.episode in self._footage else ""

    def embeddings(self, which: NDArray) -> NDArray:
        """(which, dimensions): a unit vector for each remembered track, or zeros if it is not in this run."""
        numbers = self.track_of_remembered[which] if self._footage else np.zeros(0, int)
        parts = [(self._first_track[id], footage.tracks) for id, footage in self._footage.items()]
        embeddings = np.zeros((len(which), parts[0][1].features.shape[1] if parts else 1), np.float32)
        for first, tracks in parts:
            here = np.flatnonzero((first <= numbers) & (numbers < first + len(tracks)))
            if len(here):
                embeddings[here] = track_embeddings(tracks.take(numbers[here] - first))
        return embeddings

    def _remembered_at(self, spot: Spot, video: str) -> int:
        episode = self._by_contents(spot, video)
        tracks = self._footage[episode].tracks
        track = int(tracks_at(tracks, np.array([[spot.time, spot.x, spot.y]]))[0])
        if track < 0:
            what = "not exactly one face" if np.isnan(spot.x) else f"no face at ({spot.x:g}, {spot.y:g})"
            raise NotFound(f"{episode} has {what} at {spot.time:g} s")
        return int(self.remembered_of_track[self._first_track[episode] + track])

    def _by_contents(self, spot: Spot, video: str) -> str:
        ids = self._ids.get(video, [])
        if ids:
            return spot.episode if spot.episode in ids else ids[0]
        if spot.episode in self._footage:
            raise NotFound(OTHER_VIDEO.format(spot.episode))
        raise NotFound(f"no episode {spot.episode} was read")

    def _by_id(self, typed: str) -> str:
        found = [typed] if typed in self._footage else [id for id in self._footage if is_like(typed, id)]
        if len(found) > 1:
            raise NotFound(f"the episode {typed} could be {found[0]} or {found[1]}")
        if not found:
            raise NotFound(f"no episode {typed} was read")
        return found[0]
