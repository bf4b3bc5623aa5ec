"""One video of a run, and the columns of several such episodes laid end to end."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil.dialogue import Dialogue
from facemil.errors import VideoError
from facemil.naming.speaking import speakers
from facemil.tracks import Footage


@dataclass(frozen=True, eq=False)
class Episode:
    """One video, and how reading it went."""

    id: str
    video: Path | None
    status: str  # "ok", "partial" or "failed"
    message: str
    footage: Footage | None  # None if the video could not be read
    dialogue: Dialogue | None

    @property
    def seconds(self) -> float:
        """The length that was read."""
        return self.footage.seconds if self.footage else 0.0

    @cached_property
    def speaking_tracks(self) -> NDArray:
        """(lines,): the track seen to speak each line, or -1. It serves a cast that has no `speakers`."""
        if self.dialogue and self.footage:
            return speakers(self.footage.tracks, self.dialogue)
        return np.full(len(self.dialogue or ()), -1)

    def existing_video(self) -> Path:
        """Return the path of the video, or raise `VideoError` if it is no longer there."""
        if self.video is None or not self.video.is_file():
            raise VideoError(f"{self.video or self.id} has gone: put it back, or run again on its new place")
        return self.video


def track_offsets(episodes: Sequence[Episode]) -> NDArray:
    """(episodes + 1,): episode i has the run's tracks from offsets[i] up to offsets[i + 1]."""
    return offsets_of([len(episode.footage.tracks) if episode.footage else 0 for episode in episodes])


def line_offsets(episodes: Sequence[Episode]) -> NDArray:
    """(episodes + 1,): likewise for the run's lines of dialogue."""
    return offsets_of([len(episode.dialogue or ()) for episode in episodes])


def line_column(episodes: Sequence[Episode], name: str, dtype: type) -> NDArray:
    """(lines,): one column of `Dialogue`, for every episode in turn."""
    parts = [getattr(episode.dialogue, name) for episode in episodes if episode.dialogue]
    return np.concatenate([np.zeros(0, dtype), *parts], dtype=dtype)


def all_shots(episodes: Sequence[Episode]) -> tuple[NDArray, NDArray]:
    """The start and end of every shot, (shots, 2), and each episode's offset among them."""
    no_shots = np.zeros((0, 2))
    parts = [episode.footage.shots if episode.footage else no_shots for episode in episodes]
    return np.concatenate([no_shots, *parts]), offsets_of([len(part) for part in parts])
