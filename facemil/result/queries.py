"""Questions about a run: when are these people on screen together, and when does this one speak."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil.errors import InputError
from facemil.result.episodes import Episode, line_column, track_offsets
from facemil.result.intervals import Intervals, intersect_intervals, merge_intervals
from facemil.result.people import People, Spoken, folded
from facemil.tracks import Tracks

# A person: their name, or their id in cast.csv.
Who = str | int


def find_intervals(
    episodes: Sequence[Episode],
    tracks: Tracks,
    people: People,
    spoken: Spoken,
    on_screen: Sequence[Who],
    speaking: Who | None,
    max_gap: float,
) -> Intervals:
    """Return the intervals, grouped by episode number, that `Result.find` describes."""
    if not on_screen and speaking is None:
        raise InputError("say who is on screen (--with), who is speaking (--speaking), or both")
    if not isinstance(max_gap, int | float | np.number) or not 0 <= max_gap <= 86_400:
        raise InputError(f"the gap must be a number of seconds from 0 to 86400, not {max_gap!r}")

    episode_of_track = owners(track_offsets(episodes))
    conditions = []
    for who in on_screen:
        rows = _rows_of(people, who)
        if not len(rows):
            raise InputError(f"{who!r} is no name or person in cast.csv")
        own = np.isin(people.of_track, rows)
        conditions.append(merge_intervals(episode_of_track[own], tracks.start[own], tracks.end[own]))
    if speaking is not None:
        conditions.append(_speech(episodes, people, spoken, speaking))
    return merge_intervals(*intersect_intervals(conditions), max_gap)


def _speech(episodes: Sequence[Episode], people: People, spoken: Spoken, who: Who) -> Intervals:
    """When a person speaks, or else a speaker of the dialogue who was matched to no face."""
    rows = _rows_of(people, who)
    if len(rows):
        own = np.isin(spoken.credited, rows)
    else:
        speakers = line_column(episodes, "speaker", object)
        spellings = [name for name in set(speakers) if name and folded(name) == folded(str(who))]
        if not spellings:
            raise InputError(f"{who!r} is no name or person in cast.csv, and no speaker in lines.csv")
        own = np.isin(speakers, spellings)
    start = line_column(episodes, "start", float)
    end = line_column(episodes, "end", float)
    return merge_intervals(spoken.episode[own], start[own], end[own])


def _rows_of(people: People, who: Who) -> NDArray:
    """The person with this id, or else all who are called this. "Person 4" is what person 4 is called."""
    if not isinstance(who, str | Integral) or isinstance(who, bool):
        raise InputError(f"a person is a name or a number from cast.csv, not {who!r}")
    wanted = folded(str(who))
    by_id = np.flatnonzero((people.ids >= 0) & (people.ids.astype(str) == wanted))
    if len(by_id):
        return by_id
    return np.flatnonzero([folded(people.label(row)) == wanted for row in range(len(people))])
