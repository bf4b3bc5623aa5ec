"""The latest run into a folder: how its tables are made, and how it is opened again with no video."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast, Hints
from facemil.corpus.corrections.apply import Matcher, corrected_cast, renamed_gallery
from facemil.corpus.corrections.file import read_corrections
from facemil.corpus.episodes import Skips, leave_out
from facemil.corpus.folder import STORE, Folder, read_index
from facemil.corpus.paths import absolute
from facemil.corpus.people import Memory
from facemil.corpus.store import DIALOGUE_FIELDS, Store, from_json, load_record, save_record, to_json
from facemil.dialogue import Dialogue
from facemil.errors import InputError, StoreError
from facemil.export import export_files, write_outputs
from facemil.method import Method
from facemil.result import Episode, Result
from facemil.tracks import Tracks

log = logging.getLogger(__name__)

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
            "dialogue": to_json(episode.dialogue, DIALOGUE_FIELDS),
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


def write_results(folder: Folder, evidence: Evidence, method: Method, cores: int | None) -> Result:
    memory = Memory(folder.store)
    corrections = read_corrections(folder.out, evidence.corrections)
    # An episode's id grows when a namesake joins the corpus, and its corrections must follow it.
    ids = {fingerprint: id for id, fingerprint in evidence.fingerprints.items()}
    matcher = Matcher(
        evidence.episodes, {id: ids[each] for id, each in memory.fingerprints.items() if each in ids}
    )
    skips = matcher.skips(corrections)
    episodes = tuple(leave_out(episode, skips.get(episode.id, ())) for episode in evidence.episodes)
    tracks = all_tracks(episodes)
    dialogues = {episode.id: episode.dialogue for episode in episodes if episode.dialogue is not None}

    def identify(hints: Hints, gallery: Mapping[str, NDArray] = evidence.gallery) -> Cast:
        hints = replace(hints, gallery=gallery)
        return method.identify(tracks, dialogues, threshold=evidence.threshold, hints=hints, n_threads=cores)

    placed = matcher.place(corrections, episodes)
    gallery = renamed_gallery(identify, placed, evidence.gallery)
    cast, ignored, overruled = corrected_cast(partial(identify, gallery=gallery), placed)
    for correction in overruled:
        matcher.note(correction, "other corrections contradict it")
    for note in matcher.notes:
        log.warning("%s", note)

    read = {episode.id: episode.footage.tracks for episode in episodes if episode.footage}
    cast = replace(cast, labels=memory.number(cast.labels, read, evidence.fingerprints))
    rows = tuple(correction.cells for correction in corrections)
    result = Result(episodes, tracks, cast, (*evidence.notes, *matcher.notes), folder.out, rows, ignored)
    with folder.writing(replaces="faces/") as write:
        write_outputs(result, write)
        memory.save()
        save(evidence, skips, result)
    return result


def export_result(
    out: str | PathLike[str],
    format: str,
    *,
    episodes: str | Sequence[str] = (),
    font: str | PathLike[str] | None = None,
) -> list[Path]:
    """Write the run in `out` as "parquet", "json", "vtt", "otio" or "video", and return the files' paths.

    `episodes` picks some by id, for the last three formats. `font` is for the names in a video.
    """
    result, paths = load(out), []
    files = export_files(result, format, [episodes] if isinstance(episodes, str) else episodes, font)
    with Folder(result.out) as folder:
        for name, content in files:
            # One at a time, so that an error in a later video loses none of those before it.
            with folder.writing() as write:
                write(f"exports/{name}", content)
            paths.append(result.out / "exports" / name)
    if not paths:
        lacking = "dialogue" if format == "vtt" else "a video that was read"
        raise InputError(f"there is nothing to export: none of these episodes has {lacking}")
    return paths
