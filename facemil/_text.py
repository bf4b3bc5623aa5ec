"""Bytes to text, for every file that a user writes."""

import logging
from os import PathLike
from pathlib import Path

from facemil.errors import InputError

log = logging.getLogger(__name__)

MAX_BYTES = 32 << 20
# A few accented letters fit many code pages about equally, and are most often Western. In trials, chardet
# put a wrong page up to 0.012 above Windows-1252 for such text, and the right page 0.036 or more for others.
WESTERN_BONUS = 0.02


def as_path(value: object, name: str) -> Path:
    """Return the argument `name` as a Path. Raises InputError if it cannot be one."""
    if not isinstance(value, str | PathLike):
        raise InputError(f"{name} must be the path of a file, not {type(value).__name__}")
    if "\0" in str(value):
        raise InputError(f"{name} must be the path of a file, which cannot hold a null character")
    return Path(value)


def check_encoding(encoding: str | None) -> None:
    """Raise InputError unless `encoding` is None or the name of a text encoding."""
    try:
        "a".encode(encoding or "utf-8")  # codecs.lookup would also accept codecs that are not for text
    except (LookupError, TypeError, ValueError):
        raise InputError(f"unknown encoding {encoding!r}: give one such as utf-8 or cp1252") from None


def is_certain(text: str, encoding: str) -> bool:
    """Whether the encoding that was detected for `text` is more than a guess."""
    return text.isascii() or encoding.lower().startswith("utf")


def read_text(path: str | PathLike, encoding: str | None = None, *, log_level: int = logging.WARNING) -> str:
    """Return a file's text, with newlines for line endings.

    `encoding` overrides detection. A guessed code page is logged at `log_level`. Raises InputError if the
    file cannot be read, is too large or is not text.
    """
    return read_encoded(path, encoding, log_level=log_level)[0]


def read_encoded(
    path: str | PathLike, encoding: str | None = None, *, log_level: int = logging.WARNING
) -> tuple[str, str]:
    """Return what `read_text` returns, and the encoding that the file was read in."""
    check_encoding(encoding)
    data = read_bytes(path)
    used = encoding or _detect_encoding(data)
    if used is None:
        raise InputError(f"{path} is not a text file: save it as plain text")
    try:
        text = data.decode(used)
    except UnicodeError:
        raise InputError(f"{path} is not {used} text: save it as UTF-8, or give its encoding") from None
    if not encoding and not is_certain(text, used):
        log.log(log_level, "read %s as %s; if its letters come out wrong, save it as UTF-8", path, used)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), used


def read_bytes(path: str | PathLike) -> bytes:
    """Return a file's bytes. Raises InputError if it cannot be read, or is over MAX_BYTES."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a text file")
    return data


def _detect_encoding(data: bytes) -> str | None:
    from chardet import detect_all

    guesses = detect_all(data, ignore_threshold=True, max_bytes=MAX_BYTES, compat_names=False)
    best = max(
        guesses, key=lambda guess: guess["confidence"] + WESTERN_BONUS * (guess["encoding"] == "cp1252")
    )
    return best["encoding"]
