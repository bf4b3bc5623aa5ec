"""Corrections as labels and constraints on a corpus's tracks. Those that find no use are noted."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast, Hints
from facemil.corpus.corrections import EVERY_EPISODE, Correction, Spot
from facemil.corpus.places import tracks_at
from facemil.export.result import Episode

Placed = dict[tuple[int, ...], Correction]  # by the tracks that each is about


class _Unmatched(Exception):
    pass


class Matcher:
    """Finds what corrections point at, and keeps a note of each that points at nothing."""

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

    def place(self, corrections: Sequence[Correction], episodes: Sequence[Episode]) -> Placed:
        """Of two corrections to the same tracks, the later one holds."""
        tracks = {episode.id: episode.footage.tracks for episode in episodes if episode.footage}
        firsts = dict(zip(tracks, np.cumsum([0, *map(len, tracks.values())]).tolist(), strict=False))

        def track_at(spot: Spot) -> int:
            episode = self._episode(spot.episode)
            track = int(tracks_at(tracks[episode], np.array([spot[1:]]))[0])
            if track < 0:
                what = "not exactly one face" if np.isnan(spot.x) else f"no face at ({spot.x:g}, {spot.y:g})"
                raise _Unmatched(f"{episode} has {what} at {spot.time:g} s")
            return firsts[episode] + track

        placed = {}
        for correction in corrections:
            if correction.action != "skip":
                try:
                    found = tuple(sorted(map(track_at, correction.spots)))
                    if len(set(found)) < len(found):
                        raise _Unmatched("both places are in one track")
                    # A track that is taken out of its person can be named as well.
                    placed[found * 2 if correction.action == "split" and len(found) == 1 else found] = (
                        correction
                    )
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


def corrected_cast(
    identify: Callable[[Hints], Cast], placed: Placed, gallery: Mapping[str, NDArray]
) -> tuple[Cast, NDArray]:
    """The cast, and the tracks that are ignored."""

    def having(*actions: str) -> list[tuple[int, ...]]:
        return [tracks for tracks, correction in placed.items() if correction.action in actions]

    names = {track: placed[track,].name for (track,) in having("name")}
    same = [(first, second) for first, second in having("merge")]
    different = [(first, second) for first, second in having("split") if first != second]
    leaving = {first for first, second in having("split") if first == second}
    ignored = {track for (track,) in having("ignore track")}
    if leaving or having("name track", "ignore"):
        # These speak of a track's person, so first find out who that is.
        draft = identify(_hints(names, same, different, ignored, gallery))
        for (track,) in having("name track"):
            names[track] = placed[track,].name
            if draft.names[track] not in ("", names[track]):
                leaving.add(track)
        for track in sorted(leaving):
            different += [(track, other) for other in _fellows(draft, track) if other not in leaving]
        for (track,) in having("ignore"):
            ignored |= {track} if track in leaving else {track, *_fellows(draft, track)} - leaving
    return identify(_hints(names, same, different, ignored, gallery)), np.array(sorted(ignored), np.int64)


def overruled(placed: Placed, cast: Cast, ignored: NDArray) -> Iterator[Correction]:
    """The corrections that do not hold in the end."""
    for tracks, correction in placed.items():
        first, last = cast.labels[[tracks[0], tracks[-1]]]
        together = first == last >= 0 and tracks[0] != tracks[-1]
        if correction.action.startswith("name"):
            holds = cast.names[tracks[0]] == correction.name
        else:
            holds = together == (correction.action == "merge")
        if not holds and not np.isin(tracks, ignored).any():
            yield correction


def _fellows(cast: Cast, track: int) -> list[int]:
    return np.flatnonzero(cast.labels == cast.labels[track]).tolist() if cast.labels[track] >= 0 else []


def _hints(
    names: Mapping[int, str],
    same: Sequence[tuple[int, int]],
    different: Sequence[tuple[int, int]],
    ignored: set[int],
    gallery: Mapping[str, NDArray],
) -> Hints:
    return Hints(
        names={track: name for track, name in names.items() if track not in ignored},
        same=[pair for pair in same if ignored.isdisjoint(pair)],
        different=[pair for pair in different if ignored.isdisjoint(pair)],
        ignored=sorted(ignored),
        gallery=gallery,
    )
