"""Transcripts in which a speech opens with its label on the same line, as in `Ann: Hello`."""

import math
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from facemil.dialogue.speakers import PARAMS as SPEAKER_PARAMS
from facemil.dialogue.speakers import Candidate, Label, Place, candidate_key, find_labels, uses_needed
from facemil.dialogue.transcripts.speeches import PARAMS, Speech, ends_sentence, indent

# A bullet, a line number or a direction may come before the label.
PREFIX = r"\s*(?:[-•>–—|]+ *|\d+[.)]?\s+|\[[^\[\]]{1,200}\] +)?"
# Words with single spaces between them, and directions in brackets.
LABEL = r"((?:[^\s:：()\[\]]|[ ](?! )|\([^()]{0,200}\)|\[[^\[\]]{0,200}\]){1,70}?)"
SHORT_LABEL = r"((?:(?:mrs?|ms|dr)\. )?+[^\W\d][\w'-]{1,20}(?: [\w'-]{1,20})?(?: \([^()]{0,200}\))?)"
BRACKET_STYLE = re.compile(r"\s*[\[<【]([^\[\]<>【】]{1,70})[\]>】]:?")  # [Ann] Hi
STYLES = [
    re.compile(rf"{PREFIX}{LABEL}\s*[:：](?!//|(?<=\d:)\d)"),  # Ann: Hi
    re.compile(rf"{PREFIX}{LABEL} ?(?:\t| {{2}}| (?:[–—-]+|\||>>) |[–—])"),  # Ann - Hi, or two columns
    BRACKET_STYLE,
    re.compile(r"\s*([^\s「『]{1,20})\s*(?=[「『])"),  # Ann「Hi」
    re.compile(rf"\s*{SHORT_LABEL}\. (?=\s*\S)", re.IGNORECASE),  # ANN. Hi
]
SEARCHED_LENGTH = 400  # characters at the start of a line


class _Opening(NamedTuple):
    """The start of a line, which may be a label."""

    candidate: Candidate
    speech_column: int  # where the words after it start


def labelled_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """Return the speeches, by the style of label that the transcript uses most.

    `scenes` holds the numbers of the `lines` that are scene headings.
    """
    excluded = _inside_brackets(lines) | scenes
    numbered = [(number, line) for number, line in enumerate(lines) if line and number not in excluded]
    style = _best_style(numbered[:: len(numbered) // PARAMS.sample_lines + 1])
    openings = _openings(numbered, style)
    labels = _labels(openings, lines)

    speeches: list[Speech] = []
    scene, current = 1, None
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif number in labels:
            current = Speech(labels[number], scene, [line[openings[number].speech_column :]])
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


def _openings(lines: list[tuple[int, str]], style: re.Pattern) -> dict[int, _Opening]:
    place = Place.BRACKETS if style is BRACKET_STYLE else Place.LINE_START
    openings = {}
    for number, line in lines:
        if match := style.match(line[:SEARCHED_LENGTH]):
            openings[number] = _Opening(Candidate(match[1], place), match.end())
    return openings


def _best_style(sample: list[tuple[int, str]]) -> re.Pattern:
    best_style, most_returns = STYLES[0], 0
    for style in STYLES:
        openings = _openings(sample, style)
        could_win = len(openings) > most_returns + 1  # judging them is the slow part
        if could_win and (returns := _count_returns(openings)) > most_returns:
            best_style, most_returns = style, returns
    return best_style


def _count_returns(openings: dict[int, _Opening]) -> int:
    """Speakers come back, which the openings of sentences seldom do."""
    uses = Counter(opening.candidate for opening in openings.values())
    names = [name for name in find_labels(uses) if uses_needed(name) <= SPEAKER_PARAMS.doubtful_uses]
    return sum(uses[name] for name in names) - len({candidate_key(name.text) for name in names})


def _labels(openings: dict[int, _Opening], lines: list[str]) -> dict[int, Label]:
    """Return the labels by line number. A rare one must stand as the common ones do, or it is speech."""
    labels = find_labels(Counter(opening.candidate for opening in openings.values()))
    key_of = cache(lambda candidate: candidate_key(labels[candidate].name or candidate.text))
    names = {number: opening for number, opening in openings.items() if opening.candidate in labels}
    uses = Counter(key_of(opening.candidate) for opening in names.values())
    common = {number: opening for number, opening in names.items() if uses[key_of(opening.candidate)] > 1}

    examples = common or names
    follow_blank_lines = _is_habit([not number or not lines[number - 1] for number in examples])
    are_capitalised = _is_habit([not found.candidate.text[0].islower() for found in examples.values()])
    deepest_indent = max((indent(lines[number]) for number in examples), default=0)
    speech_columns = {found.speech_column for found in examples.values()}

    def stands_like_the_others(number: int, found: _Opening) -> bool:
        above = lines[number - 1] if number else ""
        if indent(lines[number]) > deepest_indent + 1 and found.speech_column not in speech_columns:
            return False
        may_be_wrapped = len(above) > PARAMS.wrapped_length and above[-1] not in ")]"
        if follow_blank_lines and may_be_wrapped:
            return False
        if ends_sentence(above):
            return True
        if are_capitalised and found.candidate.text[0].islower():
            return False
        return found.candidate.text.count(" ") < 2 or found.candidate.text.istitle()

    believed = {}
    for number, found in openings.items():
        if number in common or (number in names and stands_like_the_others(number, found)):
            believed[number] = labels[found.candidate]
        elif number not in names and _stands_apart(number, found, lines):
            believed[number] = Label("")
    return believed


def _stands_apart(number: int, opening: _Opening, lines: list[str]) -> bool:
    """Whether a line with no name is a credit, a note or a direction, and not the last speaker's words."""
    if number > 1 and not lines[number - 1]:
        return ends_sentence(lines[number - 2])
    is_heading = opening.candidate.text[0].isupper() and uses_needed(opening.candidate) == math.inf
    is_short = opening.candidate.text.count(" ") < 3
    return is_heading and is_short and number > 0 and ends_sentence(lines[number - 1])


def _is_habit(truths: list[bool]) -> bool:
    return sum(truths) > PARAMS.habit_share * len(truths)
