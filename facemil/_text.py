"""Bytes to text, for every file that a user writes."""

import logging
from os import PathLike
from pathlib import Path

from facemil.errors import InputError

log = logging.getLogger(__name__)

MAX_BYTES = 32 << 20
USUAL = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
# It takes sentences to tell these apart: as candidates for a list of names, they claim Western ones.
REGIONAL = (
    *("cp1250", "iso8859-2", "cp1251", "koi8-r", "cp866", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp1257", "cp874", "gb18030", "big5", "cp932", "euc-jp", "cp949"),
)


def check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")  # codecs.lookup would also accept those that are not of text
    except (LookupError, UnicodeError):
        raise InputError(f"unknown encoding {encoding!r}: give one such as utf-8 or cp1252") from None


def is_certain(text: str, encoding: str) -> bool:
    """Whether a detected encoding is more than a guess."""
    return text.isascii() or encoding.lower().startswith("utf")


def read_text(path: str | PathLike, encoding: str | None = None, *, prose: bool = False) -> str:
    """The file's text, with newlines for line endings. `encoding` overrides the detected one."""
    return read_encoded(path, encoding, prose=prose)[0]


def read_encoded(
    path: str | PathLike, encoding: str | None = None, *, prose: bool = False
) -> tuple[str, str]:
    """The same text, and the encoding that it was read in."""
    from chardet import detect

    check_encoding(encoding)
    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a text file")
    given, candidates = encoding, USUAL + REGIONAL if prose else USUAL
    encoding = given or detect(data, include_encodings=candidates, max_bytes=MAX_BYTES)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file: save it as plain text")
    try:
        text = data.decode(encoding)
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text: save it as UTF-8, or give its encoding") from None
    if not (given or is_certain(text, encoding)):
        level = logging.INFO if prose else logging.WARNING
        log.log(level, "read %s as %s; if its letters come out wrong, save it as UTF-8", path, encoding)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), encoding
