"""What a file's or a folder's name says: the show, the episode, the year and the part.

The forms are those in the naming guides of Plex and Jellyfin. guessit reads more of them, but it takes
15 ms for a name, which is five minutes for a library of 20,000 files.
"""

import re
import unicodedata
from dataclasses import dataclass, replace
from functools import lru_cache

from facemil._languages import language_code

MAX_EPISODES_IN_FILE = 6  # a wider range, as in S01E01-24, is an episode and its title
CACHED_NAMES = 2**16  # each step of the search asks about the same names again

# These patterns read a name in lower case, with spaces in place of dots and underscores.
SEASON_WORD = r"(?:season|series|staffel|saison|temporada|stagione|seizoen)"
EPISODE_WORD = r"(?:episode|episodio|folge|ep|e)"
SEASON_AND_EPISODE = re.compile(
    rf"\b(?:(?:{SEASON_WORD}|s)[ -]?(?P<season>\d{{1,4}})[ ,x-]*{EPISODE_WORD}[ -]?"  # "S01E", "Season 1 Ep "
    r"|(?P<short>\d\d?)x(?!26[45]))"  # "1x", unless it is the codec in "5.1x264"
    r"(?P<episode>\d{1,4})(?!\d)"
)
# The end of a range: S01E01-E02, S01E01E02, S01E01-02, S01E01 S01E02, 1x01-1x02, 1x01x02.
NEXT_EPISODE = re.compile(
    r"(?:[ &+-]*(?:s\d{1,4} ?e|\d\d?x)|[ &+-]*e|-?x(?!26[45])|[&+-])(\d{1,3})(?![\dpi])"
)
DATE = re.compile(r"\b(?P<year>(?:19|20)\d\d)[ -](?P<month>[01]\d)[ -](?P<day>[0-3]\d)\b")
DAY_FIRST_DATE = re.compile(r"\b(?P<day>[0-3]\d)[ -](?P<month>[01]\d)[ -](?P<year>(?:19|20)\d\d)\b")
# An episode's number with no season, surest first: "Episode 1", "Goat - 1", "Goat 01", "1 - The Ladder".
EPISODE_ALONE = (
    re.compile(rf"(?:\b{EPISODE_WORD} ?|#|第)(\d{{1,4}})(?!\d)[話话集]?"),
    re.compile(r" - (\d{1,4})(?:v\d)?\b"),
    re.compile(r"\b(\d{2,4})(?:v\d)?\b"),
    re.compile(r"^(\d)(?= -|$)"),
)
SEASON_ALONE = re.compile(rf"(?:\b{SEASON_WORD}[ -]?|^s|\bs(?=\d\d\b))(\d{{1,4}})\b")
YEAR = re.compile(r"(?<=[ (\[])(?:19\d\d|20[0-3]\d)\b")
COUNTRY = re.compile(r"(?<=\w) \(?(us|uk|au|nz|ca)\b\W*$")
PART = re.compile(r"\b(?:cd|dvd|dis[ck]|part|pt) ?(\d\d?)\b")
LEADING_GROUP = re.compile(r"^\[\D[^\]]*\](?=.*\w)")
# A release's description starts at the first of these, and runs to the end of the name.
RELEASE_TAG = re.compile(
    r"\b(?:\d{3,4}[pi]|\d{3,4}x\d{3,4}|4k|uhd|hdr|[xh] ?26[45]|hevc|xvid|divx|10 ?bit|aac|ac3|dts|flac"
    r"|blu-?ray|(?:bd|br|dvd|hd|tv|web)-?rip|web-?dl|[hps]dtv|remux|repack|(?:imdb|tmdb|tvdb)(?:id)?|edition-)"
    r"\b|\[[\da-f]{8}\]"
)
# Words that say what kind of file this is, and not which video it is for.
DIALOGUE_WORDS = frozenset((
    "sub", "subs", "subtitle", "subtitles", "caption", "captions", "transcript", "transcripts", "script",
    "scripts", "screenplay", "dialogue", "srt", "vtt",
))  # fmt: skip
FLAGS = frozenset((
    "forced", "foreign", "sdh", "cc", "hi", "default", "full", "auto", "simplified", "traditional", "latin",
    "american", "european", "canadian", "und", "final", "shooting", "draft", "revised",
))  # fmt: skip
LAST_WORD = re.compile(r"(?P<separator>[ ._,&+(\[-]+)(?P<word>[^\W_]+)[\])]?$")
# Any short word is a tag behind a dot, as "en" and "pt-BR" are. A Roman numeral is a sequel.
SHORT_TAG = re.compile(r"[._](?![ivx]+$)[a-z]{2,3}(?:-[a-z\d]{2,4})?$")
TRACK_NUMBER = re.compile(r"(?:track|sub|subtitles?)\d+")
# A number that follows a tag, as in "e01.en.2" and "e01.en (2)".
COUNTER = re.compile(r"[ ._]\(?\d\d?\)?$")


@dataclass(frozen=True)
class FileName:
    """A name's meaning. Its texts are plain words in lower case, and are empty where the name is silent."""

    plain: str  # the whole name without its year, its part and its release tags
    title: str = ""  # what stands before the episode's number: the show
    rest: str = ""  # what stands after it: often the episode's own title
    season: int | None = None  # for a date, its year
    episodes: tuple[int, ...] = ()  # for a date, 100 * month + day
    is_explicit: bool = False  # whether it is like S01E02, and so cannot be some other number
    year: str = ""
    country: str = ""
    part: str = ""  # of a video in several files


def folded(name: str) -> str:
    """`name` as it compares on any file system."""
    return unicodedata.normalize("NFC", name).casefold()


def parse_name(stem: str) -> FileName:
    """The meaning of a file's name without its suffix, such as "Goat (2020) - S01E02 - The Key [1080p]"."""
    return _parse(unicodedata.normalize("NFKC", stem).casefold())


@lru_cache(maxsize=CACHED_NAMES)
def _parse(stem: str) -> FileName:
    text = re.sub(r"[._]", " ", stem)
    text = LEADING_GROUP.sub("", text).strip()
    part_match = PART.search(text)
    part = str(int(part_match[1])) if part_match else ""
    text = PART.sub("", text)

    if match := SEASON_AND_EPISODE.search(text):
        season = int(match["season"] or match["short"])
        episodes, after = _episode_range(int(match["episode"]), text[match.end() :])
        if letter := re.match(r"[a-d]\b", after):  # S01E01a
            part, after = letter[0], after[1:]
        name = _numbered(text[: match.start()], after, season, episodes)
        return replace(name, plain=_words(_without_release(text)), is_explicit=True, part=part)

    text = _without_release(text)
    if match := DATE.search(text) or DAY_FIRST_DATE.search(text):
        day = 100 * int(match["month"]) + int(match["day"])
        name = _numbered(text[: match.start()], text[match.end() :], int(match["year"]), (day,))
        return replace(name, plain=_words(text), part=part)

    text, year = _split_year(text)
    name = FileName("")
    for pattern in EPISODE_ALONE:
        if match := pattern.search(text):
            episodes, after = _episode_range(int(match[1]), text[match.end() :])
            before = text[: match.start()]
            season_match = SEASON_ALONE.search(before) or re.search(r"\bs(\d)\s*$", before)
            if season_match:  # Goat S2 - 01
                name = _numbered(before[: season_match.start()], after, int(season_match[1]), episodes)
            else:
                name = _numbered(before, after, None, episodes)
            break
    return replace(name, plain=_words(text), year=year, part=part)


@lru_cache(maxsize=CACHED_NAMES)
def parse_folder_name(name: str) -> FileName:
    """Likewise for a folder. `title` is what it is named after, and is empty for "Season 1" or "Subs"."""
    parsed = parse_name(name)
    if parsed.is_explicit:
        return parsed
    text = _without_release(re.sub(r"[._]", " ", folded(name)))
    if text == "specials":
        return FileName("", season=0)
    if match := SEASON_ALONE.search(text):
        return _numbered(text[: match.start()], "", int(match[1]), ())
    return replace(_numbered(text, "", None, ()), plain=parsed.plain)


def shorter_stems(stem: str) -> list[str]:
    """A subtitle file's folded `stem`, and then the same with one tag less at a time.

    "e01.en.sdh" gives "e01.en.sdh", "e01.en" and "e01".
    """
    stems = [stem]
    while start := _last_tag_start(stem):
        stem = stem[:start]
        stems.append(stem)
    if len(stems) > 1 and (track := re.search(r"(?<=.)_[1-9]\d?$", stem)):  # e01_3_eng
        stems.append(stem[: track.start()])
    return stems


def _last_tag_start(stem: str) -> int:
    """Where the tag at the end of `stem` starts, with its separator. 0 if there is none."""
    if tag := SHORT_TAG.search(stem):
        return tag.start()
    if (counter := COUNTER.search(stem)) and _ends_with_a_tag(stem[: counter.start()]):
        return counter.start()
    last = LAST_WORD.search(stem)
    if not last or not _is_tag(last["word"]):
        return 0
    # After a space, "It" and "Sun" are words of a title, though they are also codes of languages.
    is_set_apart = last["separator"] == "-" or any(mark in last["separator"] for mark in "._&[(")
    if not is_set_apart and len(last["word"]) <= 3 and last["word"] not in ("eng", "sdh", "sub"):
        return 0
    return last.start("separator")


def _ends_with_a_tag(text: str) -> bool:
    last = LAST_WORD.search(text)
    return last is not None and "." in last["separator"] and _is_tag(last["word"])


def is_only_tags(stem: str) -> bool:
    """Whether a folded stem names no video, like "script", "english.sdh" or "2_english" (track 2)."""
    words = tag_words(re.sub(r"^[1-9]\d?_|\(\d\)$", "", stem))
    return bool(words) and all(map(_is_tag, words))


def tag_words(text: str) -> list[str]:
    """The words of `text`, whatever parts them."""
    return re.findall(r"[^\W_]+", text)


def _is_tag(word: str) -> bool:
    if word in DIALOGUE_WORDS or word in FLAGS or TRACK_NUMBER.fullmatch(word):
        return True
    return word.isalpha() and word != "ii" and bool(language_code(word))  # II is a sequel, not Sichuan Yi


def _episode_range(first: int, after: str) -> tuple[tuple[int, ...], str]:
    """The episodes that a file holds, and the text after the last one's number."""
    last = first
    while (match := NEXT_EPISODE.match(after)) and last < int(match[1]) < first + MAX_EPISODES_IN_FILE:
        last = int(match[1])
        after = after[match.end() :]
    return tuple(range(first, last + 1)), after


def _numbered(before: str, after: str, season: int | None, episodes: tuple[int, ...]) -> FileName:
    """A name from the texts on either side of its number."""
    before, year = _split_year(_without_release(before))
    country = COUNTRY.search(before)
    title = _words(before[: country.start()] if country else before)
    rest = _words(_without_release(after))
    return FileName(title, title, rest, season, episodes, year=year, country=country[1] if country else "")


def _without_release(text: str) -> str:
    tag = RELEASE_TAG.search(text)
    return text[: tag.start()] if tag else text


def _split_year(text: str) -> tuple[str, str]:
    """The text without its year, and the year. Of several it is the last: the others are in the title."""
    years = list(YEAR.finditer(text))
    if not years:
        return text, ""
    return text[: years[-1].start()] + text[years[-1].end() :], years[-1][0]


def _words(text: str) -> str:
    """Words with no accents or punctuation, so that the same title always gives the same text."""
    text = unicodedata.normalize("NFD", text.replace("&", " and "))
    text = re.sub("['\u2019\u0300-\u036f]", "", text)
    words = [word for word in tag_words(unicodedata.normalize("NFC", text)) if word not in DIALOGUE_WORDS]
    if len(words) > 1 and words[0] == "the":
        del words[0]
    return " ".join(words)
