"""Paths as users type them, and the files in their folders."""

import glob
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from facemil.corpus.folder import STORE, written_files
from facemil.errors import InputError

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]


def absolute(path: PathLike) -> Path:
    """With links kept, since a link's own name and folder say which episode it is."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(
            f"expected a path, not {type(path).__name__}: extract_tracks reads frames and open files"
        )
    if path == "":  # an unset variable in a script, which would mean the current folder
        raise InputError("a path is empty: write . for the current folder")
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def files_under(root: Path, *, deep: bool = True) -> Iterator[Path]:
    """In natural order, without hidden files or facemil's own."""
    visited, ours = set(), set()
    for name, folders, files in os.walk(root, followlinks=True, onerror=_unlisted):
        folder = Path(name)
        if STORE in folders:
            ours |= _ours(folder)
        visited.add(folder.resolve())
        folders[:] = [
            each
            for each in sorted(folders, key=_natural)
            if deep
            and each != STORE
            and not each.startswith(".")
            and (folder / each).resolve() not in visited
        ]
        paths = (folder / file for file in sorted(files, key=_natural) if not file.startswith("."))
        yield from (path for path in paths if path not in ours)


def _unlisted(error: OSError) -> None:
    log.warning("cannot look inside %s: %s", error.filename, error.strerror)


def _natural(name: str) -> list[str | int]:
    """Sorts e2 before e10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [*(int(part) if place % 2 else part for place, part in enumerate(parts)), -1, name]


def matches(pattern: PathLike) -> list[Path]:
    """The files that a pattern matches, and those in the folders that it matches, but not facemil's own."""
    names = glob.glob(os.path.expanduser(pattern), recursive=True)  # noqa: PTH111, PTH207
    if not names:
        raise InputError(f"{pattern}: no such file or folder")
    paths = [absolute(name) for name in sorted(names, key=_natural)]
    ours = {
        file for folder in {folder for path in paths for folder in path.parents} for file in _ours(folder)
    }
    return [
        file
        for path in paths
        for file in (files_under(path) if path.is_dir() else [path])
        if file not in ours
    ]


def _ours(folder: Path) -> set[Path]:
    """An exported video is no episode, and faces/e01.csv is no transcript."""
    return {folder / name for name in written_files(folder)}


def printable(name: str) -> str:
    """A file's name may hold bytes that are no text."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
