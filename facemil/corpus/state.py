"""A folder's contents in memory: how they are read, how the cast is proposed again, and how they are saved.

    footage -> less skips -> the method's proposal -> carry_over.py -> corrections/apply.py -> Result

A correction changes only the last step. A run, or a change to the skips, goes through them all.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Candidate, Cast, Hints
from facemil.corpus import migration
from facemil.corpus.carry_over import carry_over
from facemil.corpus.corrections.apply import NOBODY, Decision, EditedCast
from facemil.corpus.corrections.file import Correction, keys_of
from facemil.corpus.corrections.places import NotFound, Places
from facemil.corpus.episodes import all_tracks, leave_out, load_episodes, videos_with_tracks
from facemil.corpus.folder import FORMAT, JOURNAL, LATEST, STORE, Change, digest, read_index
from facemil.corpus.gallery import faces_of_people, recognise
from facemil.corpus.latest import (
    PEOPLE,
    People,
    Proposal,
    Run,
    people_from,
    people_record,
    run_from,
    run_record,
)
from facemil.corpus.remembered import RememberedTracks, Skips, Video
from facemil.corpus.store import load_record
from facemil.dialogue.lines import join_notes
from facemil.errors import StoreError
from facemil.export import write_outputs
from facemil.result import Episode, Result
from facemil.tracks import Tracks

if TYPE_CHECKING:
    from facemil.method import Method

log = logging.getLogger(__name__)

MADE_FROM_TABLES = ("exports/", "evaluation/")
MAX_NAMES_LISTED = 10


class Corpus:
    """A run's episodes with their footage, less the time that is skipped."""

    def __init__(self, run: Run, episodes: Sequence[Episode], remembered: RememberedTracks) -> None:
        self.episodes = tuple(episodes)
        self.places = Places(episodes, run.videos, remembered)
        self.videos = _videos_of(run, remembered)

    @cached_property
    def tracks(self) -> Tracks:
        return all_tracks(self.episodes)

    def add_notes(self, notes: Mapping[str, str]) -> None:
        """Add what the method said of some episodes to their messages."""
        self.episodes = tuple(
            replace(episode, message=join_notes(episode.message, notes.get(episode.id, "")))
            for episode in self.episodes
        )

    @property
    def skips(self) -> dict[str, Skips]:
        return {video.episode: video.skips for video in self.videos if video.skips}


@dataclass(frozen=True, eq=False)
class State:
    """All that a folder holds at one moment. A change gives a new state, with a higher `revision`."""

    out: Path
    revision: int
    run: Run
    corpus: Corpus
    proposal: Proposal
    cast: EditedCast

    @cached_property
    def result(self) -> Result:
        cast, places = self.cast, self.corpus.places
        present = places.remembered_of_track
        is_ignored = cast.ignored()[present]
        is_confirmed = cast.is_confirmed[present]
        labels = np.where(is_ignored, NOBODY, cast.person[present]).astype(np.int64)
        confidence = np.where(is_confirmed, 1, cast.remembered.confidence[present]) * ~is_ignored
        candidates = [
            each._replace(track=int(places.track_of_remembered[each.track]))
            for each in self.proposal.candidates
        ]
        different = places.track_of_remembered[np.array(cast.different, np.int64).reshape(-1, 2)]

        return Result(
            self.corpus.episodes,
            self.corpus.tracks,
            Cast(
                labels,
                self._names[present],
                confidence.astype(np.float32),
                self.proposal.speakers,
                tuple(candidates),
                self.proposal.notes,
            ),
            (*self.run.notes, *self.notes_on_corrections),
            self.out,
            corrections=tuple(correction.cells for correction in cast.corrections),
            ignored=np.flatnonzero(is_ignored),
            confirmed=np.flatnonzero(is_confirmed),
            different=different[(different >= 0).all(axis=1)],
        )

    @cached_property
    def notes_on_corrections(self) -> list[str]:
        """The rows that were not applied, and the user's names that this run's tables do not show."""
        shown = self._names[self.corpus.places.remembered_of_track]
        kept = set(self.cast.given_names.values()) & set(self._names.tolist())
        if absent := kept - set(shown.tolist()):
            return [
                *self.cast.notes,
                f"no track of this run has these names, which the folder keeps: {_listed(absent)}",
            ]
        return self.cast.notes

    @cached_property
    def _names(self) -> NDArray:
        return self.cast.names()

    def with_corrections(
        self, corrections: Sequence[Correction], new_decisions: Mapping[str, Decision] | None = None
    ) -> "State":
        """The same proposed cast, with these corrections in place of the present ones."""
        decisions = {**self.cast.decisions, **(new_decisions or {})}
        cast = self.cast.with_corrections(corrections, decisions, self.corpus.places)
        proposal = self.proposal
        if decisions.keys() - cast.decisions.keys():  # people may be free again, so a run must look afresh
            proposal = proposal._replace(digest="")
        return replace(self, revision=self.revision + 1, proposal=proposal, cast=cast)

    def needs_proposal(self, earlier: "State") -> bool:
        """Whether the corrections have changed since `earlier` in a way that no edit can follow."""
        removed = earlier.cast.decisions.keys() - self.cast.decisions.keys()
        if any(earlier.cast.decisions[key].in_proposal for key in removed):
            return True
        return _skips(self.cast.corrections, self.cast.decisions, self.corpus.places) != self.corpus.skips

    def with_proposal(
        self, run: Run, corrections: Sequence[Correction], method: "Method", cores: int | None
    ) -> "State":
        """Propose a cast for `run`, carry this folder's people over to it, and apply the corrections."""
        decisions = self.cast.decisions
        whole = load_episodes(self.out / STORE, run.episodes)
        skips = _skips(corrections, decisions, Places(whole, run.videos))
        episodes = [leave_out(episode, skips.get(episode.id, ())) for episode in whole]
        found = videos_with_tracks(run, episodes, skips)
        remembered = self.cast.remembered.with_videos(found, self.cast.pointed_at())
        corpus = Corpus(run, episodes, remembered)
        # With no places, a row that has not found its faces yet waits for the new cast.
        before = EditedCast(remembered).with_corrections(corrections, decisions, Places())

        dialogues = {episode.id: episode.dialogue for episode in episodes if episode.dialogue is not None}
        hints = Hints(gallery=run.gallery)
        names: dict[str, Any] = {"characters": run.characters, "aliases": run.aliases}
        given = {option: value for option, value in names.items() if value}
        answer = method.identify(
            corpus.tracks, dialogues, threshold=run.threshold, hints=hints, n_threads=cores, **given
        )
        corpus.add_notes(answer.notes)

        proposal = _proposal(answer, corpus)
        if proposal.digest != self.proposal.digest:
            lasting_names = _names_from_dialogue_left_out(remembered, corpus) - self.run.gallery.keys()
            remembered = carry_over(
                before, answer, corpus.places, lasting_names, self._recognised(answer, before, corpus)
            )
        cast = EditedCast(remembered).with_corrections(corrections, decisions, corpus.places)
        present = corpus.places.remembered_of_track
        if lost := {*before.names()[present].tolist()} - {"", *cast.names()[present].tolist()}:
            log.warning("this run no longer finds these names: %s", _listed(lost))
        run = replace(run, space=corpus.tracks.space.name) if run.videos else run
        return State(self.out, self.revision + 1, run, corpus, proposal, cast)

    def without(self, ids: Sequence[str], fingerprints: Sequence[str]) -> "State":
        """The state with no trace of these episodes and videos. Everybody else stays as they are."""
        kept = [
            each for each in self.run.episodes if each.id not in ids and each.fingerprint not in fingerprints
        ]
        run = replace(self.run, number=self.run.number + 1, episodes=tuple(kept))
        remembered = self.cast.remembered.without(fingerprints, self.cast.pointed_at())
        kept_ids = {each.id for each in kept}
        corpus = Corpus(run, [each for each in self.corpus.episodes if each.id in kept_ids], remembered)
        cast = EditedCast(remembered).with_corrections(
            self.cast.corrections, self.cast.decisions, corpus.places
        )
        return State(self.out, self.revision + 1, run, corpus, _about_only(self.proposal, corpus), cast)

    def save(self, change: Change) -> None:
        """Add the folder's records to `change`."""
        if change.index.get("run") != self.run.number or change.index.get("was_lost"):
            change.write_in_store(LATEST, run_record(self.run))
        people = People(
            self.run.number,
            self.revision,
            self.cast.remembered,
            self.proposal,
            self.cast.corrections,
            self.cast.decisions,
        )
        change.write_in_store(PEOPLE, people_record(people))
        change.index |= {"format": FORMAT, "run": self.run.number}

    def write_tables(self, change: Change, *, faces: bool) -> None:
        """Add the tables and the report to `change`.

        `faces` adds faces/, which takes long and changes only with the episodes and their skips.
        """
        faces = faces or bool(change.index.get("was_lost"))
        write_outputs(self.result, change, faces=faces)
        if faces:
            change.remove_outputs("faces/")
        self.tables_written(change)

    def tables_written(self, change: Change) -> None:
        """Record that `change` holds this state's tables. If they differ, what was made from the old goes."""
        if change.changes_tables and (removed := change.remove_outputs(MADE_FROM_TABLES)):
            log.info("removed, since the tables have changed: %s", _listed(removed))
        change.index["tables"] = self.revision
        change.index.pop("was_lost", None)

    def _recognised(self, answer: Cast, before: EditedCast, corpus: Corpus) -> dict[int, int]:
        """If the run has new videos, the clusters that are people from the episodes which it leaves out."""
        if len(before.remembered.videos) == len(self.cast.remembered.videos):
            return {}
        is_left_out = corpus.places.track_of_remembered < 0
        known = faces_of_people(self.out / STORE, before, is_left_out, corpus.tracks.space.name)
        return recognise(answer, corpus.tracks, known)


def require_run(out: Path) -> None:
    read_index(out)  # refuses a newer format
    if not any((out / STORE / name).exists() for name in (LATEST, JOURNAL)):
        raise StoreError(f"{out} holds no finished run: give the folder that followed -o in facemil run")


def read_state(out: Path, earlier: State | None = None) -> State:
    """What the folder holds. An `earlier` state of it saves loading the same footage again."""
    require_run(out)
    run, people = read_records(out)
    if not run.number or people.run != run.number:
        raise StoreError(f"the records in {out / STORE} are missing or damaged: run again to rebuild them")
    return _state(out, run, people, earlier)


def read_what_is_left(out: Path) -> State:
    """What a run starts from. It rebuilds what is missing, so here the state may lack its run or footage."""
    run, people = read_records(out)
    if people.run == run.number:
        with suppress(StoreError):
            return _state(out, run, people)
    cast = EditedCast(people.remembered).with_corrections(people.corrections, people.decisions, Places())
    return State(out, people.revision, run, Corpus(Run(), (), people.remembered), people.proposal, cast)


def read_records(out: Path) -> tuple[Run, People]:
    """The latest run and the people, of either format. One that can be rebuilt is empty if it is lost."""
    store, latest, people = out / STORE, None, None
    with suppress(StoreError):
        latest = load_record(store / LATEST)
    if (store / PEOPLE).exists():
        try:
            people = load_record(store / PEOPLE)
        except StoreError:
            raise StoreError(
                f"{store / PEOPLE} is damaged: delete it, and people are numbered afresh"
            ) from None

    run = Run()
    if latest:
        run = run_from(latest[0]) if "format" in latest[0] else migration.old_run(store, latest[0])
    if people and "format" in people[0]:
        return run, people_from(*people)
    if latest and "format" not in latest[0]:
        with suppress(StoreError):
            return run, migration.old_people(store, run, latest, people)
    return run, People(remembered=migration.old_ids(people))


def _state(out: Path, run: Run, people: People, earlier: State | None = None) -> State:
    remembered = people.remembered
    videos = _videos_of(run, remembered)
    if earlier and (earlier.run.number, earlier.corpus.videos) == (run.number, videos):
        corpus = earlier.corpus
    else:
        skips = {video.episode: video.skips for video in videos}
        episodes = [
            leave_out(each, skips.get(each.id, ())) for each in load_episodes(out / STORE, run.episodes)
        ]
        corpus = Corpus(run, episodes, remembered)
        corpus.add_notes(people.proposal.notes)
    if not run.space and run.videos:  # format 1 did not record it
        run = replace(run, space=corpus.tracks.space.name)
    cast = EditedCast(remembered).with_corrections(people.corrections, people.decisions, corpus.places)
    return State(out, people.revision, run, corpus, people.proposal, cast)


def _videos_of(run: Run, remembered: RememberedTracks) -> list[Video]:
    return [remembered.videos[number] for number in remembered.numbers_of([*run.videos.values()])]


def _skips(
    corrections: Sequence[Correction], decisions: Mapping[str, Decision], places: Places
) -> dict[str, Skips]:
    """Each episode's ranges to leave out. apply.py reports the rows that match nothing."""
    skips: dict[str, Skips] = {}
    for correction, key in zip(corrections, keys_of(corrections), strict=True):
        if correction.action == "skip":
            with suppress(NotFound):
                videos = decisions.get(key, Decision()).videos or places.videos_of(correction)
                for episode, length in places.skipped_episodes(correction, videos).items():
                    skip = correction.spots[0].time, min(correction.until, length)
                    skips[episode] = (*skips.get(episode, ()), skip)
    return skips


def _names_from_dialogue_left_out(remembered: RememberedTracks, corpus: Corpus) -> set[str]:
    in_run = set(corpus.videos)
    left_out = [
        number for number, video in enumerate(remembered.videos) if video.has_dialogue and video not in in_run
    ]
    return {
        remembered.names[name] for name in np.unique(remembered.name[np.isin(remembered.video, left_out)])
    }


def _proposal(answer: Cast, corpus: Corpus) -> Proposal:
    candidates = tuple(
        Candidate(
            track=int(corpus.places.remembered_of_track[each.track]),
            name=each.name,
            probability=float(each.probability),
            lines=tuple((episode, int(line)) for episode, line in each.lines),
        )
        for each in answer.candidates
    )
    return Proposal(_digest(answer, corpus), answer.speakers, candidates, answer.notes)


def _about_only(proposal: Proposal, corpus: Corpus) -> Proposal:
    """The proposal without what it says of episodes that `corpus` no longer has."""
    ids = {episode.id for episode in corpus.episodes}
    candidates = tuple(
        each._replace(lines=tuple(line for line in each.lines if line[0] in ids))
        for each in proposal.candidates
        if corpus.places.track_of_remembered[each.track] >= 0
    )
    speakers = {id: tracks for id, tracks in proposal.speakers.items() if id in ids}
    notes = {id: note for id, note in proposal.notes.items() if id in ids}
    return Proposal("", speakers, candidates, notes)


def _digest(answer: Cast, corpus: Corpus) -> str:
    footage = [(video.footage_file, video.skips) for video in corpus.videos]
    numbers: NDArray = np.concatenate([answer.labels, answer.confidence.round(3)])
    return digest(ascii((footage, answer.names.tolist())).encode() + numbers.tobytes())


def _listed(names: Sequence[str] | set[str]) -> str:
    shown = ", ".join(sorted(names)[:MAX_NAMES_LISTED])
    more = len(names) - MAX_NAMES_LISTED
    return f"{shown} and {more} more" if more > 0 else shown
