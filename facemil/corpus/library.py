"""The videos in a media library that are not episodes of their own: extras, copies and other versions."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from xxhash import xxh3_128

from facemil.corpus.file_names import folded, parse_folder_name, parse_name, tag_words
from facemil.errors import VideoError

# From the naming guides of Plex and Jellyfin. The second of each pair are everyday words as well.
EXTRA_FOLDERS = frozenset((
    "extra", "extras", "featurette", "featurettes", "behindthescenes", "deletedscenes", "trailer", "trailers",
    "sample", "samples", "backdrops", "bonus", "bonusfeatures", "specialfeatures",
))  # fmt: skip
POSSIBLE_EXTRA_FOLDERS = frozenset(("interviews", "scenes", "shorts", "clips", "other", "others"))
EXTRA_NAME = re.compile(
    r"(?:^|-|(?<!the)(?<![._]a)[._]|(?<=[\d)\]]) )(?:sample|trailer|teaser)[ ._-]?\d?$"
    r"|^sample-|[\[(](?:sample|trailer)[\])]|-(?:behindthescenes|featurette|deletedscene)\d?$|\bnc(?:op|ed)\d*\b"
)
POSSIBLE_EXTRA_NAME = re.compile(r"(?<! )-(?:deleted|interview|scene|short|clip|other|extra)$|^theme$")
# "Goat - Trailer" is an extra only beside "Goat": it could be an episode's title.
EXTRA_OF_A_SIBLING = re.compile(r"[ ._-]+(?:sample|trailer|teaser)\b.*")

# Files of one size are compared at (this many blocks, of this many bytes): quickly at first, then closely.
SAMPLES = ((1, 2**14), (64, 2**20))
LENGTH_TOLERANCE = 0.05  # two versions differ by up to this share; a PAL transfer runs 4% fast


def find_extras(videos: Collection[Path], named_folders: Collection[Path] = ()) -> set[Path]:
    """The samples, trailers and bonus material among `videos`.

    A video is an extra only beside a film or an episode, so a folder that holds nothing but trailers has
    none. A folder in `named_folders`, which the user asked for, is not a folder of extras.
    """
    stems = {video: folded(video.stem) for video in videos}
    names_in_folders = {(video.parent, parse_name(stem).plain) for video, stem in stems.items()}

    def is_marked(video: Path) -> bool:
        stem = stems[video]
        sibling = POSSIBLE_EXTRA_NAME.sub("", EXTRA_OF_A_SIBLING.sub("", stem))
        has_sibling = sibling != stem and (video.parent, parse_name(sibling).plain) in names_in_folders
        return has_sibling or bool(EXTRA_NAME.search(stem))

    marked = set(filter(is_marked, videos))
    maybe_marked = {video for video in videos if POSSIBLE_EXTRA_NAME.search(stems[video])}
    main_folders: set[Path] = set()  # those of a film, a season or a show
    library_folders: set[Path] = set()  # those of them that are named as in a library
    for video in set(videos) - marked - maybe_marked:
        folders = [video.parent]
        if parse_folder_name(video.parent.name).season is not None:
            folders.append(video.parent.parent)
        main_folders.update(folders)
        if _is_named_as_in_a_library(video):
            library_folders.update(folders)

    @cache
    def holds_extras(folder: Path, show: str) -> bool:
        if folder in named_folders or folder == folder.parent:
            return False
        name = "".join(tag_words(folded(folder.name)))
        if name == show:  # there is a series called Extras
            return False
        if name in EXTRA_FOLDERS and folder.parent in main_folders:
            return True
        if name in POSSIBLE_EXTRA_FOLDERS and folder.parent in library_folders:
            return True
        return holds_extras(folder.parent, show)

    extras = {video for video in marked if video.parent in main_folders}
    extras |= {video for video in maybe_marked if video.parent in library_folders}
    for video, stem in stems.items():
        name = parse_name(stem)
        if holds_extras(video.parent, name.title if name.is_explicit else ""):
            extras.add(video)
    return extras


def _is_named_as_in_a_library(video: Path) -> bool:
    name, folder = parse_name(folded(video.stem)), parse_folder_name(video.parent.name)
    has_year = bool(name.year or folder.year)
    return name.is_explicit or has_year or folder.season is not None or name.plain == folder.plain


def find_copies(videos: Sequence[Path]) -> dict[Path, Path]:
    """For each video that has the same bytes as an earlier one, that earlier one.

    Files of one size are compared at evenly spread blocks, so a large copy is not read whole on every run.
    """
    groups = _groups([videos], _size)
    for count, block_bytes in SAMPLES:
        groups = _groups(groups, partial(_sample_hash, count=count, block_bytes=block_bytes))
    return {copy: first for first, *copies in groups for copy in copies}


def find_versions(videos: Sequence[Path]) -> dict[Path, Path]:
    """For each video that is an earlier one in another quality or format, that earlier one.

    Their names must say the same film or episode, and their lengths must agree.
    """
    length = cache(_length)

    def are_versions(video: Path, other: Path) -> bool:
        titles = {parse_name(video.stem).rest, parse_name(other.stem).rest} - {""}
        if len(titles) > 1 or not length(video) or not length(other):
            return False
        return abs(length(video) - length(other)) <= LENGTH_TOLERANCE * length(other)

    versions = {}
    for group in _groups([videos], _identity):
        kept_by_title: dict[str, list[Path]] = defaultdict(list)
        for video in group:
            title = parse_name(video.stem).rest
            titles = (title, "") if title else tuple(kept_by_title)
            earlier = (other for each in titles for other in kept_by_title[each])
            if original := next((other for other in earlier if are_versions(video, other)), None):
                versions[video] = original
            else:
                kept_by_title[title].append(video)
    return versions


def _identity(video: Path) -> Hashable:
    """Equal for two names of one film or episode. The less a name says, the closer the two must lie."""
    name = parse_name(video.stem)
    if name.is_explicit and name.title:
        # Two shows may share a title. Then their folders tell them apart.
        folders = [parse_folder_name(folder.name) for folder in video.parents[:2]]
        namesakes = [name, *(folder for folder in folders if folder.title == name.title)]
        year = max(each.year for each in namesakes)
        country = max(each.country for each in namesakes)
        return name.title, year, country, name.season, name.episodes, name.part
    if name.is_explicit:
        return video.parent, name.season, name.episodes, name.part
    if name.year and name.plain:
        return folded(video.parent.name), name.plain, name.year, name.part
    if name.title and video.name.startswith("["):  # [Group] Goat - 01 [1080p]
        return video.parent, name.plain, name.part
    return video.parent, folded(video.stem)


def _groups(groups: Iterable[Sequence[Path]], key: Callable[[Path], Hashable]) -> list[list[Path]]:
    """Split each group by `key`, and keep the parts of two or more. A key of None matches nothing."""
    parts = defaultdict(list)
    for number, group in enumerate(groups):
        for video in group:
            if (value := key(video)) is not None:
                parts[number, value].append(video)
    return [part for part in parts.values() if len(part) > 1]


def _size(video: Path) -> int | None:
    """None for an empty file, a pipe or a broken link: each fails later, with its own message."""
    return (video.stat().st_size or None) if video.is_file() else None


def _sample_hash(video: Path, count: int, block_bytes: int) -> bytes | None:
    state = xxh3_128()
    try:
        with video.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            step = max(size // count, block_bytes)
            for offset in [*range(0, size, step), max(size - block_bytes, 0)]:
                file.seek(offset)
                state.update(file.read(block_bytes))
    except OSError:
        return None
    return state.digest()


def _length(video: Path) -> float:
    """The seconds that a video declares, or 0 if it cannot be read."""
    from facemil.video.decode import open_video

    if _size(video) is None:
        return 0
    try:
        with open_video(video) as opened:
            return opened.seconds or 0
    except VideoError:
        return 0
