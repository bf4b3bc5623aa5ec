"""What a command says of a finished run."""

import json
import logging
import re
import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facemil.result import Result

log = logging.getLogger(__name__)

MOST_PEOPLE = 20


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the cast and the episodes as JSON")


def show(result: "Result", arguments: Namespace) -> int:
    """Print the cast, and return the exit status."""
    for episode in result.episodes:
        if episode.status != "ok":
            log.error("%s: %s: %s", episode.id, episode.status, episode.message)
        elif episode.message:
            log.info("%s: %s", episode.id, episode.message)
    if arguments.json:
        tables = {name: result.rows(name) for name in ("cast", "episodes")}
        print(json.dumps({**tables, "notes": result.notes, "report": str(result.report)}, indent=1))
    elif not arguments.quiet:
        text, encoding = "\n".join(map(harmless, cast_lines(result))), sys.stdout.encoding or "utf-8"
        print(text.encode(encoding, "replace").decode(encoding))
    return int(any(episode.status != "ok" for episode in result.episodes))


def cast_lines(result: "Result") -> list[str]:
    from facemil.corpus.folder import read_index

    people: list[dict[str, Any]] = result.rows("cast")
    lines = ["Person  On screen  Tracks  Episodes  Name"] if people else ["Nobody was found."]
    for row in people[:MOST_PEOPLE]:
        person, time = "" if row["person"] is None else row["person"], _clock(row["seconds"])
        lines.append(
            f"{person:>6}  {time:>9}  {row['tracks']:>6}  {row['episodes']:>8}  {row['name'] or '-'}"
        )
    if len(people) > MOST_PEOPLE:
        lines.append(f"and {len(people) - MOST_PEOPLE} more in cast.csv")
    fallback_note = read_index(result.out).get("models_note")
    if fallback_note in result.notes:
        lines += ["", fallback_note]
    return [*lines, "", f"Report: {result.report}"]


def harmless(text: str) -> str:
    """One line, with nothing that a terminal would obey or fail to encode: names come from files."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
