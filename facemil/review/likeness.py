"""How alike a result's tracks and people are, kept up to date as the user edits the cast."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.cast.reliability import face_probability, reliability
from facemil.cast.similarity import PairScorer
from facemil.result.people import People
from facemil.tracks import Tracks


@dataclass(frozen=True, eq=False)
class Likeness:
    """The faces' log odds for one grouping of the tracks into people."""

    is_face: NDArray  # (tracks,): the probability that each is a living face
    reliability: NDArray  # (tracks,): from 0.1 to 1, how well each shows whose face it is
    tracks: PairScorer
    people: PairScorer  # with a last row for nobody
    row_of_track: NDArray  # (tracks,)
    with_own_person: NDArray  # (tracks,): each one's log odds with the other tracks of its person

    @classmethod
    def of(cls, tracks: Tracks, people: People) -> "Likeness":
        """Compare all the `tracks` with their `people`."""
        scorer = PairScorer.of(tracks)
        pooled = scorer.pooled(people.of_track, len(people) + 1)
        with_own_person = scorer.log_odds_with_rest(pooled[people.of_track])
        return cls(
            face_probability(tracks), reliability(tracks), scorer, pooled, people.of_track, with_own_person
        )

    def regrouped(self, people: People) -> "Likeness":
        """Return the likeness of other `people` of the same tracks. Only those who changed are compared."""
        rows, row_count = people.of_track, len(people) + 1
        old_row = np.zeros(row_count, int)
        old_row[rows] = self.row_of_track  # that of any one of the person's tracks
        has_gained = np.bincount(rows, old_row[rows] != self.row_of_track, row_count) > 0
        old_sizes = np.bincount(self.row_of_track, minlength=len(self.people))
        has_changed = has_gained | (np.bincount(rows, minlength=row_count) != old_sizes[old_row])

        changed_tracks = np.flatnonzero(has_changed[rows])
        changed = self.tracks[changed_tracks]
        fresh = changed.pooled(rows[changed_tracks], row_count)
        pooled = self.people[old_row]
        pooled.rows[has_changed] = fresh.rows[has_changed]
        pooled.weights[has_changed] = fresh.weights[has_changed]
        with_own_person = self.with_own_person.copy()
        with_own_person[changed_tracks] = changed.log_odds_with_rest(pooled[rows[changed_tracks]])
        return Likeness(self.is_face, self.reliability, self.tracks, pooled, rows, with_own_person)

    def with_each_person(self, tracks: NDArray) -> NDArray:
        """(people,): the mean log odds of these `tracks` with each person's."""
        together = self.tracks[tracks].pooled(np.zeros(len(tracks), int), 1)
        return together.log_odds(self.people)[0, :-1]
