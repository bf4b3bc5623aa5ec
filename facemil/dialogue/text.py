"""The text of subtitles and transcripts: reading it within limits, cleaning it and cutting it into words."""

import logging
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from facemil._text import read_text
from facemil.errors import DialogueError, InputError

MAX_LINES = 500_000
MAX_WORDS = 1_000_000

# Terminal colour codes, control characters, soft hyphens and marks of direction.
INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,20}m|[\0-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
UNUSUAL_LINE_BREAK = re.compile("[\v\f\x85\u2028\u2029]")
BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|（[^（）]*）|【[^【】]*】")

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han are written without spaces: each character is a word.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
ACCENT = re.compile("[\u0300-\u036f]")
APOSTROPHE = re.compile("['’‘`´](?: (?=(?:m|re|ll|ve|s|t|d)\\b))?")  # OCR puts a space after some
DROPPED_G = re.compile(r"(?<=\w\win)['’](?!\w)")  # as in "nothin'"

# Words that one person writes down one way, and the next person another way.
SPELLINGS = {
    "alright": "all right", "cmon": "come on", "ok": "okay", "kay": "okay", "yknow": "you know", "ya": "you",
    "yes": "yeah", "yep": "yeah", "yup": "yeah", "nope": "no", "nah": "no", "cause": "because",
    "gonna": "going to", "wanna": "want to", "gotta": "got to", "outta": "out of", "kinda": "kind of",
    "gimme": "give me", "lemme": "let me", "dunno": "dont know", "em": "them", "mister": "mr", "doctor": "dr",
}  # fmt: skip
OTHER_SPELLING = re.compile(rf"\b(?:{'|'.join(SPELLINGS)})\b")


def read_clean_text(path: Path, encoding: str | None, *, log_level: int = logging.INFO) -> str:
    """Return a file's text, cleaned. The arguments are those of `read_text`.

    Raises DialogueError if the file cannot be read, is empty or is over a limit.
    """
    try:
        text = clean(read_text(path, encoding, log_level=log_level))
    except InputError as error:
        raise DialogueError(str(error)) from None
    check_limit(text.count("\n"), MAX_LINES, "lines", path)
    if not text.strip():
        raise DialogueError(f"{path} is empty")
    return text


def starts_with(path: Path, signature: re.Pattern[bytes]) -> bool:
    """Whether the first bytes of a file match the signature of a binary format."""
    with suppress(OSError):  # reading its text gives the reason
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return signature.match(file.read(16)) is not None
    return False


@contextmanager
def reading_as(format_name: str, source: object) -> Iterator[None]:
    """Turn any error into a DialogueError: libraries pass on whatever a damaged field makes them raise."""
    try:
        yield
    except (DialogueError, ImportError):
        raise
    except InputError as error:
        raise DialogueError(str(error)) from None
    except Exception as error:
        reason = " ".join(str(error).split())[:100] or type(error).__name__
        raise DialogueError(f"{source} is damaged as {format_name}: {reason}") from None


def check_limit(count: int, limit: int, things: str, source: object) -> None:
    """Raise DialogueError if `source` holds more than `limit` of these `things`."""
    if count > limit:
        raise DialogueError(f"{source} is over the limit of {limit:,} {things}: split it by episode")


def clean(text: str) -> str:
    """Remove invisible characters, and write in one way whatever looks the same on the page."""
    text = INVISIBLE.sub("", text)
    text = UNUSUAL_LINE_BREAK.sub("\n", text).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)


def without_brackets(text: str) -> str:
    """Return the text on one line, without the directions and sounds that stand in brackets."""
    for _depth in range(2):
        text = BRACKETED.sub(" ", text)
    return " ".join(text.split())


def fold(text: str) -> str:
    """Return the text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    return ACCENT.sub("", unicodedata.normalize("NFKD", text.upper().casefold()))


def comparable_words(text: str) -> list[str]:
    """Cut a text into words, spelled so that the same spoken word is the same string in any source."""
    text = DROPPED_G.sub("g", text)
    text = fold(APOSTROPHE.sub("", text))
    text = OTHER_SPELLING.sub(lambda word: SPELLINGS[word[0]], text)
    return WORD.findall(text.replace("l", "i"))  # OCR reads I as l, so the two are one letter here
