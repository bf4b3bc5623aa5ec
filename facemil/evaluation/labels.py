"""The labels file, which docs/papers.md describes, and the track that each of its rows points to."""

import logging
import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil._spreadsheet import read_number, read_sheet
from facemil.errors import InputError
from facemil.result import Result
from facemil.result.anchors import tracks_at
from facemil.tracks import Tracks

log = logging.getLogger(__name__)

COLUMNS = ("episode", "track", "time", "x", "y", "person", "name")


class Labels(NamedTuple):
    """One value for each labelled face."""

    track: NDArray  # among the result's tracks; -1 if the face was missed
    person: NDArray  # an integer for each true person
    name: NDArray  # spelt as in the run where it has that name; "" for somebody with none

    def of_tracks(self) -> "Labels":
        """One row for each labelled track: the person that most of its labels give."""
        found = np.flatnonzero(self.track >= 0)
        pairs = [self.track[found], self.person[found]]
        (track, _), first, votes = np.unique(pairs, axis=1, return_index=True, return_counts=True)
        rows = found[first[group_best(votes, track)]]
        return Labels(*(column[rows] for column in self))


def read_labels(path: Path, result: Result) -> Labels:
    sheet = read_sheet(path, "name", COLUMNS)
    ids = [episode.id for episode in result.episodes if episode.footage]
    by_episode = defaultdict(list)
    for where, row in sheet.rows:
        if not row["episode"] and len(ids) > 1:
            raise InputError(f"{where} needs an episode, since the run has {len(ids)}")
        # A place with neither a name nor a person, where people are given, is a prop.
        if row["name"] or row["person"] or "person" not in sheet.columns:
            by_episode[unicodedata.normalize("NFC", row["episode"] or "".join(ids))].append((where, row))
    tracks, rows = [], []
    for episode, first in zip(result.episodes, result.offsets, strict=False):
        if episode.footage and (mine := by_episode.pop(episode.id, [])):
            found = _locate(mine, sheet.delimiter, episode.footage.tracks)
            tracks.append(np.where(found < 0, -1, first + found))
            rows += [row for _, row in mine]
    if not rows:
        raise InputError(f"{path} labels no face in the run's episodes, which are {', '.join(ids[:5])}")
    if by_episode:
        log.warning("labels for episodes that the run lacks are left out: %s", ", ".join(by_episode))

    heard = [name for dialogue in result.dialogues.values() for name in dialogue.names]
    spellings = {_key(name): name for name in [*heard, *result.cast.names]}
    names = [spellings.setdefault(_key(row["name"]), row["name"]) for row in rows]
    # With no person to go by, each face that has no name is somebody else.
    people = [
        row["person"] or f"\n{name or number}"
        for number, (row, name) in enumerate(zip(rows, names, strict=True))
    ]
    return Labels(np.concatenate(tracks), np.unique(people, return_inverse=True)[1], np.array(names, object))


def _locate(rows: list[tuple[str, dict[str, str]]], delimiter: str, tracks: Tracks) -> NDArray:
    """The track of one episode that each row gives by its number, or by a time and a place."""
    places, numbers = np.full((len(rows), 3), np.nan), np.full(len(rows), -1)
    for index, (where, row) in enumerate(rows):
        if row["track"]:
            number = read_number(row["track"], delimiter, f"{where}: track")
            if number % 1 or not 0 <= number < len(tracks):
                raise InputError(f"{where}: there is no track {row['track']}; the episode has {len(tracks)}")
            numbers[index] = number
        elif row["time"] and row["x"] and row["y"]:
            places[index] = [
                read_number(row[key], delimiter, f"{where}: {key}") for key in ("time", "x", "y")
            ]
        else:
            raise InputError(f"{where} needs a track, or else a time, an x and a y")
    numbers[numbers < 0] = tracks_at(tracks, places[numbers < 0])
    return numbers


def _key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
