"""Add exports to a finished run's folder."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from facemil.corpus.folder import Folder
from facemil.corpus.latest import load
from facemil.errors import InputError
from facemil.export.formats import export_files


def export_result(
    out: str | PathLike[str],
    format: str,
    *,
    episodes: str | Sequence[str] = (),
    font: str | PathLike[str] | None = None,
) -> list[Path]:
    """Write the run in `out` as "parquet", "json", "vtt", "otio" or "video", and return the files' paths.

    `episodes` picks some by id, for the last three formats. `font` is for the names in a video.
    """
    result, paths = load(out), []
    files = export_files(result, format, [episodes] if isinstance(episodes, str) else episodes, font)
    with Folder(result.out) as folder:
        for name, content in files:
            # One at a time, so that an error in a later video loses none of those before it.
            with folder.writing() as write:
                write(f"exports/{name}", content)
            paths.append(result.out / "exports" / name)
    if not paths:
        lacking = "dialogue" if format == "vtt" else "a video that was read"
        raise InputError(f"there is nothing to export: none of these episodes has {lacking}")
    return paths
