"""What a run leaves behind: its tables, its report, and copies of them for other tools."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from facemil._spreadsheet import csv_bytes
from facemil.result.tables import face_tables

if TYPE_CHECKING:
    from facemil.result import Result

# Besides these, an output folder has faces/EPISODE.csv.
OUTPUT_FILES = (
    *("cast.csv", "screen_time.csv", "tracks.csv", "shots.csv", "lines.csv", "episodes.csv"),
    "report.html",
)


def write_outputs(result: "Result", write: Callable[[str, bytes], object]) -> None:
    """Make every file of an output folder through `write(relative_path, content)`."""
    from facemil.export.report import render_report  # not for the commands that only write a CSV

    for episode, table in face_tables(result):
        write(f"faces/{episode}.csv", csv_bytes(table))
    for name, table in result.tables.items():
        write(f"{name}.csv", csv_bytes(table))
    write("report.html", render_report(result))
