"""Who says what, in which scene: a transcript in any of its layouts."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from facemil.dialogue.labelled import labelled_speeches
from facemil.dialogue.markup import is_page, page_text
from facemil.dialogue.names import Label, parse_label
from facemil.dialogue.screenplay import screenplay_speeches
from facemil.dialogue.source import check_limit, read_source, tidy
from facemil.dialogue.speeches import SCENE, Speech, scene_starts
from facemil.dialogue.table import table_rows
from facemil.dialogue.words import MAX_WORDS, fold
from facemil.errors import DialogueError

TRANSCRIPT_SUFFIXES = (".txt", ".html", ".htm", ".csv", ".tsv", ".fountain", ".md")
LINES_A_LABEL = 25  # at most, on average
EMPHASIS = re.compile(r"(?<![*_])(?:\*\*|__)(?![*_])|</?(?:[biu]|strong|em)>", re.IGNORECASE)
RUN_ON_SCENE = re.compile(r"(?<=\S) *(?=\[scene:)", re.IGNORECASE)
RUN_ON_LABEL = re.compile(
    r"(?<=[.!?…)\]\"”])(?<!\b[DM]r\.)(?<!\bMs\.)(?<!\bMrs\.) "
    r"(?=(?:(?:Dr|Mrs?|Ms)\. )?[^\W\d_][\w'’-]{0,20}(?: [\w'’-]{1,20})?(?: \([^()]{0,200}\))?: )",
    re.IGNORECASE,
)


def read_transcript(path: Path, encoding: str | None = None) -> list[Speech]:
    """The speeches in order. The layout is told from the text."""
    text = read_source(path, encoding)
    if text.startswith(("{\\rtf", "%PDF")):
        raise DialogueError(f"{path} is a formatted document: save it as plain text or HTML")
    is_table = path.suffix.lower() in (".csv", ".tsv")
    if not is_table and is_page(text, path.suffix):
        text = tidy(page_text(text))
    check_limit(len(text.split(maxsplit=MAX_WORDS)), MAX_WORDS, "words", path)  # before the cost of parsing
    speeches = _from_rows(table_rows(text, headless=is_table)) or _from_prose(text)
    if not _has_speakers(speeches):
        raise DialogueError(f"{path} names no speakers: its lines should read like 'Ann: Hello'")
    return speeches


def _has_speakers(speeches: list[Speech]) -> bool:
    """Speakers take turns and come back. Stray labels in a text that has none, such as `Show:`, do not."""
    names = Counter(speech.label.name.lower() for speech in speeches if not speech.doubtful)
    del names[""]
    labels, lines = names.total(), sum(len(speech.lines) for speech in speeches)
    regular = sum(count for count in names.values() if count > 2)
    if regular >= labels / 2:
        return labels > 0 and lines <= LINES_A_LABEL * labels
    return labels < 30 and lines <= 4 * labels


def _from_prose(text: str) -> list[Speech]:
    text = RUN_ON_SCENE.sub("\n", EMPHASIS.sub("", text))
    # Copying from a page can lose the line breaks, which would give a paragraph's first speaker all of it.
    parted, breaks = RUN_ON_LABEL.subn("\n", text)
    if breaks > max(text.count("\n") / 3, 2):
        text = parted
    lines = [line.rstrip() for line in text.split("\n")]
    scenes = scene_starts(lines)
    labelled = labelled_speeches(lines, scenes)
    if _labels(labelled) > sum(map(bool, lines)) / 3:
        return labelled
    return max(labelled, screenplay_speeches(lines, scenes), key=_labels)


def _labels(speeches: list[Speech]) -> int:
    return sum(not speech.doubtful for speech in speeches)


def _from_rows(rows: list[tuple[str, str, str]]) -> list[Speech]:
    parse = cache(parse_label)
    speeches, scene, place = [], 1, ""
    for speaker, words, heading in rows:
        heading = fold(heading)
        is_heading = SCENE.match(speaker or words)
        if is_heading or heading not in ("", place):
            scene, place = scene + 1, heading or place
        if not is_heading:
            speeches.append(Speech(parse(speaker.rstrip(":")) or Label(""), scene, [words]))
    return speeches
