"""The queue, on the demo's run with faults put into its cast."""

from dataclasses import replace

import numpy as np
import pytest
from hand_made import make_result

from facemil.cast.result import Candidate
from facemil.corpus import Editor
from facemil.review.questions import Edit, Queue


def tracks_named(result, name):
    """The longest first."""
    tracks = np.flatnonzero(result.cast.names == name)
    return tracks[np.argsort(-result.tracks.seconds[tracks])]


def with_fault(result, tracks, person, name):
    """The tracks are given to this person and name, and the extra is settled."""
    labels, names = result.cast.labels.copy(), result.cast.names.copy()
    labels[tracks], names[tracks] = person, name
    return replace(
        result, cast=replace(result.cast, labels=labels, names=names), confirmed=tracks_named(result, "")
    )


def answers(question):
    return {answer.key: answer for answer in question.answers}


def test_a_person_who_was_split_in_two_is_offered_as_one(finished_run):
    nora = tracks_named(finished_run, "Nora")
    question = Queue(with_fault(finished_run, nora[:2], 99, "")).next_question()
    assert question.kind == "same"
    assert {subject.track for subject in question.subjects} <= set(nora)
    assert answers(question)["y"].edit.action == "merge"

    apart = replace(with_fault(finished_run, nora[:2], 99, ""), different=[(nora[0], nora[-1])])
    assert Queue(apart).next_question().kind == "who"


def test_a_stranger_among_a_persons_tracks_is_asked_about_with_the_right_person_first(finished_run):
    stranger, ivo = tracks_named(finished_run, "Otto")[0], tracks_named(finished_run, "Ivo")[0]
    result = with_fault(finished_run, [stranger], finished_run.cast.labels[ivo], "Ivo")
    question = Queue(result).next_question()
    assert [(subject.track, subject.row) for subject in question.subjects] == [(stranger, None)]
    assert (answers(question)["y"].label, answers(question)["1"].label) == ("Ivo", "Otto")


def test_people_who_share_the_picture_are_not_offered_as_each_other(finished_run):
    question = Queue(finished_run).next_question()
    extra = finished_run.people.ids[question.subjects[0].row]
    offered = [answer.label for answer in question.answers if answer.row is not None]
    assert not any(finished_run.find(extra, name) for name in offered)


def test_a_candidate_name_is_one_key(finished_run):
    extra = int(tracks_named(finished_run, "")[0])
    result = replace(
        finished_run, cast=replace(finished_run.cast, candidates=(Candidate(extra, "Cy", 0.4, ()),))
    )
    edit = answers(Queue(result).next_question())["1"].edit
    assert (edit.action, edit.name) == ("name", "Cy")


def test_a_doubtful_detection_is_first_asked_about_as_a_face(finished_run, monkeypatch):
    track = tracks_named(finished_run, "Otto")[0]
    is_face = np.where(np.arange(len(finished_run.tracks)) == track, 0.3, 1)
    monkeypatch.setattr("facemil.review.likeness.face_probability", lambda tracks: is_face)
    queue = Queue(with_fault(finished_run, [track], -1, ""))
    question = queue.next_question()
    assert (question.kind, answers(question)["n"].edit) == ("face", Edit("ignore track", [track]))
    after_yes = queue.next_question({answers(question)["y"].mark})
    assert (after_yes.kind, after_yes.subjects) == ("who", question.subjects)


def test_more_than_one_person_leads_to_each_of_the_tracks(finished_run):
    queue = Queue(finished_run)
    marks, asked = {answers(queue.next_question())["m"].mark}, []
    while question := queue.next_question(marks):
        asked.append(question.subjects[0].track)
        marks.add(answers(question)["s"].mark)
    assert set(tracks_named(finished_run, "")) <= set(asked)


@pytest.mark.parametrize("seed", range(3))
def test_any_answers_are_valid_edits_and_no_question_comes_twice(run_folder, seed):
    editor, random = Editor(run_folder), np.random.default_rng(seed)
    for track in random.choice(len(editor.result.tracks), 3, replace=False).tolist():
        editor.apply("split", [track])
    queue, marks, asked = Queue(editor.result), set(), []
    while question := queue.next_question(marks):
        people = queue.result.people
        shown = [
            each.track if each.row is None else tuple(people.tracks_of(each.row))
            for each in question.subjects
        ]
        assert (question.kind, shown) not in asked
        asked.append((question.kind, shown))
        answer = question.answers[random.integers(len(question.answers))]
        if answer.edit:
            editor.apply(
                *(answer.edit._replace(name=f"Name {len(asked)}") if answer.needs_name else answer.edit)
            )
            queue = queue.after(editor.result)
        marks.add(answer.mark)
    assert asked


@pytest.mark.parametrize("faces", [{"e": "unreadable"}, {"e": []}, {"e": [(0, 1, -1, "")]}])
def test_a_run_that_found_nobody(faces):
    queue = Queue(make_result(faces))
    assert (queue.next_question() is None) == (queue.progress == 1)


def test_comparing_only_those_who_changed_gives_what_comparing_everybody_does(run_folder):
    editor = Editor(run_folder)
    queue = Queue(editor.result)
    for edit in [
        Edit("split", [0, 1]),
        Edit("ignore track", [2]),
        Edit("merge", [3, 9]),
        Edit("move", [2, 5], "Zed"),
    ]:
        assert queue.next_question()
        editor.apply(*edit)
        queue, afresh = queue.after(editor.result), Queue(editor.result)
        assert queue.doubt == pytest.approx(afresh.doubt, abs=1e-4)
        assert queue.similar_people(np.array([7])) == afresh.similar_people(np.array([7]))
