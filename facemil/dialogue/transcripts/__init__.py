"""Read a transcript into speeches: who says what, in which scene.

documents.py gets the plain text out of the file. Its layout is then told from the text itself: a table
(table.py), labels on the lines (labelled.py) or a screenplay (screenplay.py).
"""

import re
from collections import Counter
from pathlib import Path

from facemil.dialogue.text import MAX_WORDS, check_limit
from facemil.dialogue.transcripts.documents import TABLE_SUFFIXES, document_text
from facemil.dialogue.transcripts.labelled import labelled_speeches
from facemil.dialogue.transcripts.markup import without_markup
from facemil.dialogue.transcripts.screenplay import screenplay_speeches
from facemil.dialogue.transcripts.speeches import PARAMS, TIME_CODE, Speech, scene_starts
from facemil.dialogue.transcripts.table import table_speeches
from facemil.errors import DialogueError

TRANSCRIPT_SUFFIXES = (
    ".txt",
    ".html",
    ".htm",
    ".csv",
    ".tsv",
    ".fountain",
    ".md",
    ".wiki",
    ".fdx",
    ".docx",
    ".pdf",
)

# One time, or two, at the start of a line or after its number. A line that holds nothing else goes whole.
TIMES = rf"^[ \t]{{0,40}}(?:\d{{1,5}}[ \t]{{1,9}})?{TIME_CODE}(?:[ \t>–—-]{{1,9}}{TIME_CODE})?"
LEADING_TIMES = re.compile(rf"{TIMES}(?:[ \t]*\n|[ \t|:–—-]+)", re.MULTILINE)
# The places where a line break was lost: before `[Scene:`, and between a sentence and a label.
RUN_ON_SCENE = re.compile(r"(?<=\S) *(?=\[scene:)", re.IGNORECASE)
RUN_ON_LABEL = re.compile(
    r"(?<=[.!?…)\]\"”])(?<!\b[DM]r\.)(?<!\bMs\.)(?<!\bMrs\.) "
    r"(?=(?:(?:Dr|Mrs?|Ms)\. )?[^\W\d_][\w'’-]{0,20}(?: [\w'’-]{1,20})?(?: \([^()]{0,200}\))?: )",
    re.IGNORECASE,
)


def read_transcripts(paths: list[Path], encoding: str | None = None) -> list[Speech]:
    """Return the speeches of transcript files that follow each other. Each file starts a new scene.

    `encoding` overrides detection. Raises DialogueError if a file cannot be read, or names no speakers.
    """
    speeches: list[Speech] = []
    for path in paths:
        earlier_scenes = speeches[-1].scene if speeches else 0
        for speech in _read_transcript(path, encoding):
            speech.scene += earlier_scenes
            speeches.append(speech)
    return speeches


def _read_transcript(path: Path, encoding: str | None) -> list[Speech]:
    text = document_text(path, encoding)
    check_limit(len(text.split(maxsplit=MAX_WORDS)), MAX_WORDS, "words", path)  # before the cost of parsing
    speeches = table_speeches(text, needs_header=path.suffix.lower() not in TABLE_SUFFIXES)
    speeches = speeches or _prose_speeches(text)
    if not _has_speakers(speeches):
        raise DialogueError(f"{path} names no speakers: its lines should read like 'Ann: Hello'")
    return speeches


def _prose_speeches(text: str) -> list[Speech]:
    """Read the text as labelled lines or as a screenplay, whichever finds more labels."""
    text = _restore_line_breaks(LEADING_TIMES.sub("", without_markup(text)))
    lines = [line.rstrip() for line in text.split("\n")]
    scenes = scene_starts(lines)
    labelled = labelled_speeches(lines, scenes)
    if _count_labels(labelled) > PARAMS.clearly_labelled_share * sum(map(bool, lines)):
        return labelled
    return max(labelled, screenplay_speeches(lines, scenes), key=_count_labels)


def _restore_line_breaks(text: str) -> str:
    """Copying from a page can lose line breaks, which would give a paragraph's first speaker all of it."""
    text = RUN_ON_SCENE.sub("\n", text)
    restored, n_restored = RUN_ON_LABEL.subn("\n", text)
    is_habit = n_restored > max(PARAMS.run_on_share * text.count("\n"), 2)
    return restored if is_habit else text


def _count_labels(speeches: list[Speech]) -> int:
    return sum(bool(speech.label.name) and not speech.unlabelled for speech in speeches)


def _has_speakers(speeches: list[Speech]) -> bool:
    """Speakers take turns and come back. Stray labels in a text that has none, such as `Show:`, do not."""
    uses = Counter(speech.label.name.lower() for speech in speeches if not speech.unlabelled)
    del uses[""]
    n_labels = uses.total()
    if not n_labels:
        return False
    lines_per_label = sum(len(speech.lines) for speech in speeches) / n_labels
    returning = sum(count for count in uses.values() if count >= PARAMS.regular_uses)
    if returning >= n_labels / 2:
        return lines_per_label <= PARAMS.max_lines_per_label
    return n_labels < PARAMS.excerpt_labels and lines_per_label <= PARAMS.excerpt_lines_per_label
