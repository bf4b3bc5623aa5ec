"""The files that a run leaves behind: its tables, its report, and copies of them for other tools.

Each export format has a module of its name, with a function `files(result, episode_numbers)`.
"""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from os import PathLike
from typing import Any, BinaryIO

from facemil._spreadsheet import csv_bytes
from facemil.errors import FacemilError, InputError
from facemil.export.report import render_report
from facemil.result import TABLES, Result
from facemil.result.queries import Who
from facemil.result.tables import faces_table

# Besides these, an output folder has faces/EPISODE.csv.
OUTPUT_FILES = (*(f"{table}.csv" for table in TABLES), "report.html")

# Each format, with the options that it takes. Where a format needs a library, an extra of its name has it.
FORMATS = {
    "parquet": (),
    "json": (),
    "vtt": ("episodes",),
    "on-screen": ("episodes",),
    "otio": ("episodes",),
    "video": ("episodes", "font"),
    "clips": ("episodes", "people", "speaking", "max_gap"),
}
OPTION_WORDS = {
    "episodes": "a choice of episodes",
    "font": "a font",
    "people": "a choice of people",
    "speaking": "a choice of who is speaking",
    "max_gap": "a gap",
}

# A file's name, and its content or a function that writes it.
File = tuple[str, bytes | Callable[[BinaryIO], None]]


def write_outputs(result: Result, write: Callable[[str, bytes], object], faces: bool = True) -> None:
    """Make the files of an output folder, by calling `write(relative_path, content)` for each.

    Without `faces`, faces/EPISODE.csv is left out: no correction but a skip changes it.
    """
    for episode in result.episodes:
        if faces and episode.footage:
            write(f"faces/{episode.id}.csv", csv_bytes(faces_table(episode.footage.tracks)))
    for name, table in result.tables.items():
        write(f"{name}.csv", csv_bytes(table))
    write("report.html", render_report(result))


def export_files(
    result: Result,
    format: str,
    episodes: str | Iterable[str] = (),
    font: str | PathLike[str] | None = None,
    people: Who | Iterable[Who] = (),
    speaking: Who | None = None,
    max_gap: float = 0.0,
) -> Iterator[File]:
    """Return the files of a `result` in one of the `FORMATS`. Each is made when it is asked for.

    Args:
        episodes: The ids of the episodes to export. With none, all are.
        font: For "video": the path of the font in which names are drawn.
        people, speaking, max_gap: For "clips": which moments to cut, as in `Result.find`.
    """
    if not isinstance(format, str) or format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if not isinstance(font, str | PathLike | None):
        raise InputError(f"font must be the path of a font file, not {type(font).__name__}")
    episodes = _as_list(episodes)
    options = {
        "font": font,
        "people": _as_list(people) or None,
        "speaking": speaking,
        "max_gap": max_gap or None,
    }
    given = {name: value for name, value in options.items() if value is not None}
    for option in [*given, "episodes"] if episodes else given:
        if option not in FORMATS[format]:
            takers = ", ".join(name for name in FORMATS if option in FORMATS[name])
            raise InputError(
                f"the format {format} does not take {OPTION_WORDS[option]}: that is for {takers}"
            )

    numbers = _episode_numbers(result, episodes)
    try:
        module = import_module(f"{__name__}.{format.replace('-', '_')}")
    except ModuleNotFoundError as error:
        advice = f"pip install 'facemil[{format}]'"
        raise FacemilError(f"exporting {format} needs {error.name}: {advice}") from error
    return module.files(result, numbers, **given)


def _as_list(values: Any) -> list:
    """One value may be given without a list around it."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _episode_numbers(result: Result, ids: list[str]) -> list[int]:
    number_of = {episode.id: number for number, episode in enumerate(result.episodes)}
    for id in ids:
        if not isinstance(id, str) or id not in number_of:
            raise InputError(f"there is no episode {id!r}; {result.out / 'episodes.csv'} lists them")
    return [number_of[id] for id in dict.fromkeys(ids or number_of)]
