"""One name for each character, however the labels spell it and whatever aliases it has."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from facemil._spreadsheet import parse_sheet
from facemil.dialogue import vocabulary
from facemil.dialogue.names import key_of
from facemil.dialogue.source import read_source
from facemil.errors import DialogueError, InputError

INITIAL = re.compile(r"(?<![\w'])\w|(?<=\b[odl]')\w(?=\w\w)|(?<=\bmc)\w")
CAPITALS = re.compile(r"\b(?:tv|pa|dj|fbi|cia|ii|iii|iv)\b", re.IGNORECASE)
PLAIN_WORD = re.compile(r"[^\W\d]+(?:['-][^\W\d]{2,})*")

Aliases = Mapping[str, str]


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
    try:
        sheet = parse_sheet(text, path, "alias", ("alias", "name"))
    except InputError as error:
        raise DialogueError(str(error)) from None
    if "name" not in sheet.columns:
        raise DialogueError(f"{path} needs a header row with the columns alias and name")
    aliases: dict[str, str] = {}
    for _, row in sheet.rows:
        alias, name = row["alias"], " ".join(row["name"].split())
        if alias and aliases.setdefault(key_of(alias), name) != name:
            raise DialogueError(f"{path} gives {alias!r} two names: {aliases[key_of(alias)]!r} and {name!r}")
    return aliases
