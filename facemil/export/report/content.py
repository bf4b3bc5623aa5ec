"""What the report shows, as plain data for its script. Its pictures are capped, whatever the corpus."""

import base64
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil._spreadsheet import FORMULA
from facemil.dialogue.lines import WELL_MATCHED
from facemil.result import Episode, Result
from facemil.result.anchors import CORRECTION_COLUMNS, anchor
from facemil.result.intervals import merge_intervals

MOST_PEOPLE = 300  # the rest are shown together, as "others"
LEADS = 40  # how many of them get the larger number of faces
LEAD_FACES, OTHER_FACES = 7, 2
QUOTES = 3
MOST_PAIRED = 10
MOST_DOUBTS = 96
SURE = 0.8  # the confidence below which a track is offered for checking
UNIDENTIFIED = 0.7  # the confidence at which such a track is ranked: a wrong name is worse than none
FINEST_GAP = 1 / 2000  # of an episode: anything less is under a pixel of its timeline

Content = dict[str, Any]

# What can go wrong in a run: a title, and what to do about it.
KINDS = {
    "failed": ("Could not be read", "Repair or replace the file and run again. Finished episodes are kept."),
    "partial": ("Only partly read", "Its figures are too low. Repair or replace the file and run again."),
    "misaligned": (
        "Aligned badly",
        "Check that the subtitles and the transcript belong to this episode; "
        "“facemil align SUBTITLES TRANSCRIPT” shows who was given each line.",
    ),
    "silent": (
        "No usable dialogue",
        "To learn names from an episode, put its subtitles and transcript beside NAME.mp4 "
        "as NAME.srt and NAME.txt, and run again. You can also name people on this page.",
    ),
    "note": ("Notes", ""),
}


def report_content(result: Result) -> Content:
    shown = min(len(result.people), MOST_PEOPLE)
    return {
        "totals": {
            "people": len(result.people),
            "tracks": len(result.tracks),
            "shots": len(result.tables["shots"]["shot"]),
        },
        "people": _people(result, shown),
        "faceless": _faceless(result),
        "episodes": _episodes(result, shown),
        "together": _together(result),
        "doubts": _doubts(result),
        "sure": SURE,
        "problems": _problems(result),
        "corrections": _corrections(result),
    }


def _people(result: Result, shown: int) -> list[Content]:
    tracks, of_track = result.tracks, result.people.of_track
    merit = tracks.best_quality * (0.1 + result.cast.confidence) * np.log1p(tracks.seconds)
    by_person, offsets = np.argsort(of_track, kind="stable"), offsets_of(np.bincount(of_track))
    people: list[Content] = [*result.rows("cast")[:shown]]
    for who, person in enumerate(people):
        own = by_person[offsets[who] : offsets[who + 1]]
        best = own[merit[own].argmax()]
        # After the best face, an even sample and not the next best: a stranger among them should show.
        rest = _spread(own[own != best], (LEAD_FACES if who < LEADS else OTHER_FACES) - 1)
        person["faces"] = [_face(result, track) for track in (best, *rest)]
        person["anchor"] = anchor(tracks, own[tracks.seconds[own].argmax()])
        person["quotes"], person["label"] = _quotes(result, who), result.people.label(who)
    return people


def _quotes(result: Result, who: int) -> Content:
    """How many of their own lines a person was seen to speak, and a few of them."""
    table, spoken = result.tables["lines"], result.spoken
    lines = np.flatnonzero((spoken.credited == who) & (spoken.seen == who))
    columns = (table[column][_spread(lines, QUOTES)].tolist() for column in ("episode", "start", "text"))
    return {"count": len(lines), "lines": list(zip(*columns, strict=True))}


def _spread(items: NDArray, most: int) -> NDArray:
    count = min(len(items), most)
    return items[(2 * np.arange(count) + 1) * len(items) // max(2 * count, 1)]


def _face(result: Result, track: int) -> Content:
    episode = int(np.searchsorted(result.offsets, track, "right")) - 1
    footage = result.episodes[episode].footage
    assert footage is not None  # it has a track
    return {
        "jpeg": base64.b64encode(footage.portrait(track - result.offsets[episode])).decode(),
        "track": int(track),
        "anchor": anchor(result.tracks, track),
        "span": [round(float(times[track]), 1) for times in (result.tracks.start, result.tracks.end)],
        "who": int(result.people.of_track[track]),
        "name": result.cast.names[track],
        "confidence": round(float(result.cast.confidence[track]), 2),
    }


def _doubts(result: Result) -> Content:
    """The tracks with the most screen time at stake."""
    identified = result.people.of_track < len(result.people)
    confidence = np.where(identified, result.cast.confidence, UNIDENTIFIED)
    doubtful = result.counted[confidence[result.counted] < SURE]
    at_stake = ((1 - confidence) * result.tracks.seconds)[doubtful]
    worst = doubtful[np.argsort(-at_stake, kind="stable")[:MOST_DOUBTS]]
    return {"count": len(doubtful), "faces": [_face(result, track) for track in worst]}


def _episodes(result: Result, shown: int) -> list[Content]:
    """Each episode's lanes. A lane's `who` is a person, `shown` for all others, or one more for nobody."""
    who = result.people.of_track
    lane = np.where(who == len(result.people), shown + 1, who.clip(max=shown))
    edges = np.searchsorted(result.counted, result.offsets)
    episodes = []
    for number, episode in enumerate(result.episodes):
        if episode.footage:
            own, seconds = result.counted[edges[number] : edges[number + 1]], episode.footage.seconds
            lanes = _lanes(lane[own], result.tracks.start[own], result.tracks.end[own], seconds)
            episodes.append({"id": episode.id, "seconds": round(seconds, 3), "lanes": lanes})
    return episodes


def _lanes(lane: NDArray, start: NDArray, end: NDArray, length: float) -> list[Content]:
    lane, start, end = merge_intervals(lane, start, end)
    seconds = np.bincount(lane, end - start).round(3).tolist()
    lane, start, end = merge_intervals(lane, start, end, length * FINEST_GAP)
    tenths = np.rint(np.column_stack([start, end]) * 10).astype(int)
    # Absences and presences in turn are shorter to write than times.
    return [
        {
            "who": who,
            "seconds": seconds[who],
            "steps": np.diff(tenths[lane == who].ravel(), prepend=0).tolist(),
        }
        for who in np.unique(lane).tolist()
    ]


def _together(result: Result) -> list[list[float]]:
    """For each pair of the leading people, the seconds for which both are on screen."""
    tracks, who = result.tracks, result.people.of_track
    count = min(len(result.people), MOST_PAIRED)
    lift = tracks.episode * (tracks.end.max(initial=0) + 1)  # lays the episodes end to end
    edges, place = np.unique(np.concatenate([tracks.start + lift, tracks.end + lift]), return_inverse=True)
    steps, owner = np.repeat([1, -1], len(tracks)), np.tile(who, 2)
    present = [np.bincount(place, steps * (owner == person)).cumsum()[:-1] > 0 for person in range(count)]
    lengths = np.diff(edges)
    return [[round(float(lengths @ (one & other)), 1) for other in present] for one in present]


def _faceless(result: Result) -> list[tuple[str, int]]:
    """The speakers who are nobody in the cast, with their numbers of lines: names for the user to give."""
    speakers = result.tables["lines"]["speaker"][result.spoken.credited == len(result.people)]
    return Counter(filter(None, speakers)).most_common(MOST_PEOPLE)


def _corrections(result: Result) -> Content:
    """The file as it stands, with any columns that the user added. The page appends its rows to it."""
    rows = [dict(row) for row in result.corrections]
    columns = list(dict.fromkeys([*CORRECTION_COLUMNS, *(column for row in rows for column in row)]))
    return {"columns": columns, "rows": rows, "formula": FORMULA.pattern}


def _problems(result: Result) -> list[dict[str, Any]]:
    found: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    found["note"] += [("", note) for note in result.notes]
    for episode in result.episodes:
        if problem := _problem(episode):
            found[problem[0]].append((episode.id, problem[1]))
    return [
        {"kind": kind, "title": title, "advice": advice, "items": found[kind]}
        for kind, (title, advice) in KINDS.items()
        if found[kind]
    ]


def _problem(episode: Episode) -> tuple[str, str] | None:
    if episode.status != "ok":
        return episode.status, episode.message
    if episode.dialogue is None:
        return "silent", episode.message
    if episode.dialogue.matched < WELL_MATCHED:
        return "misaligned", episode.message or f"{episode.dialogue.matched:.0%} of the words matched"
    return ("note", episode.message) if episode.message else None
