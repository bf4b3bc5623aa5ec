"""A result in other tools' formats: a module for each, with `files(result, episode_numbers)`."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from os import PathLike
from typing import BinaryIO

from facemil.errors import FacemilError, InputError
from facemil.result import Result

# Each format's module. Where that needs a library, an extra has the format's name.
FORMATS = {"parquet": "parquet", "json": "nested", "vtt": "webvtt", "otio": "timeline", "video": "annotated"}

# A file's name, and its content or a function that writes it.
File = tuple[str, bytes | Callable[[BinaryIO], None]]


def export_files(
    result: Result, format: str, episodes: Sequence[str] = (), font: str | PathLike[str] | None = None
) -> Iterator[File]:
    """The files of `format`, for these episodes or else for all."""
    if format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if font is not None and format != "video":
        raise InputError(f"a font is for the format video, not {format}")
    if episodes and format in ("parquet", "json"):
        raise InputError(f"the format {format} holds every episode; only the others take a choice of them")
    numbers = {episode.id: number for number, episode in enumerate(result.episodes)}
    if unknown := [episode for episode in episodes if episode not in numbers]:
        raise InputError(f"there is no episode {unknown[0]!r}; {result.out / 'episodes.csv'} lists them")
    try:
        module = import_module(f"{__name__}.{FORMATS[format]}")
    except ModuleNotFoundError as error:
        raise FacemilError(
            f"exporting {format} needs {error.name}: pip install 'facemil[{format}]'"
        ) from error
    chosen = [numbers[episode] for episode in dict.fromkeys(episodes or numbers)]
    return module.files(result, chosen, **({} if font is None else {"font": font}))
