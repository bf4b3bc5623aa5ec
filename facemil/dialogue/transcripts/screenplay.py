"""Scripts in which a speaker's name has a line to itself, above the speech."""

import re
from collections import Counter
from itertools import pairwise
from statistics import mode

from facemil.dialogue.speakers import MARKS, Candidate, Label, Place, find_labels, name_key
from facemil.dialogue.text import without_brackets
from facemil.dialogue.transcripts.speeches import PARAMS, TIME_CODE, TRANSITION, Speech, indent
from facemil.dialogue.vocabulary import OFF_SCREEN

DIRECTION = re.compile(r"\s*\(|[^(]*\)$")  # a line that opens a bracket, or only closes one
NAME_WITH_FULL_STOP = re.compile(r"^\w+\.$| (?:[JS]R|\w)\.$")  # `ANN.`, `BO JR.` or `ANN B.`
# Stars that mark a revision, in either margin, and the number of a line or a speech.
IN_MARGIN = re.compile(r"^ {0,80}(?:\*{1,9}(?= )|\d{1,4}\.?(?= {2}| [A-Z]{2}))|(?<=\S) {0,120}\*{1,9}$")
TIME_AFTER_NAME = re.compile(rf"[ ,|–—-]{{1,40}}{TIME_CODE}:?$")
COLUMN_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")


def screenplay_speeches(lines: list[str], scenes: set[int]) -> list[Speech]:
    """Return the speeches, told from action by their margin or, where nothing is indented, by blank lines.

    `scenes` holds the numbers of the `lines` that are scene headings.
    """
    lines = [IN_MARGIN.sub(_blank, line.expandtabs()).rstrip() for line in lines]
    labels, margin = _find_labels(lines, scenes)
    names = {name_key(label.name) for label in labels.values()}

    speeches: list[Speech] = []
    scene, current, dual_end = 1, None, 0
    for number, line in enumerate(lines):
        if number in scenes:
            scene, current = scene + 1, None
        elif number < dual_end:
            continue
        elif side_by_side := _dual_dialogue(lines, number, names, scene):
            speeches += side_by_side
            current, dual_end = None, _paragraph_end(lines, number)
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
    candidates = {}
    for number, below in next_line.items():
        if number not in scenes and below not in scenes and (candidate := _candidate(lines[number])):
            candidates[number] = candidate
    found = find_labels(Counter(candidates.values()))
    labels = {number: found[candidate] for number, candidate in candidates.items() if candidate in found}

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


def _blank(match: re.Match) -> str:
    return " " * len(match[0])


def _candidate(line: str) -> Candidate | None:
    """The text of a line that may hold only a name, perhaps with marks or the time of the speech."""
    line = line.strip()
    if len(line) > PARAMS.max_label_length:
        return None
    line = TIME_AFTER_NAME.sub("", line).strip(MARKS).removesuffix(":")
    name = OFF_SCREEN.sub("", without_brackets(line)).strip()
    has_own_full_stop = name.isupper() and NAME_WITH_FULL_STOP.search(name)
    ends_clause = name.endswith((".", ",", "?", "!")) and not has_own_full_stop
    return None if ends_clause else Candidate(line, Place.OWN_LINE)


def _paragraph_end(lines: list[str], number: int) -> int:
    last = min(number + PARAMS.max_dual_lines, len(lines))
    return next((below for below in range(number + 2, last) if not lines[below]), last)


def _dual_dialogue(lines: list[str], number: int, names: set[str], scene: int) -> list[Speech]:
    """The two speeches that stand side by side under this line, if it holds two names. Otherwise none."""
    heading = lines[number]
    opens_paragraph = not number or not lines[number - 1]
    gap = _widest_gap(heading, 0) if opens_paragraph else None
    if gap is None or len(gap[0]) <= PARAMS.margin_slack:
        return []
    candidates = [_candidate(heading[: gap.start()]), _candidate(heading[gap.end() :])]
    found = find_labels(Counter(filter(None, candidates)))
    labels = [found[candidate] for candidate in candidates if candidate in found]
    if len(labels) < 2 or not any(name_key(label.name) in names for label in labels):
        return []

    left, right = (Speech(label, scene) for label in labels)
    middle = (indent(heading) + gap.end()) // 2  # the right column starts between this and its name
    for line in lines[number + 1 : _paragraph_end(lines, number)]:
        split = 0 if indent(line) >= middle else len(line)  # if only one of the columns goes on
        if column_gap := _widest_gap(line, middle):
            split = column_gap.start()
        left.lines.append(line[:split])
        right.lines.append(line[split:])
    return [left, right]


def _widest_gap(line: str, least_end: int) -> re.Match | None:
    gaps = (gap for gap in COLUMN_GAP.finditer(line) if gap.end() >= least_end)
    return max(gaps, key=lambda gap: len(gap[0]), default=None)


def _flush_labels(labels: dict[int, Label], lines: list[str]) -> dict[int, Label]:
    """With no margins to go by, a name comes back or opens a paragraph, and is typed as the others are."""
    uses = Counter(name_key(label.name) for label in labels.values())
    common = {number for number, label in labels.items() if label.name and uses[name_key(label.name)] > 1}
    in_capitals = sum(labels[number].name.isupper() for number in common)
    use_capitals = in_capitals > PARAMS.capitals_share * len(common)
    speech_follows_at_once = sum(bool(lines[number + 1]) for number in common) >= len(common) / 2

    def is_label(number: int) -> bool:
        name = labels[number].name or without_brackets(lines[number])
        has_text_below = bool(lines[number + 1])
        if use_capitals:
            return name.isupper() and (number in common or has_text_below == speech_follows_at_once)
        opens_paragraph = not lines[number - 1] and has_text_below
        return number in common or (opens_paragraph and len(name.split()) < 4)

    return {number: label for number, label in labels.items() if is_label(number)}
