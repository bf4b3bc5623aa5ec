"""Find the names that people say in subtitles, and how each is said.

"Ann, wait" addresses Ann, "I'm Ann" is said by her, and "Ann left" is said about her. This module reads
text only. mention_vote.py decides which face a name belongs to.

In English, a name is a word that has a capital in the middle of a sentence, or a well-known first name.
Other languages use capitals in other ways, so there only the names that the user lists are found.
"""

# ruff: noqa: RUF001  (the punctuation of other scripts is meant)

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

import numpy as np
from nicknames import NickNamer
from numpy.typing import NDArray

from facemil.dialogue import Dialogue, name_key
from facemil.dialogue.text import fold


class Kind(IntEnum):
    """How a name is said."""

    OPENING = 0  # "Ann, wait."
    CLOSING = 1  # "Wait, Ann."
    CALL = 2  # "Ann!"
    ONESELF = 3  # "I'm Ann."
    INTRODUCTION = 4  # "This is Ann."
    THIRD_PERSON = 5  # "Ann left."


class Mentions(NamedTuple):
    """The m mentions of a corpus, in the order of episodes and lines."""

    episode: NDArray  # (m,): a position among the dialogues
    line: NDArray  # (m,)
    kind: NDArray  # (m,): a Kind
    name: NDArray  # (m,): an index into `names`
    names: list[str]  # as they are shown. A listed name is here even if nobody says it
    is_listed: NDArray  # (names,) bool: whether the user gave the name
    # Pairs of indices into `names`, such as Mike and Michael: the first may be short for the second.
    short_forms: list[tuple[int, int]]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These stand before a name, and are no name by themselves.
TITLES = _words("""
    mr mrs ms miss mister dr doctor professor aunt auntie uncle captain lieutenant sergeant colonel major
    general commander admiral agent detective inspector officer sheriff chief judge senator president mayor
    governor father sister brother reverend lord lady sir dame madam king queen prince princess master nurse
    coach
""")
SHORT_TITLES = {"mister": "mr", "doctor": "dr"}

# These are written with a capital, or said as a name is said, but are nobody's name.
NOT_NAMES = _words("""
    dad daddy mom mommy mum mummy mama mamma ma pa papa pop pops mother grandma grandpa granny gran nana son
    sonny sis bro junior kid kiddo baby babe honey hon sweetie sweetheart darling dear love sugar buddy pal
    mate man dude boy girl guy guys missy boss doc sarge cap ma'am madame monsieur majesty highness honor
    honour excellency god gosh jesus christ jeez gee heaven hell santa christmas thanksgiving halloween
    easter monday tuesday wednesday thursday friday saturday sunday english american america
    i a ok okay oh ah uh um hey hi hello yes yeah no well so and but the you we it what why now please sorry
""")

# About a quarter of the words of English dialogue are among these, and few words of any other language.
ENGLISH = _words("""
    the you i and it that what this of your have with not know just are be my we for was is he she they but
""")
MIN_ENGLISH_SHARE = 0.12
MAX_NAME_WORDS = 3
CLIPPED_LENGTHS = range(2, 8)  # letters, of a name that is cut short, as Gwen is
CONTEXT = 40  # characters before a name that tell how it is said

OCR_SLIPS = {". . .": "...", "''": '"', "' m ": "'m ", "l'm ": "I'm "}
I_FOR_L = re.compile(r"I(?:(?<=[a-z]I)(?<!cI)|(?<=[A-Z]I)(?=[a-z]))")  # RacheI or AIan, but not McIntyre
WORD = re.compile(r"[^\W\d_]+")
# A word that does not start with a small letter. It may be like O'Hara or Jean-Luc.
CAPITAL_WORD = r"[^\W\d_a-z](?:'(?=[A-Z]\w\w))?\w*(?:-(?=[A-Z])\w+)?"
CAPITALISED = re.compile(rf"(?<![\w']){CAPITAL_WORD}")
CAPITAL_MID_SENTENCE = re.compile(rf" (?<=[a-z,] )({CAPITAL_WORD})")

PET_ENDING = re.compile(r"(?<=\w\w)(?:(?:(?<=(\w))\1)?(?:ie|y)|(?<![aeious])s)$")

# What stands before a name, in lower case.
BEFORE_ONESELF = re.compile(r"\b(?:i'm|i am|name is|name's|call me|it's me,) $")
BEFORE_ANOTHERS_NAME = re.compile(r"\b(?:his|her|whose|its|'s) name(?: is|'s) $")
BEFORE_INTRODUCTION = re.compile(
    r"\b(?:this is|it's|that's|meet|must be|are you|you're|(?:my|our) (?:\w+ )?\w+,|my (?:\w+ )?friend) $"
)
GREETINGS = "hi|hey|hello|bye|goodbye|thanks|thank you|sorry|please|morning|night|oh|okay|ok|yes|yeah|so|well"
BEFORE_ADDRESS = re.compile(rf"(?:^|[,.!?¡¿;:—–，、。！？،]|--|\b(?:{GREETINGS}|listen|look|come on) ) ?$")
BEFORE_SENTENCE = re.compile(r"(?:^|[.!?¡¿。！？]) ?$")
# What stands after it.
AFTER_ADDRESS = re.compile(r" ?(?:$|[,.!?…;—–，、。！？،]|--)")
AFTER_SENTENCE = re.compile(r" ?(?:$|[!?。！？]|\.(?!\.))")


class _Said(NamedTuple):
    """One name in one line."""

    episode: int
    line: int
    kind: Kind
    written: str


def find_mentions(dialogues: Sequence[Dialogue], characters: Mapping[str, str]) -> Mentions:
    """Find the mentions in some episodes.

    `characters` maps each label that the user knows, such as "Ann Lee" or "Mom", to a character's name, or
    to "" for nobody. It may be empty.
    """
    listed = _listed_forms(characters)
    texts = [_tidy_text(dialogue) for dialogue in dialogues]
    vocabulary = _Vocabulary(texts, listed)
    said = [each for episode, text in enumerate(texts) for each in _names_in(text, episode, vocabulary)]

    shown = _shown_names(said, listed)
    said = [each for each in said if shown[each.written]]
    listed_names = set(listed.values()) - {""}
    names = sorted({shown[each.written] for each in said} | listed_names)
    number = {name: index for index, name in enumerate(names)}
    # "Ann! Ann!" says no more than "Ann!", so a line keeps one mention of each name: the most direct.
    rows: dict[tuple[int, int, int], Kind] = {}
    for each in sorted(said, key=lambda each: each[:3]):
        rows.setdefault((each.episode, each.line, number[shown[each.written]]), each.kind)
    episode, line, name = np.array(list(rows), np.int64).reshape(-1, 3).T
    kind = np.array(list(rows.values()), np.int64)
    is_listed = np.array([name in listed_names for name in names], bool)
    return Mentions(episode, line, kind, name, names, is_listed, _short_forms(names, is_listed))


def looks_like_a_name(name: str) -> bool:
    """Whether this starts with a title or a well-known English first name."""
    return any(word in TITLES or word in _first_names() for word in _key_words(name)[:1])


def _tidy_text(dialogue: Dialogue) -> str:
    """An episode's lines, one on each line, without the slips of subtitles that were read by OCR."""
    text = "\n".join(line.replace("\n", " ") for line in dialogue.text).replace("’", "'")
    for slip, meant in OCR_SLIPS.items():
        text = text.replace(slip, meant)
    return I_FOR_L.sub("l", text)


def _key_words(name: str) -> list[str]:
    """The words of a name, without letter case or accents, and with each title spelled in one way."""
    return [SHORT_TITLES.get(word, word) for word in name_key(name).split()]


def _listed_forms(characters: Mapping[str, str]) -> dict[str, str]:
    """Map each way to say a listed name to that name. A word that two characters share maps to ""."""
    whole = {" ".join(_key_words(name)).removeprefix("the "): name for name in characters.values() if name}
    owners = defaultdict(set)
    for key, name in whole.items():
        for word in set(key.split()) - TITLES - NOT_NAMES:
            owners[word].add(name)
    parts = {word: names.pop() if len(names) == 1 else "" for word, names in owners.items()}
    aliases = {" ".join(_key_words(alias)): name for alias, name in characters.items()}
    return parts | whole | aliases


class _Vocabulary:
    """Tells names from other words, by how the whole corpus writes them."""

    def __init__(self, texts: Sequence[str], listed: Mapping[str, str]) -> None:
        self.listed = listed
        self.is_english = []
        self.written: Counter[str] = Counter()  # each word, in the letter case that it has
        self.mid_sentence: Counter[str] = Counter()  # how often each has a capital inside a sentence
        for text in texts:
            words = Counter(WORD.findall(text))
            english = sum(words[word] + words[word.upper()] for word in ENGLISH)
            self.is_english.append(english >= MIN_ENGLISH_SHARE * words.total())
            if self.is_english[-1] and _has_letter_case(text):
                self.written.update(words)
                self.mid_sentence.update(map(str.lower, CAPITAL_MID_SENTENCE.findall(text)))
        self.may_start_name = cache(self._may_start_name)

    def _may_start_name(self, word: str, is_english: bool) -> bool:
        key = fold(word)
        if word[0].islower():
            return False
        if key in self.listed or key in TITLES:
            return True
        if not is_english or key in NOT_NAMES:
            return False
        capital, small = self.mid_sentence[word.lower()], self.written[word.lower()]
        if key in _first_names():  # it may be a common word too, as Will and Rose are
            return capital > 0 or small == 0
        return capital > small / 2

    def is_common_word(self, word: str) -> bool:
        return self.written[word.lower()] > 0


def _has_letter_case(text: str) -> bool:
    """Whether capitals are the exception. Captions in capitals may still write McCoy."""
    sample = text[:10_000]
    return 0 < sum(map(str.isupper, sample)) < sum(map(str.islower, sample))


@cache
def _nicknames() -> Mapping[str, set[str]]:
    """Each English nickname's full names, in lower case."""
    return NickNamer().canonical_lookup


@cache
def _first_names() -> frozenset[str]:
    return frozenset(_nicknames()).union(*_nicknames().values())


def _names_in(text: str, episode: int, vocabulary: _Vocabulary) -> Iterator[_Said]:
    """The names in one episode's text, which has a line of dialogue on each line."""
    is_english, has_case = vocabulary.is_english[episode], _has_letter_case(text)
    for number, line in enumerate((text if has_case else text.upper()).split("\n")):
        stop = 0
        for word in CAPITALISED.finditer(line):
            if word.start() < stop or not vocabulary.may_start_name(word[0], is_english):
                continue
            stop = _end_of_name(line, word, has_case, vocabulary)
            written = line[word.start() : stop]
            words = _key_words(written)
            if not is_english and vocabulary.listed.keys().isdisjoint([" ".join(words), *words]):
                continue
            if len(words) > 2 and words[0] in TITLES and " ".join(words) not in vocabulary.listed:
                written = written.split(" ", 1)[1]  # Dr. Ann Lee is Ann Lee
            kind = _kind(line, word.start(), stop)
            before = line[max(word.start() - CONTEXT, 0) : word.start()]
            # In "Will you come?" the capital tells nothing.
            has_telling_capital = has_case and not BEFORE_SENTENCE.search(before)
            is_doubtful = not has_telling_capital and (not has_case or vocabulary.is_common_word(written))
            if kind != Kind.THIRD_PERSON or not is_doubtful:
                yield _Said(episode, number, kind, written if has_case else written.title())


def _end_of_name(line: str, word: re.Match[str], has_case: bool, vocabulary: _Vocabulary) -> int:
    """Where the name that starts with `word` ends: it takes in the capitalised words that follow."""
    for _ in range(MAX_NAME_WORDS - 1):
        key = fold(word[0])
        is_abbreviation = key in ("mr", "mrs", "ms", "dr")
        gap = ". " if is_abbreviation and line.startswith(". ", word.end()) else " "
        following = line.startswith(gap, word.end()) and CAPITALISED.match(line, word.end() + len(gap))
        if not following or following[0][0].islower():
            break
        is_name = (
            fold(following[0]) not in NOT_NAMES if has_case else vocabulary.may_start_name(following[0], True)
        )
        if not (is_name or is_abbreviation):
            break
        word = following
    return word.end()


def _kind(line: str, start: int, stop: int) -> Kind:
    """How the name at line[start:stop] is said."""
    before = line[max(start - CONTEXT, 0) : start].lower()
    is_quoted = line.count('"', 0, start) % 2 == 1
    if is_quoted or line.startswith("'", stop) or before in ("...", "…"):
        return Kind.THIRD_PERSON
    if BEFORE_ONESELF.search(before):
        return Kind.INTRODUCTION if BEFORE_ANOTHERS_NAME.search(before) else Kind.ONESELF
    if not AFTER_ADDRESS.match(line, stop):
        return Kind.THIRD_PERSON
    if BEFORE_INTRODUCTION.search(before):
        return Kind.INTRODUCTION
    if not BEFORE_ADDRESS.search(before):
        return Kind.THIRD_PERSON
    if not AFTER_SENTENCE.match(line, stop):
        return Kind.OPENING
    return Kind.CALL if BEFORE_SENTENCE.search(before) else Kind.CLOSING


def _shown_names(said: Sequence[_Said], listed: Mapping[str, str]) -> dict[str, str]:
    """Map each name as it is written to the name that is shown for it, or to "" if it is nobody's.

    Names with the same first word are one name, and its fullest form is shown. That form must be said in
    earnest, which is by its bearer or to a face more than once: "Ann Boleyn" may be only a joke about Ann.
    """
    words_of = {written: _key_words(written) for written in {each.written for each in said}}
    earnest: dict[str, Counter[str]] = defaultdict(Counter)
    for each in said:
        points = {Kind.ONESELF: 2, Kind.THIRD_PERSON: 0}.get(each.kind, 1)
        earnest[_first_word(words_of[each.written])][each.written] += points

    def fullest(forms: Counter[str]) -> str:
        in_earnest = [form for form in forms if forms[form] >= 2]
        if in_earnest:
            return max(in_earnest, key=lambda form: (len(set(words_of[form]) - TITLES), forms[form]))
        return max(forms, key=lambda form: (forms[form], -len(form)))

    fullest_forms = {first: fullest(forms) for first, forms in earnest.items()}
    shown = {}
    for written, words in words_of.items():
        first = _first_word(words)
        unlisted = "" if TITLES.issuperset(words) else fullest_forms[first]
        shown[written] = listed.get(" ".join(words), listed.get(first, unlisted))
    return shown


def _first_word(words: list[str]) -> str:
    """A name's first word, with its title if it has one: Mr. Lee is not Mrs. Lee."""
    return " ".join(words[:2]) if words[0] in TITLES else words[0]


def _short_forms(names: Sequence[str], is_listed: NDArray) -> list[tuple[int, int]]:
    """The pairs of names of which the first may be a nickname, a surname or a titled form of the second."""
    key_words = [_key_words(name) or [""] for name in names]
    untitled = [[word for word in words if word not in TITLES] or words for words in key_words]
    is_titled_surname = [len(words) == 2 and words[0] in TITLES for words in key_words]

    full_names = defaultdict(set)  # by each word, and by the beginning and the sound of the first name
    for number, words in enumerate(untitled):
        forms = [*words]
        if not is_titled_surname[number]:
            forms += [_consonants(words[0]), *(words[0][:length] for length in CLIPPED_LENGTHS)]
        for form in forms:
            full_names[form].add(number)

    def fullness(number: int) -> tuple[bool, bool, bool, int]:
        first = untitled[number][0]
        return is_listed[number], not is_titled_surname[number], first == _stem(first), len(first)

    pairs = []
    for short in np.flatnonzero(~is_listed).tolist():
        first = untitled[short][0]
        forms = [first]
        if first in _first_names() and not is_titled_surname[short]:
            forms += _nicknames().get(first, ())
        elif not is_titled_surname[short]:
            forms += [_stem(first), _consonants(_stem(first))]
        for full in sorted(set().union(*(full_names.get(form, ()) for form in forms))):
            is_surname = first in untitled[full][1:]
            has_other_title = is_titled_surname[short] and is_titled_surname[full]
            has_other_surname = len(untitled[short]) > 1 and untitled[full][1:] not in (
                [],
                untitled[short][1:],
            )
            if (is_surname or fullness(full) > fullness(short)) and not (
                has_other_title or has_other_surname
            ):
                pairs.append((short, full))
    return pairs


def _stem(word: str) -> str:
    """A name without the ending that makes it a pet name: Robbie and Robs both give Rob."""
    return PET_ENDING.sub("", word)


def _consonants(word: str) -> str:
    """What is left of a name when its vowels are spelled by ear. The mark keeps it apart from any word."""
    return "~" + word[:1] + re.sub("[aeiouy]+", "a", word[1:]).rstrip("a")
