"""Scripts in which a speaker's name has a line to itself, above the speech."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from statistics import mode

from facemil.dialogue.names import Label, is_prose, key_of, parse_label
from facemil.dialogue.source import spoken
from facemil.dialogue.speeches import TRANSITION, Speech, indent
from facemil.dialogue.vocabulary import OFF_SCREEN

MAX_LABEL = 70
DIRECTION = re.compile(r"\s*\(|[^(]*\)$")
SHORT_END = re.compile(r"^\w+\.$| (?:[JS]R|\w)\.$")  # the full stop of `ANN.`, `BO JR.` or `ANN B.`
SLACK = 2  # columns by which typed or scanned margins wander


def screenplay_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """The speeches, told from action by their margin or, where nothing is indented, by blank lines."""
    lines = [line.expandtabs() for line in lines]
    # Directions have a margin of their own, between the name's and the speech's.
    said = (number for number, line in enumerate(lines) if line and not DIRECTION.match(line))
    below = dict(pairwise(said))
    parse = cache(_name_alone)
    labels = {
        number: label
        for number, after in below.items()
        if number not in scenes and after not in scenes and (label := parse(lines[number].strip()))
    }
    margins = [indent(lines[below[n]]) for n in labels if indent(lines[n]) > indent(lines[below[n]]) + SLACK]
    if len(margins) > len(labels) / 4:
        margin = mode(margins) - SLACK
        labels = {
            number: label
            for number, label in labels.items()
            if indent(lines[number]) > margin + 2 * SLACK and indent(lines[below[number]]) >= margin
            if not lines[number - 1] or indent(lines[number]) > indent(lines[below[number]])
        }
    else:
        margin, labels = None, _flush_labels(labels, lines)

    speeches: list[Speech] = []
    scene, current = 1, None
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif number in labels:
            current = Speech(labels[number], scene)
            speeches.append(current)
        elif current and line:
            after_gap = bool(current.lines) and not lines[number - 1]
            if TRANSITION.match(line) or (after_gap if margin is None else indent(line) < margin):
                current = None
            else:
                current.lines.append(line)
    return speeches


def _name_alone(line: str) -> Label | None:
    line = line.removesuffix(":").lstrip("@")
    name = OFF_SCREEN.sub("", spoken(line)).strip()
    ends_clause = name.endswith((".", ",")) and not (name.isupper() and SHORT_END.search(name))
    if len(line) > MAX_LABEL or ends_clause or is_prose(line):
        return None
    return parse_label(line)


def _flush_labels(labels: dict[int, Label], lines: list[str]) -> dict[int, Label]:
    """With no margins to go by, a name comes back or opens a paragraph, and is typed as the others are."""
    counts = Counter(key_of(label.name) for label in labels.values())
    common = {n for n, label in labels.items() if label.name and counts[key_of(label.name)] > 1}
    capitals = sum(labels[number].name.isupper() for number in common) > 0.9 * len(common)
    tight = sum(bool(lines[number + 1]) for number in common) >= len(common) / 2

    def is_label(number: int) -> bool:
        name = spoken(lines[number])
        if capitals:
            return name.isupper() and (number in common or bool(lines[number + 1]) == tight)
        return number in common or (
            not lines[number - 1] and bool(lines[number + 1]) and len(name.split()) < 4
        )

    return {number: label for number, label in labels.items() if is_label(number)}
