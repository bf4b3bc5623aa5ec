"""Captions that show a phrase more than once, reduced to each phrase once."""

from collections.abc import Iterator
from itertools import pairwise

from facemil.dialogue.subtitles import Cues

TOUCHING = 0.05  # seconds
ROLLING_SHARE = 0.3


def phrases(cues: Cues) -> Iterator[tuple[float, float, str]]:
    """Each cue's start, end and the text that it adds to what was already on screen."""
    shown = _without_repeats(cues)
    lines = [[line.strip() for line in text.split("\n") if line.strip()] for _, _, text in shown]
    carried = [0, *(_carried(before, after) for before, after in pairwise(lines))]
    rolls = sum(map(bool, carried)) > ROLLING_SHARE * len(shown)
    for number, (start, end, _) in enumerate(shown):
        text = "\n".join(lines[number])
        if length := carried[number]:
            # Elsewhere, words that come again after a pause, or only a word or two, were said again.
            held = start <= shown[number - 1][1] + TOUCHING and text[:length].count(" ") > 1
            if rolls or held:
                text = text[length:].strip()
        if rolls and number + 1 < len(shown) and shown[number + 1][0] > start:
            end = min(end, shown[number + 1][0])
        if text:
            yield start, end, text


def _without_repeats(cues: Cues) -> list[tuple[float, float, str]]:
    """A cue that comes again while it is still shown (a second layer, a chunk's edge) only lasts longer."""
    shown: list[tuple[float, float, str]] = []
    latest: dict[str, int] = {}
    for start, end, text in zip(cues.start.tolist(), cues.end.tolist(), cues.text, strict=True):
        if text in latest and start <= (earlier := shown[latest[text]])[1] + TOUCHING:
            shown[latest[text]] = earlier[0], max(end, earlier[1]), text
        else:
            latest[text] = len(shown)
            shown.append((start, end, text))
    return shown


def _carried(before: list[str], after: list[str]) -> int:
    """How many characters at the start of a cue are the last lines of the cue before."""
    text = "\n".join(after)
    for first in range(max(len(before) - 4, 0), len(before)):
        tail = "\n".join(before[first:])
        if text.startswith(tail) and text[len(tail) : len(tail) + 1] in ("", " ", "\n"):
            return 0 if before == after else len(tail)
    return 0
