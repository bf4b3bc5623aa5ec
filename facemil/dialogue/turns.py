"""Cues cut where the speaker changes, with the names that the subtitles themselves give."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from facemil.dialogue import vocabulary
from facemil.dialogue.names import Label, is_prose, key_of, parse_label, words_of
from facemil.dialogue.rolling import phrases
from facemil.dialogue.source import spoken
from facemil.dialogue.subtitles import Cues

DASH = r"(?:[-‐–—](?![-\d])|-(?=\d+\D)|>>+)"
CHANGE = re.compile(
    rf"^ *{DASH} *|(?<=[.!?…。！？\])\"]) +(?:[-–—] |>>+ *|-(?=[A-Z]))|(?=<v[ .])", re.MULTILINE
)
VOICE = re.compile(r"<v(?:\.[^ <>]*)? ?([^<>]*)>")
COLON = re.compile(
    r"^ *(?:\[[^\[\]\n]*\] *)?((?:[^:：\n()\[\]]|\([^()\n]*\)|\[[^\[\]\n]*\]){1,50})[:：](?!//|(?<=\d:)\d)",
    re.MULTILINE,
)
BRACKET = re.compile(r"^ *[\[(（【]([^\[\]()（）【】\n]{1,50})[\])）】]:?", re.MULTILINE)
NUMBERED = re.compile(r"[ _#]\d+$")
# In `[KEYS JINGLING]` or `[grumbles]`, but not in `[James]`.
ACTION = re.compile(r"\b(?:[a-z]{3,}(?:ing|ed|ly|[^s]s)|[A-Z]{3,}(?:ING|ED|LY|[^S]S))$")
HAS_WORDS = re.compile(r"\w")
UNFINISHED = re.compile(r"(?:[\w,;:]|\.\.\.|…)$")
TURN_PADDING = 7  # even the shortest turn takes time: as long as this many characters do
MAX_PAUSE = 2.0  # seconds over which a name carries on to a cue without one


@dataclass
class Turn:
    start: float
    end: float
    text: str
    label: Label | None  # None where the subtitles do not say
    changes: bool  # whether the subtitles mark another speaker than the turn before


def read_turns(cues: Cues) -> list[Turn]:
    shown = [(start, end, CHANGE.split(text)) for start, end, text in phrases(cues)]
    labels = _labels([part for *_, parts in shown for part in parts])
    turns = []
    for start, end, parts in shown:
        voices = [voice for part in parts for voice in _voices(part, labels)]
        spans = share_time(start, end, [text for _, text in voices])
        for number, ((label, text), span) in enumerate(zip(voices, spans, strict=True)):
            turns.append(Turn(*span, text, label, changes=number > 0))
    return turns


def share_time(start: float, end: float, texts: list[str]) -> list[tuple[float, float]]:
    """Part a span among texts by how long each takes to say."""
    if len(texts) < 2:
        return [(start, end)] * len(texts)
    edges, pace = [start], (end - start) / sum(len(text) + TURN_PADDING for text in texts)
    for text in texts[:-1]:
        edges.append(edges[-1] + pace * (len(text) + TURN_PADDING))
    return list(pairwise([*edges, end]))


def _labels(parts: list[str]) -> dict[str, Label]:
    """Which of the texts before a colon or in a bracket are labels, judged over the whole file."""
    parse = cache(_speaker)
    uses: Counter[tuple[str, bool]] = Counter()
    for part in parts:
        uses.update((match[1], False) for match in COLON.finditer(part))
        for match in BRACKET.finditer(part):
            # Sounds also stand alone, where a name has words after it.
            uses[match[1], True] += 1 if HAS_WORDS.search(spoken(part[match.end() :])) else -1
    found = {use: label for use in +uses if (label := parse(*use))}
    # Letter case tells only in a file that gives its names capitals.
    by_case = sum(uses[use] for use in found if _has_capitals(use[0])) > sum(map(uses.__getitem__, found)) / 4
    has_colons = not all(bracketed for _, bracketed in found)

    def stands_alone(written: str, bracketed: bool) -> bool:
        count, words = uses[written, bracketed], words_of(spoken(written))
        if bracketed and count < 3 and (has_colons or len(words) > 1) and ACTION.search(written):
            return False
        return _has_capitals(written) or (not by_case and (count > 1 or len(words) < 3))

    known = {key_of(spoken(use[0])) for use in found if stands_alone(*use)}
    return {written: label for (written, _), label in found.items() if key_of(spoken(written)) in known}


def _has_capitals(written: str) -> bool:
    words = vocabulary.OFF_SCREEN.sub("", spoken(written)).split()
    return not any(word[0].islower() and word not in vocabulary.PARTICLES | {"and"} for word in words)


def _speaker(written: str, bracketed: bool = False) -> Label | None:
    label = parse_label(written)
    if label is None or is_prose(label.name or written):
        return None
    words = words_of(label.name or written)
    if bracketed and any(map(vocabulary.SOUND.fullmatch, words)):
        return None
    anyone = NUMBERED.search(label.name) or vocabulary.ANYONE.intersection(words[-1:])
    return label._replace(name="") if anyone else label


def _voices(part: str, labels: dict[str, Label]) -> list[tuple[Label | None, str]]:
    """The words of a part of a cue, cut at each label."""
    label = None
    if voice := VOICE.match(part):
        label, part = _speaker(voice[1].replace("_", " ")), part[voice.end() :]
    voices, position = [], 0
    matches = [match for style in (COLON, BRACKET) for match in style.finditer(part) if match[1] in labels]
    for match in sorted(matches, key=re.Match.start):
        if match.start() >= position:
            voices.append((label, part[position : match.start()]))
            label, position = labels[match[1]], match.end()
    voices.append((label, part[position:]))
    return [
        (label and label.heard_as(text), words)
        for label, text in voices
        if HAS_WORDS.search(words := spoken(text))
    ]


def carry_names(turns: list[Turn]) -> None:
    """Give a turn without a name the one before it, where the same speaker must be going on.

    That is to the end of the sentence or, in subtitles that label every change of speaker and nothing
    else, up to the next label.
    """
    given = [turn.label for turn in turns if turn.label]
    repeats = sum(before == after for before, after in pairwise(given))
    marks_changes = len(given) > max(20, 0.4 * len(turns)) and repeats < 0.15 * len(given)
    for before, turn in pairwise(turns):
        if turn.label is None and not turn.changes and turn.start - before.end < MAX_PAUSE:
            goes_on = UNFINISHED.search(before.text[-3:]) and not turn.text[0].isupper()
            if marks_changes or goes_on or before.text.endswith(","):
                turn.label = before.label
