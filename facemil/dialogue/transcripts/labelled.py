"""Transcripts in which a speech opens with its label on the same line, as in `Ann: Hello`."""

import math
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from facemil.dialogue.speakers import Label, is_heading, is_prose, name_key, parse_label
from facemil.dialogue.text import comparable_words
from facemil.dialogue.transcripts.speeches import PARAMS, Speech, ends_sentence, indent

# A bullet, a line number, a time or a direction may come before the label.
PREFIX = r"\s*(?:[-•>–—]+ *|\d+[.)]?\s+|[\[(]?\d+:\d\d[\d:.,]*[\])]?[\s-]*|\[[^\[\]]{1,200}\] +)?"
# Words with single spaces between them, and directions in brackets.
LABEL = r"((?:[^\s:：()\[\]]|[ ](?! )|\([^()]{0,200}\)|\[[^\[\]]{0,200}\]){1,70}?)"
SHORT_LABEL = r"((?:(?:mrs?|ms|dr)\. )?[^\W\d][\w'-]{1,20}(?: [\w'-]{1,20})?(?: \([^()]{0,200}\))?)"
STYLES = [
    re.compile(rf"{PREFIX}{LABEL}\s*[:：](?!//|(?<=\d:)\d)"),  # Ann: Hi
    re.compile(rf"{PREFIX}{LABEL} ?(?:\t| {{2}}| [–—-]+ |[–—])"),  # Ann - Hi, or two columns
    re.compile(r"\s*[\[<【]([^\[\]<>【】]{1,70})[\]>】]:?(?=\s*\S)"),  # [Ann] Hi
    re.compile(r"\s*([^\s「『]{1,20})\s*(?=[「『])"),  # Ann「Hi」
    re.compile(rf"\s*{SHORT_LABEL}\. (?=\s*\S)", re.IGNORECASE),  # ANN. Hi
]
SEARCHED_LENGTH = 400  # characters at the start of a line


class _Candidate(NamedTuple):
    """The start of a line, which may be a label."""

    written: str
    label: Label
    key: str  # the same for each spelling of the name
    uses_needed: float  # before it is believed
    speech_column: int  # where the words after it start


def labelled_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """Return the speeches, by the style of label that the transcript uses most.

    `scenes` holds the numbers of the `lines` that are scene headings.
    """
    excluded = _inside_brackets(lines) | scenes
    numbered = [(number, line) for number, line in enumerate(lines) if line and number not in excluded]
    sample = numbered[:: len(numbered) // PARAMS.sample_lines + 1]
    style = max(STYLES, key=lambda style: _count_returns(_candidates(sample, style)))
    labels = _believed(_candidates(numbered, style), lines)

    speeches: list[Speech] = []
    scene, current = 1, None
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif found := labels.get(number):
            current = Speech(found.label, scene, [line[found.speech_column :]])
            speeches.append(current)
        elif current and line:
            starts_paragraph = not lines[number - 1]
            if starts_paragraph and current.lines[-1] and ends_sentence(current.lines[-1]):
                current = Speech(current.label, scene, unlabelled=True)
                speeches.append(current)
            current.lines.append(line)
    return speeches


def _inside_brackets(lines: list[str]) -> set[int]:
    """The lines that begin within a bracket, which is closed a little further down the same paragraph."""
    inside: set[int] = set()
    for opening, closing in ("()", "[]"):
        opened_at = None
        for number, line in enumerate(lines):
            closes = closing in line.partition(opening)[0]
            if closes and opened_at is not None and number - opened_at <= PARAMS.max_direction_lines:
                inside.update(range(opened_at + 1, number + 1))
            if line.rfind(opening) > line.rfind(closing):
                opened_at = number
            elif closing in line or not line:
                opened_at = None
    return inside


def _candidates(lines: list[tuple[int, str]], style: re.Pattern) -> dict[int, _Candidate]:
    judge = cache(_judge)
    candidates = {}
    for number, line in lines:
        if match := style.match(line[:SEARCHED_LENGTH]):
            candidates[number] = _Candidate(match[1], *judge(match[1]), match.end())
    return candidates


def _judge(written: str) -> tuple[Label, str, float]:
    """Return the label, its key, and how many lines it must open to be believed."""
    label = parse_label(written)
    if label is None:  # such as `007`, or `???` for nobody
        name = written if comparable_words(written) else ""
        is_short = written.count(" ") < 3
        return Label(name), written.lower(), PARAMS.prose_uses if is_short else math.inf
    name = label.name or written
    if is_heading(name):
        return label, name_key(name), math.inf
    return label, name_key(name), PARAMS.prose_uses if is_prose(name) else 1


def _count_returns(candidates: dict[int, _Candidate]) -> int:
    """Speakers come back, which the openings of sentences seldom do."""
    keys = [candidate.key for candidate in candidates.values() if candidate.uses_needed == 1]
    return len(keys) - len(set(keys))


def _believed(candidates: dict[int, _Candidate], lines: list[str]) -> dict[int, _Candidate]:
    """Drop credits, and colons within a speech: a rare label must stand as the common ones do."""
    uses = Counter(candidate.key for candidate in candidates.values())
    names = {number: found for number, found in candidates.items() if uses[found.key] >= found.uses_needed}
    common = {number: found for number, found in names.items() if uses[found.key] > 1}

    examples = common or names
    follow_blank_lines = _is_habit([not number or not lines[number - 1] for number in examples])
    are_capitalised = _is_habit([not found.written[0].islower() for found in examples.values()])
    deepest_indent = max((indent(lines[number]) for number in examples), default=0)
    speech_columns = {found.speech_column for found in examples.values()}

    def stands_like_the_others(number: int, found: _Candidate) -> bool:
        above = lines[number - 1] if number else ""
        if indent(lines[number]) > deepest_indent + 1 and found.speech_column not in speech_columns:
            return False
        may_be_wrapped = len(above) > PARAMS.wrapped_length and above[-1] not in ")]"
        if follow_blank_lines and may_be_wrapped:
            return False
        if ends_sentence(above):
            return True
        if are_capitalised and found.written[0].islower():
            return False
        return found.written.count(" ") < 2 or found.written.istitle()

    believed = {
        number: found
        for number, found in names.items()
        if number in common or stands_like_the_others(number, found)
    }
    for number in candidates.keys() - names.keys():
        # A credit or a note in a paragraph of its own is nobody's words, least of all the last speaker's.
        if number > 1 and not lines[number - 1] and ends_sentence(lines[number - 2]):
            believed[number] = candidates[number]._replace(label=Label(""))
    return believed


def _is_habit(truths: list[bool]) -> bool:
    return sum(truths) > PARAMS.habit_share * len(truths)
