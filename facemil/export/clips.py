"""A video file for each interval that `Result.find` gives."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO

from facemil.errors import InputError
from facemil.result import Result
from facemil.result.queries import Who
from facemil.video.excerpts import write_clip

log = logging.getLogger(__name__)

MAX_FOLDER_BYTES = 200  # file systems allow 255


def files(
    result: Result,
    episode_numbers: Sequence[int],
    people: Sequence[Who] = (),
    speaking: Who | None = None,
    max_gap: float = 0.0,
) -> Iterator[tuple[str, Callable[[BinaryIO], None]]]:
    """Yield clips/QUERY/EPISODE_START.mp4 with the function that writes it, for these episodes.

    `people`, `speaking` and `max_gap` are as in `Result.find`.
    """
    chosen = (result.episodes[number] for number in episode_numbers)
    episodes = {episode.id: episode for episode in chosen if episode.footage}
    found = result.find(*people, speaking=speaking, max_gap=max_gap)
    # Subtitles may begin before the video does, or run on after it.
    rows = [
        row
        for row in found
        if row["episode"] in episodes and row["end"] > 0 and row["start"] < episodes[row["episode"]].seconds
    ]
    if not rows:
        raise InputError("there is nothing to export: no moment of these episodes matches")
    videos = {row["episode"]: episodes[row["episode"]].existing_video() for row in rows}

    folder = _folder_name(people, speaking, max_gap)
    log.info("cutting %d clips", len(rows))
    for row in rows:
        start = max(row["start"], 0)
        name = f"clips/{folder}/{row['episode']}_{start:09.3f}.mp4"
        yield name, partial(write_clip, videos[row["episode"]], start=start, end=row["end"])


def _folder_name(people: Sequence[Who], speaking: Who | None, max_gap: float) -> str:
    """As in "with-Ann_Lee-with-Bo-speaking-Bo": safe in a path and in a shell, whatever the names hold."""
    words = [f"with-{who}" for who in people]
    if speaking is not None:
        words.append(f"speaking-{speaking}")
    if max_gap:
        words.append(f"gap-{max_gap:g}")
    name = re.sub(r"[^\w-]+", "_", "-".join(words))
    return name.encode()[:MAX_FOLDER_BYTES].decode(errors="ignore")
