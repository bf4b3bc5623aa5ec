"""Corrections as labels and constraints on a corpus's tracks.

A row that speaks of a track's whole person needs a cast to say who that is. So rows that move single
tracks cost one draft of the cast between them, and rows that join people cost another.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast, Hints
from facemil.corpus.corrections import Correction
from facemil.corpus.facts import Facts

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
