"""The two records in which a folder remembers itself: its latest run, and its people.

    latest.npy  the run's episodes with their lines, and the settings that its cast was proposed with
    people.npy  the remembered tracks with the proposed cast, and the corrections with their decisions

This is format 2. migration.py reads format 1.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Candidate
from facemil.corpus.corrections.apply import Decision
from facemil.corpus.corrections.file import Correction, keys_of, parse
from facemil.corpus.remembered import NO_TRACKS, RememberedTracks, Video
from facemil.corpus.store import DIALOGUE_FIELDS, from_json, record_bytes, to_json
from facemil.dialogue import Dialogue

PEOPLE = "people.npy"

# Each stored name, with the attribute that it fills. A stored name never changes; an attribute may.
REMEMBERED_FIELDS = {
    "video": "video",
    "track": "track",
    "time": "time",
    "x": "x",
    "y": "y",
    "seconds": "seconds",
    "person": "person",
    "name": "name",
    "confidence": "confidence",
}
VIDEO_FIELDS = {
    "fingerprint": "fingerprint",
    "copy": "copy",
    "episode": "episode",
    "footage_file": "footage_file",
    "skips": "skips",
    "has_dialogue": "has_dialogue",
}
DECISION_FIELDS = {
    "videos": "videos",
    "tracks": "tracks",
    "seen": "seen",
    "new_person": "new_person",
    "survivor": "survivor",
    "namesake": "namesake",
    "whole_person": "whole_person",
    "confirmed_name": "confirmed_name",
    "leaving": "leaving",
    "in_proposal": "in_proposal",
    "overruled": "overruled",
}
CANDIDATE_FIELDS = {"track": "track", "name": "name", "probability": "probability", "lines": "lines"}


class StoredEpisode(NamedTuple):
    """An `Episode` that names its footage, where the episode holds it."""

    id: str
    video: Path
    status: str
    message: str
    dialogue: Dialogue | None = None
    fingerprint: str = ""  # empty if the video could not be read
    footage_file: str = ""  # each has its own, so a folder may mix the work of several versions


@dataclass(frozen=True, eq=False)
class Run:
    """All that a cast is proposed from."""

    number: int = 0  # rises with each change to it
    episodes: tuple[StoredEpisode, ...] = ()
    method: str | None = None  # its name; None for a caller's own
    space: str = ""  # the name of the embeddings' space
    threshold: float | None = None
    gallery: Mapping[str, NDArray] = field(default_factory=dict)
    characters: Mapping[str, str] | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)
    corrections: Path | None = None  # a file besides the folder's own
    notes: tuple[str, ...] = ()

    @property
    def videos(self) -> dict[str, tuple[str, int]]:
        """For each episode that was read, its fingerprint and how many earlier ones have the same."""
        copies: Counter[str] = Counter()
        videos = {}
        for episode in self.episodes:
            if episode.fingerprint:
                videos[episode.id] = episode.fingerprint, copies[episode.fingerprint]
                copies[episode.fingerprint] += 1
        return videos


class Proposal(NamedTuple):
    """What is kept of the method's last answer, besides the cast."""

    digest: str = ""  # of the answer. The same answer again changes nothing
    speakers: Mapping[str, NDArray] = {}  # these three are as in `Cast`
    candidates: tuple[Candidate, ...] = ()  # but each names a remembered track
    notes: Mapping[str, str] = {}


class People(NamedTuple):
    """The contents of people.npy."""

    run: int = 0  # the number of the run that it goes with
    revision: int = 0  # rises with each change to it
    remembered: RememberedTracks = NO_TRACKS
    proposal: Proposal = Proposal()
    corrections: tuple[Correction, ...] = ()
    decisions: Mapping[str, Decision] = {}


def run_record(run: Run) -> bytes:
    episodes = [
        {
            "id": episode.id,
            "video": str(episode.video),
            "status": episode.status,
            "message": episode.message,
            "dialogue": to_json(episode.dialogue, DIALOGUE_FIELDS),
            "fingerprint": episode.fingerprint,
            "footage_file": episode.footage_file,
        }
        for episode in run.episodes
    ]
    facts = {
        "format": 2,
        "number": run.number,
        "episodes": episodes,
        "method": run.method,
        "space": run.space,
        "threshold": None if run.threshold is None else float(run.threshold),
        "gallery": {name: rows.tolist() for name, rows in run.gallery.items()},
        "characters": run.characters,
        "aliases": run.aliases,
        "corrections": run.corrections and str(run.corrections),
        "notes": run.notes,
    }
    return record_bytes(facts, {})


def run_from(facts: Mapping[str, Any]) -> Run:
    episodes = tuple(
        StoredEpisode(
            id=each["id"],
            video=Path(each["video"]),
            status=each["status"],
            message=each["message"],
            dialogue=from_json(Dialogue, each["dialogue"], DIALOGUE_FIELDS),
            fingerprint=each["fingerprint"],
            footage_file=each["footage_file"],
        )
        for each in facts["episodes"]
    )
    return Run(
        number=facts["number"],
        episodes=episodes,
        method=facts["method"],
        space=facts["space"],
        threshold=facts["threshold"],
        gallery={name: np.array(rows, np.float32) for name, rows in facts["gallery"].items()},
        characters=facts["characters"],
        aliases=facts["aliases"],
        corrections=facts["corrections"] and Path(facts["corrections"]),
        notes=tuple(facts["notes"]),
    )


def people_record(people: People) -> bytes:
    remembered, proposal = people.remembered, people.proposal
    corrections = [
        {
            "where": correction.where,
            "cells": {column: cell for column, cell in correction.cells.items() if cell},
            "decision": to_json(people.decisions[key], DECISION_FIELDS),
        }
        for correction, key in zip(people.corrections, keys_of(people.corrections), strict=True)
    ]
    facts = {
        "format": 2,
        "run": people.run,
        "revision": people.revision,
        "videos": [to_json(video, VIDEO_FIELDS) for video in remembered.videos],
        "names": remembered.names,
        "name_of_person": list(remembered.name_of_person.items()),
        "next_person": remembered.next_person,
        "digest": proposal.digest,
        "lines": {episode: len(tracks) for episode, tracks in proposal.speakers.items()},
        "candidates": [to_json(candidate, CANDIDATE_FIELDS) for candidate in proposal.candidates],
        "notes": proposal.notes,
        "corrections": corrections,
    }
    arrays = {name: getattr(remembered, attribute) for name, attribute in REMEMBERED_FIELDS.items()}
    arrays["speakers"] = np.concatenate([[], *proposal.speakers.values()]).astype(np.int32)
    return record_bytes(facts, arrays)


def people_from(facts: Mapping[str, Any], arrays: Mapping[str, NDArray]) -> People:
    remembered = RememberedTracks(
        videos=tuple(from_json(Video, video, VIDEO_FIELDS) for video in facts["videos"]),
        names=tuple(facts["names"]),
        name_of_person=dict(facts["name_of_person"]),
        next_person=facts["next_person"],
        **{attribute: arrays[name] for name, attribute in REMEMBERED_FIELDS.items()},
    )
    speakers = np.split(arrays["speakers"], np.cumsum([*facts["lines"].values()], dtype=int))
    proposal = Proposal(
        digest=facts["digest"],
        speakers=dict(zip(facts["lines"], speakers, strict=False)),
        candidates=tuple(from_json(Candidate, each, CANDIDATE_FIELDS) for each in facts["candidates"]),
        notes=facts["notes"],
    )
    corrections = tuple(parse(each["where"], each["cells"]) for each in facts["corrections"])
    decisions = [from_json(Decision, each["decision"], DECISION_FIELDS) for each in facts["corrections"]]
    return People(
        run=facts["run"],
        revision=facts["revision"],
        remembered=remembered,
        proposal=proposal,
        corrections=corrections,
        decisions=dict(zip(keys_of(corrections), decisions, strict=True)),
    )
