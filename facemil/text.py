"""Bytes to text, for every file that a user writes."""

from os import PathLike
from pathlib import Path

from facemil.errors import InputError

MAX_BYTES = 32 << 20
# Other code pages must be asked for: as candidates they claim short Western files, such as a list of names.
DETECTED = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


def read_text(path: str | PathLike, encoding: str | None = None) -> str:
    """The file's text, with newlines for line endings. `encoding` overrides the detected one."""
    from chardet import detect

    path = Path(path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a text file")
    encoding = encoding or detect(data, include_encodings=DETECTED, max_bytes=MAX_BYTES)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file: save it as plain text")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}: give one such as utf-8 or cp1252") from None
    except UnicodeError:
        raise InputError(f"{path} is not {encoding} text: save it as UTF-8, or give its encoding") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
