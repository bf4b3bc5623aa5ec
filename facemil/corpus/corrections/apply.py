"""Corrections as labels and constraints on a corpus's tracks.

A row that speaks of a track's whole person needs a cast to say who that is. So rows that move single
tracks cost one draft of the cast between them, and rows that join people cost another.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast, Hints
from facemil.corpus.corrections.file import EVERY_EPISODE, Correction, Spot
from facemil.result import Episode
from facemil.result.anchors import tracks_at

Identify = Callable[[Hints], Cast]


class Placed(NamedTuple):
    correction: Correction
    tracks: tuple[int, ...]  # one for each of its spots

    @property
    def action(self) -> str:
        lone_split = self.correction.action == "split" and len(self.tracks) == 1
        return "split track" if lone_split else self.correction.action

    @property
    def name(self) -> str:
        return self.correction.name if self.action.startswith("name") else ""


@dataclass(frozen=True)
class _Plan:
    """Rows, and what drafts of the cast have shown that they imply."""

    rows: Sequence[Placed]
    apart: Sequence[tuple[int, int]] = ()
    together: Sequence[tuple[int, int]] = ()

    def hints(self) -> Hints:
        facts = Facts([row.tracks[0] for row in self.rows if row.action == "ignore track"])
        for row in reversed(self.rows):  # the latest has the last word
            if row.name:
                facts.name(row.tracks[0], row.name)
            elif len(row.tracks) == 2:
                (facts.same if row.action == "merge" else facts.different)(*row.tracks)
        for pair in self.apart:
            facts.different(*pair)
        for pair in self.together:
            facts.same(*pair)
        return facts.hints()


def corrected_cast(identify: Identify, rows: Sequence[Placed]) -> tuple[Cast, NDArray, list[Correction]]:
    """The cast, the tracks that are ignored, and the corrections that do not hold in the end."""
    plan = _join_whole_people(identify, _single_out(identify, rows))
    hints = plan.hints()
    cast, ignored = identify(hints), np.array(hints.ignored, np.int64)
    # People are ignored afterwards, so that everyone else stays as the user saw them.
    for row in plan.rows:
        if row.action == "ignore":
            ignored = np.union1d(ignored, [*row.tracks, *_fellows(cast, row.tracks[0])])
    failed = [
        row.correction for row in plan.rows if not (np.isin(row.tracks, ignored).any() or _holds(row, cast))
    ]
    labels, names, confidence = cast.labels.copy(), cast.names.copy(), cast.confidence.copy()
    labels[ignored], names[ignored], confidence[ignored] = -1, "", 0
    return Cast(labels, names, confidence), ignored, failed


def renamed_gallery(
    identify: Identify, rows: Sequence[Placed], gallery: Mapping[str, NDArray]
) -> Mapping[str, NDArray]:
    """Photographs follow their person to a new name. Under the old one they would keep some of the tracks."""
    naming = [row for row in _in_force(rows) if row.action == "name"]
    if not (gallery and naming):
        return gallery
    draft, albums = identify(Hints()), defaultdict(list)
    for name, album in gallery.items():
        given = {row.name for row in naming if draft.names[row.tracks[0]] == name}
        albums[given.pop() if len(given) == 1 else name].append(album)
    return {name: np.vstack(parts) for name, parts in albums.items()}


def _single_out(identify: Identify, rows: Sequence[Placed]) -> _Plan:
    """Take single tracks out of their people.

    An earlier row that pointed at such a track meant the person that it leaves, and passes to an heir.
    """
    since: dict[int, int] = {}
    for number, row in enumerate(rows):
        if row.action.endswith("track"):
            since.setdefault(row.tracks[0], number)
    if not since:
        return _Plan(_in_force(rows))
    early = [
        {track for track in row.tracks if number < since.get(track, len(rows))}
        for number, row in enumerate(rows)
    ]
    untouched = [row for row, tracks in zip(rows, early, strict=True) if tracks == {*row.tracks}]
    draft = identify(_Plan(_in_force(untouched)).hints())
    leaving = {
        row.tracks[0]
        for row in rows
        if row.action.endswith("track") and not (row.name and draft.names[row.tracks[0]] in ("", row.name))
    }
    left = {track: sorted({*_fellows(draft, track)} - leaving) for track in sorted(leaving)}
    heirs = {track: others[np.argmax(draft.confidence[others])] for track, others in left.items() if others}
    rows = _in_force(
        [
            row._replace(
                tracks=tuple(heirs.get(each, each) if each in tracks else each for each in row.tracks)
            )
            for row, tracks in zip(rows, early, strict=True)
        ]
    )
    for row in rows:  # a later row may put a track back
        for track in left.keys() & row.tracks:
            merged = row.action == "merge" and not {*row.tracks}.isdisjoint(left[track])
            if merged or (row.name and row.name == draft.names[track]):
                del left[track]
    return _Plan(rows, apart=[(track, other) for track, others in left.items() for other in others])


def _join_whole_people(identify: Identify, plan: _Plan) -> _Plan:
    """People who are merged, or given one name, bring all their tracks, even if they share a shot."""
    uses = Counter(row.name for row in plan.rows if row.action == "name")
    joining = [
        row for row in plan.rows if row.action == "merge" or (row.action == "name" and uses[row.name] > 1)
    ]
    if not joining:
        return plan
    one_a_name = {row.name: row for row in plan.rows if row.action == "name"}.values()
    others = [row for row in plan.rows if row.action not in ("merge", "name")]
    draft = identify(replace(plan, rows=[*others, *one_a_name]).hints())
    names = {row.tracks[0]: row.name for row in plan.rows if row.name}
    together = []
    for track in sorted({track for row in joining for track in row.tracks}):
        fellows = _fellows(draft, track)
        if len({names[each] for each in fellows if each in names}) < 2:  # else the draft took two for one
            together += [(track, other) for other in fellows]
    return replace(plan, together=together)


def _in_force(rows: Sequence[Placed]) -> list[Placed]:
    """Of two rows about the same tracks, the later one holds. A name outlasts "ignore": it says whom."""
    latest: dict[tuple[frozenset[int], bool], Placed] = {}
    for row in rows:
        tracks, ignores = frozenset(row.tracks), row.action == "ignore"
        if row.action != "split track" and len(tracks) == len(row.tracks):
            for kind in (True, ignores):
                latest.pop((tracks, kind), None)
            latest[tracks, ignores] = row
    return list(latest.values())


def _holds(row: Placed, cast: Cast) -> bool:
    if row.name:
        return cast.names[row.tracks[0]] == row.name
    first, second = cast.labels[list(row.tracks)]
    return (first == second >= 0) == (row.action == "merge")


def _fellows(cast: Cast, track: int) -> list[int]:
    return np.flatnonzero(cast.labels == cast.labels[track]).tolist() if cast.labels[track] >= 0 else []


Node = int | str  # a track, or a name


class Facts:
    def __init__(self, ignored: Collection[int]) -> None:
        self._ignored = set(ignored)
        self._names: dict[int, str] = {}
        self._same: list[tuple[int, int]] = []
        self._different: list[tuple[int, int]] = []
        self._parent: dict[Node, Node] = {}  # the root of a group that has a name is that name
        self._foes: dict[Node, set[int]] = defaultdict(set)

    def name(self, track: int, name: str) -> None:
        if self._join(track, name):
            self._names[track] = name

    def same(self, first: int, second: int) -> None:
        if self._join(second, first):
            self._same.append((first, second))

    def different(self, first: int, second: int) -> None:
        if self._ignored.isdisjoint((first, second)) and self._root(first) != self._root(second):
            self._foes[self._root(first)].add(second)
            self._foes[self._root(second)].add(first)
            self._different.append((first, second))

    def hints(self) -> Hints:
        return Hints(self._names, self._same, self._different, sorted(self._ignored))

    def _join(self, first: Node, second: Node) -> bool:
        if not self._ignored.isdisjoint((first, second)):
            return False
        child, root = sorted(map(self._root, (first, second)), key=lambda node: isinstance(node, str))
        if child != root:
            if isinstance(child, str) or any(self._root(foe) == root for foe in self._foes[child]):
                return False
            self._parent[child] = root
            self._foes[root] |= self._foes.pop(child)
        return True

    def _root(self, node: Node) -> Node:
        while node in self._parent:
            node = self._parent[node]
        return node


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
