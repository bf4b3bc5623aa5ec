"""The one place that decides what is a speaker's name.

A label is what stands before a line of dialogue, as `ANN (V.O.)` does. But credits, directions, sounds and
the first words of sentences stand in the same places. The readers of subtitles and transcripts collect every
such candidate, and `find_labels` judges them together, over the whole file:

1. `parse_label` checks a candidate's shape, and parts the name from its directions.
2. The words of a candidate say how often it must be used to be believed. Speakers come back, so `HE WEI` is a
   name if it opens two lines. `Written by` and `[sighs]` never are. The word lists are in vocabulary.py.
3. What is believed settles the rest: `[Ann sighs]` is Ann, and `Lee, Ann` is one person or two.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from math import inf
from typing import NamedTuple

from facemil.dialogue import vocabulary
from facemil.dialogue.text import BRACKETED, fold, without_brackets

CACHE_SIZE = 4096  # candidates: each is parsed in several steps
NAME_WORD = re.compile(r"[^\s.,#\"“”]+")
BETWEEN_NAMES = re.compile(
    r"\s(?:and|et|und|y|и)\s|[&/+、]|,(?! ?(?:[js]r|m\.?d|ph\.?d|esq)\b)", re.IGNORECASE
)
SURNAME_FIRST = re.compile(r"([^,&/+]+), ?([^,&/+]+)")
CONTINUED = re.compile(r"\s(?:cont'?d|cont|continued|continuing)\.?$", re.IGNORECASE)
VOICE_OF = re.compile(r"^voice of |'s voice$", re.IGNORECASE)
NAME_START = re.compile(r"[^\W\d_]|\d+(?:st|nd|rd|th) ", re.IGNORECASE)  # a letter, or as in `2nd Guard`
NOT_IN_A_NAME = re.compile(r"[!?;:=<>|()\[\]{}♪@*~。！？，]|\.\.|--")
MARKS = " *_#=^+•·@>|/†►▶"  # beside a name: emphasis, bullets, and a script's marks of revision
NUMBERED = re.compile(r"(.*?) ?(#|(?<= ))(\d{1,4})")
# As diarisers write them: SPEAKER_01, Speaker 2, Speaker B, spk_0, S1 or Guest-1.
VOICE_LABEL = re.compile(
    rf"(?:(?:unknown|unidentified)[ _-]?)?(?:{'|'.join(vocabulary.SPEAKER)})(?:[ _#.-]{{0,2}}\d+|[ _-][a-z])"
    r"|s\d+|guest-\d+",
    re.IGNORECASE,
)
# As in "Wait, Bell!" or "Mr. Banks".
SPOKEN_NAME = re.compile(r", ([A-Z][a-z]+)(?=[.!?]|$)|\b(?:Mrs?|Ms|Miss|Dr)\.? ([A-Z][a-z]+)")


@dataclass(frozen=True)
class SpeakerParams:
    """The numbers that tell names. All were set by hand, on real subtitles and transcripts."""

    max_name_words: int = 6
    doubtful_uses: int = 2  # lines that a candidate must open, if one of its words is not like a name
    unlikely_uses: int = 4  # and if none is
    capitals_share: float = 0.25  # of the labels in subtitles that have capitals, for letter case to tell
    colon_uses: int = 5  # names before a colon, which show that the file keeps its brackets for sounds
    max_extra_number: int = 4  # `COP 2` is an extra, and `Agent 47` a character
    major_uses: int = 10  # lines that make a character of `Guy` or `Thing 1`


PARAMS = SpeakerParams()


class Place(Enum):
    """Where a candidate stands."""

    FIELD = auto()  # in a voice tag or a column that is meant for speakers
    COLON = auto()  # in subtitles, before a colon
    BRACKETS = auto()  # in subtitles
    LINE_START = auto()  # in a transcript, before the speech
    OWN_LINE = auto()  # in a screenplay, above the speech


class Candidate(NamedTuple):
    """A text that may be a label."""

    text: str
    place: Place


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


def find_labels(uses: Mapping[Candidate, int], spoken: Iterable[str] = ()) -> dict[Candidate, Label]:
    """Return those of a file's candidates that are labels, each with what it says.

    `uses` counts the lines that each candidate opens. `spoken` is the file's dialogue: a word that people
    call each other by is a name, even if it is also a sound.
    """
    keys = {candidate: candidate_key(candidate.text) for candidate in uses}
    key_uses: Counter[str] = Counter()
    for candidate, count in uses.items():
        key_uses[keys[candidate]] += count

    needed = {candidate: uses_needed(candidate) for candidate in uses}
    _apply_subtitle_habits(needed, uses)
    known = {keys[candidate] for candidate in uses if key_uses[keys[candidate]] >= needed[candidate]}
    if any(candidate.place is Place.BRACKETS for candidate in uses):
        called = {fold("".join(groups)) for text in spoken for groups in SPOKEN_NAME.findall(text)}
        known |= called & set(keys.values())

    labels = {}
    for candidate in uses:
        label = _name_before_manner(candidate, known) or _surname_first(candidate, known, key_uses)
        if label is None and keys[candidate] in known:
            label = parse_label(candidate.text) or _odd_label(candidate.text)
        if label is not None:
            labels[candidate] = label
    return labels


@lru_cache(CACHE_SIZE)
def parse_label(text: str) -> Label | None:
    """Read a label such as `ANN (V.O.)` or `Ann and Bo`. Returns None if the text has not that shape."""
    name = _bare_name(text)
    if is_voice_label(name):
        return Label(name)
    if not NAME_START.match(name) or NOT_IN_A_NAME.search(name):
        return None
    people = [name_words(part) for part in BETWEEN_NAMES.split(name)]
    if max(map(len, people)) > PARAMS.max_name_words:
        return None

    words = people[0] or [""]
    is_plural = words[-1] in vocabulary.GROUPS or vocabulary.PLURAL_ENDING.search(name)
    if len(people) > 1 or is_plural or words[0] in vocabulary.EVERYBODY:
        return Label("", _is_visible(text))
    return Label(name, _is_visible(text) and words[-1] not in vocabulary.HEARD_ONLY)


def uses_needed(candidate: Candidate) -> float:
    """Return how many lines a candidate must open to be believed, judging by its words: 1 up to infinity."""
    text, place = candidate
    name = _bare_name(text)
    words = name_words(name)
    if not name:
        return inf
    if is_voice_label(name):
        return 1
    if place is Place.FIELD:
        return inf if words and vocabulary.HEADINGS.issuperset(words) else 1
    if parse_label(text) is None:  # such as `007`, or `???` for nobody
        is_short, has_no_lower_case = text.count(" ") < 3, name == name.upper()
        may_be_odd = is_short and (place is Place.LINE_START or (place is Place.COLON and has_no_lower_case))
        return PARAMS.unlikely_uses if may_be_odd else inf
    needed = _uses_needed_as_prose(words, place)
    if place is Place.COLON and needed == PARAMS.unlikely_uses and not name.isupper():
        return inf  # people often say "Listen:", where a label in subtitles would be `YOU:`
    return max(needed, _uses_needed_as_sound(name, words)) if place is Place.BRACKETS else needed


def is_voice_label(speaker: str) -> bool:
    """Whether this is a diariser's label, such as `SPEAKER_01`: one voice in one episode, and no name."""
    return VOICE_LABEL.fullmatch(speaker.strip()) is not None


def is_anyone(name: str, uses: int, *, in_subtitles: bool) -> bool:
    """Whether a label that opens `uses` lines stands for many people, and so is no character.

    `Person` does anywhere. Subtitles also call anyone `Woman` or `COP 2`, where a transcript keeps such a
    label for one part.
    """
    if is_voice_label(name):
        return False
    words = [word for word in name_words(name) if not word.isdecimal()]
    if not in_subtitles:
        return bool(words) and vocabulary.PLACEHOLDERS.issuperset(words)
    is_major = uses >= PARAMS.major_uses
    if is_major and name.lower() in vocabulary.ALSO_NAMES:
        return False
    if words and words[-1] in vocabulary.ANYONE and vocabulary.VAGUE.issuperset(words):
        return True
    numbered = NUMBERED.fullmatch(name)
    if not numbered or is_major or numbered[1].lower() in ("", "number", "no."):
        return False
    return bool(numbered[2]) or int(numbered[3]) <= PARAMS.max_extra_number


def name_words(name: str) -> list[str]:
    """Return the words of a name in lower case."""
    return NAME_WORD.findall(name.lower().replace("’", "'"))


def name_key(name: str) -> str:
    """Return what all spellings of a name share: no letter case, accents or full stops."""
    return " ".join(NAME_WORD.findall(fold(name)))


def candidate_key(text: str) -> str:
    """Return what all the labels of one speaker share, whatever directions they hold."""
    return name_key(_bare_name(text)) or text


@lru_cache(CACHE_SIZE)
def _bare_name(text: str) -> str:
    """A label without its directions and marks."""
    name = without_brackets(text.replace("’", "'")).strip(MARKS)
    if is_voice_label(name):
        return name
    name = name.replace("_", " ")
    name = vocabulary.OFF_SCREEN.sub("", name) or name
    name = CONTINUED.sub("", name).strip(" ,-")
    return VOICE_OF.sub("", name)


def _is_visible(text: str) -> bool:
    text = text.replace("’", "'")
    return not vocabulary.OFF_SCREEN.search(text) and not VOICE_OF.search(without_brackets(text))


def _odd_label(text: str) -> Label:
    name = _bare_name(text)
    return Label(name if re.search(r"[^\W_]", name) else "", _is_visible(text))


def _has_role(words: list[str]) -> bool:
    """Any word may be part of `Second Officer`, `Dr. Story` or `Ann's Date`."""
    if len(words) < 2:
        return False
    is_possessive = words[0].endswith("'s") and words[0] not in vocabulary.NOT_NAMES
    return is_possessive or not vocabulary.TITLES.isdisjoint((words[0], words[-1]))


def _uses_needed_as_prose(words: list[str], place: Place) -> float:
    """Headings (`CUT TO`), asides (`to Bo`) and the starts of sentences (`One rule`), in any letter case."""
    if len(words) > 1 and words[-1] in vocabulary.PREPOSITIONS:
        return inf
    is_aside = len(words) > 1 and words[0] in vocabulary.PREPOSITIONS
    if not is_aside and (_has_role(words) or vocabulary.NOT_NAMES.isdisjoint(words)):
        return 1
    # Two or three words, of which one is a name's: `He Wei` or `Tom Story`.
    may_be_name = len(words) <= 3 and any(
        word[0].isalpha() and word not in vocabulary.COMMON for word in words
    )
    if not vocabulary.HEADINGS.isdisjoint(words):
        is_heading = place is Place.OWN_LINE or not may_be_name or words[0] in vocabulary.HEADINGS
        return inf if is_heading else PARAMS.unlikely_uses
    if may_be_name and not is_aside:
        return PARAMS.unlikely_uses if place is Place.OWN_LINE else PARAMS.doubtful_uses
    return inf if place in (Place.OWN_LINE, Place.BRACKETS) else PARAMS.unlikely_uses


def _uses_needed_as_sound(name: str, words: list[str]) -> float:
    """Subtitles also put sounds (`door slams`) and manners of speaking (`sternly`) in brackets."""
    if vocabulary.FOREIGN_SOUND.search(name.lower()):
        return inf
    if len(words) == 2 and words[0] in vocabulary.HONORIFICS:  # Dr. Burns
        return 1
    kinds = [_kind_of_word(word) for word in words]
    if "manner" in kinds or ("sound" in kinds and "unknown" not in kinds):
        return inf
    if kinds in (["plural or verb"], ["adjective"]):
        return PARAMS.unlikely_uses
    if kinds[-1] == "plural or verb":
        return PARAMS.unlikely_uses if "unknown" in kinds else inf
    return 1 if len(words) == 1 or _has_role(words) else PARAMS.doubtful_uses


def _kind_of_word(word: str) -> str:
    """What an English lexicon, which holds hardly any proper names, and our list of sounds say of a word."""
    from lemminflect import getAllLemmas

    lemmas = getAllLemmas(word)
    is_verb_form = word not in lemmas.get("VERB", [word]) and word.endswith(("s", "ing", "ed"))
    is_adverb = word.endswith("ly") and lemmas.keys() == {"ADV"}
    if vocabulary.SOUND.fullmatch(word):
        return "manner" if is_verb_form or is_adverb else "sound"
    if is_verb_form and word.endswith("s") and "NOUN" in lemmas:
        return "plural or verb"  # `[GRUMBLES]`, but also `[BANKS]`
    if is_verb_form or is_adverb:
        return "manner"
    if lemmas.keys() == {"ADJ"}:
        return "adjective"  # `[IRRITABLE]`, but also `[SANDY]`
    return "other" if lemmas or word in vocabulary.COMMON else "unknown"


def _has_capitals(text: str) -> bool:
    words = _bare_name(text).split()
    is_lower = (word[0].islower() and word not in vocabulary.PARTICLES | {"and"} for word in words)
    return is_voice_label(" ".join(words)) or not any(is_lower)


def _apply_subtitle_habits(needed: dict[Candidate, float], uses: Mapping[Candidate, int]) -> None:
    """Raise what is `needed` of the candidates in subtitles that are not typed as the file's names are."""
    typed = [candidate for candidate in uses if candidate.place in (Place.COLON, Place.BRACKETS)]
    likely = [candidate for candidate in typed if needed[candidate] <= PARAMS.doubtful_uses]

    def total(candidates: Iterable[Candidate]) -> int:
        return sum(uses[candidate] for candidate in candidates)

    with_capitals = [candidate for candidate in likely if _has_capitals(candidate.text)]
    case_tells = total(with_capitals) > PARAMS.capitals_share * total(likely)
    by_colon = total(candidate for candidate in with_capitals if candidate.place is Place.COLON)
    brackets_hold_sounds = by_colon >= max(PARAMS.colon_uses, total(with_capitals) - by_colon)
    has_lower_case_sounds = any(
        candidate.place is Place.BRACKETS and needed[candidate] == inf and candidate.text.islower()
        for candidate in typed
    )

    for candidate in typed:
        in_brackets = candidate.place is Place.BRACKETS
        least: float = 1
        if in_brackets and brackets_hold_sounds:
            least = inf
        elif not _has_capitals(candidate.text):
            if case_tells:
                least = inf
            elif in_brackets and has_lower_case_sounds:
                least = PARAMS.unlikely_uses
            elif len(name_words(candidate.text)) > 2:
                least = PARAMS.doubtful_uses
        needed[candidate] = max(needed[candidate], least)


def _name_before_manner(candidate: Candidate, known: set[str]) -> Label | None:
    """Read `Ann sighs`, `Ann, whispering` or `Ann to Bo` as Ann."""
    words = _bare_name(candidate.text).split()
    if candidate.place in (Place.FIELD, Place.OWN_LINE) or len(words) > PARAMS.max_name_words:
        return None
    for length in range(len(words) - 1, 0, -1):
        name, manner = " ".join(words[:length]).rstrip(","), " ".join(words[length:])
        label = parse_label(name)
        if not label or not label.name or not _is_manner(manner, name, candidate.place):
            continue
        after_comma = words[length - 1].endswith(",")
        if name_key(name) in known or _looks_like_name(name, manner, candidate.place, after_comma):
            return Label(name, _is_visible(candidate.text))
    return None


def _is_manner(text: str, name: str, place: Place) -> bool:
    """Whether the words after a name tell how it speaks, and are neither more of it nor another name."""
    first = text.split()[0].lower()
    if BETWEEN_NAMES.search(f" {text}".replace(",", "")) or first in vocabulary.PARTICLES | vocabulary.KIN:
        return False
    if first in vocabulary.PREPOSITIONS or vocabulary.FOREIGN_SOUND.search(first):
        return name.lower() not in vocabulary.ROLES  # `Man in hat` is not the Man
    if place is Place.BRACKETS:
        return (text[0].islower() and not name[0].islower()) or _is_english_manner(first, text)
    return vocabulary.VOCAL_ACTION.fullmatch(first) is not None


def _is_english_manner(word: str, written: str) -> bool:
    """In `[Ann Banks]`, unlike `[ANN GRUMBLES]`, the capital shows a surname."""
    return not written.istitle() and _kind_of_word(word) in ("manner", "plural or verb")


def _looks_like_name(name: str, manner: str, place: Place, after_comma: bool) -> bool:
    """Whether a name that never stands alone is one all the same: `Ingrid` in `[Ingrid sighs]`."""
    words = name_words(name)
    if not _has_capitals(name) or words[-1] in vocabulary.HEARD_ONLY or words[-1].endswith("'s"):
        return False
    if uses_needed(Candidate(name, place)) > PARAMS.doubtful_uses:
        return False
    first, *others = manner.lower().split()
    is_vocal = vocabulary.VOCAL_ACTION.fullmatch(first) is not None
    if place is not Place.BRACKETS:
        return is_vocal and not manner.istitle()  # `Ann Sings` may be a whole name
    # Things make sounds too, as in `[Cellphone rings]`, but only people have a manner of speaking.
    is_human = is_vocal or first.endswith("ly") or (first == "in" and bool(others)) or after_comma
    is_proper = words[0] in vocabulary.HONORIFICS or all(_kind_of_word(word) == "unknown" for word in words)
    return is_human and is_proper


def _surname_first(candidate: Candidate, known: set[str], key_uses: Counter[str]) -> Label | None:
    """Read `Lee, Ann` as Ann Lee, unless Lee or Ann also speaks alone."""
    name = _bare_name(candidate.text)
    parts = SURNAME_FIRST.fullmatch(name)
    if not parts or not BETWEEN_NAMES.search(name) or any(name_key(part) in known for part in parts.groups()):
        return None
    if _has_capitals(parts[1]) != _has_capitals(parts[2]):  # as in `Ann, nervous`
        return None
    comes_back = key_uses[name_key(name)] >= PARAMS.doubtful_uses and name_key(name) in known
    if candidate.place is not Place.FIELD and not comes_back:
        return None
    label = parse_label(f"{parts[2]} {parts[1]}")
    return label and label._replace(visible=_is_visible(candidate.text))
