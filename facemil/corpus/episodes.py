"""An episode from its stored footage and its dialogue files."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

from facemil._text import MAX_BYTES
from facemil.corpus.folder import checksum
from facemil.corpus.inputs import EpisodeFiles
from facemil.corpus.job import Outcome, one_line
from facemil.corpus.paths import printable
from facemil.corpus.store import Store
from facemil.dialogue import Cues, Dialogue, read_dialogue
from facemil.dialogue.lines import join_notes
from facemil.errors import DialogueError, StoreError
from facemil.naming.timing import retime
from facemil.result import Episode
from facemil.tracks import Footage

log = logging.getLogger(__name__)

LATE_SECONDS = 5  # a last line may be a little out of time


@dataclass(frozen=True)
class EpisodeReader:
    store: Store
    count: int  # of episodes in the run
    encoding: str | None
    aliases: Mapping[str, str]

    def __call__(self, source: EpisodeFiles, outcome: Outcome) -> Episode:
        if outcome.fingerprint is None:
            return Episode(source.id, source.video, "failed", printable(outcome.problem), None, None)
        footage = self.store.footage(outcome.fingerprint, source.id, among=self.count)
        files = [(str(path), _contents(path)) for path in source.subtitles + source.transcripts]
        sources = files, len(source.subtitles), self.encoding, dict(self.aliases)
        read = partial(self._dialogue, source, outcome.fingerprint, footage)
        try:
            dialogue = self.store.dialogue(outcome.fingerprint, sources, read)
            remark = dialogue.note
        except StoreError:
            raise
        except Exception as error:  # whatever is wrong with one file costs its names, and nothing else
            log.debug("The dialogue of %s failed", source.id, exc_info=True)
            dialogue, remark = None, f"no names from dialogue: {one_line(error)}"
        status, message = "partial" if footage.damage else "ok", printable(join_notes(footage.damage, remark))
        return Episode(source.id, source.video, status, message, footage, dialogue)

    def _dialogue(self, source: EpisodeFiles, fingerprint: str, footage: Footage) -> Dialogue:
        """From the first files that go together, such as the subtitles in the transcript's language."""
        subtitles: tuple[Path | Cues | None, ...] = source.subtitles or (self.store.cues(fingerprint),)
        pairs = list(product(subtitles, source.transcripts or [None]))
        rate, problems = footage.rate[0] / footage.rate[1], []
        for cues, transcript in pairs:
            if cues is None:
                raise DialogueError("found no subtitles beside the video or inside it")
            try:
                dialogue = read_dialogue(
                    cues, transcript, encoding=self.encoding, aliases=self.aliases, rate=rate
                )
            except DialogueError as error:
                problems.append(error)
                continue
            if len(pairs) > 1:
                used = " and ".join(path.name for path in (cues, transcript) if isinstance(path, Path))
                dialogue = replace(dialogue, note=join_notes(f"used {used}", dialogue.note))
            return _with_overrun(retime(dialogue, footage.tracks), footage)
        raise problems[0]


def _with_overrun(dialogue: Dialogue, footage: Footage) -> Dialogue:
    """Subtitles for a longer cut inflate the counts of lines, so the note says so."""
    late = (dialogue.start > footage.seconds + LATE_SECONDS).sum()
    if not late or footage.damage:
        return dialogue
    note = f"{late} of the {len(dialogue)} lines come after the video's end, and are still counted"
    return replace(dialogue, note=join_notes(dialogue.note, note))


def _contents(path: Path) -> bytes:
    """A hash of the file. A pipe, or a file that cannot be read, matches nothing from before."""
    with suppress(OSError):
        if path.is_file():
            return checksum(path, MAX_BYTES + 1)
    return os.urandom(16)
