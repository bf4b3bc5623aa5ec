"""Corrections as edits: each is applied to the proposed cast once, in order, and changes nobody else.

Here a track is a remembered one (remembered.py), so the cast covers the episodes that a run leaves out.
An action has a method of its name in `EditedCast`. The first time that a row is applied, what it meant is
kept as a `Decision`: which faces it points at, and which id a new person got. Later it means the same.

An edit also pins the people that it speaks of. carry_over.py lets no later run regroup a pinned person.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, unit
from facemil.corpus.corrections.file import Correction, keys_of
from facemil.corpus.corrections.places import NotFound, Places
from facemil.corpus.remembered import RememberedTracks

NOBODY = -1
SPLIT_PASSES = 5  # of two-means, when a person is split in two


@dataclass
class Decision:
    """What a row meant when it was first applied."""

    videos: tuple[str, ...] = ()  # the fingerprint that each of its episode ids stood for
    tracks: tuple[int, ...] = ()  # one for each of its spots; none until its faces are found
    seen: int = 0  # how many tracks there were. The user never saw the later ones
    new_person: int = NOBODY  # the id of the person that it made
    survivor: int = NOBODY  # the id that was kept, of two people that it joined
    namesake: int = NOBODY  # a track of the person to whom the machine had given its name
    whole_person: bool = False  # a `name track` row named the track's whole person
    confirmed_name: str = ""  # the machine's name for the person that it confirmed
    leaving: tuple[int, ...] = ()  # the tracks that a split gave to the new person
    in_proposal: bool = False  # it came with a format-1 store, whose cast has it built in
    overruled: bool = False  # it came with such a store, where later rows had overruled it


class EditedCast:
    """The proposed cast with some corrections applied. Each array has a value for each remembered track."""

    def __init__(self, remembered: RememberedTracks) -> None:
        self.remembered = remembered
        self.corrections: tuple[Correction, ...] = ()
        self.decisions: dict[str, Decision] = {}  # by the key of each correction
        self.notes: list[str] = []  # on the corrections that could not be applied, or whose track is gone

        self.person = remembered.person.copy()
        self.proposed_name = remembered.name.copy()  # an index into remembered.names
        self.is_ignored_track = np.zeros(len(remembered), bool)
        self.is_confirmed = np.zeros(len(remembered), bool)  # an edit speaks of this very track
        self.given_names: dict[int, str] = {}  # by person. They outrank the proposed names
        self.ignored_people: set[int] = set()
        self.pinned_people: dict[int, int] = {}  # each with `seen` of the last edit about them
        self.different: list[tuple[int, int]] = []  # tracks that a split says are two people

    @property
    def next_person(self) -> int:
        """The lowest id that neither the machine nor an edit has ever used."""
        return self.remembered.next_person

    def with_corrections(
        self, corrections: Sequence[Correction], decisions: Mapping[str, Decision], places: Places
    ) -> "EditedCast":
        """The proposed cast with `corrections` applied. This object is not changed.

        `decisions` holds those made earlier. If the corrections only add to ours, only the new are applied.
        """
        done, keys = len(self.corrections), keys_of(corrections)
        if tuple(corrections[:done]) == self.corrections:
            edited = self._copy()
        else:
            edited, done = EditedCast(self.remembered), 0
            decisions = {**self._decisions_for_retyped(corrections, keys), **decisions}
        for correction, key in zip(corrections[done:], keys[done:], strict=True):
            decision = replace(decisions[key]) if key in decisions else Decision()
            edited.decisions[key] = decision
            try:
                edited._apply(correction, decision, places)
            except NotFound as reason:
                edited.notes.append(f"{correction.where} ({correction.action}) was not applied: {reason}")
        edited.corrections = tuple(corrections)
        return edited

    def ignored(self) -> NDArray:
        """A mask of the tracks that count nowhere."""
        return self.is_ignored_track | np.isin(self.person, list(self.ignored_people))

    def pinned(self) -> NDArray:
        """A mask of the tracks whose proposed person must never change."""
        seen = np.zeros(self.next_person + 1, np.int64)  # the last is for nobody
        seen[list(self.pinned_people)] = list(self.pinned_people.values())
        pinned = np.arange(len(self.person)) < seen[self.person]
        pinned[self.pointed_at()] = True
        return pinned

    def pointed_at(self) -> list[int]:
        """The tracks by which the corrections find their people."""
        tracks = [track for each in self.decisions.values() for track in (*each.tracks, each.namesake)]
        return [track for track in tracks if track != NOBODY]

    def held_names(self) -> dict[int, str]:
        """`given_names`, without the people who have no track left."""
        has_tracks = np.zeros(self.next_person + 1, bool)  # the last is for nobody
        has_tracks[self.person[~self.is_ignored_track]] = True
        return {person: name for person, name in self.given_names.items() if has_tracks[person]}

    def names(self) -> NDArray:
        """(tracks,) object: each one's name, or "". A name that the user gave is nobody else's."""
        given = self.held_names()
        taken = set(given.values())
        texts = ["" if name in taken else name for name in self.remembered.names]
        number_of_person = np.zeros(self.next_person + 1, np.int64)  # the last is for nobody
        number_of_person[list(given)] = len(texts) + np.arange(len(given))
        numbers = np.where(number_of_person[self.person], number_of_person[self.person], self.proposed_name)
        numbers[self.ignored()] = 0
        return np.array([*texts, *given.values()], object)[numbers]

    def _decisions_for_retyped(
        self, corrections: Sequence[Correction], keys: list[str]
    ) -> dict[str, Decision]:
        """A row whose name was retyped keeps its faces and its person, even in an absent episode."""
        present = set(keys)
        old_rows = zip(self.corrections, keys_of(self.corrections), strict=True)
        gone = {row.target: self.decisions[key] for row, key in old_rows if key not in present}
        return {
            key: Decision(old.videos, old.tracks, new_person=old.new_person)
            for row, key in zip(corrections, keys, strict=True)
            if key not in self.decisions and (old := gone.pop(row.target, None))
        }

    def _apply(self, correction: Correction, decision: Decision, places: Places) -> None:
        if decision.overruled:
            return
        if not decision.videos:
            decision.videos = places.videos_of(correction)
        if correction.action == "skip":
            places.skipped_episodes(correction, decision.videos)  # only to report a row that matches nothing
            return
        if not decision.tracks:
            decision.tracks = places.remembered_of(correction, decision.videos)
        if not decision.seen:
            self._decide(correction, decision)
        match correction.action, decision.tracks:
            case "name", (track,):
                self._name(track, correction.name, decision)
            case "name track", (track,) if decision.whole_person:
                self._name(track, correction.name, decision)
            case "name track" | "move", (track,):
                self._move_to_name(track, correction.name, decision)
            case "move", (track, other):
                self._move(track, other, decision)
            case "merge", (track, other):
                self._merge(track, other, decision)
            case "split", (track,):
                self._split_track(track, decision)
            case "split", (track, other):
                self._split(track, other, decision, places.embeddings)
            case "ignore", (track,):
                self._ignore(track, decision)
            case "ignore track", (track,):
                self.is_ignored_track[track] = self.is_confirmed[track] = True
            case "confirm", (track,):
                self._confirm(track, decision)
            case "confirm track", (track,):
                self._confirm_track(track, decision)
        if _is_about_one_track(correction, decision):  # a row about a person shows in their other tracks
            reason = places.why_gone(correction.spots[0], decision.videos[0], decision.tracks[0])
            if reason:
                self.notes.append(f"{correction.where} ({correction.action}) still holds, but {reason}")

    def _decide(self, correction: Correction, decision: Decision) -> None:
        """Settle what a new row means, wherever that depends on the machine's names."""
        track = decision.tracks[0]
        decision.seen = len(self.person)
        if correction.action == "name track":
            has_other_name = self._name_of(track) not in ("", correction.name)
            is_ignored = self.is_ignored_track[track] or self.person[track] in self.ignored_people
            decision.whole_person = not is_ignored and (not has_other_name or self._is_alone(track))
        if correction.action.startswith("confirm") and self.person[track] not in self.given_names:
            decision.confirmed_name = self._name_of(track)
        if correction.name and self._holder(correction.name) == NOBODY:
            decision.namesake = self._proposed_bearer(correction.name, track)

    # The actions.

    def _name(self, track: int, name: str, decision: Decision) -> None:
        """Faces with one name are one person, so the person joins anyone who has the name already."""
        namesake = self._namesake(name, decision)
        person = self._person_of(track, decision)
        if namesake != NOBODY:
            person = self._join(namesake, person, decision)
        self._give_name(person, name)
        self.is_confirmed[track] = True

    def _move_to_name(self, track: int, name: str, decision: Decision) -> None:
        person = self._namesake(name, decision)
        if person == NOBODY:
            person = self._new_person(decision)
        self._give_name(person, name)
        self._put(track, person, decision)

    def _move(self, track: int, other: int, decision: Decision) -> None:
        self._put(track, self._person_of(other, decision), decision)
        self.proposed_name[track] = self.proposed_name[other]

    def _merge(self, track: int, other: int, decision: Decision) -> None:
        """They get the first of their proposed names, starting with those of these tracks."""
        first, second = self._person_of(track, decision), self._person_of(other, decision)
        members = np.concatenate(
            [[track, other], *(np.flatnonzero(self.person == id) for id in (first, second))]
        )
        names = self.proposed_name[members]
        self.proposed_name[members] = names[np.argmax(names != 0)]
        self._join(first, second, decision)
        self.is_confirmed[track] = True

    def _split_track(self, track: int, decision: Decision) -> None:
        self.is_confirmed[track] = True
        if decision.new_person != NOBODY or not self._is_alone(track):
            self._put(track, self._new_person(decision), decision)
            self._take_proposed_name(track, decision.new_person)

    def _split(
        self, track: int, other: int, decision: Decision, embeddings: Callable[[NDArray], NDArray]
    ) -> None:
        """The side with more screen time keeps the id and the name."""
        self.different.append((track, other))
        person = int(self.person[track])
        if person == self.person[other] != NOBODY:
            members = np.flatnonzero(self.person == person)
            if not decision.leaving:
                with_other = _closer_to_second(embeddings(members), *np.searchsorted(members, [track, other]))
                seconds = np.bincount(with_other, self.remembered.seconds[members])
                smaller_side = with_other if seconds[1] <= seconds[0] else ~with_other
                decision.leaving = tuple(members[smaller_side].tolist())
            leaving = np.intersect1d(members, decision.leaving)
            self.person[leaving] = self._new_person(decision)
            self._take_proposed_name(leaving, decision.new_person)
        for each in (track, other):
            if self.person[each] != NOBODY:
                self._pin(int(self.person[each]), decision)

    def _ignore(self, track: int, decision: Decision) -> None:
        person = self._person_of(track, decision)
        self.ignored_people.add(person)
        self.given_names.pop(person, None)

    def _confirm(self, track: int, decision: Decision) -> None:
        person = self._person_of(track, decision)
        self.is_confirmed[: decision.seen] |= self.person[: decision.seen] == person
        self._keep_name(person, decision)

    def _confirm_track(self, track: int, decision: Decision) -> None:
        if self.person[track] in self.ignored_people:
            self._split_track(track, decision)
        self._keep_name(self._person_of(track, decision), decision)
        self.is_confirmed[track] = True

    # Steps that the actions share.

    def _person_of(self, track: int, decision: Decision) -> int:
        """Pin the track's person, and stop ignoring them. A track that is nobody's becomes a new person."""
        if self.person[track] == NOBODY:
            self.person[track] = self._new_person(decision)
        person = int(self.person[track])
        self.is_ignored_track[track] = False
        self.ignored_people.discard(person)
        self._pin(person, decision)
        return person

    def _new_person(self, decision: Decision) -> int:
        if decision.new_person == NOBODY:
            decision.new_person = self.next_person
        if decision.new_person >= self.next_person:
            self.remembered = replace(self.remembered, next_person=decision.new_person + 1)
        return decision.new_person

    def _put(self, track: int, person: int, decision: Decision) -> None:
        self.person[track] = person
        self.is_ignored_track[track] = False
        self.is_confirmed[track] = True
        self._pin(person, decision)

    def _join(self, first: int, second: int, decision: Decision) -> int:
        """Make two people one, and return the id: that of the one with more screen time."""
        if first == second:
            return first
        if decision.survivor not in (first, second):
            decision.survivor = max(
                first, second, key=lambda id: self.remembered.seconds[self.person == id].sum()
            )
        survivor = decision.survivor
        absorbed = second if survivor == first else first
        self.person[self.person == absorbed] = survivor
        names = [self.given_names.pop(person) for person in (first, second) if person in self.given_names]
        if names:
            self.given_names[survivor] = names[0]
        self._pin(survivor, decision)
        return survivor

    def _pin(self, person: int, decision: Decision) -> None:
        self.pinned_people[person] = max(self.pinned_people.get(person, 0), decision.seen)

    def _take_proposed_name(self, tracks: int | NDArray, new_person: int) -> None:
        """A new person has no name, until a later run finds one for them."""
        name = self.remembered.name_of_person.get(new_person, "")
        self.proposed_name[tracks] = self.remembered.names.index(name)

    def _give_name(self, person: int, name: str) -> None:
        """Someone with no track left may still have the name. They lose it."""
        self.given_names = {other: given for other, given in self.given_names.items() if given != name}
        self.given_names[person] = name

    def _keep_name(self, person: int, decision: Decision) -> None:
        name = decision.confirmed_name
        if name and person not in self.given_names and self._holder(name) == NOBODY:
            self._give_name(person, name)

    def _is_alone(self, track: int) -> bool:
        return bool(self.person[track] == NOBODY or (self.person == self.person[track]).sum() == 1)

    def _name_of(self, track: int) -> str:
        proposed = self.remembered.names[self.proposed_name[track]]
        is_taken = self._holder(proposed) != NOBODY
        return self.given_names.get(int(self.person[track]), "" if is_taken else proposed)

    def _holder(self, name: str) -> int:
        """The person who has this name in `held_names`, or NOBODY."""
        for person, given in self.given_names.items():
            if given == name and ((self.person == person) & ~self.is_ignored_track).any():
                return person
        return NOBODY

    def _namesake(self, name: str, decision: Decision) -> int:
        """The person who has this name, from the user or from the machine, or NOBODY."""
        holder = self._holder(name)
        if holder != NOBODY or decision.namesake == NOBODY:
            return holder
        person = int(self.person[decision.namesake])
        return NOBODY if person in self.given_names or person in self.ignored_people else person

    def _proposed_bearer(self, name: str, track: int) -> int:
        """A track that the machine has given this name, or NOBODY. That is `track` itself, if it can be."""
        if name not in self.remembered.names:
            return NOBODY
        has_name = self.proposed_name == self.remembered.names.index(name)
        bearers = np.flatnonzero(has_name & ~self.ignored() & ~np.isin(self.person, list(self.given_names)))
        if track in bearers:
            return track
        return int(bearers[np.argmax(self.remembered.seconds[bearers])]) if len(bearers) else NOBODY

    def _copy(self) -> "EditedCast":
        """A copy with its own arrays, lists and dicts."""
        edited = copy.copy(self)
        vars(edited).update(
            {name: copy.copy(value) for name, value in vars(self).items() if name != "remembered"}
        )
        return edited


def _is_about_one_track(correction: Correction, decision: Decision) -> bool:
    match correction.action:
        case "name track":
            return not decision.whole_person
        case "split":
            return len(decision.tracks) == 1
    return correction.action in ("move", "ignore track", "confirm track")


def _closer_to_second(embeddings: NDArray, first: int, second: int) -> NDArray:
    """A mask of the rows that go with row `second` and not with row `first`: two-means from those two."""
    centres = embeddings[[first, second]]
    for _ in range(SPLIT_PASSES):
        with_second = embeddings @ (centres[1] - centres[0]) > 0
        with_second[[first, second]] = False, True
        centres = unit(group_sums(embeddings, with_second.astype(int), 2))
    return with_second
