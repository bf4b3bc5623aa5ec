"""Paths as users type them, and the files in their folders."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from facemil.corpus.folder import STORE, written_files
from facemil.errors import InputError

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
OnSkip = Callable[[Path, str], None]  # gets a file or a folder that is left out, and the reason

# The bins, snapshots, thumbnails and converted copies that a NAS, a media server or a system keeps.
SYSTEM_FOLDERS = frozenset((
    "#recycle", "@recycle", "$recycle.bin", "recycler", "recycle bin", "trash", "trashbox",
    "network trash folder", "#snapshot", "@recently-snapshot", "@eadir", "@__thumb", "@transcode",
    "plex versions", "lost+found", "system volume information", "__macosx",
))  # fmt: skip
PLEX_IGNORE = ".plexignore"  # holds patterns
JELLYFIN_IGNORE = ".ignore"  # when it is empty, it stands for its whole folder
SYSTEM = "in a bin, or in a folder that a NAS or a media server keeps for itself"
HIDDEN = "hidden"
IGNORED = f"excluded by a {PLEX_IGNORE} or {JELLYFIN_IGNORE} file"


def absolute(path: PathLike) -> Path:
    """`path` from the root. Links are kept, since a link's own name and folder say which episode it is."""
    if not isinstance(path, str | os.PathLike) or not isinstance(os.fspath(path), str):
        raise InputError(
            f"expected a path, not {type(path).__name__}: extract_tracks reads frames and open files"
        )
    if path == "":  # an unset variable in a script, which would mean the current folder
        raise InputError("a path is empty: write . for the current folder")
    if "\0" in os.fspath(path):
        raise InputError(f"the path {path!r} holds a null character")
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def files_under(root: Path, *, deep: bool = True, on_skip: OnSkip = lambda path, why: None) -> Iterator[Path]:
    """The files in a folder, and with `deep` in the folders below it, in natural order.

    facemil's own files are left out. So is whatever is hidden, binned or ignored: `on_skip` gets each such
    file or folder, with the reason.
    """
    visited: set[str] = set()
    own_files: set[Path] = set()
    ignored: set[Path] = set()
    for name, folder_names, file_names in os.walk(root, followlinks=True, onerror=_unlisted):
        folder = Path(name)
        if (real_path := os.path.realpath(name)) in visited:  # reached again through a link
            folder_names.clear()
            continue
        visited.add(real_path)
        if STORE in folder_names:
            own_files |= _own_files(folder)
            folder_names.remove(STORE)
        if PLEX_IGNORE in file_names:
            ignored |= _plex_ignored(folder)

        to_visit = []
        for path in (folder / each for each in sorted(folder_names, key=_natural) if deep):
            if why := IGNORED if path in ignored else _why_folder_is_skipped(path):
                on_skip(path, why)
            else:
                to_visit.append(path.name)
        folder_names[:] = to_visit

        for path in (folder / each for each in sorted(file_names, key=_natural)):
            if path.name.startswith("."):
                on_skip(path, HIDDEN)
            elif path in ignored:
                on_skip(path, IGNORED)
            elif path not in own_files:
                yield path


def _why_folder_is_skipped(folder: Path) -> str:
    """The reason, or "" for an ordinary folder."""
    name = folder.name.casefold()
    if name in SYSTEM_FOLDERS or name.startswith(".trash") or name.endswith(".trickplay"):
        return SYSTEM
    if name.startswith("."):
        return HIDDEN
    with suppress(OSError):
        if (folder / JELLYFIN_IGNORE).stat().st_size == 0:
            return IGNORED
    return ""


def _plex_ignored(folder: Path) -> set[Path]:
    """What the folder's .plexignore names. A pattern with no slash holds in the folders below as well."""
    ignored: set[Path] = set()
    with suppress(OSError):
        for line in os.fsdecode((folder / PLEX_IGNORE).read_bytes()).lstrip("\ufeff").splitlines():
            pattern = line.strip().lstrip("/")
            if pattern and not pattern.startswith("#"):
                # Only * is a wildcard there.
                pattern = "*".join(map(glob.escape, pattern.split("*")))
                pattern = pattern if "/" in pattern else f"**/{pattern}"
                ignored.update(folder / name for name in glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207
    return ignored


def _unlisted(error: OSError) -> None:
    log.warning("cannot look inside %s: %s", error.filename, error.strerror)


def _natural(name: str) -> list[str | int]:
    """Sorts e2 before e10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [*(int(part) if place % 2 else part for place, part in enumerate(parts)), -1, name]


def matches(pattern: PathLike, on_skip: OnSkip) -> list[Path]:
    """The files that a pattern matches, and those in the folders that it matches.

    What `files_under` leaves out is left out here too, unless the pattern spells out the folder's name.
    """
    typed = os.path.expanduser(pattern)  # noqa: PTH111
    names = glob.glob(typed, recursive=True)  # noqa: PTH207
    if not names:
        raise InputError(f"{pattern}: no such file or folder")
    paths = [absolute(name) for name in sorted(names, key=_natural)]
    folders = {path for path in paths if path.is_dir()}
    parents = {above for parent in {path.parent for path in paths} for above in (parent, *parent.parents)}
    own_files = {file for folder in parents for file in _own_files(folder)}

    spelled_out = {"", *absolute(typed).parts}
    skipped: set[Path] = set()
    for folder in sorted(folders | parents):
        is_by_wildcard = folder.name not in spelled_out and skipped.isdisjoint(folder.parents)
        if is_by_wildcard and (why := _why_folder_is_skipped(folder)):
            on_skip(folder, why)
            skipped.add(folder)

    files: list[Path] = []
    for path in paths:
        if path not in skipped and skipped.isdisjoint(path.parents):
            files += files_under(path, on_skip=on_skip) if path in folders else [path]
    return [file for file in files if file not in own_files]


def _own_files(folder: Path) -> set[Path]:
    """An exported video is no episode, and faces/e01.csv is no transcript."""
    return {folder / name for name in written_files(folder)}


def printable(name: str) -> str:
    """`name` with escapes for any bytes that are not text, which a file's name may hold."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
