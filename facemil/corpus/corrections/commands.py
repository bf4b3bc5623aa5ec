"""From a command, in the ids of the tables, to rows of the corrections file; and what the rows changed."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np

from facemil.corpus.corrections.file import EVERY_EPISODE, Row, fingerprint_cell
from facemil.corpus.corrections.places import Places
from facemil.errors import InputError
from facemil.result import Result
from facemil.result.anchors import anchors

USAGES = {
    "name": "WHO NAME",
    "merge": "WHO WHO...",
    "split": "EPISODE:TRACK [EPISODE:TRACK]",
    "ignore": "WHO...",
    "confirm": "WHO...",
    "skip": "EPISODE FROM [UNTIL]",
    "undo": "",
}
MAX_CHANGES_LISTED = 4


class Edit(NamedTuple):
    """A row to be written, with the indices in the result of the tracks that it points at."""

    cells: Row  # but for those that say where the tracks are
    tracks: tuple[int, ...] = ()


def edits_of_words(result: Result, places: Places, action: str, words: Sequence[str]) -> list[Edit]:
    """The edits for a command of `facemil correct`, other than undo."""
    match action, words:
        case "name", [who, name]:
            track, is_person = _find(result, who)
            return edits_of_tracks(result, "name" if is_person else "name track", [track], name)
        case "merge", [_, _, *_]:
            return edits_of_tracks(result, "merge", [_find(result, who)[0] for who in words])
        case "split", [_] | [_, _]:
            found = [_find(result, who) for who in words]
            for who, (_, is_person) in zip(words, found, strict=True):
                if is_person:
                    raise InputError(
                        f"split takes tracks, not the person {who}: give EPISODE:TRACK from tracks.csv"
                    )
            other = found[1][0] if len(found) == 2 else None
            return edits_of_tracks(result, "split", [found[0][0]], other=other)
        case "ignore" | "confirm", [_, *_]:
            found = [_find(result, who) for who in dict.fromkeys(words)]
            return [
                Edit({"action": action if is_person else f"{action} track"}, (track,))
                for track, is_person in found
            ]
        case "skip", [episode, _] | [episode, _, _]:
            cells = dict(zip(("action", "episode", "time", "until"), (action, *words), strict=False))
            if episode in result.tracks.episodes:
                cells["fingerprint"] = fingerprint_cell(episode, places.fingerprint(episode))
            elif episode != EVERY_EPISODE:
                raise InputError(f"no episode {episode} was read: see episodes.csv, or give '*' for all")
            return [Edit(cells)]
    actions = [action] if action in USAGES else list(USAGES)
    usages = ", or ".join(f"{name} {USAGES[name]}".strip() for name in actions)
    raise InputError(f"cannot follow {' '.join([action, *words])!r}: write {usages}")


def edits_of_tracks(
    result: Result, action: str, tracks: Sequence[int], name: str = "", other: int | None = None
) -> list[Edit]:
    """The edits for an action on tracks, as `Editor.apply` describes it."""
    if not isinstance(tracks, Sequence | np.ndarray):
        raise InputError(f"tracks must be a list of indices, not {tracks!r}")
    given = [*tracks] if other is None else [*tracks, other]
    if not len(tracks) or not all(
        isinstance(each, Integral) and 0 <= each < len(result.tracks) for each in given
    ):
        raise InputError(f"{action} needs the indices of tracks, from 0 up to {len(result.tracks)}")
    if not isinstance(name, str):
        raise InputError(f"a name must be text, not {name!r}")
    tracks = list(dict.fromkeys(map(int, tracks)))
    match action, other:
        case "name" | "ignore" | "confirm", None:
            cells = {"action": action, "name": name if action == "name" else ""}
            return [Edit(cells, (track,)) for track in _one_for_each_person(result, tracks)]
        case "name track" | "move", None:
            return [Edit({"action": action, "name": name}, (track,)) for track in tracks]
        case "ignore track" | "confirm track", None:
            return [Edit({"action": action}, (track,)) for track in tracks]
        case "move", _ if other is not None and tracks != [other]:
            return [Edit({"action": "move"}, (track, int(other))) for track in tracks if track != other]
        case "merge", _ if len(set(given)) > 1:
            return _merged(result, list(dict.fromkeys(map(int, given))))
        case "split", None:
            followers = [Edit({"action": "move"}, (track, tracks[0])) for track in tracks[1:]]
            return [Edit({"action": "split"}, (tracks[0],)), *followers]
        case "split", _ if other is not None and len(tracks) == 1 and tracks != [other]:
            return [Edit({"action": "split"}, (tracks[0], int(other)))]
        case "merge" | "split" | "move", _:
            raise InputError(f"{action} needs two different people or tracks")
    raise InputError(f"there is no action {action!r} on these tracks")


def rows_of(edits: Sequence[Edit], result: Result, places: Places) -> list[Row]:
    """Each edit as a row that points at its faces by a video's contents, a time and a point."""
    tracks = np.array([track for edit in edits for track in edit.tracks], np.int64)
    spots = zip(result.tracks.episode[tracks].tolist(), anchors(result.tracks, tracks).tolist(), strict=True)
    rows = []
    for edit in edits:
        row = dict(edit.cells)
        for prefix in ("", "other_")[: len(edit.tracks)]:
            number, (time, x, y) = next(spots)
            episode = result.tracks.episodes[number]
            row[f"{prefix}episode"] = episode
            row[f"{prefix}time"] = str(time)
            row[f"{prefix}x"], row[f"{prefix}y"] = str(int(x)), str(int(y))
            row[f"{prefix}fingerprint"] = fingerprint_cell(episode, places.fingerprint(episode))
        rows.append(row)
    return rows


def describe_change(before: Result, after: Result) -> str:
    """One sentence on the tracks whose person or name differs."""
    if before.episodes is not after.episodes:
        return (
            f"the cast was found again: {len(after.people)} people in {_count(len(after.tracks))}, "
            f"where there were {len(before.people)} in {len(before.tracks)}"
        )
    old, new = _identities(before), _identities(after)
    changed = np.flatnonzero((old != new) | (before.cast.names != after.cast.names))
    if not len(changed):
        confirmed = len(after.confirmed) - len(before.confirmed)
        if confirmed:
            return f"{_count(abs(confirmed))} {'now' if confirmed > 0 else 'no longer'} confirmed"
        return "no track changed"
    columns = (column[changed].tolist() for column in (old, before.cast.names, new, after.cast.names))
    moves = Counter(zip(*columns, strict=True))
    parts = [
        f"{_count(count)} of {_label(*move[:2])} -> {_label(*move[2:])}"
        for move, count in moves.most_common(MAX_CHANGES_LISTED)
    ]
    if len(moves) > MAX_CHANGES_LISTED:
        parts.append(f"{_count(len(changed))} in all")
    return "; ".join(parts)


IGNORED = -2


def _identities(result: Result) -> np.ndarray:
    """Each track's person, with -1 for nobody and IGNORED for an ignored one."""
    identities = result.cast.labels.copy()
    identities[np.asarray(result.ignored, np.int64)] = IGNORED
    return identities


def _label(person: int, name: str) -> str:
    if person < 0:
        return "the ignored" if person == IGNORED else name or "nobody"
    return f"person {person} ({name})" if name else f"person {person}"


def _count(tracks: int) -> str:
    return "1 track" if tracks == 1 else f"{tracks} tracks"


def _merged(result: Result, tracks: list[int]) -> list[Edit]:
    """The first name among them is written too, so that no later run changes it."""
    edits = [Edit({"action": "merge"}, (tracks[0], other)) for other in tracks[1:]]
    if named := [track for track in tracks if result.cast.names[track]]:
        edits.append(Edit({"action": "name", "name": result.cast.names[named[0]]}, (named[0],)))
    return edits


def _one_for_each_person(result: Result, tracks: list[int]) -> list[int]:
    chosen: dict[int, int] = {}
    for track in tracks:
        person = int(result.cast.labels[track])
        chosen.setdefault(person if person >= 0 else -1 - track, track)
    return list(chosen.values())


def _find(result: Result, who: str) -> tuple[int, bool]:
    """A track, and whether it stands for its whole person. `who` is an id, a name or EPISODE:TRACK."""
    episode, _, number = who.rpartition(":")
    ids = [each.id for each in result.episodes]
    if episode in ids and number.isdecimal():
        first, stop = result.offsets[ids.index(episode) :][:2].tolist()
        if first + int(number) >= stop:
            raise InputError(f"{episode} has no track {number}: it has {stop - first}, numbered from 0")
        return first + int(number), False
    cast = result.cast
    if who.isdecimal():
        theirs = cast.labels == int(who)
    else:
        who = unicodedata.normalize("NFC", who)
        alike = sorted(name for name in set(cast.names.tolist()) if name.casefold() == who.strip().casefold())
        name = who if who in alike or not alike else alike[0]
        theirs = (cast.names == name) & bool(name)
    if not theirs.any():
        raise InputError(f"{who!r} is no person or name in cast.csv, and no EPISODE:TRACK in tracks.csv")
    longest_track = np.argmax(np.where(theirs, result.tracks.seconds, -1))
    return int(longest_track), True
