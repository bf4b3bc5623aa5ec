"""Finding the episodes and tracks that corrections point at."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from facemil.corpus.corrections import EVERY_EPISODE, Correction, Spot
from facemil.corpus.hints import Placed
from facemil.result import Episode
from facemil.result.anchors import tracks_at


class _Unmatched(Exception):
    pass


class Matcher:
    """Keeps a note of each correction that points at nothing."""

    def __init__(self, episodes: Sequence[Episode], former_ids: Mapping[str, str]) -> None:
        self.lengths = {episode.id: episode.footage.seconds for episode in episodes if episode.footage}
        self.ids = {**former_ids, **{episode.id: episode.id for episode in episodes}}
        self.notes: list[str] = []

    def skips(self, corrections: Sequence[Correction]) -> dict[str, list[tuple[float, float]]]:
        """Each episode's ranges to leave out."""
        skips = defaultdict(list)
        for correction in corrections:
            if correction.action == "skip":
                try:
                    for episode in self._skipped_episodes(correction):
                        skips[episode].append(
                            (correction.spots[0].time, min(correction.until, self.lengths[episode]))
                        )
                except _Unmatched as reason:
                    self.note(correction, reason)
        return dict(skips)

    def place(self, corrections: Sequence[Correction], episodes: Sequence[Episode]) -> list[Placed]:
        tracks = {episode.id: episode.footage.tracks for episode in episodes if episode.footage}
        firsts = dict(zip(tracks, np.cumsum([0, *map(len, tracks.values())]).tolist(), strict=False))

        def track_at(spot: Spot) -> int:
            episode = self._episode(spot.episode)
            track = int(tracks_at(tracks[episode], np.array([spot[1:]]))[0])
            if track < 0:
                what = "not exactly one face" if np.isnan(spot.x) else f"no face at ({spot.x:g}, {spot.y:g})"
                raise _Unmatched(f"{episode} has {what} at {spot.time:g} s")
            return firsts[episode] + track

        placed = []
        for correction in corrections:
            if correction.action != "skip":
                try:
                    found = tuple(map(track_at, correction.spots))
                    if len(set(found)) < len(found):
                        raise _Unmatched("both places are in one track")
                    placed.append(Placed(correction, found))
                except _Unmatched as reason:
                    self.note(correction, reason)
        return placed

    def note(self, correction: Correction, reason: object) -> None:
        self.notes.append(f"{correction.where} ({correction.action}) was not applied: {reason}")

    def _skipped_episodes(self, correction: Correction) -> list[str]:
        spot = correction.spots[0]
        named = list(self.lengths) if spot.episode == EVERY_EPISODE else [self._episode(spot.episode)]
        episodes = [episode for episode in named if spot.time < self.lengths[episode]]
        if not episodes:
            raise _Unmatched(f"{spot.episode} ends before {spot.time:g} s")
        until = correction.cells["until"]
        if re.fullmatch(r"\d+:\d+:00", until) and correction.until > 2 * max(self.lengths.values()):
            raise _Unmatched(f"a spreadsheet may have made hours of the minutes in {until}: give seconds")
        return episodes

    def _episode(self, typed: str) -> str:
        found = [self.ids[typed]] if typed in self.ids else [id for id in self.lengths if _is_like(typed, id)]
        if len(found) > 1:
            raise _Unmatched(f"the episode {typed} could be {found[0]} or {found[1]}")
        if not found or found[0] not in self.lengths:
            raise _Unmatched(f"no episode {typed} was read")
        return found[0]


def _is_like(typed: str, id: str) -> bool:
    """Spreadsheets drop the zero of 01, and people leave off a folder."""
    return f"/{id.casefold()}".endswith(f"/{typed.casefold()}") or (
        typed.isdecimal() and typed == id.lstrip("0")
    )
