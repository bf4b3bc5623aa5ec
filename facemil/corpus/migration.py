"""Reading a store of format 1. It is written as format 2 by the first command that changes its cast.

Format 1 kept only the finished cast, with the corrections built in. That cast becomes the proposed one, so
the folder shows the people that it showed before. Each old row gets a decision under which it changes
nothing, but pins its people. To take such a row back, the cast is proposed again.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil.cast.result import Cast
from facemil.corpus.corrections.apply import NOBODY, Decision
from facemil.corpus.corrections.file import FINGERPRINT_DIGITS, Correction, keys_of, parse
from facemil.corpus.corrections.places import NotFound, Places
from facemil.corpus.episodes import leave_out, load_episodes, videos_with_tracks
from facemil.corpus.latest import People, Run, run_from
from facemil.corpus.remembered import NO_TRACKS, RememberedTracks, Video, unknown_tracks
from facemil.corpus.store import Store
from facemil.result.anchors import ROUNDING_SECONDS

Record = tuple[Mapping[str, Any], Mapping[str, NDArray]]  # the facts and the arrays of a file


def old_run(store: Path, facts: Mapping[str, Any]) -> Run:
    """The run in a latest.npy of format 1."""
    evidence = facts["evidence"]
    files = Store(store, evidence["method_key"])
    episodes = []
    for each in evidence["episodes"]:
        fingerprint = evidence["fingerprints"].get(each["id"], "")
        footage_file = files.footage_path(fingerprint).name if fingerprint else ""
        episodes.append(each | {"fingerprint": fingerprint, "footage_file": footage_file})
    return run_from(
        evidence | {"number": 1, "episodes": episodes, "space": "", "characters": None, "aliases": {}}
    )


def old_ids(people: Record | None) -> RememberedTracks:
    """The person ids in a people.npy of format 1. It has a time, a point and an id for each track."""
    if people is None:
        return NO_TRACKS
    facts, arrays = people
    episode_of = {fingerprint: id for id, fingerprint in facts["fingerprints"].items()}
    videos = []
    for fingerprint, copy in map(str.split, facts["videos"]):
        videos.append(Video(fingerprint, int(copy) - 1, episode_of.get(fingerprint, ""), "", (), False))
    time, x, y, person = arrays["sightings"].T
    columns = unknown_tracks(len(time), video=owners(arrays["offsets"]), time=time, x=x, y=y, person=person)
    return RememberedTracks(videos=tuple(videos), next_person=facts["next_id"], **columns)


def old_people(store: Path, run: Run, latest: Record, people: Record | None) -> People:
    """The cast and the corrections of a format-1 store. Raises StoreError if its footage is not whole."""
    facts, arrays = latest
    skips = {id: tuple(map(tuple, ranges)) for id, ranges in facts["skips"].items()}
    episodes = [leave_out(each, skips.get(each.id, ())) for each in load_episodes(store, run.episodes)]
    remembered = old_ids(people).with_videos(videos_with_tracks(run, episodes, skips), ())
    places = Places(episodes, run.videos, remembered)
    present = places.remembered_of_track

    cast = Cast(
        np.full(len(remembered), NOBODY), np.full(len(remembered), "", object), remembered.confidence.copy()
    )
    cast.labels[present] = arrays["labels"]
    cast.names[present] = facts["names"]
    cast.confidence[present] = arrays["confidence"]
    is_ignored = np.zeros(len(remembered), bool)
    is_ignored[present[arrays["ignored"]]] = True

    corrections = tuple(
        parse(f"correction {number}", row) for number, row in enumerate(facts["corrections"], 1)
    )
    fingerprints = people[0]["fingerprints"] if people else {}
    decisions = [_placed(correction, places, fingerprints) for correction in corrections]
    for correction, decision in zip(corrections, decisions, strict=True):
        if decision.tracks:
            _build_in(correction, decision, cast, is_ignored, remembered.seconds)

    ids = remembered.person.copy()  # the last id that each track had, even if it is ignored or left out
    ids[present] = np.where(is_ignored[present], ids[present], arrays["labels"])
    _group_ignored(ids, is_ignored, corrections, decisions, remembered.next_person)
    named = (cast.labels != NOBODY) & (cast.names != "")
    name_of_person = dict(zip(cast.labels[named].tolist(), cast.names[named].tolist(), strict=True))
    return People(
        run=run.number,
        remembered=remembered.with_cast(ids, cast.names, cast.confidence, name_of_person),
        corrections=corrections,
        decisions=dict(zip(keys_of(corrections), decisions, strict=True)),
    )


def _placed(correction: Correction, places: Places, fingerprints: Mapping[str, str]) -> Decision:
    """The videos and the tracks that format 1 took a row to mean."""
    # It knew the video that each id last stood for, and it made no allowance for a rounded time.
    spots = tuple(
        spot._replace(
            time=spot.time - 0.999 * ROUNDING_SECONDS,
            fingerprint=fingerprints.get(spot.episode, "")[:FINGERPRINT_DIGITS],
        )
        for spot in correction.spots
    )
    as_it_was = replace(correction, spots=spots)
    decision = Decision()
    with suppress(NotFound):
        decision.videos = places.videos_of(as_it_was)
        if correction.action != "skip":
            decision.tracks = places.remembered_of(as_it_was, decision.videos)
    return decision


def _build_in(
    correction: Correction, decision: Decision, cast: Cast, is_ignored: NDArray, seconds: NDArray
) -> None:
    """Complete a row's decision, so that it changes nothing in the finished `cast`."""
    first, last = decision.tracks[0], decision.tracks[-1]
    are_one_person = cast.labels[first] == cast.labels[last] != NOBODY
    if correction.action.startswith("name"):
        bearers = np.flatnonzero(cast.names == correction.name)
        holds = len(bearers) > 0
        if holds and first not in bearers:  # the track has left its person since, and the name has stayed
            decision.tracks = (int(bearers[np.argmax(seconds[bearers])]),)
    elif correction.action.startswith("ignore"):
        holds = is_ignored[first]
    elif correction.action == "merge":
        holds = are_one_person
    elif len(decision.tracks) == 2:
        holds = not are_one_person
    else:
        holds = not is_ignored[first] and np.count_nonzero(cast.labels == cast.labels[first]) == 1
    decision.seen = len(cast.labels)
    decision.whole_person = decision.in_proposal = True
    decision.overruled = not holds


def _group_ignored(
    ids: NDArray,
    is_ignored: NDArray,
    corrections: tuple[Correction, ...],
    decisions: list[Decision],
    next_person: int,
) -> None:
    """Format 1 gave ignored people no id. Give them ids again, so that each `ignore` row finds its person."""
    tracks_of: dict[str, list[int]] = {"ignore": [], "ignore track": []}
    for correction, decision in zip(corrections, decisions, strict=True):
        if correction.action in tracks_of and not decision.overruled:
            tracks_of[correction.action] += decision.tracks
    if not tracks_of["ignore"]:
        return
    by_person = is_ignored.copy()
    by_person[tracks_of["ignore track"]] = False
    by_person[tracks_of["ignore"]] = True
    # An old id will do if an `ignore` row leads to it, and nobody who is still counted has it.
    usable = np.setdiff1d(ids[tracks_of["ignore"]], [NOBODY, *ids[~is_ignored & (ids != NOBODY)]])
    without_id = by_person & ~np.isin(ids, usable)
    has_own_row = without_id[tracks_of["ignore"]].any()
    ids[without_id] = max(next_person, ids.max() + 1) if has_own_row else usable[0]
