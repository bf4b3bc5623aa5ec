"""All that a run found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil.cast.result import Candidate, Cast
from facemil.dialogue import Dialogue
from facemil.errors import FacemilError, InputError
from facemil.result import tables
from facemil.result.episodes import Episode, track_offsets
from facemil.result.people import People, Spoken, find_people, find_spoken, group_candidates
from facemil.result.queries import Who, find_intervals
from facemil.result.tables import ScreenTime, Table, TimeTogether
from facemil.tracks import Tracks

__all__ = ["Episode", "Result"]

TABLES = ("cast", "screen_time", "together", "tracks", "shots", "lines", "episodes")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A run's episodes, their tracks end to end, and who each track shows."""

    episodes: tuple[Episode, ...]
    tracks: Tracks
    cast: Cast  # its labels are the person ids of the tables
    notes: tuple[str, ...]  # what the user should know about the run as a whole
    out: Path
    corrections: tuple[Mapping[str, str], ...] = ()  # the rows of the corrections file that is in force
    ignored: Sequence[int] | NDArray = ()  # the tracks that those rows set aside
    confirmed: Sequence[int] | NDArray = ()  # the tracks whose person those rows settle
    different: Sequence[tuple[int, int]] | NDArray = ()  # pairs of tracks whose people those rows keep apart

    def __repr__(self) -> str:
        counts = f"{len(self.people)} people in {len(self.tracks)} tracks of {len(self.episodes)} episodes"
        return f"<Result: {counts}, in {self.out}>"

    # What a user asks of a result

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Each CSV file by its stem, as a dict of column arrays."""
        episodes, people = self.episodes, self.people
        return {
            "cast": self.cast_table,
            "screen_time": tables.screen_time_table(episodes, people, self._screen_time),
            "together": tables.together_table(episodes, people, self.time_together),
            "tracks": tables.tracks_table(episodes, self.tracks, self.cast),
            "shots": tables.shots_table(episodes),
            "lines": tables.lines_table(episodes, people, self.spoken),
            "episodes": tables.episodes_table(episodes),
        }

    def rows(self, table: str) -> list[dict[str, Any]]:
        """Return a dict for each row of a table. A missing person is None.

        `table` is the stem of a CSV file, such as "cast".
        """
        columns = self._table(table)
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_pandas(self, table: str) -> Any:
        """Return a table as a `pandas.DataFrame`. `person` is an integer column that may hold NA.

        `table` is the stem of a CSV file, such as "screen_time".
        """
        try:
            import pandas
        except ModuleNotFoundError as error:
            raise FacemilError("to_pandas needs pandas: pip install 'facemil[pandas]'") from error
        frame = pandas.DataFrame(self._table(table))
        return frame.astype({"person": "Int64"}) if "person" in frame else frame

    def faces(self, episode: str) -> Table:
        """Return the columns of faces/EPISODE.csv, for the `episode` with this id."""
        for each in self.episodes:
            if each.id == episode and each.footage:
                return tables.faces_table(each.footage.tracks)
        raise InputError(f"no episode {episode!r} was read; see the table 'episodes' for those that were")

    def find(self, *people: Who, speaking: Who | None = None, max_gap: float = 0.0) -> list[dict[str, Any]]:
        """Find the moments at which some people are all on screen, or one is speaking, or both.

        Args:
            people: Those whose faces are in the picture. Each is a name, or a person's id.
            speaking: The one who is speaking, in view or not.
            max_gap: Moments that are at most this many seconds apart are joined.

        Returns:
            A dict for each moment, with its "episode", "start" and "end", in order.
        """
        found = find_intervals(
            self.episodes, self.tracks, self.people, self.spoken, people, speaking, max_gap
        )
        rows = zip(*(column.tolist() for column in found), strict=True)
        return [
            {"episode": self.episodes[number].id, "start": start, "end": end} for number, start, end in rows
        ]

    @property
    def dialogues(self) -> dict[str, Dialogue]:
        """The dialogue of each episode that has any, by episode id: what `name_tracks` takes."""
        return {episode.id: episode.dialogue for episode in self.episodes if episode.dialogue}

    @property
    def report(self) -> Path:
        """The path of report.html."""
        return self.out / "report.html"

    def _table(self, name: str) -> Table:
        if not isinstance(name, str) or name not in TABLES:
            raise InputError(f"there is no table {name!r}; there are {', '.join(TABLES)}")
        return self.tables[name]

    # What the tables, the report and the exports are made from. Each is worked out once.

    @cached_property
    def offsets(self) -> NDArray:
        """(episodes + 1,): episode i has the tracks from offsets[i] up to offsets[i + 1]."""
        return track_offsets(self.episodes)

    def locate(self, track: int) -> tuple[Episode, int]:
        """Return the episode of one of the run's tracks, and the track's number in that episode."""
        number = np.searchsorted(self.offsets, track, "right") - 1
        return self.episodes[number], int(track - self.offsets[number])

    @cached_property
    def is_ignored(self) -> NDArray:
        """(tracks,) bool: `ignored` as a mask. These tracks count as no screen time."""
        return np.isin(np.arange(len(self.tracks)), self.ignored)

    @cached_property
    def is_confirmed(self) -> NDArray:
        """(tracks,) bool: `confirmed` as a mask."""
        return np.isin(np.arange(len(self.tracks)), self.confirmed)

    @cached_property
    def people(self) -> People:
        """The rows of cast.csv, and the row of each track."""
        return find_people(self.tracks, self.cast)

    @cached_property
    def best_tracks(self) -> NDArray:
        """(people,): the track that stands for each person. It is clear, long and surely theirs."""
        merit = self.tracks.best_quality * np.log1p(self.tracks.seconds) * (0.1 + self.cast.confidence)
        return group_best(merit, self.people.of_track)[: len(self.people)]

    @cached_property
    def spoken(self) -> Spoken:
        """The row of cast.csv that each line of dialogue belongs to."""
        return find_spoken(self.episodes, self.cast, self.people)

    @cached_property
    def candidates(self) -> dict[int, list[Candidate]]:
        """By row, the names that a person with no name may have, the likeliest first."""
        return group_candidates(self.cast, self.people)

    @cached_property
    def cast_table(self) -> Table:
        """`tables["cast"]`, without the cost of the other tables."""
        return tables.cast_table(self.tracks, self.cast, self.people, self._screen_time)

    @cached_property
    def time_together(self) -> TimeTogether:
        """The seconds that each pair of people share in each episode."""
        return tables.measure_time_together(self.episodes, self.tracks, self.people)

    @cached_property
    def _screen_time(self) -> ScreenTime:
        return tables.measure_screen_time(
            self.episodes, self.tracks, ~self.is_ignored, self.people, self.spoken
        )
