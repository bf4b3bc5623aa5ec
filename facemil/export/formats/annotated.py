"""A copy of each video with a box and a name on every tracked face."""

import logging
from collections.abc import Iterator, Sequence
from functools import cache, partial
from os import PathLike

import cv2
import numpy as np
from numpy.typing import NDArray

from facemil.errors import VideoError
from facemil.export.formats import File
from facemil.export.formats.lettering import lettering
from facemil.result import Result
from facemil.tracks import Footage
from facemil.video.encode import redraw

log = logging.getLogger(__name__)

# The report's colours for the leading people, in its dark scheme; they are light enough for black text.
COLOURS = ("5b9bef", "f08c4d", "3dbb96", "e878ae", "a48af0", "d4b13a", "4cbdd8", "9dba4c")
UNIDENTIFIED = "b4b4b4"
EARLY = 1e-4  # seconds: a track's end, being a sum, may differ from the next frame's time by rounding


def files(result: Result, numbers: Sequence[int], font: str | PathLike[str] | None = None) -> Iterator[File]:
    for number in numbers:
        episode = result.episodes[number]
        if episode.footage and episode.video:
            if not episode.video.is_file():
                raise VideoError(f"{episode.video} has gone: put it back, or run again on its new place")
            log.info("drawing on %s", episode.id)
            painter = _Painter(result, number, episode.footage, font)
            yield f"{episode.id}.mp4", partial(redraw, episode.video, draw=painter.draw)


class _Painter:
    def __init__(
        self, result: Result, number: int, footage: Footage, font: str | PathLike[str] | None
    ) -> None:
        own = np.arange(result.offsets[number], result.offsets[number + 1])
        self._tracks, self._people = footage.tracks, result.people
        self._counted, self._who = np.isin(own, result.counted), result.people.of_track[own]
        self._thickness = max(2, round(footage.height / 300))
        self._lettering = cache(partial(lettering, size=max(13, round(footage.height / 26)), font=font))

    def draw(self, time: float, picture: NDArray) -> None:
        tracks = self._tracks
        for track in np.flatnonzero(
            self._counted & (tracks.start <= time + EARLY) & (time + EARLY < tracks.end)
        ):
            rows = slice(*tracks.face_offsets[track : track + 2])
            x, y, width, height = (
                round(np.interp(time, tracks.times[rows], side)) for side in tracks.boxes[rows].T
            )
            who = self._who[track]
            known = who < len(self._people)
            colour = tuple(bytes.fromhex(COLOURS[who % len(COLOURS)] if known else UNIDENTIFIED))
            cv2.rectangle(picture, (x, y), (x + width, y + height), colour, self._thickness)
            if known:
                _stamp(picture, self._lettering(self._people.label(who)), colour, x - self._thickness // 2, y)


def _stamp(picture: NDArray, ink: NDArray, colour: tuple[int, ...], left: int, bottom: int) -> None:
    """Black letters on `colour`, moved as far as it takes to stay in the picture."""
    ink = ink[: picture.shape[0], : picture.shape[1]]
    top, left = np.clip((bottom - len(ink), left), 0, np.subtract(picture.shape[:2], ink.shape))
    picture[top : top + ink.shape[0], left : left + ink.shape[1]] = (1 - ink[..., None] / 255) * colour
