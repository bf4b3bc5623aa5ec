"""Who a label names.

A label is what stands before a line of dialogue, as `ANN (V.O.)` does. This module tells labels from
headings, prose and sounds, with the word lists of vocabulary.py. It then gives each character one name,
however the labels spell it and whatever aliases it has.
"""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from facemil._spreadsheet import COMMENT, has_column, parse_sheet
from facemil._text import as_path
from facemil.dialogue import vocabulary
from facemil.dialogue.text import BRACKETED, fold, read_clean_text, without_brackets
from facemil.errors import DialogueError, InputError

Aliases = Mapping[str, str]

MAX_NAME_WORDS = 6
NAME_WORD = re.compile(r"[^\s.,#\"“”]+")
BETWEEN_NAMES = re.compile(r"\s(?:and|et|und|y|и)\s|[&/+、]|,(?! ?[js]r\b)", re.IGNORECASE)
CONTINUED = re.compile(r"\s(?:cont'?d|cont|continued|continuing)\.?$", re.IGNORECASE)
VOICE_OF = re.compile(r"^voice of |'s voice$", re.IGNORECASE)
NAME_START = re.compile(r"[^\W\d_]|\d+(?:st|nd|rd|th) ", re.IGNORECASE)  # a letter, or as in `2nd Guard`
NOT_IN_A_NAME = re.compile(r"[!?;:=<>|()\[\]{}♪@_*~。！？，]|\.\.|--")
# As diarisers write them: SPEAKER_01, Speaker 2, Speaker B, spk_0, S1 or Guest-1.
VOICE_LABEL = re.compile(
    rf"(?:(?:unknown|unidentified)[ _-]?)?(?:{'|'.join(vocabulary.SPEAKER)})(?:[ _#.-]{{0,2}}\d+|[ _-][a-z])"
    r"|s\d+|guest-\d+",
    re.IGNORECASE,
)
NUMBERED = re.compile(r"[ _#]\d+$")

# The letters that take a capital: the first of each word, the H of O'Hara and the N of McNeil.
INITIAL = re.compile(r"(?<![\w'])\w|(?<=\b[odl]')\w(?=\w\w)|(?<=\bmc)\w")
ACRONYM = re.compile(r"\b(?:tv|pa|dj|fbi|cia|ii|iii|iv)\b", re.IGNORECASE)
PLAIN_WORD = re.compile(r"[^\W\d]+(?:['-][^\W\d]{2,})*")

CHARACTER_TITLES = ("character", "characters", "name", "names", "cast")
LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


class Label(NamedTuple):
    """What a label says of its speaker."""

    name: str  # as written, without directions; "" for a group
    visible: bool = True  # False for a voice-over, or a voice off screen or on the phone

    def with_direction(self, speech: str) -> "Label":
        """Return the label, made invisible if `speech` starts with a direction such as `(on phone)`."""
        direction = BRACKETED.match(speech.lstrip())
        if direction and vocabulary.OFF_SCREEN.search(direction[0]):
            return self._replace(visible=False)
        return self


def is_voice_label(speaker: str) -> bool:
    """Whether this is a diariser's label, such as `SPEAKER_01`: one voice in one episode, and no name."""
    return VOICE_LABEL.fullmatch(speaker.strip()) is not None


def parse_label(text: str) -> Label | None:
    """Read a label such as `ANN (V.O.)` or `Ann and Bo`. Returns None if the text has not that shape."""
    text = text.replace("’", "'")
    name = without_brackets(text)
    if is_voice_label(name):
        return Label(name)
    is_off_screen = vocabulary.OFF_SCREEN.search(text) or VOICE_OF.search(name)
    name = vocabulary.OFF_SCREEN.sub("", name) or name
    name = CONTINUED.sub("", name).strip(" ,-")
    name = VOICE_OF.sub("", name)
    if not NAME_START.match(name) or NOT_IN_A_NAME.search(name):
        return None

    people = [name_words(part) for part in BETWEEN_NAMES.split(name)]
    if max(map(len, people)) > MAX_NAME_WORDS:
        return None
    words = people[0] or [""]
    is_group = len(people) > 1 or words[-1] in vocabulary.GROUPS or words[0] in vocabulary.EVERYBODY
    if is_group:
        return Label("", visible=not is_off_screen)
    return Label(name, visible=not is_off_screen and words[-1] not in vocabulary.HEARD_ONLY)


def parse_subtitle_label(text: str, bracketed: bool = False) -> Label | None:
    """Read a label in subtitles, where brackets also hold sounds and `MAN 1` is a new man each time."""
    label = parse_label(text)
    if label is None or is_prose(label.name or text):
        return None
    if is_voice_label(label.name):
        return label
    words = name_words(label.name or text)
    if bracketed and any(map(vocabulary.SOUND.fullmatch, words)):
        return None
    is_anyone = NUMBERED.search(label.name) or vocabulary.ANYONE.intersection(words[-1:])
    return label._replace(name="") if is_anyone else label


def name_words(name: str) -> list[str]:
    """Return the words of a name in lower case."""
    return NAME_WORD.findall(name.lower().replace("’", "'"))


def name_key(name: str) -> str:
    """Return what all spellings of a name share: no letter case, accents or full stops."""
    return " ".join(NAME_WORD.findall(fold(name)))


def is_heading(text: str) -> bool:
    """Whether this is a credit or a heading, such as `Written by` or `CUT TO`."""
    return not vocabulary.HEADINGS.isdisjoint(_words_to_judge(text))


def is_prose(text: str) -> bool:
    """Whether this is a heading, an aside (`to Bo`) or the start of a sentence, in any letter case."""
    words = name_words(without_brackets(text))
    is_aside = len(words) > 1 and words[0] in vocabulary.PREPOSITIONS
    return is_aside or is_heading(text) or not vocabulary.SENTENCE.isdisjoint(_words_to_judge(text))


def _words_to_judge(text: str) -> list[str]:
    """Any word may be part of `Second Officer`, `Dr. Story` or `Ann's Date`, so none counts against those."""
    words = name_words(without_brackets(text))
    if len(words) < 2:
        return words
    is_possessive = words[0].endswith("'s") and words[0] not in vocabulary.SENTENCE | vocabulary.HEADINGS
    has_role = {words[0], words[-1]} & (vocabulary.ROLES - {"the"})
    return [] if is_possessive or has_role else words


def usual_spelling(name: str) -> str:
    """Write a name in one way, whatever letter case it came in: `MCNEIL` becomes `McNeil`."""
    if is_voice_label(name):
        return name
    name = name.replace("İ", "i").lower()
    name = INITIAL.sub(lambda letter: letter[0].title(), name)
    name = ACRONYM.sub(lambda word: word[0].upper(), name)
    first, *rest = name.split()
    middle = [word.lower() if word.lower() in vocabulary.PARTICLES else word for word in rest[:-1]]
    return " ".join([first, *middle, *rest[-1:]])


def character_names(written: Iterable[str], aliases: Aliases) -> dict[str, str]:
    """Map each name as it is written to the name of its character.

    `written` holds the name of each label of an episode, in order. `aliases` maps labels to the names that
    the user chose. Any other character gets the spelling that is used most. "" maps to "".
    """
    counts = Counter(filter(None, written))
    chosen = {name_key(name): name for name in aliases.values() if name}
    chosen |= {name_key(alias): name for alias, name in aliases.items()}

    key_counts: Counter[str] = Counter()
    for name, count in counts.items():
        key_counts[name_key(name)] += count
    joined = _join_full_and_short_names(key_counts, chosen)
    character = {name: joined.get(name_key(name), name_key(name)) for name in counts}

    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in counts.items():
        spellings[character[name]][usual_spelling(name)] += count
    shown = {key: _most_used(used) for key, used in spellings.items()} | chosen
    return {"": ""} | {name: shown[key] for name, key in character.items()}


def _most_used(spellings: Counter[str]) -> str:
    return min(spellings, key=lambda name: (-spellings[name], len(name), name))


def _join_full_and_short_names(counts: Counter[str], chosen: Aliases) -> dict[str, str]:
    """Join a full name with one of its words, if nobody else has that word and no alias parts them.

    A first name always joins. A last word may be a surname, or the `Ann` of `Fake Ann`. So it joins only a
    full name that is used once or twice, and before it, which is how scripts introduce people.
    All names here are keys. Returns the key to use in place of each one that was joined.
    """
    first_use = {key: number for number, key in enumerate(counts)}
    full_names = defaultdict(list)
    for key in counts:
        words = key.split(" ")
        if len(words) > 1 and all(map(PLAIN_WORD.fullmatch, words)):
            full_names[words[0]].append(key)
            full_names[words[-1]].append(key)

    joined: dict[str, str] = {}
    for short, (full, *others) in full_names.items():
        first, *_, last = full.split(" ")
        is_another_person = last in vocabulary.KIN or {first, last} & vocabulary.ROLES
        if short not in counts or others or is_another_person:
            continue
        is_introduction = counts[full] <= 2 and first_use[full] < first_use[short]
        if short == first or is_introduction:
            if full not in chosen:
                joined.setdefault(full, short)
            elif short not in chosen:
                joined[short] = full
    return joined


def as_aliases(aliases: str | PathLike | Aliases | None) -> Aliases:
    """Return the aliases that a caller gave: a file, a mapping or None. Anything else is an InputError."""
    if not isinstance(aliases, Mapping):
        return {} if aliases is None else read_aliases(aliases)
    if not all(isinstance(text, str) for pair in aliases.items() for text in pair):
        raise InputError('aliases must map strings to strings, with "" for nobody')
    return aliases


def read_aliases(path: str | PathLike) -> dict[str, str]:
    """Read a CSV file with the columns `alias` and `name`, in which an empty name means nobody.

    Returns the name for each alias's `name_key`. Raises DialogueError if the file cannot be used.
    """
    path = as_path(path, "aliases")
    return _parse_aliases(read_clean_text(path, None, log_level=logging.WARNING), path)


def read_characters(path: str | PathLike) -> dict[str, str]:
    """Read a list of characters: a name on each line, a table with a column of names, or an aliases file.

    Returns what `read_aliases` does, with each name also as an alias of itself. So the characters are the
    values that are not empty. Raises DialogueError if the file cannot be used.
    """
    path = as_path(path, "characters")
    text = read_clean_text(path, None, log_level=logging.WARNING)
    aliases: dict[str, str] = {}
    if has_column(text, "alias"):
        aliases = _parse_aliases(text, path)
        names = list(aliases.values())
    elif title := next((title for title in CHARACTER_TITLES if has_column(text, title)), None):
        names = [row[title] for row in _sheet_rows(text, path, title, (title,))]
    else:
        names = [
            LIST_MARK.sub("", line).strip('\t ,;"') for line in text.split("\n") if not COMMENT.match(line)
        ]
    characters = {name_key(name): " ".join(name.split()) for name in names if name_key(name)}
    if not characters:
        raise DialogueError(f"{path} names no characters: write a name on each line")
    return characters | aliases


def _sheet_rows(text: str, path: Path, required: str, columns: tuple[str, ...]) -> list[dict[str, str]]:
    try:
        sheet = parse_sheet(text, path, required, columns)
    except InputError as error:
        raise DialogueError(str(error)) from None
    if not {*columns} <= {*sheet.columns}:
        raise DialogueError(f"{path} needs a header row with the columns {' and '.join(columns)}")
    return [row for _, row in sheet.rows]


def _parse_aliases(text: str, path: Path) -> dict[str, str]:
    aliases: dict[str, str] = {}
    for row in _sheet_rows(text, path, "alias", ("alias", "name")):
        alias, name = row["alias"], " ".join(row["name"].split())
        if alias and (earlier := aliases.setdefault(name_key(alias), name)) != name:
            raise DialogueError(f"{path} gives {alias!r} two names: {earlier!r} and {name!r}")
    return aliases
