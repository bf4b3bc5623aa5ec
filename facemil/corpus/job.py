"""The work on one video. It may run twice, or be killed at any moment, and do no harm."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from facemil.corpus.store import Store
from facemil.errors import DialogueError, FacemilError, VideoError

if TYPE_CHECKING:
    from facemil.method import Method


class Outcome(NamedTuple):
    fingerprint: str | None  # None if the episode failed
    problem: str = ""


def one_line(error: Exception) -> str:
    text = str(error) if isinstance(error, FacemilError) else f"{type(error).__name__}: {error}"
    return " ".join(text.splitlines())


@dataclass(frozen=True)
class Job:
    episode: str
    video: Path
    needs_cues: bool  # no subtitles were found beside the video
    method: "Method"
    store: Store
    threads: int = 1

    def stored(self) -> Outcome | None:
        """The outcome, if nothing is left to do."""
        fingerprint = self.store.known_fingerprint(self.video)
        if not fingerprint or not self.store.has_footage(fingerprint):
            return None
        return None if self.needs_cues and not self.store.has_cues(fingerprint) else Outcome(fingerprint)

    def __call__(self, progress: Callable[[float, float | None], None]) -> Outcome:
        fingerprint = self.store.fingerprint(self.video, lambda: progress(0.0, None))
        if not self.store.has_footage(fingerprint):
            footage = self.method.analyse(
                self.video, episode=self.episode, threads=self.threads, progress=progress
            )
            self.store.save_footage(fingerprint, footage)
        if self.needs_cues and not self.store.has_cues(fingerprint):
            from facemil.video.text_track import embedded_cues

            try:
                self.store.save_cues(fingerprint, embedded_cues(self.video, self.store.language))
            except (DialogueError, VideoError) as error:
                self.store.save_cues(fingerprint, None, str(error))
        return Outcome(fingerprint)
