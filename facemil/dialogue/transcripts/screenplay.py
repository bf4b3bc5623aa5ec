"""Scripts in which a speaker's name has a line to itself, above the speech."""

import re
from collections import Counter
from functools import cache
from itertools import pairwise
from statistics import mode

from facemil.dialogue.speakers import Label, is_prose, name_key, parse_label
from facemil.dialogue.text import without_brackets
from facemil.dialogue.transcripts.speeches import PARAMS, TRANSITION, Speech, indent
from facemil.dialogue.vocabulary import OFF_SCREEN

DIRECTION = re.compile(r"\s*\(|[^(]*\)$")  # a line that opens a bracket, or only closes one
NAME_WITH_FULL_STOP = re.compile(r"^\w+\.$| (?:[JS]R|\w)\.$")  # `ANN.`, `BO JR.` or `ANN B.`


def screenplay_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """Return the speeches, told from action by their margin or, where nothing is indented, by blank lines.

    `scenes` holds the numbers of the `lines` that are scene headings.
    """
    lines = [line.expandtabs() for line in lines]
    labels, margin = _find_labels(lines, scenes)

    speeches: list[Speech] = []
    scene, current = 1, None
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif number in labels:
            current = Speech(labels[number], scene)
            speeches.append(current)
        elif current and line:
            after_blank_line = bool(current.lines) and not lines[number - 1]
            is_action = after_blank_line if margin is None else indent(line) < margin
            if is_action or TRANSITION.match(line):
                current = None
            else:
                current.lines.append(line)
    return speeches


def _find_labels(lines: list[str], scenes: set[int]) -> tuple[dict[int, Label], int | None]:
    """Return the labels by line number, and the left margin of speech, or None if there is none."""
    # Directions have a margin of their own, between the name's and the speech's, so they are passed over.
    numbers = (number for number, line in enumerate(lines) if line and not DIRECTION.match(line))
    next_line = dict(pairwise(numbers))
    parse = cache(_parse_name_line)
    labels = {}
    for number, below in next_line.items():
        if number not in scenes and below not in scenes and (label := parse(lines[number].strip())):
            labels[number] = label

    slack = PARAMS.margin_slack
    indents = {number: (indent(lines[number]), indent(lines[next_line[number]])) for number in labels}
    speech_margins = [speech for name, speech in indents.values() if name > speech + slack]
    if len(speech_margins) <= PARAMS.indented_share * len(labels):
        return _flush_labels(labels, lines), None

    margin = mode(speech_margins) - slack
    for number, (name_indent, speech_indent) in indents.items():
        fits_margins = name_indent > margin + 2 * slack and speech_indent >= margin
        stands_out = not lines[number - 1] or name_indent > speech_indent
        if not (fits_margins and stands_out):
            del labels[number]
    return labels, margin


def _parse_name_line(line: str) -> Label | None:
    line = line.removesuffix(":").lstrip("@")  # Fountain marks a name with @
    name = OFF_SCREEN.sub("", without_brackets(line)).strip()
    has_own_full_stop = name.isupper() and NAME_WITH_FULL_STOP.search(name)
    ends_clause = name.endswith((".", ",")) and not has_own_full_stop
    if len(line) > PARAMS.max_label_length or ends_clause or is_prose(line):
        return None
    return parse_label(line)


def _flush_labels(labels: dict[int, Label], lines: list[str]) -> dict[int, Label]:
    """With no margins to go by, a name comes back or opens a paragraph, and is typed as the others are."""
    uses = Counter(name_key(label.name) for label in labels.values())
    common = {number for number, label in labels.items() if label.name and uses[name_key(label.name)] > 1}
    in_capitals = sum(labels[number].name.isupper() for number in common)
    use_capitals = in_capitals > PARAMS.capitals_share * len(common)
    speech_follows_at_once = sum(bool(lines[number + 1]) for number in common) >= len(common) / 2

    def is_label(number: int) -> bool:
        name = without_brackets(lines[number])
        has_text_below = bool(lines[number + 1])
        if use_capitals:
            return name.isupper() and (number in common or has_text_below == speech_follows_at_once)
        opens_paragraph = not lines[number - 1] and has_text_below
        return number in common or (opens_paragraph and len(name.split()) < 4)

    return {number: label for number, label in labels.items() if is_label(number)}
