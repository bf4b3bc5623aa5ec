"""From what the user typed to episodes: files, folders, patterns and manifests."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from facemil._spreadsheet import read_sheet
from facemil.corpus.folder import digest
from facemil.corpus.pairing import pair
from facemil.corpus.paths import PathLike, absolute, files_under, matches, printable
from facemil.dialogue import SUBTITLE_SUFFIXES, TRANSCRIPT_SUFFIXES
from facemil.errors import InputError
from facemil.video import VIDEO_SUFFIXES

MANIFEST_COLUMNS = ("video", "subtitles", "transcript", "episode")
LONGEST_ID_BYTES = 230
OFTEN_OTHER = (".csv", ".tsv", ".md")  # too seldom transcripts to be worth a note when they pair with nothing


@dataclass(frozen=True)
class EpisodeFiles:
    """An episode's files. Where several could hold its dialogue, the likeliest is first."""

    video: Path
    subtitles: tuple[Path, ...] = ()
    transcripts: tuple[Path, ...] = ()
    id: str = ""


def find_episodes(
    inputs: Sequence[PathLike],
    subtitles: PathLike | None = None,
    transcript: PathLike | None = None,
    language: str | None = None,
) -> tuple[list[EpisodeFiles], list[Path]]:
    """The episodes, and the subtitles and transcripts among the inputs that belong to none."""
    listed, videos, others = list[EpisodeFiles](), list[Path](), list[Path]()
    for text in inputs:
        path = absolute(text)
        if path.is_dir() or not os.path.lexists(path):  # a real name may hold brackets, and is no pattern
            for file in files_under(path) if path.is_dir() else matches(text):
                (videos if file.suffix.lower() in VIDEO_SUFFIXES else others).append(file)
        elif _is_manifest(path, inputs):
            listed += read_manifest(path)
        else:
            (others if _is_sidecar(path) else videos).append(path)
    paired, unpaired = _with_sidecars(list(dict.fromkeys(videos)), others, language)
    sources: dict[Path, EpisodeFiles] = {}
    for source in listed + paired:
        sources.setdefault(source.video, source)
    if not sources:
        raise InputError(f"found no video in {', '.join(map(str, inputs)) or 'an empty list of inputs'}")
    chosen = _with_given(list(sources.values()), subtitles, transcript)
    used = {path for source in chosen for path in source.subtitles + source.transcripts}
    unused = [path for path in unpaired if path not in used and path.suffix.lower() not in OFTEN_OTHER]
    return _with_ids(chosen), unused


def read_manifest(path: Path) -> list[EpisodeFiles]:
    """A CSV file with a row for each episode. Its paths are relative to it, with either slash."""

    def files(cell: str) -> tuple[Path, ...]:
        typed = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111
        return (absolute(path.parent / typed),) if cell else ()

    sheet = read_sheet(path, "video", MANIFEST_COLUMNS)
    for column, name in product(sheet.columns, ("subtitles", "transcript")):
        if column.startswith(name[:5]) and name not in sheet.columns:
            raise InputError(f"{path} has a column {column!r}: name it {name!r}")
    sources: dict[Path, EpisodeFiles] = {}
    for where, row in sheet.rows:
        if not row["video"]:
            raise InputError(f"{where} names no video")
        episode = " ".join(row["episode"].split())
        if episode and {"", ".", ".."} & set(episode.split("/")):
            raise InputError(f"{where}: the episode {episode!r} cannot be a file's name")
        source = EpisodeFiles(
            files(row["video"])[0], files(row["subtitles"]), files(row["transcript"]), episode
        )
        if sources.setdefault(source.video, source) != source:
            raise InputError(f"{where} lists {row['video']} again, with other values: keep one row")
    return list(sources.values())


def _is_manifest(path: Path, inputs: Sequence[PathLike]) -> bool:
    """A shell's season1/* also brings transcripts that are CSV files."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    try:
        read_sheet(path, "video", ())
    except InputError:
        return len(inputs) == 1
    return True


def _is_sidecar(path: Path) -> bool:
    return path.suffix.lower() in (*SUBTITLE_SUFFIXES, *TRANSCRIPT_SUFFIXES)


def _with_sidecars(
    videos: list[Path], others: list[Path], language: str | None
) -> tuple[list[EpisodeFiles], list[Path]]:
    beside = [
        file for folder in {video.parent for video in videos} for file in files_under(folder, deep=False)
    ]
    # Videos that were not asked for still keep their own sidecars.
    rivals = {file for file in beside if file.suffix.lower() in VIDEO_SUFFIXES}
    found = pair({*videos, *rivals}, set(filter(_is_sidecar, others + beside)), language)
    sources = []
    for video in videos:
        sidecars = found.get(video, [])
        subtitles = tuple(path for path in sidecars if path.suffix.lower() in SUBTITLE_SUFFIXES)
        sources.append(
            EpisodeFiles(video, subtitles, tuple(path for path in sidecars if path not in subtitles))
        )
    taken = {path for paths in found.values() for path in paths}
    return sources, [path for path in dict.fromkeys(others) if _is_sidecar(path) and path not in taken]


def _with_given(
    sources: list[EpisodeFiles], subtitles: PathLike | None, transcript: PathLike | None
) -> list[EpisodeFiles]:
    given = [path for path in (subtitles, transcript) if path is not None]
    if given and len(sources) > 1:
        raise InputError(
            f"{given[0]} can go with one video, not {len(sources)}: list each one's files in a manifest"
        )
    for path in given:
        if not absolute(path).exists():
            raise InputError(f"{path}: no such file")
    if subtitles is not None:
        sources = [replace(sources[0], subtitles=(absolute(subtitles),))]
    if transcript is not None:
        sources = [replace(sources[0], transcripts=(absolute(transcript),))]
    return sources


def _with_ids(sources: list[EpisodeFiles]) -> list[EpisodeFiles]:
    """Each id is the stem, with as much of its folder as makes it unique, on any file system."""
    stems = Counter(str(source.video.with_suffix("")).casefold() for source in sources)

    def parts_of(source: EpisodeFiles) -> tuple[str, ...]:
        bare = source.video.with_suffix("")
        return (source.video if stems[str(bare).casefold()] > 1 else bare).parts[1:]

    parts = [(source.id,) if source.id else parts_of(source) for source in sources]
    depths = [1] * len(sources)
    while True:
        ids = ["/".join(map(_file_name, each[-depth:])) for each, depth in zip(parts, depths, strict=True)]
        clashes = _clashes(ids)
        if not clashes:
            return [replace(source, id=id) for source, id in zip(sources, ids, strict=True)]
        if not (longer := [index for index in clashes if depths[index] < len(parts[index])]):
            id = ids[clashes[0]]
            raise InputError(f"two videos would both be the episode {id!r}, ignoring case: rename one")
        for index in longer:
            depths[index] += 1


def _file_name(part: str) -> str:
    """An id names files too, so it must leave room for their suffixes."""
    text = printable(part).encode()
    if len(text) > LONGEST_ID_BYTES:
        text = text[: LONGEST_ID_BYTES - 9] + b"-" + digest(text)[:8].encode()
    return text.decode(errors="ignore")


def _clashes(ids: Iterable[str]) -> list[int]:
    folded = [id.casefold() for id in ids]
    counts = Counter(folded)
    return [index for index, id in enumerate(folded) if counts[id] > 1]
