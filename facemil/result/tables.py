"""A result as tables. docs/outputs.md describes each column."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil._spreadsheet import rounded
from facemil.result.screen_time import ScreenTime, screen_time

if TYPE_CHECKING:
    from facemil.result import Result

Table = dict[str, NDArray]
LINE_COLUMNS = {"start": float, "end": float, "speaker": object, "scene": int, "text": object}


def make_tables(result: "Result") -> dict[str, Table]:
    ids = np.array([episode.id for episode in result.episodes], object)
    time = screen_time(result)
    return {
        "cast": _cast(result, time),
        "screen_time": _screen_time(result, ids, time),
        "tracks": _tracks(result, ids),
        "shots": _shots(result, ids),
        "lines": _lines(result, ids),
        "episodes": _episodes(result, ids),
    }


def face_tables(result: "Result", only: str | None = None) -> Iterator[tuple[str, Table]]:
    """The face positions of each episode that was read: too many to hold as one table."""
    for episode in result.episodes:
        if episode.footage and only in (None, episode.id):
            tracks = episode.footage.tracks
            boxes = dict(zip(("x", "y", "width", "height"), np.rint(tracks.boxes.T).astype(int), strict=True))
            yield episode.id, {"track": owners(tracks.face_offsets), "time": rounded(tracks.times), **boxes}


def _cast(result: "Result", time: ScreenTime) -> Table:
    people, tracks = result.people, result.tracks

    def total(who: NDArray, weights: NDArray | None = None) -> NDArray:
        return np.bincount(who, weights, len(people) + 1)[:-1]

    appearances = np.unique(people.of_track * len(result.episodes) + owners(result.offsets))
    sure_seconds = total(people.of_track, tracks.seconds * result.cast.confidence)
    return {
        "person": _person(people.ids),
        "name": people.names,
        "seconds": rounded(total(time.who, time.face_seconds)),
        "tracks": total(people.of_track),
        "episodes": total(appearances // max(len(result.episodes), 1)),
        "lines": total(time.who, time.lines).astype(int),
        "confidence": rounded(sure_seconds / total(people.of_track, tracks.seconds).clip(1e-9)),
    }


def _screen_time(result: "Result", ids: NDArray, time: ScreenTime) -> Table:
    people = result.people
    order = np.lexsort((-rounded(time.face_seconds), time.who == len(people), time.episode))
    return {
        "episode": ids[time.episode[order]],
        "person": _person(np.append(people.ids, -1)[time.who[order]]),
        "name": np.append(people.names, "")[time.who[order]],
        "face_seconds": rounded(time.face_seconds[order]),
        "shot_seconds": rounded(time.shot_seconds[order]),
        "lines": time.lines[order],
    }


def _tracks(result: "Result", ids: NDArray) -> Table:
    tracks, cast = result.tracks, result.cast
    return {
        **_numbered("track", ids, result.offsets),
        "shot": tracks.shot,
        "start": rounded(tracks.start),
        "end": rounded(tracks.end),
        "person": _person(cast.labels),
        "name": cast.names,
        "confidence": rounded(cast.confidence),
    }


def _shots(result: "Result", ids: NDArray) -> Table:
    shots, offsets = result.shots
    return {**_numbered("shot", ids, offsets), "start": rounded(shots[:, 0]), "end": rounded(shots[:, 1])}


def _lines(result: "Result", ids: NDArray) -> Table:
    dialogues = [episode.dialogue for episode in result.episodes]
    table = {"episode": np.repeat(ids, [len(each or ()) for each in dialogues])}
    for name, kind in LINE_COLUMNS.items():
        parts: list[NDArray] = [
            np.asarray(getattr(each, name), kind) for each in dialogues if each is not None
        ]
        column = np.concatenate([np.zeros(0, kind), *parts])
        table[name] = rounded(column) if kind is float else column
    return table


def _episodes(result: "Result", ids: NDArray) -> Table:
    episodes = result.episodes
    return {
        "episode": ids,
        "status": np.array([episode.status for episode in episodes], object),
        "seconds": rounded(np.array([each.footage.seconds if each.footage else 0 for each in episodes])),
        "message": np.array([episode.message for episode in episodes], object),
    }


def _numbered(name: str, ids: NDArray, offsets: NDArray) -> Table:
    """Each row's episode, and its number from 0 within that episode."""
    episode = owners(offsets)
    return {"episode": ids[episode], name: np.arange(len(episode)) - offsets[episode]}


def _person(labels: NDArray) -> NDArray:
    """Person ids with None for nobody, so that nobody is never summed or joined as a person."""
    return np.where(labels < 0, None, labels.astype(object))  # type: ignore[call-overload]
