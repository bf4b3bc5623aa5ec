"""Transcripts in which a speech opens with its speaker on the same line, as in `Ann: Hello`."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from facemil.dialogue.names import Label, is_heading, is_prose, key_of, parse_label
from facemil.dialogue.speeches import Speech, indent

# A bullet, a line number or a time may come first.
LEAD = r"\s*(?:[-•>–—]+ *|\d+[.)]?\s+|[\[(]?\d+:\d\d[\d:.,]*[\])]?[\s-]*|\[[^\[\]]{1,200}\] +)?"
NAME = r"((?:[^\s:：()\[\]]|[ ](?! )|\([^()]{0,200}\)|\[[^\[\]]{0,200}\]){1,70}?)"
STYLES = [
    re.compile(rf"{LEAD}{NAME}\s*[:：](?!//|(?<=\d:)\d)"),
    re.compile(rf"{LEAD}{NAME} ?(?:\t| {{2}}| [–—-]+ |[–—])"),
    re.compile(r"\s*[\[<【]([^\[\]<>【】]{1,70})[\]>】]:?(?=\s*\S)"),
    re.compile(
        r"\s*((?:(?:mrs?|ms|dr)\. )?[^\W\d][\w'-]{1,20}(?: [\w'-]{1,20})?(?: \([^()]{0,200}\))?)\. (?=\s*\S)",
        re.IGNORECASE,
    ),
]
ENDS_SENTENCE = re.compile(r"""[.!?…。！？)\]—-]["'”’]*$""")
MAX_DIRECTION_LINES = 12


class _Opening(NamedTuple):
    """A line that begins with what may be a label."""

    written: str
    label: Label
    key: str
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
            if not lines[number - 1] and ENDS_SENTENCE.search(current.lines[-1][-9:]):
                current = Speech(current.label, scene, doubtful=True)
                speeches.append(current)
            current.lines.append(line)
    return speeches


def _inside_brackets(lines: list[str]) -> set[int]:
    """The lines that begin within a bracket, which is closed further down the same paragraph."""
    inside: set[int] = set()
    for opening, closing in ("()", "[]"):
        opened = None
        for number, line in enumerate(lines):
            if opened is not None and closing in line.partition(opening)[0]:
                inside.update(range(opened + 1, number + 1))
            if line.rfind(opening) > line.rfind(closing):
                opened = number
            elif (
                closing in line or not line or (opened is not None and number - opened > MAX_DIRECTION_LINES)
            ):
                opened = None
    return inside


def _openings(lines: list[tuple[int, str]], style: re.Pattern) -> dict[int, _Opening]:
    parse, key = cache(parse_label), cache(key_of)
    return {
        number: _Opening(match[1], label, key(label.name or match[1]), match.end())
        for number, line in lines
        if (match := style.match(line[:400])) and (label := parse(match[1]))
    }


def _support(openings: dict[int, _Opening]) -> int:
    """Speakers come back, which the openings of sentences seldom do."""
    counts = Counter(opening.key for opening in openings.values())
    return sum(count - 1 for key, count in counts.items() if not is_prose(key))


def _believed(openings: dict[int, _Opening], lines: list[str]) -> dict[int, _Opening]:
    """Drop credits, and colons within a speech: a rare label must stand as the common ones do."""
    counts = Counter(opening.key for opening in openings.values())
    # A word of prose that opens several lines is somebody's name after all.
    prose = {key for key, count in counts.items() if (is_heading if count > 3 else is_prose)(key)}
    named = {number: opening for number, opening in openings.items() if opening.key not in prose}
    common = {number: opening for number, opening in named.items() if counts[opening.key] > 1}
    usual = common or named
    if not usual:
        return {}

    def nearly_all(truths: list[bool]) -> bool:
        return sum(truths) > 0.95 * len(truths)

    def follows_sentence(number: int) -> bool:
        return number <= 0 or not lines[number - 1] or bool(ENDS_SENTENCE.search(lines[number - 1][-9:]))

    spaced = nearly_all([not number or not lines[number - 1] for number in usual])
    capitalised = nearly_all([not opening.written[0].islower() for opening in usual.values()])
    indents = {indent(lines[number]) for number in usual}
    columns = {opening.words_from for opening in usual.values()}

    def in_place(number: int, opening: _Opening) -> bool:
        if capitalised and opening.written[0].islower() and not follows_sentence(number):
            return False
        if indent(lines[number]) > max(indents) + 1 and opening.words_from not in columns:
            return False
        if (
            spaced
            and number
            and lines[number - 1]
            and (number - 1 not in common or len(lines[number - 1]) > 50)
        ):
            return False
        return len(opening.key.split()) < 3 or follows_sentence(number) or opening.written.istitle()

    believed = {n: opening for n, opening in named.items() if n in common or in_place(n, opening)}
    for number, opening in openings.items():
        # A credit or a note in a paragraph of its own is nobody's words, least of all the last speaker's.
        if opening.key in prose and not lines[number - 1] and follows_sentence(number - 1):
            believed[number] = opening._replace(label=Label(""))
    return believed
