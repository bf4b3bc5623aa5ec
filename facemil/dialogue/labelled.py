"""Transcripts in which a speech opens with its speaker on the same line, as in `Ann: Hello`."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from facemil.dialogue.names import Label, is_heading, is_prose, key_of, parse_label
from facemil.dialogue.speeches import Speech, ends_sentence, indent
from facemil.dialogue.words import words_in

# A bullet, a line number or a time may come first.
LEAD = r"\s*(?:[-•>–—]+ *|\d+[.)]?\s+|[\[(]?\d+:\d\d[\d:.,]*[\])]?[\s-]*|\[[^\[\]]{1,200}\] +)?"
NAME = r"((?:[^\s:：()\[\]]|[ ](?! )|\([^()]{0,200}\)|\[[^\[\]]{0,200}\]){1,70}?)"
STYLES = [  # `Ann: Hi`; `Ann - Hi` or two columns; `[Ann] Hi`; `Ann「Hi」`; `ANN. Hi`
    re.compile(rf"{LEAD}{NAME}\s*[:：](?!//|(?<=\d:)\d)"),
    re.compile(rf"{LEAD}{NAME} ?(?:\t| {{2}}| [–—-]+ |[–—])"),
    re.compile(r"\s*[\[<【]([^\[\]<>【】]{1,70})[\]>】]:?(?=\s*\S)"),
    re.compile(r"\s*([^\s「『]{1,20})\s*(?=[「『])"),
    re.compile(
        r"\s*((?:(?:mrs?|ms|dr)\. )?[^\W\d][\w'-]{1,20}(?: [\w'-]{1,20})?(?: \([^()]{0,200}\))?)\. (?=\s*\S)",
        re.IGNORECASE,
    ),
]
MAX_DIRECTION_LINES = 12
WRAPPED_LENGTH = 40  # a line this long may have been wrapped
# Words of prose that open several lines are a name after all. A heading never is.
OFTEN, NEVER = 4, 1 << 30


class _Opening(NamedTuple):
    """A line that begins with what may be a label."""

    written: str
    label: Label
    key: str
    uses_needed: int  # before it is believed
    words_from: int


def labelled_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """The speeches, by the style of label that the transcript uses most."""
    inside = _inside_brackets(lines) | scenes
    free = [(number, line) for number, line in enumerate(lines) if line and number not in inside]
    sample = free[:: len(free) // 400 + 1]
    style = max(STYLES, key=lambda style: _support(_openings(sample, style)))
    openings = _believed(_openings(free, style), lines)

    speeches: list[Speech] = []
    scene, current = 1, None
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif opening := openings.get(number):
            current = Speech(opening.label, scene, [line[opening.words_from :]])
            speeches.append(current)
        elif current and line:
            if not lines[number - 1] and current.lines[-1] and ends_sentence(current.lines[-1]):
                current = Speech(current.label, scene, doubtful=True)
                speeches.append(current)
            current.lines.append(line)
    return speeches


def _inside_brackets(lines: list[str]) -> set[int]:
    """The lines that begin within a bracket, which is closed a little further down the same paragraph."""
    inside: set[int] = set()
    for opening, closing in ("()", "[]"):
        opened = None
        for number, line in enumerate(lines):
            closes = closing in line.partition(opening)[0]
            if closes and opened is not None and number - opened <= MAX_DIRECTION_LINES:
                inside.update(range(opened + 1, number + 1))
            if line.rfind(opening) > line.rfind(closing):
                opened = number
            elif closing in line or not line:
                opened = None
    return inside


def _openings(lines: list[tuple[int, str]], style: re.Pattern) -> dict[int, _Opening]:
    @cache
    def read(written: str) -> tuple[Label, str, int]:
        if label := parse_label(written):
            name = label.name or written
            return label, key_of(name), NEVER if is_heading(name) else OFTEN if is_prose(name) else 1
        # Such as `007`, or `???` for nobody.
        name = written if words_in(written) else ""
        return Label(name), written.lower(), OFTEN if written.count(" ") < 3 else NEVER

    matches = ((number, style.match(line[:400])) for number, line in lines)
    return {number: _Opening(match[1], *read(match[1]), match.end()) for number, match in matches if match}


def _support(openings: dict[int, _Opening]) -> int:
    """Speakers come back, which the openings of sentences seldom do."""
    keys = [opening.key for opening in openings.values() if opening.uses_needed == 1]
    return len(keys) - len(set(keys))


def _believed(openings: dict[int, _Opening], lines: list[str]) -> dict[int, _Opening]:
    """Drop credits, and colons within a speech: a rare label must stand as the common ones do."""
    counts = Counter(opening.key for opening in openings.values())
    named = {n: opening for n, opening in openings.items() if counts[opening.key] >= opening.uses_needed}
    common = {n: opening for n, opening in named.items() if counts[opening.key] > 1}
    usual = common or named
    spaced = _nearly_all([not number or not lines[number - 1] for number in usual])
    capitalised = _nearly_all([not opening.written[0].islower() for opening in usual.values()])
    deepest = max((indent(lines[number]) for number in usual), default=0)
    columns = {opening.words_from for opening in usual.values()}

    def in_place(number: int, opening: _Opening) -> bool:
        above = lines[number - 1] if number else ""
        hangs = indent(lines[number]) > deepest + 1 and opening.words_from not in columns
        if hangs or (spaced and len(above) > WRAPPED_LENGTH and above[-1] not in ")]"):
            return False
        if ends_sentence(above):
            return True
        written = opening.written
        return not (capitalised and written[0].islower()) and (written.count(" ") < 2 or written.istitle())

    believed = {n: opening for n, opening in named.items() if n in common or in_place(n, opening)}
    for number in openings.keys() - named.keys():
        # A credit or a note in a paragraph of its own is nobody's words, least of all the last speaker's.
        if number > 1 and not lines[number - 1] and ends_sentence(lines[number - 2]):
            believed[number] = openings[number]._replace(label=Label(""))
    return believed


def _nearly_all(truths: list[bool]) -> bool:
    return sum(truths) > 0.95 * len(truths)
