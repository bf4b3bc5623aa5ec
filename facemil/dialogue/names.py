"""What the label before a line of dialogue says: a name, a group, or nothing of the kind."""

import re
from typing import NamedTuple

from facemil.dialogue import vocabulary
from facemil.dialogue.source import BRACKETED, spoken
from facemil.dialogue.words import fold

MAX_NAME_WORDS = 6
WORD = re.compile(r"[^\s.,#\"“”]+")
SEVERAL = re.compile(r"\s(?:and|et|und|y|и)\s|[&/+、]|,(?! ?[js]r\b)", re.IGNORECASE)
CONTINUED = re.compile(r"\s(?:cont'?d|cont|continued|continuing)\.?$", re.IGNORECASE)
VOICE_OF = re.compile(r"^voice of |'s voice$", re.IGNORECASE)
NAME_START = re.compile(r"[^\W\d_]|\d+(?:st|nd|rd|th) ", re.IGNORECASE)
NOT_IN_A_NAME = re.compile(r"[!?;:=<>|()\[\]{}♪@_*~。！？，]|\.\.|--")


class Label(NamedTuple):
    """What a label says of its speaker."""

    name: str  # as written, less any direction; "" for a group
    visible: bool = True

    def heard_as(self, speech: str) -> "Label":
        """The label, heeding a direction such as `(on phone)` at the start of the speech."""
        direction = BRACKETED.match(speech.lstrip())
        return (
            self._replace(visible=False) if direction and vocabulary.OFF_SCREEN.search(direction[0]) else self
        )


def parse_label(label: str) -> Label | None:
    """Read `ANN (V.O.)` or `Ann and Bo`. None if the text has not the shape of a label."""
    label = label.replace("’", "'")
    name = spoken(label)
    visible = not (vocabulary.OFF_SCREEN.search(label) or VOICE_OF.search(name))
    name = VOICE_OF.sub("", CONTINUED.sub("", vocabulary.OFF_SCREEN.sub("", name) or name).strip(" ,-"))
    if not NAME_START.match(name) or NOT_IN_A_NAME.search(name):
        return None
    people = [words_of(part) for part in SEVERAL.split(name)]
    if max(map(len, people)) > MAX_NAME_WORDS:
        return None
    words = people[0] or [""]
    first, last = words[0], words[-1]
    if len(people) > 1 or last in vocabulary.GROUPS or first in ("all", "both", "everyone", "everybody"):
        return Label("", visible)
    return Label(name, visible and last not in vocabulary.HEARD_ONLY)


def words_of(name: str) -> list[str]:
    return WORD.findall(name.lower().replace("’", "'"))


def key_of(name: str) -> str:
    """What is left of a name without its letter case, accents and full stops."""
    return " ".join(WORD.findall(fold(name)))


def is_heading(label: str) -> bool:
    """Whether this is a credit or a heading, such as `Written by` or `CUT TO`."""
    return not vocabulary.HEADINGS.isdisjoint(_telling_words(label))


def is_prose(label: str) -> bool:
    """Whether this is a heading, an aside (`to Bo`) or the start of a sentence, in any letter case."""
    words = words_of(spoken(label))
    is_aside = len(words) > 1 and words[0] in vocabulary.PREPOSITIONS
    return is_aside or is_heading(label) or not vocabulary.SENTENCE.isdisjoint(_telling_words(label))


def _telling_words(label: str) -> list[str]:
    """Any word may be part of `Second Officer`, `Dr. Story` or `Ann's Date`, so those have none."""
    words = words_of(spoken(label))
    if len(words) > 1:
        owned = words[0].endswith("'s") and words[0] not in vocabulary.SENTENCE | vocabulary.HEADINGS
        if owned or {words[0], words[-1]} & vocabulary.ROLES - {"the"}:
            return []
    return words
