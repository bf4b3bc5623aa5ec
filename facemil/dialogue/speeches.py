"""What every layout of transcript is read into."""

import re
from dataclasses import dataclass, field

from facemil.dialogue.names import Label

SCENE = re.compile(
    r"[\s\[(（【{#*=-]{0,80}(?:[a-z]?\d{1,4}[a-z]?[\s.:)-]{1,80})?"
    r"(?:(?:scene|scène|szene|escena|scena|cena|сцена)\b\s*(?:[:;.,\])#\d–—-]|$|[ivx]+\b|"
    r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|twenty|[a-z])\b(?! \w))"
    r"|(?:int|ext|i/e)(?:[./:]| [–—-]? ?\w)|(?:interior|exterior)\s*[:.–—-]|场景|場景|シーン|第.{1,4}[场場])"
    r"|\s*[\[(]\s*(?:new |next )?scene\b",
    re.IGNORECASE,
)
TRANSITION = re.compile(
    r"[\s\[(]*(?:(?:smash |hard )?cut (?:back )?to\b|(?:fade|dissolve) (?:in|out|to)\b|[-=*_~]{3,}\s*$)",
    re.IGNORECASE,
)


@dataclass
class Speech:
    """One speaker's words, with any stage directions still in them."""

    label: Label
    scene: int  # from 1
    lines: list[str] = field(default_factory=list)
    doubtful: bool = False  # a paragraph without a label: more of the speech before it, or a stage direction


def scene_starts(lines: list[str]) -> set[int]:
    """The lines that open a scene: its headings or, in a transcript that has none, its transitions."""
    for pattern in (SCENE, TRANSITION):
        found = (number for number, line in enumerate(lines) if line and pattern.match(line))
        if starts := {number for number in found if not _is_wrapped(lines, number)}:
            return starts
    return set()


def _is_wrapped(lines: list[str], number: int) -> bool:
    """A sentence may happen to go on, on a new line, with the word "scene"."""
    return number > 0 and lines[number].lstrip()[0].islower() and not ends_sentence(lines[number - 1])


def ends_sentence(line: str) -> bool:
    return not line or line.rstrip("\"'”’").endswith(tuple(".!?…。！？)]—-"))


def indent(line: str) -> int:
    return len(line) - len(line.lstrip())
