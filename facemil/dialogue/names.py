"""From the labels that stand before lines of dialogue to one spelling for each character."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from facemil.dialogue import vocabulary
from facemil.dialogue.source import BRACKETED, read_source, spoken
from facemil.dialogue.table import split_rows
from facemil.dialogue.words import fold
from facemil.errors import DialogueError

MAX_NAME_WORDS = 6
WORD = re.compile(r"[^\s.,#\"“”]+")
SEVERAL = re.compile(r"\s(?:and|et|und|y|и)\s|[&/+、]|,(?! ?[js]r\b)", re.IGNORECASE)
CONTINUED = re.compile(r"\s(?:cont'?d|cont|continued|continuing)\.?$", re.IGNORECASE)
VOICE_OF = re.compile(r"^voice of |'s voice$", re.IGNORECASE)
NAME_START = re.compile(r"[^\W\d_]|\d+(?:st|nd|rd|th) ", re.IGNORECASE)
NOT_IN_A_NAME = re.compile(r"[!?;:=<>|()\[\]{}♪@_*~。！？，]|\.\.|--")
INITIAL = re.compile(r"(?<![\w'])\w|(?<=\b[odl]')\w(?=\w\w)|(?<=\bmc)\w")
CAPITALS = re.compile(r"\b(?:tv|pa|dj|fbi|cia|ii|iii|iv)\b", re.IGNORECASE)
PLAIN_WORD = re.compile(r"[^\W\d]+(?:['-][^\W\d]{2,})*")

Aliases = Mapping[str, str]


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


def spell(name: str) -> str:
    """The one way that a name is written, whatever letter case it came in."""
    name = INITIAL.sub(lambda letter: letter[0].title(), name.replace("İ", "i").lower())
    first, *rest = CAPITALS.sub(lambda word: word[0].upper(), name).split()
    inner = [word.lower() if word.lower() in vocabulary.PARTICLES else word for word in rest[:-1]]
    return " ".join([first, *inner, *rest[-1:]])


def characters(names: Iterable[str], aliases: Aliases) -> dict[str, str]:
    """Each name as written, with the name of the character that it stands for."""
    counts = Counter(filter(None, names))
    chosen = {key_of(name): name for name in aliases.values() if name}
    chosen |= {key_of(alias): name for alias, name in aliases.items()}
    keys = {name: key_of(name) for name in counts}
    uses: Counter[str] = Counter()
    for name, count in counts.items():
        uses[keys[name]] += count
    same = _joined(uses, chosen)
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in counts.items():
        spellings[same.get(keys[name], keys[name])][spell(name)] += count
    usual = {
        key: min(seen, key=lambda name: (-seen[name], len(name), name)) for key, seen in spellings.items()
    }
    usual |= chosen
    return {"": ""} | {name: usual[same.get(key, key)] for name, key in keys.items()}


def _joined(uses: Counter[str], chosen: Aliases) -> dict[str, str]:
    """Join a full name with one of its words, if nobody else has that word and no alias parts them.

    A first name always joins. A last word may be a surname, or the `Ann` of `Fake Ann`, so it joins only
    a full name that is used once or twice, before it, as scripts introduce people.
    """
    order = {key: number for number, key in enumerate(uses)}
    bearers = defaultdict(list)
    for key in uses:
        if len(words := key.split(" ")) > 1 and all(map(PLAIN_WORD.fullmatch, words)):
            bearers[words[0]].append(key)
            bearers[words[-1]].append(key)
    same: dict[str, str] = {}
    for short, (full, *others) in bearers.items():
        first, *_, last = full.split(" ")
        if short not in uses or others or last in vocabulary.KIN or {first, last} & vocabulary.ROLES:
            continue
        if short == first or (uses[full] <= 2 and order[full] < order[short]):
            if full not in chosen:
                same.setdefault(full, short)
            elif short not in chosen:
                same[short] = full
    return same


def read_aliases(path: str | PathLike) -> dict[str, str]:
    """Read a CSV file with the columns `alias` and `name`. An empty name means nobody."""
    path = Path(path)
    text = read_source(path, None, prose=False)
    for rows in split_rows(text):
        for number, row in enumerate(rows):
            header = [cell.casefold() for cell in row]
            if "alias" in header and "name" in header:
                return _alias_rows(path, rows[number + 1 :], header.index("alias"), header.index("name"))
    raise DialogueError(f"{path} needs a header row with the columns alias and name")


def _alias_rows(path: Path, rows: list[list[str]], alias_column: int, name_column: int) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for row in rows:
        cells = dict(enumerate(row))
        alias, name = cells.get(alias_column, ""), cells.get(name_column, "")
        if alias and aliases.setdefault(key_of(alias), name) != name:
            raise DialogueError(f"{path} gives {alias!r} two names: {aliases[key_of(alias)]!r} and {name!r}")
    return aliases
