"""From subtitle cues to turns. A turn is one speaker's part of one cue.

1. Text that a cue only repeats from the one before is dropped, as rolling captions need.
2. Each cue is cut at its dashes and labels, and its time is shared among the parts.
3. A turn with no label keeps the one before it, where the same speaker must be going on.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from facemil.dialogue.speakers import Candidate, Label, Place, find_labels
from facemil.dialogue.subtitles import Cues
from facemil.dialogue.text import without_brackets

# A dash or `>>` that opens a line or follows a sentence, or a voice tag.
DASH = r"(?:[-‐–—](?![-\d])|-(?=\d+\D)|>>+)"
SPEAKER_CHANGE = re.compile(
    rf"^ *{DASH} *|(?<=[.!?…。！？\])\"]) +(?:[-–—] |>>+ *|-(?=[A-Z]))|(?=<v[ .])", re.MULTILINE
)
VOICE_TAG = re.compile(r"<v(?:\.[^ <>]*)? ?([^<>]*)>")
# `ANN:` or `[sighs] Ann (off):`, but not `http://` or `7:40`.
COLON_LABEL = re.compile(
    r"^ *(?:\[[^\[\]\n]*\] *)?((?:[^:：\n()\[\]]|\([^()\n]*\)|\[[^\[\]\n]*\]){1,50})[:：](?!//|(?<=\d:)\d)",
    re.MULTILINE,
)
# `[Ann]` or `(Ann)`, perhaps with a bracket inside: a direction, or how a Japanese name is read.
IN_BRACKETS = r"[^\[\]()（）【】\n]"
SOUND_BEFORE = r"(?:[\[(][a-z ]{1,50}[\])] *(?=[\[(][A-Z]))?"  # as in `[sighs] [Ann]`
INNER_BRACKET = rf"[(（]{IN_BRACKETS}{{1,30}}[)）]{IN_BRACKETS}{{0,30}}"
BRACKET_LABEL = re.compile(
    rf"^ *{SOUND_BEFORE}[\[(（【]({IN_BRACKETS}{{1,50}}(?:{INNER_BRACKET}){{0,2}})[\])）】]:?", re.MULTILINE
)
HAS_WORDS = re.compile(r"\w")
UNFINISHED = re.compile(r"(?:[\w,;:]|\.\.\.|…)$")


@dataclass(frozen=True)
class TurnParams:
    """The numbers that cut cues into turns. All were set by hand, on real subtitles."""

    touching: float = 0.05  # seconds between two cues that follow each other with no gap
    rolling_share: float = 0.3  # of the cues that repeat text, in a file of rolling captions
    rolling_lines: int = 4  # that such captions show at once, at most (CEA-608)
    turn_padding: int = 7  # characters: even the shortest turn takes as long as this many do
    alone_weight: int = 2  # uses as a label that are cancelled each time that a bracket stands alone
    max_pause: float = 2.0  # seconds over which a name carries on to a cue without one
    # A file labels every change of speaker if it has many labels, and seldom the same one twice in a row.
    many_labels: int = 20
    many_labels_share: float = 0.4  # of the turns
    max_repeat_share: float = 0.15  # of the labels


PARAMS = TurnParams()


@dataclass
class Turn:
    """One speaker's part of one cue."""

    start: float  # seconds
    end: float
    text: str  # without labels, and without sounds in brackets
    label: Label | None  # None where the subtitles do not say
    new_speaker: bool  # whether `>>` opens it, or a dash or a label parts it from the same cue's last turn

    @property
    def name(self) -> str:
        """The speaker's name as it is written, or ""."""
        return self.label.name if self.label else ""


class _Cue(NamedTuple):
    start: float
    end: float
    text: str


def read_turns(cues: Cues) -> list[Turn]:
    """Cut the cues into turns, in time order. Cues that hold only sounds give none."""
    shown = list(_without_rolled_text(_without_repeated_cues(cues)))
    parts = [SPEAKER_CHANGE.split(cue.text) for cue in shown]
    all_parts = [part for own_parts in parts for part in own_parts]
    labels = find_labels(_count_candidates(all_parts), spoken=all_parts)
    turns: list[Turn] = []
    for cue, own_parts in zip(shown, parts, strict=True):
        voices = [voice for part in own_parts for voice in _split_at_labels(part, labels)]
        spans = share_time(cue.start, cue.end, [text for _, text in voices])
        for number, ((label, text), (start, end)) in enumerate(zip(voices, spans, strict=True)):
            new_speaker = number > 0 or (cue.text.startswith(">>") and bool(turns))
            turns.append(Turn(start, end, text, label, new_speaker))
    _carry_labels(turns)
    return turns


def share_time(start: float, end: float, texts: list[str]) -> list[tuple[float, float]]:
    """Share a span of seconds among texts by how long each takes to say. Returns each start and end."""
    if not texts:
        return []
    lengths = [len(text) + PARAMS.turn_padding for text in texts]
    seconds_per_character = (end - start) / sum(lengths)
    edges = [start]
    for length in lengths[:-1]:
        edges.append(edges[-1] + seconds_per_character * length)
    return list(pairwise([*edges, end]))


def _without_repeated_cues(cues: Cues) -> list[_Cue]:
    """A cue that comes again while it is still shown (a second layer, a chunk's edge) only lasts longer."""
    kept: list[_Cue] = []
    latest: dict[str, int] = {}  # the place in `kept` of each text
    for start, end, text in zip(cues.start.tolist(), cues.end.tolist(), cues.text, strict=True):
        earlier = kept[latest[text]] if text in latest else None
        if earlier and start <= earlier.end + PARAMS.touching:
            kept[latest[text]] = earlier._replace(end=max(end, earlier.end))
        else:
            latest[text] = len(kept)
            kept.append(_Cue(start, end, text))
    return kept


def _without_rolled_text(cues: list[_Cue]) -> Iterator[_Cue]:
    """Yield each cue with only the text that it adds to what was already on screen."""
    lines = [[line.strip() for line in cue.text.split("\n") if line.strip()] for cue in cues]
    repeated = [0, *(_repeated_length(before, after) for before, after in pairwise(lines))]
    is_rolling = sum(map(bool, repeated)) > PARAMS.rolling_share * len(cues)
    for number, (start, end, _) in enumerate(cues):
        text = "\n".join(lines[number])
        if length := repeated[number]:
            # In other files, words that come again after a pause, or only a word or two, were said again.
            stayed_on_screen = start <= cues[number - 1].end + PARAMS.touching
            if is_rolling or (stayed_on_screen and text[:length].count(" ") > 1):
                text = text[length:].strip()
        if is_rolling and number + 1 < len(cues) and cues[number + 1].start > start:
            end = min(end, cues[number + 1].start)
        if text:
            yield _Cue(start, end, text)


def _repeated_length(lines_before: list[str], lines: list[str]) -> int:
    """How many characters at the start of a cue are the last lines of the cue before."""
    if lines == lines_before:
        return 0
    text = "\n".join(lines)
    for count in range(min(len(lines_before), PARAMS.rolling_lines), 0, -1):
        tail = "\n".join(lines_before[-count:])
        if text == tail or text.startswith((tail + " ", tail + "\n")):
            return len(tail)
    return 0


def _count_candidates(parts: list[str]) -> Counter[Candidate]:
    """Count the texts that stand where a label may: in a voice tag, before a colon or in brackets."""
    uses: Counter[Candidate] = Counter()
    for part in parts:
        voice, part = _take_voice_tag(part)
        if voice:
            uses[voice] += 1
        for candidate, match in _candidates(part):
            # Sounds also stand alone, where a name has words after it.
            has_words_after = HAS_WORDS.search(without_brackets(part[match.end() :]))
            stands_alone = candidate.place is Place.BRACKETS and not has_words_after
            uses[candidate] += -PARAMS.alone_weight if stands_alone else 1
    return +uses


def _take_voice_tag(part: str) -> tuple[Candidate | None, str]:
    tag = VOICE_TAG.match(part)
    return (Candidate(tag[1], Place.FIELD), part[tag.end() :]) if tag else (None, part)


def _candidates(part: str) -> list[tuple[Candidate, re.Match]]:
    found = [(Candidate(match[1], Place.COLON), match) for match in COLON_LABEL.finditer(part)]
    found += [
        (Candidate(match[1].removesuffix(":"), Place.BRACKETS), match)
        for match in BRACKET_LABEL.finditer(part)
    ]
    return sorted(found, key=lambda pair: pair[1].start())


def _split_at_labels(part: str, labels: dict[Candidate, Label]) -> list[tuple[Label | None, str]]:
    """Cut a part of a cue at each of the file's labels, and return each label with its words."""
    voice, part = _take_voice_tag(part)
    label = labels.get(voice) if voice else None
    pieces, position = [], 0
    for candidate, match in _candidates(part):
        if candidate in labels and match.start() >= position:
            pieces.append((label, part[position : match.start()]))
            label, position = labels[candidate], match.end()
    pieces.append((label, part[position:]))

    voices = []
    for label, text in pieces:
        words = without_brackets(text)
        if HAS_WORDS.search(words):
            voices.append((label and label.with_direction(text), words))
    return voices


def _carry_labels(turns: list[Turn]) -> None:
    """Give a turn with no label the one before it, where the same speaker must be going on.

    That is to the end of the sentence or, in subtitles that label every change of speaker and nothing
    else, up to the next label.
    """
    labels = [turn.label for turn in turns if turn.label]
    repeats = sum(before == after for before, after in pairwise(labels))
    has_many = len(labels) > max(PARAMS.many_labels, PARAMS.many_labels_share * len(turns))
    labels_every_change = has_many and repeats < PARAMS.max_repeat_share * len(labels)
    # Japanese and Chinese subtitles often have no full stops, and then no sentence can be seen to go on.
    has_full_stops = sum(not UNFINISHED.search(turn.text[-3:]) for turn in turns) > len(turns) / 2
    for before, turn in pairwise(turns):
        if turn.label or turn.new_speaker or turn.start - before.end >= PARAMS.max_pause:
            continue
        first = turn.text[0]
        may_go_on = first.islower() or (not first.isupper() and (has_full_stops or not first.isalpha()))
        sentence_goes_on = may_go_on and UNFINISHED.search(before.text[-3:])
        if labels_every_change or sentence_goes_on or before.text.endswith(","):
            turn.label = before.label
