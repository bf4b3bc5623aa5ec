"""Timed, named lines as column arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil.dialogue.speakers import is_voice_label
from facemil.errors import InputError

COLUMNS = ("start", "end", "speaker", "scene", "text", "visible", "new_speaker")
WELL_MATCHED = 0.6  # a lower `matched` is worth telling the user of


@dataclass(frozen=True, eq=False, repr=False)
class Dialogue:
    """One episode's n lines in time order. A line is one speaker's part of one subtitle cue."""

    start: NDArray  # (n,) float64 seconds
    end: NDArray  # (n,) float64, exclusive
    speaker: NDArray  # (n,) str objects: a name, a label such as SPEAKER_01, or "" if unknown or a group
    scene: NDArray  # (n,) int32, from 0
    text: NDArray  # (n,) str objects
    visible: NDArray  # (n,) bool; False for a voice-over, or a voice off screen or on the phone
    matched: float = 1.0  # the share of the subtitles' words found in the transcript
    note: str = ""  # what was chosen, assumed or corrected, for the user to read
    # (n,) bool; True where the subtitles mark another speaker than the line before, as a dash in a cue does
    new_speaker: NDArray = field(default_factory=lambda: np.array(False))

    def __post_init__(self) -> None:
        if np.ndim(self.new_speaker) == 0:
            object.__setattr__(self, "new_speaker", np.full(np.size(self.start), bool(self.new_speaker)))
        for column in COLUMNS:
            if (shape := np.shape(getattr(self, column))) != (np.size(self.start),):
                raise InputError(f"{column} must hold one value for each line, not have shape {shape}")
        if not np.isfinite([self.start, self.end]).all() or (self.end < self.start).any():
            raise InputError("start and end must be finite times, with no end before its start")
        if (np.diff(self.start) < 0).any():
            raise InputError("lines must be in order of their start")

    def __len__(self) -> int:
        return len(self.start)

    def __repr__(self) -> str:
        return f"<Dialogue: {len(self)} lines by {len(self.names)} speakers>"

    @property
    def names(self) -> list[str]:
        """The speakers' names, in alphabetical order. A diariser's labels are no names."""
        return sorted(speaker for speaker in set(self.speaker) if speaker and not is_voice_label(speaker))

    @property
    def is_named(self) -> NDArray:
        """(n,) bool: whether each line's speaker is one of `names`."""
        names = set(self.names)
        return np.array([speaker in names for speaker in self.speaker], bool)

    @classmethod
    def from_arrays(
        cls,
        start: ArrayLike,
        end: ArrayLike,
        speaker: ArrayLike,
        *,
        scene: ArrayLike = 0,
        text: ArrayLike = "",
        visible: ArrayLike = True,
        new_speaker: ArrayLike = False,
    ) -> "Dialogue":
        """Lines from your own diarisation, in any order. A single value stands for every line.

        Each argument is the column of the same name. A speaker or a text that is None or NaN is empty, and
        one that is a number becomes a string. Raises InputError if the columns do not fit together.
        """
        given: Any = start, end, speaker, scene, text, visible, new_speaker
        dtypes = np.float64, np.float64, object, np.int32, object, bool, bool
        try:
            arrays = [np.atleast_1d(array) for array in map(np.asarray, given, dtypes)]
            columns = np.broadcast_arrays(*arrays)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"each column must hold one value for each line: {error}") from None
        order = np.argsort(columns[0], kind="stable")
        start, end, speaker, scene, text, visible, new_speaker = (column[order] for column in columns)
        return cls(start, end, _strings(speaker), scene, _strings(text), visible, new_speaker=new_speaker)


def _strings(values: NDArray) -> NDArray:
    def as_string(value: object) -> str:
        is_missing = value is None or value != value  # NaN differs from itself
        return "" if is_missing else str(value)

    return np.frompyfunc(as_string, 1, 1)(values)


def join_notes(*notes: str) -> str:
    """Join the notes that are not empty into one."""
    return "; ".join(filter(None, notes))
