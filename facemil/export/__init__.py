"""The files that a run leaves behind: its tables, its report, and copies of them for other tools.

Each export format has a module of its name, with a function `files(result, episode_numbers)`.
"""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from os import PathLike
from typing import BinaryIO

from facemil._spreadsheet import csv_bytes
from facemil.errors import FacemilError, InputError
from facemil.export.report import render_report
from facemil.result import Result
from facemil.result.tables import faces_table

# Besides these, an output folder has faces/EPISODE.csv.
OUTPUT_FILES = (
    "cast.csv",
    "screen_time.csv",
    "tracks.csv",
    "shots.csv",
    "lines.csv",
    "episodes.csv",
    "report.html",
)

# Where a format needs a library, an extra with the format's name installs it.
FORMATS = ("parquet", "json", "vtt", "otio", "video")
WHOLE_RUN_FORMATS = ("parquet", "json")

# A file's name, and its content or a function that writes it.
File = tuple[str, bytes | Callable[[BinaryIO], None]]


def write_outputs(result: Result, write: Callable[[str, bytes], object]) -> None:
    """Make every file of an output folder, by calling `write(relative_path, content)` for each."""
    for episode in result.episodes:
        if episode.footage:
            write(f"faces/{episode.id}.csv", csv_bytes(faces_table(episode.footage.tracks)))
    for name, table in result.tables.items():
        write(f"{name}.csv", csv_bytes(table))
    write("report.html", render_report(result))


def export_files(
    result: Result, format: str, episodes: Sequence[str] = (), font: str | PathLike[str] | None = None
) -> Iterator[File]:
    """Return the files of a `result` in one of the `FORMATS`. Each is made when it is asked for.

    `episodes` holds the ids of the episodes to export; with none, all are. `font` is the path of the
    font in which the format "video" draws names.
    """
    if format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if font is not None and format != "video":
        raise InputError(f"a font is for the format video, not {format}")
    if episodes and format in WHOLE_RUN_FORMATS:
        raise InputError(f"the format {format} holds every episode; only the others take a choice of them")
    numbers = _episode_numbers(result, episodes)
    try:
        module = import_module(f"{__name__}.{format}")
    except ModuleNotFoundError as error:
        advice = f"pip install 'facemil[{format}]'"
        raise FacemilError(f"exporting {format} needs {error.name}: {advice}") from error
    options = {} if font is None else {"font": font}
    return module.files(result, numbers, **options)


def _episode_numbers(result: Result, ids: Sequence[str]) -> list[int]:
    number_of = {episode.id: number for number, episode in enumerate(result.episodes)}
    for id in ids:
        if id not in number_of:
            raise InputError(f"there is no episode {id!r}; {result.out / 'episodes.csv'} lists them")
    return [number_of[id] for id in dict.fromkeys(ids or number_of)]
