"""The data of the review app's pages. Each list comes a page at a time, whatever the corpus."""

from math import ceil

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil.export.report import content
from facemil.export.report.content import Content, face_content, person_content
from facemil.result import Result
from facemil.result.people import folded
from facemil.review.questions import Answer, Question, Queue, Subject

PEOPLE_ON_A_PAGE = 48
TRACKS_ON_A_PAGE = 200
FACES = 7  # of a person, on a card or in a question
CHOICES = 6  # people or names to choose from
MARGIN_SECONDS = 0.5  # played before and after a track
MAX_CLIP_SECONDS = 12.0


def people_page(result: Result, search: str, only: str, page: int) -> Content:
    """Return the people whose label holds `search`. `only` may be "unnamed" or "unconfirmed"."""
    people = result.people
    is_listed = _matches(result, search)
    if only == "unnamed":
        is_listed &= people.names == ""
    elif only == "unconfirmed":
        is_listed &= np.isin(np.arange(len(people)), people.of_track[~result.is_confirmed])
    rows, paging = _one_page(np.flatnonzero(is_listed), page, PEOPLE_ON_A_PAGE)
    return paging | {
        "people": [
            person_content(result, row, FACES) | content.evidence_content(result, row) for row in rows
        ],
        "unidentified": len(_group(result, "unidentified")),
        "ignored": len(_group(result, "ignored")),
        "faceless": content.faceless_content(result, content.PARAMS.max_faceless),
    }


def person_page(queue: Queue, key: str, order: str, episode: str, page: int) -> Content:
    """Return the tracks of the person with this `key`, or those that are "unidentified" or "ignored".

    `order` is "doubt", "length" or "time". `episode` is an id, or "" for all.
    """
    result = queue.result
    row = _row_of(result, key)
    if row is not None:
        tracks = result.people.tracks_of(row)
        similar = queue.similar_people(tracks)[:CHOICES]
        about = {
            "person": person_content(result, row),
            "similar": [person_content(result, other) for other in similar],
        }
    elif key in ("unidentified", "ignored"):
        tracks, about = _group(result, key), {}
    else:
        return {"gone": True}

    episode_ids = np.array([each.id for each in result.episodes], object)
    episode_of_track = episode_ids[owners(result.offsets)[tracks]]
    if episode:
        tracks = tracks[episode_of_track == episode]
    if order == "doubt" and row is not None:
        tracks = tracks[np.argsort(-queue.doubt[tracks], kind="stable")]
    elif order != "time":
        tracks = tracks[np.argsort(-result.tracks.seconds[tracks], kind="stable")]
    shown, paging = _one_page(tracks, page, TRACKS_ON_A_PAGE)
    return {
        **about,
        **paging,
        "count": len(tracks),
        "episodes": list(dict.fromkeys(episode_of_track.tolist())),
        "faces": [face_content(result, track) for track in shown],
    }


def figures_page(result: Result) -> Content:
    """Return the report's problems and charts."""
    rows = range(min(len(result.people), content.PARAMS.max_people))
    return {
        "problems": content.problems_content(result),
        "people": [person_content(result, row) for row in rows],
        "charts": content.charts_content(result),
    }


def questions_page(queue: Queue, marks: set[str]) -> Content:
    """Return the next question, after the earlier answers that left these `marks`."""
    question = queue.next_question(marks)
    return {"progress": queue.progress, "question": question and _question(queue.result, question)}


def matches(queue: Queue, search: str, track: int, whole_person: bool) -> Content:
    """Return the people and the names that a `track`, or its whole person, could be given to."""
    result, people = queue.result, queue.result.people
    own_row = people.of_track[track]
    if search:
        rows = np.flatnonzero(_matches(result, search)).tolist()
    else:
        tracks = people.tracks_of(own_row) if whole_person else np.array([track])
        rows = list(dict.fromkeys([*queue.similar_people(tracks), *np.flatnonzero(people.names != "")]))
    rows = [row for row in rows if row != own_row][:CHOICES]
    speakers = [speaker["name"] for speaker in content.faceless_content(result)]
    candidates = [candidate.name for candidate in result.candidates.get(own_row, [])]
    names = [name for name in dict.fromkeys([*candidates, *speakers]) if folded(search) in folded(name)]
    return {"people": [person_content(result, row) for row in rows], "names": names[: CHOICES // 2]}


def moment(result: Result, track: int) -> Content:
    """Return what is needed to show a `track` in its frame: its boxes, its lines, and when to play."""
    episode, _ = result.locate(track)
    footage, tracks = episode.footage, result.tracks
    assert footage is not None  # it has a track
    positions = slice(*tracks.face_offsets[track : track + 2])
    picture_size = np.array([footage.width, footage.height] * 2)
    start, end = clip_times(result, track)
    is_at_hand = episode.video is not None and episode.video.is_file()
    return {
        "face": face_content(result, track),
        "time": frame_time(result, track),
        "clip": {"start": start, "end": end},
        "shape": footage.width / footage.height,
        "times": tracks.times[positions].round(3).tolist(),
        "boxes": (tracks.boxes[positions] / picture_size).round(4).tolist(),
        "lines": _lines(result, track, start, end),
        "missing": "" if is_at_hand else f"The video is no longer at {episode.video}.",
    }


def frame_time(result: Result, track: int) -> float:
    """Return the time of the frame that stands for a `track`: that of its middle position."""
    first, stop = result.tracks.face_offsets[track : track + 2]
    return float(result.tracks.times[(first + stop - 1) // 2] if stop > first else result.tracks.start[track])


def clip_times(result: Result, track: int) -> tuple[float, float]:
    """Return the start and the end of what is played for a `track`. Of a long one, that is its middle."""
    middle = frame_time(result, track)
    start = max(result.tracks.start[track] - MARGIN_SECONDS, middle - MAX_CLIP_SECONDS / 2, 0)
    end = min(result.tracks.end[track] + MARGIN_SECONDS, middle + MAX_CLIP_SECONDS / 2)
    return round(float(start), 3), round(float(end), 3)


def _lines(result: Result, track: int, start: float, end: float) -> list[Content]:
    """The lines spoken from `start` to `end`. Those of the track's own person are marked."""
    episode, _ = result.locate(track)
    dialogue, people = episode.dialogue, result.people
    if dialogue is None:
        return []
    credited = result.spoken.credited[result.spoken.episode == result.episodes.index(episode)]
    lines = []
    for line in np.flatnonzero((dialogue.start < end) & (dialogue.end > start)):
        row = credited[line]
        is_known = row != people.nobody
        lines.append(
            {
                "start": float(dialogue.start[line]),
                "speaker": people.label(row) if is_known else dialogue.speaker[line],
                "text": dialogue.text[line],
                "own": bool(is_known and row == people.of_track[track]),
            }
        )
    return lines


def _question(result: Result, question: Question) -> Content:
    return {
        "kind": question.kind,
        "title": question.title,
        "seconds": question.seconds,
        "subjects": [_subject(result, subject) for subject in question.subjects],
        "answers": [_answer(result, answer) for answer in question.answers],
    }


def _subject(result: Result, subject: Subject) -> Content:
    if subject.row is None:
        face = face_content(result, subject.track)
        return {"label": face["label"], "faces": [face], "moment": moment(result, subject.track)}
    return person_content(result, subject.row, FACES) | {"moment": moment(result, subject.track)}


def _answer(result: Result, answer: Answer) -> Content:
    return {
        "key": answer.key,
        "label": answer.label,
        "mark": answer.mark,
        "needsName": answer.needs_name,
        "edit": answer.edit and answer.edit._asdict(),
        "person": None if answer.row is None else person_content(result, answer.row),
    }


def _matches(result: Result, search: str) -> NDArray:
    """(people,): whether each one's label holds the text `search`."""
    wanted = folded(search)
    return np.array([wanted in folded(result.people.label(row)) for row in range(len(result.people))], bool)


def _row_of(result: Result, key: str) -> int | None:
    return next((row for row in range(len(result.people)) if result.people.key(row) == key), None)


def _group(result: Result, name: str) -> NDArray:
    """The tracks that are "ignored", or "unidentified"."""
    if name == "ignored":
        return np.flatnonzero(result.is_ignored)
    return np.flatnonzero((result.people.of_track == result.people.nobody) & ~result.is_ignored)


def _one_page(items: NDArray, page: int, size: int) -> tuple[list[int], Content]:
    """The items on a page, counted from 0, and that page's place. A page past the end is the last one."""
    pages = max(ceil(len(items) / size), 1)
    page = min(max(page, 0), pages - 1)
    return items[page * size : (page + 1) * size].tolist(), {"page": page, "pages": pages}
