"""Score a run against a labels file, with the papers' measures. docs/papers.md describes the file."""

import logging
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil import metrics
from facemil._arrays import group_best
from facemil._spreadsheet import Sheet, read_number, read_sheet
from facemil.cast.constraints import overlaps
from facemil.errors import InputError
from facemil.naming.baselines import cue_names
from facemil.result import Result
from facemil.result.anchors import tracks_at
from facemil.result.people import folded
from facemil.tracks import Tracks

log = logging.getLogger(__name__)

LABEL_COLUMNS = ("episode", "track", "time", "x", "y", "person", "name")
RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)  # the columns of the 2011 paper's Table 2

# A row of the labels file: where it is, for messages, and its cells by column.
Row = tuple[str, dict[str, str]]


class Labels(NamedTuple):
    """One value for each labelled face."""

    track: NDArray  # among the result's tracks; -1 if the face was missed
    person: NDArray  # an integer for each true person
    name: NDArray  # spelt as in the run where it has that name; "" for somebody with none

    def of_tracks(self) -> "Labels":
        """Return one label for each labelled track: the person that most of its labels give."""
        found = np.flatnonzero(self.track >= 0)
        pairs = np.array([self.track[found], self.person[found]])
        unique_pairs, first_label, votes = np.unique(pairs, axis=1, return_index=True, return_counts=True)
        winners = group_best(votes, unique_pairs[0])
        chosen = found[first_label[winners]]
        return Labels(self.track[chosen], self.person[chosen], self.name[chosen])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each label counts once. The curve is over the faces that were found, and the cue table over tracks."""

    labels: Labels
    found: float  # the share of the labels that lie in a track
    clustering: metrics.Clustering
    curve: metrics.Curve
    confusion: metrics.Confusion
    cues: metrics.CueTable | None  # None without dialogue


def evaluate(result: Result, labels: str | PathLike[str]) -> Evaluation:
    """Compare the `result` of a run with the CSV file at the path `labels`, and return the measures."""
    if not isinstance(result, Result):
        raise InputError(
            f"result must be what facemil.run or facemil.load returns, not {type(result).__name__}"
        )
    if not isinstance(labels, str | PathLike):
        raise InputError(f"labels must be the path of a CSV file, not {type(labels).__name__}")
    truth = read_labels(Path(labels), result)
    is_found = truth.track >= 0
    # Track -1, a missed face, takes the value that is appended.
    people = np.append(result.cast.labels, -1)[truth.track]
    names = np.append(result.cast.names, "")[truth.track]
    confidence = np.append(result.cast.confidence, np.float32(0))[truth.track]
    return Evaluation(
        labels=truth,
        found=float(is_found.mean()),
        clustering=metrics.clustering(truth.person, people),
        curve=metrics.precision_recall(truth.name, names, confidence, is_found if is_found.any() else None),
        confusion=metrics.confusion_matrix(truth.name, names),
        cues=_cue_table(result, truth.of_tracks()),
    )


def _cue_table(result: Result, truth: Labels) -> metrics.CueTable | None:
    """How well the speaking cue alone names the labelled tracks of the episodes that have dialogue."""
    tracks, dialogues = result.tracks, result.dialogues
    true_names = np.full(len(tracks), "", object)
    true_names[truth.track] = truth.name
    is_speaking = np.zeros(len(tracks), bool)
    has_dialogue = np.zeros(len(tracks), bool)
    for episode, own in tracks.by_episode():
        if dialogue := dialogues.get(episode):
            position, line = overlaps(tracks.start[own], tracks.end[own], dialogue.start, dialogue.end)
            track = own[position]
            is_speaking[track[true_names[track] == dialogue.speaker[line]]] = True
            has_dialogue[own] = True

    scored = truth.track[has_dialogue[truth.track]]
    if not len(scored):
        return None
    return metrics.cue_table(true_names[scored], cue_names(tracks, dialogues)[scored], is_speaking[scored])


def read_labels(path: Path, result: Result) -> Labels:
    """Read the labels file at `path`, and find the track of the `result` that each row points to."""
    sheet = read_sheet(path, "name", LABEL_COLUMNS)
    episode_ids = [episode.id for episode in result.episodes if episode.footage]
    rows_of_episode = _rows_by_episode(sheet, episode_ids)

    tracks, cells = [], []
    for episode, first_track in zip(result.episodes, result.offsets, strict=False):
        if episode.footage and (rows := rows_of_episode.pop(episode.id, [])):
            track = _find_tracks(rows, sheet.delimiter, episode.footage.tracks)
            tracks.append(np.where(track < 0, -1, first_track + track))
            cells += [row for _, row in rows]
    if not cells:
        examples = ", ".join(episode_ids[:5])
        raise InputError(f"{path} labels no face in the run's episodes, which are {examples}")
    if rows_of_episode:
        log.warning("labels for episodes that the run lacks are left out: %s", ", ".join(rows_of_episode))

    names = _spelt_as_in_run([row["name"] for row in cells], result)
    people = _number_people([row["person"] for row in cells], names)
    return Labels(np.concatenate(tracks), people, np.array(names, object))


def _rows_by_episode(sheet: Sheet, episode_ids: list[str]) -> dict[str, list[Row]]:
    rows_of_episode = defaultdict(list)
    for where, row in sheet.rows:
        if not row["episode"] and len(episode_ids) > 1:
            raise InputError(f"{where} needs an episode, since the run has {len(episode_ids)}")
        is_prop = "person" in sheet.columns and not row["person"] and not row["name"]
        if not is_prop:
            episode = row["episode"] or next(iter(episode_ids), "")
            rows_of_episode[unicodedata.normalize("NFC", episode)].append((where, row))
    return rows_of_episode


def _find_tracks(rows: list[Row], delimiter: str, tracks: Tracks) -> NDArray:
    """The track of one episode that each row gives by its number, or by a time and a point; -1 for none."""
    found = np.full(len(rows), -1)
    places = np.full((len(rows), 3), np.nan)
    for index, (where, row) in enumerate(rows):
        if row["track"]:
            number = read_number(row["track"], delimiter, f"{where}: track")
            if number % 1 or not 0 <= number < len(tracks):
                raise InputError(f"{where}: there is no track {row['track']}; the episode has {len(tracks)}")
            found[index] = number
        elif row["time"] and row["x"] and row["y"]:
            for axis, column in enumerate(("time", "x", "y")):
                places[index, axis] = read_number(row[column], delimiter, f"{where}: {column}")
        else:
            raise InputError(f"{where} needs a track, or else a time, an x and a y")
    by_place = found < 0
    found[by_place] = tracks_at(tracks, places[by_place])
    return found


def _spelt_as_in_run(names: list[str], result: Result) -> list[str]:
    """Names that differ only in case or spacing get one spelling: the run's, if it has the name."""
    speakers = [name for dialogue in result.dialogues.values() for name in dialogue.names]
    spellings = {folded(name): name for name in [*speakers, *result.cast.names]}
    return [spellings.setdefault(folded(name), name) for name in names]


def _number_people(people: list[str], names: list[str]) -> NDArray:
    """An integer for each true person. With no `person` cell the name tells; with neither, each is new."""
    keys = []
    for number, (person, name) in enumerate(zip(people, names, strict=True)):
        keys.append(person or f"\n{name or number}")  # no cell holds a line break
    return np.unique(keys, return_inverse=True)[1]
