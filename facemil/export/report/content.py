"""A result as plain data for the views of views.js, which the report and the review app share."""

import base64
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Candidate
from facemil.dialogue import is_voice_label
from facemil.dialogue.lines import WELL_MATCHED
from facemil.result import Episode, Result
from facemil.result.episodes import line_column
from facemil.result.intervals import merge_intervals

Content = dict[str, Any]


@dataclass(frozen=True)
class ReportParams:
    """How much is shown. The caps were chosen by eye, and keep a report of any corpus to a few megabytes."""

    max_people: int = 300  # the rest share one lane of the timeline, "Others"
    leads: int = 40  # people with the larger number of faces
    faces_of_a_lead: int = 7
    faces_of_others: int = 2
    quotes: int = 3  # lines for each person, and for each name that they may have
    max_paired: int = 10  # people in "Who appears with whom"
    max_faceless: int = 12  # speakers who were matched to no face
    max_doubts: int = 96  # tracks in "Faces to check"
    sure: float = 0.8  # the confidence below which a track is one to check
    unidentified: float = 0.7  # the confidence at which such a track ranks: a wrong name is worse than none
    finest_gap: float = 1 / 2000  # of an episode: a shorter gap is under a pixel of its timeline


PARAMS = ReportParams()

# The two lanes of a timeline that are not one person's.
OTHERS, UNIDENTIFIED = -1, -2

# What can go wrong in a run: a title, and what to do about it.
PROBLEMS = {
    "run": ("About this run", ""),
    "failed": ("Could not be read", "Repair or replace the file and run again. Finished episodes are kept."),
    "partial": ("Only partly read", "Its figures are too low. Repair or replace the file and run again."),
    "misaligned": (
        "Aligned badly",
        "Check that the subtitles and the transcript belong to this episode; "
        "“facemil align SUBTITLES TRANSCRIPT” shows who was given each line.",
    ),
    "silent": (
        "No usable dialogue",
        "To learn names from an episode, put its subtitles beside NAME.mp4 as NAME.srt, with any "
        "transcript as NAME.txt, and run again. You can also name people with “facemil review”.",
    ),
    "note": ("Notes on episodes", ""),
}


def report_content(result: Result) -> Content:
    """Return all that report.html shows of a `result`."""
    people = []
    for row in range(min(len(result.people), PARAMS.max_people)):
        faces = PARAMS.faces_of_a_lead if row < PARAMS.leads else PARAMS.faces_of_others
        people.append(person_content(result, row, faces) | evidence_content(result, row))
    return {
        "totals": totals_content(result),
        "problems": problems_content(result),
        "people": people,
        "faceless": faceless_content(result, PARAMS.max_faceless),
        "doubts": _doubts(result),
        "charts": charts_content(result),
    }


# The run as a whole


def totals_content(result: Result) -> Content:
    """Return the counts at the head of the page."""
    read = [episode for episode in result.episodes if episode.footage]
    return {
        "episodes": len(read),
        "onlyEpisode": read[0].id if len(read) == 1 else "",
        "seconds": round(sum(episode.seconds for episode in read), 3),
        "people": len(result.people),
        "tracks": len(result.tracks),
    }


def problems_content(result: Result) -> list[Content]:
    """Return the run's notes and its troubled episodes, grouped by what to do about them."""
    items: dict[str, list[tuple[str, str]]] = {kind: [] for kind in PROBLEMS}
    items["run"] += [("", note) for note in result.notes]
    for episode in result.episodes:
        kind, message = _problem(episode)
        if kind != "note" or message:
            items[kind].append((episode.id, message))
    return [
        {"kind": kind, "title": title, "advice": advice, "items": items[kind]}
        for kind, (title, advice) in PROBLEMS.items()
        if items[kind]
    ]


def _problem(episode: Episode) -> tuple[str, str]:
    if episode.status != "ok":
        return episode.status, episode.message
    if episode.dialogue is None:
        return "silent", episode.message
    if episode.dialogue.matched < WELL_MATCHED:
        return "misaligned", episode.message or f"{episode.dialogue.matched:.0%} of the words matched"
    return "note", episode.message


# People and faces


def person_content(result: Result, row: int, faces: int = 1) -> Content:
    """Return the figures of the person in this `row` of cast.csv, with up to `faces` of their faces."""
    cast, own = result.cast_table, result.people.tracks_of(row)
    best = int(result.best_tracks[row])
    # After the best face comes an even sample, and not the next best, so that a stranger shows.
    sample = _even_sample(own[own != best], faces - 1)
    return {
        "row": int(row),
        "key": result.people.key(row),
        "track": best,
        "name": cast["name"][row],
        "label": result.people.label(row),
        "seconds": float(cast["seconds"][row]),
        "share": round(float(cast["seconds"][row] / max(cast["seconds"][0], 1e-3)), 3),
        "tracks": len(own),
        "episodes": int(cast["episodes"][row]),
        "confidence": float(cast["confidence"][row]),
        "confirmed": bool(result.is_confirmed[own].all()),
        "faces": [face_content(result, track) for track in (best, *sample)],
    }


def evidence_content(result: Result, row: int) -> Content:
    """Return some lines that a person was seen to speak, and the names that they may have."""
    spoken = result.spoken
    lines = np.flatnonzero((spoken.credited == row) & (spoken.seen == row))
    quotes = []
    for line in _even_sample(lines, PARAMS.quotes):
        number = spoken.episode[line]
        first_line = np.searchsorted(spoken.episode, number)
        quotes.append(_quote(result.episodes[number], line - first_line))
    candidates = [_candidate(result, each) for each in result.candidates.get(row, [])]
    return {"quotes": {"count": len(lines), "lines": quotes}, "candidates": candidates}


def _candidate(result: Result, candidate: Candidate) -> Content:
    episodes = {episode.id: episode for episode in result.episodes}
    return {
        "name": candidate.name,
        "probability": round(float(candidate.probability), 2),
        "lines": [_quote(episodes[id], line) for id, line in candidate.lines[: PARAMS.quotes]],
    }


def _quote(episode: Episode, line: int) -> Content:
    assert episode.dialogue is not None  # it has a line
    start = round(float(episode.dialogue.start[line]), 3)
    return {"episode": episode.id, "start": start, "text": episode.dialogue.text[line]}


def _even_sample(items: NDArray, most: int) -> NDArray:
    """The middle item of each of up to `most` equal parts."""
    count = min(len(items), most)
    return items[(2 * np.arange(count) + 1) * len(items) // max(2 * count, 1)]


def face_content(result: Result, track: int) -> Content:
    """Return the portrait of one of the run's tracks, with where it is and whose it is."""
    episode, number = result.locate(track)
    assert episode.footage is not None  # it has a track
    row = result.people.of_track[track]
    is_identified = row != result.people.nobody
    no_person = "Ignored" if result.is_ignored[track] else "Unidentified"
    return {
        "track": int(track),
        "jpeg": base64.b64encode(episode.footage.portrait(number)).decode(),
        "episode": episode.id,
        "number": number,
        "start": round(float(result.tracks.start[track]), 3),
        "end": round(float(result.tracks.end[track]), 3),
        "identified": bool(is_identified),
        "label": result.people.label(row) if is_identified else no_person,
        "confidence": round(float(result.cast.confidence[track]), 2),
        "confirmed": bool(result.is_confirmed[track]),
    }


def faceless_content(result: Result, most: int | None = None) -> list[Content]:
    """Return the speakers who are nobody in the cast, by falling number of lines: names still to give."""
    speakers = line_column(result.episodes, "speaker", object)
    counts = Counter(speakers[result.spoken.credited == result.people.nobody].tolist())
    named = [(name, lines) for name, lines in counts.most_common() if name and not is_voice_label(name)]
    return [{"name": name, "lines": lines} for name, lines in named[:most]]


def _doubts(result: Result) -> Content:
    """The tracks with the most screen time at stake."""
    is_identified = result.people.of_track != result.people.nobody
    confidence = np.where(is_identified, result.cast.confidence, PARAMS.unidentified)
    doubtful = np.flatnonzero((confidence < PARAMS.sure) & ~result.is_ignored & ~result.is_confirmed)
    at_stake = (1 - confidence[doubtful]) * result.tracks.seconds[doubtful]
    worst = doubtful[np.argsort(-at_stake, kind="stable")[: PARAMS.max_doubts]]
    return {"count": len(doubtful), "faces": [face_content(result, track) for track in worst]}


# Charts


def charts_content(result: Result) -> Content:
    """Return each episode's timeline, and the seconds that each pair of leading people share."""
    row = result.people.of_track
    lane = np.where(row < PARAMS.max_people, row, OTHERS)
    lane[row == result.people.nobody] = UNIDENTIFIED
    episodes = []
    for number, episode in enumerate(result.episodes):
        if episode.footage:
            own = np.arange(result.offsets[number], result.offsets[number + 1])
            own = own[~result.is_ignored[own]]
            lanes = _lanes(lane[own], result.tracks.start[own], result.tracks.end[own], episode.seconds)
            episodes.append({"id": episode.id, "seconds": round(episode.seconds, 3), "lanes": lanes})
    return {"episodes": episodes, "together": _together(result)}


def _lanes(lane: NDArray, start: NDArray, end: NDArray, length: float) -> list[Content]:
    """One episode's people by falling time, and then the others and the unidentified."""
    exact = merge_intervals(lane, start, end)
    drawn = merge_intervals(*exact, max_gap=length * PARAMS.finest_gap)
    tenths = np.rint(np.column_stack([drawn.start, drawn.end]) * 10).astype(int)
    lanes = []
    for row in np.unique(lane).tolist():
        seconds = round(float(exact.seconds[exact.group == row].sum()), 3)
        # Absences and presences in turn are shorter to write than times.
        steps = np.diff(tenths[drawn.group == row].ravel(), prepend=0)
        lanes.append({"row": row, "seconds": seconds, "steps": steps.tolist()})
    return sorted(lanes, key=lambda each: (-min(each["row"], 0), -each["seconds"]))


def _together(result: Result) -> list[list[float]]:
    count = min(len(result.people), PARAMS.max_paired)
    pairs = result.time_together
    are_leads = pairs.other < count  # the first of a pair has the lower row
    seconds = np.zeros((count, count))
    np.add.at(seconds, (pairs.row[are_leads], pairs.other[are_leads]), pairs.seconds[are_leads])
    return (seconds + seconds.T).round(1).tolist()
