"""Who says what, in which scene: a transcript in any of its layouts."""

import re
from functools import cache
from pathlib import Path

from facemil.dialogue.labelled import labelled_speeches
from facemil.dialogue.markup import IS_HTML, page_text
from facemil.dialogue.names import Label, parse_label
from facemil.dialogue.screenplay import screenplay_speeches
from facemil.dialogue.source import read_source, tidy
from facemil.dialogue.speeches import SCENE, Speech, scene_starts
from facemil.dialogue.table import table_rows
from facemil.errors import DialogueError

TRANSCRIPT_SUFFIXES = (".txt", ".html", ".htm", ".csv", ".tsv", ".fountain", ".md")
EMPHASIS = re.compile(r"(?<![*_])(?:\*\*|__)(?![*_])|</?(?:[biu]|strong|em)>", re.IGNORECASE)
RUN_ON_SCENE = re.compile(r"(?<=\S) *(?=\[scene:)", re.IGNORECASE)


def read_transcript(path: Path, encoding: str | None = None) -> list[Speech]:
    """The speeches in order. The layout is told from the text."""
    text = read_source(path, encoding)
    if text.startswith(("{\\rtf", "%PDF")):
        raise DialogueError(f"{path} is a formatted document: save it as plain text or HTML")
    is_table = path.suffix.lower() in (".csv", ".tsv")
    if not is_table and IS_HTML.search(text):
        text = tidy(page_text(text))
    speeches = _from_rows(table_rows(text, headless=is_table)) or _from_prose(text)
    if not any(speech.label.name for speech in speeches):
        raise DialogueError(f"{path} names no speakers: its lines should read like 'Ann: Hello'")
    return speeches


def _from_prose(text: str) -> list[Speech]:
    lines = [line.rstrip() for line in RUN_ON_SCENE.sub("\n", EMPHASIS.sub("", text)).split("\n")]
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
        is_heading = SCENE.match(speaker or words)
        if is_heading or heading not in ("", place):
            scene, place = scene + 1, heading or place
        if not is_heading:
            speeches.append(Speech(parse(speaker.rstrip(":")) or Label(""), scene, [words]))
    return speeches
