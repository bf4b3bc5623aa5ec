"""The latest run into a folder, kept so that it can be opened, corrected and exported with no video."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast
from facemil.corpus.folder import STORE, read_index
from facemil.corpus.paths import absolute
from facemil.corpus.records import as_json, from_json, load_record, save_record
from facemil.corpus.skipping import Skips, leave_out
from facemil.corpus.store import DIALOGUE_FIELDS, Store
from facemil.dialogue import Dialogue
from facemil.errors import StoreError
from facemil.result import Episode, Result
from facemil.tracks import Tracks

FILE = "latest.npy"


@dataclass(frozen=True, eq=False)
class Evidence:
    """All that a cast is worked out from, but for the corrections."""

    episodes: Sequence[Episode]
    fingerprints: Mapping[str, str]  # of the episodes that were read
    method: str | None  # its name; None for a caller's own
    method_key: str
    threshold: float | None
    gallery: Mapping[str, NDArray]
    corrections: Path | None  # a file besides the folder's own
    notes: Sequence[str]


def load(out: str | os.PathLike[str]) -> Result:
    """The result of the latest run into `out`."""
    return reopen(absolute(out))[1]


def all_tracks(episodes: Sequence[Episode]) -> Tracks:
    if parts := [episode.footage.tracks for episode in episodes if episode.footage]:
        return Tracks.concatenate(parts)
    return Tracks.from_arrays(np.zeros((0, 1)), [0], start=[], end=[], episode=[])


def save(evidence: Evidence, skips: Mapping[str, Skips], result: Result) -> None:
    episodes = [
        {
            "id": episode.id,
            "video": str(episode.video),
            "status": episode.status,
            "message": episode.message,
            "dialogue": as_json(episode.dialogue, DIALOGUE_FIELDS),
        }
        for episode in evidence.episodes
    ]
    facts = {
        "evidence": {
            "fingerprints": evidence.fingerprints,
            "method": evidence.method,
            "method_key": evidence.method_key,
            "threshold": evidence.threshold,
            "notes": evidence.notes,
            "episodes": episodes,
            "gallery": {name: rows.tolist() for name, rows in evidence.gallery.items()},
            "corrections": evidence.corrections and str(evidence.corrections),
        },
        "skips": skips,
        "names": result.cast.names.tolist(),
        "notes": result.notes,
        "corrections": result.corrections,
    }
    arrays = {
        "labels": result.cast.labels,
        "confidence": result.cast.confidence,
        "ignored": np.asarray(result.ignored),
    }
    save_record(result.out / STORE, result.out / STORE / FILE, facts, arrays)


def require(out: Path) -> None:
    read_index(out)  # refuses a newer format
    if not (out / STORE / FILE).exists():
        raise StoreError(f"{out} holds no finished run: give the folder that followed -o in facemil run")


def reopen(out: Path) -> tuple[Evidence, Result]:
    require(out)
    facts, arrays = load_record(out / STORE / FILE)
    evidence = _evidence(out, facts["evidence"])
    episodes = tuple(leave_out(episode, facts["skips"].get(episode.id, ())) for episode in evidence.episodes)
    cast = Cast(arrays["labels"], np.array(facts["names"], object), arrays["confidence"])
    notes, corrections = tuple(facts["notes"]), tuple(facts["corrections"])
    return evidence, Result(episodes, all_tracks(episodes), cast, notes, out, corrections, arrays["ignored"])


def _evidence(out: Path, saved: dict[str, Any]) -> Evidence:
    store, fingerprints = Store(out / STORE, saved["method_key"]), saved["fingerprints"]
    episodes = []
    for each in saved["episodes"]:
        id, dialogue = each["id"], from_json(Dialogue, each["dialogue"], DIALOGUE_FIELDS)
        footage = store.footage(fingerprints[id], id, among=len(fingerprints)) if id in fingerprints else None
        episodes.append(Episode(id, Path(each["video"]), each["status"], each["message"], footage, dialogue))
    gallery = {name: np.array(rows, np.float32) for name, rows in saved["gallery"].items()}
    corrections = saved["corrections"] and Path(saved["corrections"])
    return Evidence(
        episodes,
        fingerprints,
        saved["method"],
        saved["method_key"],
        saved["threshold"],
        gallery,
        corrections,
        saved["notes"],
    )
