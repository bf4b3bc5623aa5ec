"""One name for each character, however the labels spell it, and the user's aliases and cast lists."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from facemil._spreadsheet import COMMENT, has_column, parse_sheet
from facemil._text import as_path
from facemil.dialogue import vocabulary
from facemil.dialogue.speakers import is_anyone, is_voice_label, name_key
from facemil.dialogue.text import read_clean_text
from facemil.errors import DialogueError, InputError

Aliases = Mapping[str, str]

# The letters that take a capital: the first of each word, the H of O'Hara and the N of McNeil.
INITIAL = re.compile(r"(?<![\w'])\w|(?<=\b[odl]')\w(?=\w\w)|(?<=\bmc)\w")
ACRONYM = re.compile(r"\b(?:tv|pa|dj|fbi|cia|ii|iii|iv)\b", re.IGNORECASE)
PLAIN_WORD = re.compile(r"[^\W\d]+(?:['-][^\W\d]{2,})*")

CHARACTER_TITLES = ("character", "characters", "name", "names", "cast")
LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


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


def character_names(written: Iterable[str], aliases: Aliases, *, in_subtitles: bool) -> dict[str, str]:
    """Map each name as it is written to the name of its character.

    `written` holds the name of each label of an episode, in order. `aliases` maps labels to the names that
    the user chose. Any other character gets the spelling that is used most. "" maps to "", and so does
    a label that `is_anyone`, which takes `in_subtitles`.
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
    shown = {key: _most_used(used) for key, used in spellings.items()}
    shown |= {
        key: "" for key, name in shown.items() if is_anyone(name, key_counts[key], in_subtitles=in_subtitles)
    }
    shown |= chosen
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
