"""All that a run found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil.cast.result import Cast
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.result import tables
from facemil.result.episodes import Episode, track_offsets
from facemil.result.people import People, Spoken, find_people, find_spoken
from facemil.result.tables import Table
from facemil.tracks import Tracks

__all__ = ["Episode", "Result"]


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

    def __repr__(self) -> str:
        counts = f"{len(self.people)} people in {len(self.tracks)} tracks of {len(self.episodes)} episodes"
        return f"<Result: {counts}, in {self.out}>"

    @cached_property
    def offsets(self) -> NDArray:
        """(episodes + 1,): episode i has the tracks from offsets[i] up to offsets[i + 1]."""
        return track_offsets(self.episodes)

    @cached_property
    def counted(self) -> NDArray:
        """The indices of the tracks that count as screen time: all but the ignored ones."""
        return np.delete(np.arange(len(self.tracks)), np.array(self.ignored, np.int64))

    @property
    def dialogues(self) -> dict[str, Dialogue]:
        """The dialogue of each episode that has any, by episode id: what `name_tracks` takes."""
        return {episode.id: episode.dialogue for episode in self.episodes if episode.dialogue}

    @cached_property
    def people(self) -> People:
        """The rows of cast.csv, and the row of each track."""
        return find_people(self.tracks, self.cast)

    @cached_property
    def spoken(self) -> Spoken:
        """The row of cast.csv that each line of dialogue belongs to."""
        return find_spoken(self.episodes, self.people)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Each CSV file by its stem, as a dict of column arrays, which `pandas.DataFrame` accepts."""
        episodes, people = self.episodes, self.people
        screen_time = tables.measure_screen_time(episodes, self.tracks, self.counted, people, self.spoken)
        return {
            "cast": tables.cast_table(self.tracks, self.cast, people, screen_time),
            "screen_time": tables.screen_time_table(episodes, people, screen_time),
            "tracks": tables.tracks_table(episodes, self.tracks, self.cast),
            "shots": tables.shots_table(episodes),
            "lines": tables.lines_table(episodes),
            "episodes": tables.episodes_table(episodes),
        }

    def rows(self, table: str) -> list[dict[str, object]]:
        """Return a dict for each row of a table. A missing person is None.

        `table` is the stem of a CSV file, such as "cast".
        """
        if table not in self.tables:
            raise InputError(f"there is no table {table!r}; there are {', '.join(self.tables)}")
        columns = self.tables[table]
        rows = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def faces(self, episode: str) -> Table:
        """Return the columns of faces/EPISODE.csv, for the `episode` with this id."""
        for each in self.episodes:
            if each.id == episode and each.footage:
                return tables.faces_table(each.footage.tracks)
        raise InputError(f"no episode {episode!r} was read; see the table 'episodes' for those that were")

    @property
    def report(self) -> Path:
        """The path of report.html."""
        return self.out / "report.html"
