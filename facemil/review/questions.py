"""The queue of questions: what to ask the user next, and the edit that each answer makes.

Three things can be open. Each has a stake: the screen time that its answer is expected to put right.

- A person whom the user has not yet checked: their seconds, times the chance that their name is wrong.
- A track: its seconds, times the chance that it is not its person's.
- A pair of people: the smaller one's seconds, times the chance that they are one person.

Seconds count only as far as they are likely to show a face, and one that the user can tell. The question
with the highest stake is asked. The queue keeps no memory: an answer is an edit, and the edits in a `Result`
say what is settled.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import merge
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import sigmoid
from facemil.cast.clustering import PARAMS as CLUSTERING
from facemil.result import Result
from facemil.review.likeness import Likeness


@dataclass(frozen=True)
class QueueParams:
    """What is asked. `python -m benchmarks.answers` measures the effect of these."""

    min_stake_seconds: float = 0.05  # about one frame: nothing smaller is worth a question
    likely_same: float = 0.9  # the chance above which an unnamed person is offered as another, yes or no
    doubtful_face: float = 0.5  # the chance of a face under which "Is this a face?" comes first
    min_shared_seconds: float = 0.3  # on screen at once, to be two people. Less may be one face found again
    suggestions: int = 4  # people and names offered as answers to "Who is this?"
    min_suggested: float = 0.002  # the chance under which a person is not offered
    max_compared: int = 300  # pairs have one of this many leading people, which bounds the time to answer


PARAMS = QueueParams()


class Edit(NamedTuple):
    """The arguments of `Editor.apply`."""

    action: str
    tracks: list[int]
    name: str = ""
    other: int | None = None


class Subject(NamedTuple):
    """What a question is about: one track, or the whole person that it stands for."""

    id: str  # the same after other edits
    track: int
    row: int | None  # of the person; None for the track alone


class Answer(NamedTuple):
    """One answer, and its key. It makes an `edit`, or else leaves a `mark` for `Queue.next_question`."""

    key: str
    label: str
    edit: Edit | None = None
    mark: str = ""
    needs_name: bool = False  # the user types the edit's name
    row: int | None = None  # the person that it offers


class Question(NamedTuple):
    kind: Literal["who", "same", "face"]
    title: str
    seconds: float  # at stake
    subjects: list[Subject]
    answers: list[Answer]


class Queue:
    """The open questions about one `result`. Each figure is worked out when it is first needed."""

    def __init__(self, result: Result, earlier: Likeness | None = None) -> None:
        self.result = result
        self._earlier = earlier  # of the same tracks

    def after(self, result: Result) -> "Queue":
        """Return the queue of a later `result`. With the same tracks, it reuses this one's comparisons."""
        latest = vars(self).get("_likeness", self._earlier)
        return Queue(result, latest if result.tracks is self.result.tracks else None)

    def next_question(self, marks: Collection[str] = ()) -> Question | None:
        """Return the question with the highest stake, or None if none is left.

        `marks` are those of the earlier answers that made no edit, such as "Skip".
        """
        if not len(self.result.tracks):
            return None
        kinds = self._person_questions(marks), self._track_questions(marks), self._pair_questions(marks)
        return next(merge(*kinds, key=lambda question: -question.seconds), None)

    @property
    def progress(self) -> float:
        """The share of all the tracks' time that has a name, or whose person the user has seen."""
        result = self.result
        is_done = np.append(self._is_checked | (result.people.names != ""), False)[result.people.of_track]
        is_done |= result.is_ignored | result.is_confirmed
        total = result.tracks.seconds.sum()
        return float(result.tracks.seconds[is_done].sum() / total) if total else 1.0

    # The chances

    @cached_property
    def _likeness(self) -> Likeness:
        if self._earlier is None:
            return Likeness.of(self.result.tracks, self.result.people)
        return self._earlier.regrouped(self.result.people)

    @cached_property
    def _track_seconds(self) -> NDArray:
        """(tracks,): the seconds for which each is expected to show a face that can be told."""
        return self.result.tracks.seconds * self._likeness.is_face * self._likeness.reliability

    @cached_property
    def _person_seconds(self) -> NDArray:
        """(people,): likewise."""
        people = self.result.people
        return np.bincount(people.of_track, self._track_seconds, len(people) + 1)[:-1]

    @cached_property
    def doubt(self) -> NDArray:
        """(tracks,): the chance that each track is not its person's. 1 if it is unidentified."""
        result, rows = self.result, self.result.people.of_track
        doubt = 1 - sigmoid(CLUSTERING.member_log_odds + self._likeness.with_own_person)
        doubt[np.bincount(rows)[rows] == 1] = 0  # the question about its person covers it
        doubt[rows == result.people.nobody] = 1
        doubt[result.is_confirmed | result.is_ignored] = 0
        return doubt

    def similar_people(self, tracks: NDArray) -> list[int]:
        """Return the rows of the other people whom some `tracks` may show, the likeliest first.

        The tracks are one track, or all of one person's. Nobody who is on screen with them is listed.
        """
        chance = np.append(sigmoid(self._likeness.with_each_person(tracks)), 0)
        chance[self._rows_in_view(tracks)] = 0
        ranking = np.argsort(-chance, kind="stable")
        return ranking[chance[ranking] >= PARAMS.min_suggested].tolist()

    def _rows_in_view(self, tracks: NDArray) -> NDArray:
        """The person of these tracks, and those who share the picture with them."""
        everyone, rows = self.result.tracks, self.result.people.of_track
        track = tracks[0]
        if len(tracks) > 1:
            pairs = self._co_occurring
            return np.append(pairs[(pairs == rows[track]).any(axis=1)], rows[track])
        shared = np.minimum(everyone.end, everyone.end[track]) - np.maximum(
            everyone.start, everyone.start[track]
        )
        is_in_view = (everyone.episode == everyone.episode[track]) & (shared > PARAMS.min_shared_seconds)
        return np.append(rows[is_in_view], rows[track])

    @cached_property
    def _co_occurring(self) -> NDArray:
        """(pairs, 2): the rows of people who are on screen at once."""
        together = self.result.time_together
        return np.column_stack([together.row, together.other])[together.seconds > PARAMS.min_shared_seconds]

    @cached_property
    def _is_checked(self) -> NDArray:
        """(people,): whether the user has given or accepted each one's name, or confirmed them whole."""
        people = self.result.people
        tracks = np.bincount(people.of_track, minlength=len(people) + 1)[:-1]
        confirmed = np.bincount(people.of_track, self.result.is_confirmed, len(people) + 1)[:-1]
        return np.where(people.names != "", confirmed > 0, confirmed == tracks)

    @cached_property
    def _pair_chance(self) -> NDArray:
        """(people, leading people): the chance that two are one person. 0 unless the lead is the larger."""
        result, people = self.result, self.result.people
        rows = np.arange(len(people))
        leads = rows[: PARAMS.max_compared]
        chance = sigmoid(self._likeness.people[rows].log_odds(self._likeness.people[leads]))
        chance[rows[:, None] <= leads] = 0

        named_by_user = self._is_checked & (people.names != "")
        chance[np.ix_(named_by_user, named_by_user[leads])] = 0
        said_apart = people.of_track[np.reshape(result.different, (-1, 2)).astype(int)]
        lead, row = np.sort(np.vstack([said_apart, self._co_occurring])).T
        is_compared = (lead < len(leads)) & (row < len(people))
        chance[row[is_compared], lead[is_compared]] = 0
        return chance

    # The questions of each kind, by falling stake

    def _person_questions(self, marks: Collection[str]) -> Iterator[Question]:
        result, people = self.result, self.result.people
        chance_wrong = np.where(people.names == "", 1, 1 - result.cast_table["confidence"])
        stakes = self._person_seconds * chance_wrong * ~self._is_checked
        for row, stake in _by_falling_stake(stakes):
            subject = self._person(row)
            if f"skip {subject.id}" in marks or f"mixed {subject.id}" in marks:
                continue
            likeliest = int(self._pair_chance[row].argmax())
            if not people.names[row] and self._pair_chance[row, likeliest] >= PARAMS.likely_same:
                yield self._same_question(subject, self._person(likeliest), stake)
            else:
                yield self._face_or_who_question(subject, people.tracks_of(row), stake, marks)

    def _track_questions(self, marks: Collection[str]) -> Iterator[Question]:
        result = self.result
        mixed = [row for row in range(len(result.people)) if f"mixed {self._person_id(row)}" in marks]
        is_in_mixed = np.isin(result.people.of_track, mixed) & ~result.is_confirmed
        for track, stake in _by_falling_stake(self._track_seconds * np.where(is_in_mixed, 1, self.doubt)):
            subject = Subject(f"track {track}", track, None)
            if f"skip {subject.id}" not in marks:
                yield self._face_or_who_question(subject, np.array([track]), stake, marks)

    def _pair_questions(self, marks: Collection[str]) -> Iterator[Question]:
        stakes = self._pair_chance * self._person_seconds[:, None]
        for index, stake in _by_falling_stake(stakes.ravel()):
            smaller, larger = map(self._person, divmod(index, stakes.shape[1]))
            is_mixed = any(f"mixed {subject.id}" in marks for subject in (smaller, larger))
            if not is_mixed and f"skip {smaller.id}" not in marks:
                yield self._same_question(smaller, larger, stake)

    # One question and its answers

    def _person(self, row: int) -> Subject:
        return Subject(self._person_id(row), int(self.result.best_tracks[row]), row)

    def _person_id(self, row: int) -> str:
        return f"person {self.result.people.key(row)}"

    def _face_or_who_question(
        self, subject: Subject, tracks: NDArray, stake: float, marks: Collection[str]
    ) -> Question:
        is_doubtful = self._likeness.is_face[tracks].max() < PARAMS.doubtful_face
        if is_doubtful and f"face {subject.id}" not in marks:
            return _face_question(subject, stake)
        return self._who_question(subject, tracks, stake)

    def _who_question(self, subject: Subject, tracks: NDArray, stake: float) -> Question:
        people, track = self.result.people, subject.track
        own_row = int(people.of_track[track])
        is_person = subject.row is not None
        has_name = own_row != people.nobody and people.names[own_row] != ""
        keep = Edit("confirm track", [track])

        answers = []
        if has_name or (not is_person and own_row != people.nobody):
            answers.append(Answer("y", people.label(own_row), keep, row=own_row))
        suggestions = islice(self._suggestions(subject, tracks), PARAMS.suggestions)
        answers += [answer._replace(key=str(number)) for number, answer in enumerate(suggestions, 1)]
        typed = Edit("name" if is_person else "move", [track])
        answers.append(Answer("n", "Type a name", typed, needs_name=True))
        no_name = Edit("confirm", [track]) if is_person and not has_name else Edit("split", tracks.tolist())
        answers.append(Answer("e", "An extra, with no name", no_name))
        if len(tracks) > 1:
            answers.append(Answer("m", "More than one person", mark=f"mixed {subject.id}"))
        answers += [Answer("x", "Not a face", _ignore(subject)), _skip(subject)]
        return Question("who", "Who is this?", stake, [subject], answers)

    def _suggestions(self, subject: Subject, tracks: NDArray) -> Iterator[Answer]:
        """Answers with no key yet: the names that the dialogue hints at, and then the most similar people."""
        track = subject.track
        if subject.row is not None:
            for candidate in self.result.candidates.get(subject.row, [])[: PARAMS.suggestions // 2]:
                yield Answer("", candidate.name, Edit("name", [track], candidate.name))
        for row in self.similar_people(tracks):
            other = self._person(row).track
            edit = Edit("move", [track], other=other) if subject.row is None else self._merge(track, other)
            yield Answer("", self.result.people.label(row), edit, row=row)

    def _same_question(self, smaller: Subject, larger: Subject, stake: float) -> Question:
        answers = [
            Answer("y", "Yes, one person", self._merge(smaller.track, larger.track)),
            Answer("n", "No, two people", Edit("split", [smaller.track], other=larger.track)),
            _skip(smaller),
        ]
        return Question("same", "Are these two one person?", stake, [smaller, larger], answers)

    def _merge(self, track: int, target: int) -> Edit:
        """A merge keeps the first name among its tracks, which should be the target's."""
        return Edit("merge", [target, track] if self.result.cast.names[track] else [track, target])


def _face_question(subject: Subject, stake: float) -> Question:
    """After a yes, "Who is this?" follows."""
    answers = [
        Answer("y", "Yes, a face", mark=f"face {subject.id}"),
        Answer("n", "No, ignore it", _ignore(subject)),
        _skip(subject),
    ]
    return Question("face", "Is this a face?", stake, [subject], answers)


def _skip(subject: Subject) -> Answer:
    return Answer("s", "Skip", mark=f"skip {subject.id}")


def _ignore(subject: Subject) -> Edit:
    return Edit("ignore track" if subject.row is None else "ignore", [subject.track])


def _by_falling_stake(stakes: NDArray) -> Iterator[tuple[int, float]]:
    worth_asking = np.flatnonzero(stakes >= PARAMS.min_stake_seconds)
    for index in worth_asking[np.argsort(-stakes[worth_asking], kind="stable")]:
        yield int(index), float(stakes[index])
