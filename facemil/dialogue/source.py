"""The text of a subtitle, transcript or alias file, within the limits and free of invisible characters."""

import re
import unicodedata
from pathlib import Path

from facemil._text import read_text
from facemil.errors import DialogueError, InputError

MAX_LINES = 500_000
# Terminal colour codes, control characters, soft hyphens and marks of direction.
INVISIBLE = re.compile(
    "\x1b\\[[0-9;]{0,20}m|[\0-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
OTHER_BREAKS = re.compile("[\v\f\x85\u2028\u2029]")
BRACKETED = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|（[^（）]*）|【[^【】]*】")


def read_source(path: Path, encoding: str | None, *, prose: bool = True) -> str:
    try:
        text = read_text(path, encoding, prose=prose)
    except InputError as error:
        raise DialogueError(str(error)) from None
    text = tidy(text)
    check_limit(text.count("\n"), MAX_LINES, "lines", path)
    if not text.strip():
        raise DialogueError(f"{path} is empty")
    return text


def check_limit(count: int, limit: int, things: str, source: object) -> None:
    if count > limit:
        raise DialogueError(f"{source} is over the limit of {limit:,} {things}: split it by episode")


def tidy(text: str) -> str:
    """One spelling for what looks the same on the page."""
    text = OTHER_BREAKS.sub("\n", INVISIBLE.sub("", text)).replace("\xa0", " ")
    return unicodedata.normalize("NFC", text)


def spoken(text: str) -> str:
    """The text on one line, without the directions and sounds that stand in brackets."""
    return " ".join(BRACKETED.sub(" ", BRACKETED.sub(" ", text)).split())
