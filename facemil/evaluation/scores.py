"""The papers' measures of a run."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from facemil import metrics
from facemil.cast.constraints import overlaps
from facemil.evaluation.labels import Labels, read_labels
from facemil.naming.baselines import cue_names
from facemil.result import Result

RECALLS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)  # the columns of the 2011 paper's Table 2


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
    """Compare a run with a CSV file of labels."""
    truth, cast = read_labels(Path(labels), result), result.cast
    found = truth.track >= 0
    # Track -1, a missed face, takes the value that is appended.
    groups = np.append(cast.labels, -1)[truth.track]
    names = np.append(cast.names, "")[truth.track]
    confidence = np.append(cast.confidence, np.float32(0))[truth.track]
    return Evaluation(
        truth,
        float(found.mean()),
        metrics.clustering(truth.person, groups),
        metrics.precision_recall(truth.name, names, confidence, found if found.any() else None),
        metrics.confusion_matrix(truth.name, names),
        _cue_table(result, truth.of_tracks()),
    )


def _cue_table(result: Result, truth: Labels) -> metrics.CueTable | None:
    tracks, dialogues = result.tracks, result.dialogues
    names, speaking, heard = np.full(len(tracks), "", object), *np.zeros((2, len(tracks)), bool)
    names[truth.track] = truth.name
    for episode, index in tracks.by_episode():
        if lines := dialogues.get(episode):
            track, line = overlaps(tracks.start[index], tracks.end[index], lines.start, lines.end)
            speaking[index[track][names[index[track]] == lines.speaker[line]]] = True
            heard[index] = True
    rows = truth.track[heard[truth.track]]
    if not len(rows):
        return None
    return metrics.cue_table(names[rows], cue_names(tracks, dialogues)[rows], speaking[rows])
