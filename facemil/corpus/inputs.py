"""From what the user typed to episodes: files, folders, patterns and manifests.

`paths` lists the files, `library` picks out the extras and copies, and `pairing` gives each video its
subtitles and transcripts (the sidecars). This module runs them in that order, gives each episode an id, and
writes a note of every file that it leaves out.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from facemil._spreadsheet import read_sheet
from facemil.corpus.file_names import DIALOGUE_WORDS, folded, parse_name, shorter_stems
from facemil.corpus.folder import digest
from facemil.corpus.library import find_copies, find_extras, find_versions
from facemil.corpus.pairing import pair
from facemil.corpus.paths import PathLike, absolute, files_under, matches, printable
from facemil.dialogue import SUBTITLE_SUFFIXES, TRANSCRIPT_SUFFIXES
from facemil.errors import InputError
from facemil.video import VIDEO_SUFFIXES

MANIFEST_COLUMNS = ("video", "subtitles", "transcript", "episode")
LONGEST_ID_BYTES = 230
OFTEN_OTHER = (".csv", ".tsv", ".md")  # too seldom transcripts to be worth a note when they pair with nothing
# Formats that hold dialogue but that facemil does not read. XML is read only if it is TTML.
OTHER_SCRIPT_SUFFIXES = (".doc", ".odt", ".rtf", ".pages", ".celtx", ".fadein", ".xls", ".xlsx", ".ods")
OTHER_CAPTION_SUFFIXES = (".xml", ".cap", ".pac", ".890", ".mcc", ".usf", ".lrc", ".mks", ".srv3", ".json3")
# What lies beside the videos in a library, and what a shell's * therefore brings along.
METADATA_SUFFIXES = (".nfo", ".jpg", ".jpeg", ".png", ".tbn", ".bif", ".idx", ".sfv", ".srr", ".db", ".ini")

# Why a file is left out. A note is one of these, and then the files.
SKIPPED = "skipped ({}; to use a video, name it as an input)"
EXTRA = SKIPPED.format("a sample, a trailer or another extra")
COPY = SKIPPED.format("the same bytes as another video")
VERSION = SKIPPED.format("another version of the same film or episode")
METADATA = "skipped (artwork or metadata)"
UNPAIRED = "paired with no video (name each after its video, or use a manifest)"
OTHER_SCRIPT = "not read (save each script as .docx or .txt, or a table as .csv)"
OTHER_CAPTIONS = "not read (if these are captions, convert each to .srt, for example with Subtitle Edit)"


@dataclass(frozen=True)
class EpisodeFiles:
    """An episode's files. Where several could hold its dialogue, the likeliest is first."""

    video: Path
    subtitles: tuple[Path, ...] = ()
    transcripts: tuple[Path, ...] = ()
    id: str = ""

    @property
    def transcript_choices(self) -> list[Path | tuple[Path, ...]]:
        """The transcripts to try. For a double episode, the first choice is both transcripts in order."""
        parts: dict[int, Path] = {}
        for transcript in self.transcripts:
            episodes = parse_name(transcript.stem).episodes
            if len(episodes) == 1:
                parts.setdefault(episodes[0], transcript)
        if len(parts) > 1 and len(parse_name(self.video.stem).episodes) > 1:
            return [tuple(parts[episode] for episode in sorted(parts)), *self.transcripts]
        return list(self.transcripts)


@dataclass
class _Found:
    """The files that the inputs lead to."""

    listed: list[EpisodeFiles] = field(default_factory=list)  # by manifests
    videos: dict[Path, None] = field(default_factory=dict)  # in order, each once
    sidecars: dict[Path, None] = field(default_factory=dict)
    named: set[Path] = field(default_factory=set)  # the videos and folders that the user gave outright
    extras: set[Path] = field(default_factory=set)  # of the videos, whether or not they are left out
    left_out: dict[Path, str] = field(default_factory=dict)  # with the reason
    originals: dict[Path, Path] = field(default_factory=dict)  # of the copies and versions that are left out

    def add(self, files: Iterable[Path]) -> None:
        for file in files:
            if _is_video(file):
                self.videos[file] = None
            elif _is_sidecar(file):
                self.sidecars[file] = None

    def skip(self, path: Path, why: str) -> None:
        """Note a hidden or binned file or folder, if it could have given an episode."""
        below = (name for _, _, names in os.walk(path) for name in names) if path.is_dir() else [path.name]
        # macOS keeps the attributes of NAME in ._NAME.
        if any(_is_video(Path(name)) and not name.startswith("._") for name in below):
            self.left_out[path] = SKIPPED.format(why)


def find_episodes(
    inputs: Sequence[PathLike],
    subtitles: PathLike | None = None,
    transcript: PathLike | None = None,
    language: str | None = None,
    known_ids: Mapping[Path, str] | None = None,
) -> tuple[list[EpisodeFiles], list[str]]:
    """The episodes among the inputs, and notes for the user that list every file that was left out.

    Args:
        inputs: Videos, folders, patterns and manifests. A video that is given outright is never left out.
        subtitles, transcript: For a single video, the files to use in place of those found beside it.
        language: The language of the subtitles to prefer.
        known_ids: The videos that the output folder already has, with their ids. They keep these ids, and
            no other video gets one of them.
    """
    if language is not None and not isinstance(language, str):
        raise InputError(f"language must be a code such as 'en', not {language!r}")
    known_ids = known_ids or {}
    if known_ids and not inputs:
        return [], []
    found = _gather(inputs)
    _leave_out_extras_and_copies(found, known_ids)
    episodes: dict[Path, EpisodeFiles] = {}
    for episode in found.listed + _with_sidecars(found, language):
        episodes.setdefault(episode.video, episode)
    if not episodes and not found.originals:
        places = ", ".join(map(str, inputs)) or "an empty list of inputs"
        skipped = [note for note in _notes(found, []) if note.startswith("skipped")]
        raise InputError("; ".join([f"found no video in {places}", *skipped]))
    chosen = _with_given(list(episodes.values()), subtitles, transcript)
    return _with_ids(chosen, known_ids), _notes(found, chosen)


def _gather(inputs: Sequence[PathLike]) -> _Found:
    found = _Found()
    for typed in inputs:
        path = absolute(typed)
        if path.is_dir():
            found.named.add(path)
            found.add(files_under(path, on_skip=found.skip))
        elif not os.path.lexists(path):  # a real name may hold brackets, and is not a pattern
            found.add(matches(typed, found.skip))
        elif _is_manifest(path, inputs):
            episodes = read_manifest(path)
            found.listed += episodes
            found.named.update(episode.video for episode in episodes)
        elif _is_sidecar(path):
            found.sidecars[path] = None
        elif path.suffix.lower() in METADATA_SUFFIXES and len(inputs) > 1:
            found.left_out[path] = METADATA
        else:
            found.named.add(path)
            found.videos[path] = None
    return found


def _leave_out_extras_and_copies(found: _Found, known: Collection[Path]) -> None:
    found.extras = find_extras(found.videos, found.named)
    for extra in sorted(found.extras - found.named):
        found.left_out[extra] = EXTRA
    stems_with_sidecars = {
        (sidecar.parent, stem) for sidecar in found.sidecars for stem in shorter_stems(folded(sidecar.stem))
    }

    def which_to_keep(video: Path) -> tuple:
        """Least for the one to keep, of several copies."""
        has_own_sidecar = (video.parent, folded(video.stem)) in stems_with_sidecars
        return video not in known, video not in found.named, not has_own_sidecar, len(video.name)

    listed = [episode.video for episode in found.listed]
    candidates = sorted(dict.fromkeys([*known, *listed, *found.videos]), key=which_to_keep)
    for find, why in ((find_copies, COPY), (find_versions, VERSION)):
        candidates = [video for video in candidates if video not in found.left_out]
        for copy, original in find(candidates).items():
            if copy in found.videos and copy not in found.named and copy not in known:
                found.left_out[copy] = why
                found.originals[copy] = original
    # A copy's original may itself be another version of a third.
    found.originals = {copy: found.originals.get(first, first) for copy, first in found.originals.items()}


def _with_sidecars(found: _Found, language: str | None) -> list[EpisodeFiles]:
    """The videos that are kept, each with its sidecars. Notes the sidecars that go to none of them."""
    # Videos that were not asked for still keep their own sidecars.
    neighbours = _Found()
    for folder in {video.parent for video in found.videos}:
        was_searched = folder in found.named or any(above in found.named for above in folder.parents)
        if not was_searched:
            neighbours.add(files_under(folder, deep=False))
            neighbours.add(_files_in_subtitle_folders(folder))
    videos = found.videos | neighbours.videos
    sidecars = found.sidecars | neighbours.sidecars
    extras = found.extras if len(videos) == len(found.videos) else find_extras(videos, found.named)
    paired = pair(videos, sidecars, language, extras, found.originals)

    episodes = []
    for video in found.videos:
        files = paired.get(video, [])
        if video in found.left_out:
            found.left_out.update(dict.fromkeys(files, found.left_out[video]))
            continue
        found.left_out.update({file: why for file in files if (why := _why_unreadable(file))})
        readable = [file for file in files if file not in found.left_out]
        subtitles = tuple(file for file in readable if file.suffix.lower() in SUBTITLE_SUFFIXES)
        transcripts = tuple(file for file in readable if file not in subtitles)
        episodes.append(EpisodeFiles(video, subtitles, transcripts))

    taken = {file for files in paired.values() for file in files}
    for file in found.sidecars:
        if file not in taken and file.suffix.lower() not in OFTEN_OTHER:
            found.left_out[file] = _why_unreadable(file) or UNPAIRED
    return episodes


def _files_in_subtitle_folders(folder: Path) -> list[Path]:
    """The files in Subs and its like, beside a video that was given on its own."""
    files: list[Path] = []
    with suppress(OSError):
        for path in folder.iterdir():
            if path.name.casefold() in DIALOGUE_WORDS and path.is_dir():
                files += files_under(path)
    return files


def _notes(found: _Found, episodes: list[EpisodeFiles]) -> list[str]:
    """A note for each reason, with all its files. Paths start from the folder that holds all the files."""
    used = {path for each in episodes for path in (each.video, *each.subtitles, *each.transcripts)}
    wanted = used | found.named
    left_out = {path: why for path, why in found.left_out.items() if path not in wanted}
    if not left_out:
        return []
    folders = {path.parent for path in (*left_out, *found.originals.values(), *used)}
    root = os.path.commonpath(list(folders))
    files_by_reason = defaultdict(list)
    for path, why in left_out.items():
        text = str(path.relative_to(root))
        if path in found.originals:
            text += f" (kept {found.originals[path].relative_to(root)})"
        files_by_reason[why].append(printable(text))
    return [f"{why}: {', '.join(files)}" for why, files in files_by_reason.items()]


def read_manifest(path: Path) -> list[EpisodeFiles]:
    """A CSV file with a row for each episode. Its paths are relative to it, with either slash."""

    def files(cell: str) -> tuple[Path, ...]:
        typed = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
        return (absolute(path.parent / typed),) if cell else ()

    sheet = read_sheet(path, "video", MANIFEST_COLUMNS)
    for column, name in product(sheet.columns, ("subtitles", "transcript")):
        if column.startswith(name[:5]) and name not in sheet.columns:
            raise InputError(f"{path} has a column {column!r}: name it {name!r}")
    episodes: dict[Path, EpisodeFiles] = {}
    for where, row in sheet.rows:
        if not row["video"]:
            raise InputError(f"{where} names no video")
        episode = " ".join(row["episode"].split())
        if episode and {"", ".", ".."} & set(episode.split("/")):
            raise InputError(f"{where}: the episode {episode!r} cannot be a file's name")
        listed = EpisodeFiles(
            files(row["video"])[0], files(row["subtitles"]), files(row["transcript"]), episode
        )
        if episodes.setdefault(listed.video, listed) != listed:
            raise InputError(f"{where} lists {row['video']} again, with other values: keep one row")
    return list(episodes.values())


def _is_manifest(path: Path, inputs: Sequence[PathLike]) -> bool:
    """A shell's season1/* also brings transcripts that are CSV files."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    try:
        read_sheet(path, "video", ())
    except InputError:
        return len(inputs) == 1
    return True


def _is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def _is_sidecar(path: Path) -> bool:
    kinds = (SUBTITLE_SUFFIXES, TRANSCRIPT_SUFFIXES, OTHER_SCRIPT_SUFFIXES, OTHER_CAPTION_SUFFIXES)
    return any(path.suffix.lower() in suffixes for suffixes in kinds)


def _why_unreadable(sidecar: Path) -> str:
    """The note for a format that facemil does not read, or ""."""
    suffix = sidecar.suffix.lower()
    if suffix == ".xml":  # more often a media server's or a camera's metadata than captions
        with suppress(OSError), sidecar.open("rb") as file:
            start = file.read(8192).replace(b"\0", b"")  # UTF-16 too
            return "" if re.search(rb"<(\w+:)?tt\b", start) else OTHER_CAPTIONS
    if suffix in SUBTITLE_SUFFIXES or suffix in TRANSCRIPT_SUFFIXES:
        return ""
    return OTHER_SCRIPT if suffix in OTHER_SCRIPT_SUFFIXES else OTHER_CAPTIONS


def _with_given(
    episodes: list[EpisodeFiles], subtitles: PathLike | None, transcript: PathLike | None
) -> list[EpisodeFiles]:
    given = [path for path in (subtitles, transcript) if path is not None]
    if given and len(episodes) != 1:
        raise InputError(
            f"{given[0]} can go with one video, not {len(episodes)}: list each one's files in a manifest"
        )
    for path in given:
        if not absolute(path).exists():
            raise InputError(f"{path}: no such file")
    if subtitles is not None:
        episodes = [replace(episodes[0], subtitles=(absolute(subtitles),))]
    if transcript is not None:
        episodes = [replace(episodes[0], transcripts=(absolute(transcript),))]
    return episodes


def _with_ids(episodes: list[EpisodeFiles], known_ids: Mapping[Path, str]) -> list[EpisodeFiles]:
    """Each id is the video's stem, with as much of its folder as makes it unique on any file system."""
    videos = {episode.video for episode in episodes}
    stem_counts = Counter(str(video.with_suffix("")).casefold() for video in {*videos, *known_ids})

    def id_parts(episode: EpisodeFiles) -> tuple[str, ...]:
        if given := episode.id or known_ids.get(episode.video):
            return (given,)
        stem = episode.video.with_suffix("")
        needs_suffix = stem_counts[str(stem).casefold()] > 1
        return (episode.video if needs_suffix else stem).parts[1:]

    taken = [id for video, id in known_ids.items() if video not in videos]
    parts = [id_parts(episode) for episode in episodes]
    depths = [1] * len(episodes)
    while True:
        ids = ["/".join(map(_file_name, each[-depth:])) for each, depth in zip(parts, depths, strict=True)]
        counts = Counter(id.casefold() for id in ids + taken)
        clashes = [index for index, id in enumerate(ids) if counts[id.casefold()] > 1]
        if not clashes:
            return [replace(episode, id=id) for episode, id in zip(episodes, ids, strict=True)]
        can_grow = [index for index in clashes if depths[index] < len(parts[index])]
        if not can_grow:
            raise InputError(
                f"two videos would both be the episode {ids[clashes[0]]!r}, ignoring case: rename one"
            )
        for index in can_grow:
            depths[index] += 1


def _file_name(part: str) -> str:
    """An id names files too, so it must leave room for their suffixes."""
    text = printable(part).encode()
    if len(text) > LONGEST_ID_BYTES:
        text = text[: LONGEST_ID_BYTES - 9] + b"-" + digest(text)[:8].encode()
    return text.decode(errors="ignore")
