"""All that a run found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil.cast.result import Cast
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.result.people import People, find_people
from facemil.result.spoken import Spoken, find_spoken
from facemil.result.tables import Table, face_tables, make_tables
from facemil.tracks import Footage, Tracks


@dataclass(frozen=True, eq=False)
class Episode:
    """One video, and how reading it went."""

    id: str
    video: Path | None
    status: str  # "ok", "partial" or "failed"
    message: str
    footage: Footage | None  # None if the video could not be read
    dialogue: Dialogue | None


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
        """Episode i has the tracks from offsets[i] up to offsets[i + 1]."""
        return offsets_of([len(each.footage.tracks) if each.footage else 0 for each in self.episodes])

    @cached_property
    def counted(self) -> NDArray:
        """The indices of the tracks that count as screen time."""
        return np.delete(np.arange(len(self.tracks)), np.array(self.ignored, np.int64))

    @cached_property
    def shots(self) -> tuple[NDArray, NDArray]:
        """Every episode's shots end to end, (shots, 2), and each episode's offset among them."""
        none = np.zeros((0, 2))
        shots = [episode.footage.shots if episode.footage else none for episode in self.episodes]
        return np.concatenate([none, *shots]), offsets_of([len(each) for each in shots])

    @property
    def dialogues(self) -> dict[str, Dialogue]:
        """By episode, for those that have any: what `name_tracks` takes."""
        return {episode.id: episode.dialogue for episode in self.episodes if episode.dialogue}

    @cached_property
    def people(self) -> People:
        return find_people(self.tracks, self.cast)

    @cached_property
    def spoken(self) -> Spoken:
        return find_spoken(self)

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Each CSV file by its stem, as a dict of column arrays, which `pandas.DataFrame` accepts."""
        return make_tables(self)

    def rows(self, table: str) -> list[dict[str, object]]:
        """One of `tables` as a dict for each row. A missing person is None."""
        if table not in self.tables:
            raise InputError(f"there is no table {table!r}; there are {', '.join(self.tables)}")
        columns = self.tables[table]
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in values]

    def faces(self, episode: str) -> Table:
        """The columns of faces/EPISODE.csv."""
        for _, table in face_tables(self, only=episode):
            return table
        raise InputError(f"no episode {episode!r} was read; see the table 'episodes' for those that were")

    @property
    def report(self) -> Path:
        return self.out / "report.html"
