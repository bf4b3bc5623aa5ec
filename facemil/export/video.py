"""A copy of each video with a box and a name on every tracked face."""

import logging
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from os import PathLike, fspath
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from facemil.errors import InputError
from facemil.result import Result
from facemil.tracks import Footage
from facemil.video.encode import redraw

log = logging.getLogger(__name__)

# The report's colours for the leading people, in its dark scheme; they are light enough for black text.
COLOURS = ("5b9bef", "f08c4d", "3dbb96", "e878ae", "a48af0", "d4b13a", "4cbdd8", "9dba4c")
UNIDENTIFIED_COLOUR = "b4b4b4"
ROUNDING_SECONDS = 1e-4  # a track's end is a sum, so it may differ from the next frame's time by this
MAX_LABEL_LENGTH = 60  # characters
MACOS_FONT = "Arial Unicode.ttf"
MISSING_LETTER = "\U0010ffff"  # every font draws this as it draws a letter that it lacks

FontFile = str | PathLike[str] | None


def files(
    result: Result, episode_numbers: Sequence[int], font: FontFile = None
) -> Iterator[tuple[str, Callable[[BinaryIO], None]]]:
    """Yield EPISODE.mp4 with the function that writes it, for each of these episodes that was read.

    `font` is the font file to try first for the names.
    """
    for number in episode_numbers:
        episode = result.episodes[number]
        if episode.footage:
            video = episode.existing_video()
            log.info("drawing on %s", episode.id)
            painter = _Painter(result, number, episode.footage, font)
            yield f"{episode.id}.mp4", partial(redraw, video, draw=painter.draw)


class _Painter:
    """Draws the boxes and names of one episode."""

    def __init__(self, result: Result, number: int, footage: Footage, font: FontFile) -> None:
        tracks_in_run = np.arange(result.offsets[number], result.offsets[number + 1])
        self._tracks = footage.tracks
        self._people = result.people
        self._is_counted = ~result.is_ignored[tracks_in_run]
        self._rows = result.people.of_track[tracks_in_run]
        self._thickness = max(2, round(footage.height / 300))
        font_size = max(13, round(footage.height / 26))
        self._render_label = cache(partial(render_label, size=font_size, font=font))

    def draw(self, time: float, picture: NDArray) -> None:
        """Draw on the RGB `picture` of the frame at `time`, in place."""
        moment = time + ROUNDING_SECONDS
        is_on_screen = (self._tracks.start <= moment) & (moment < self._tracks.end)
        for track in np.flatnonzero(self._is_counted & is_on_screen).tolist():
            x, y, width, height = self._box(track, time)
            row = self._rows[track]
            is_identified = row != self._people.nobody
            hex_colour = COLOURS[row % len(COLOURS)] if is_identified else UNIDENTIFIED_COLOUR
            colour = tuple(bytes.fromhex(hex_colour))
            cv2.rectangle(picture, (x, y), (x + width, y + height), colour, self._thickness)
            if is_identified:
                ink = self._render_label(self._people.label(row))
                _paste_label(picture, ink, colour, left=x - self._thickness // 2, bottom=y)

    def _box(self, track: int, time: float) -> list[int]:
        positions = slice(*self._tracks.face_offsets[track : track + 2])
        times = self._tracks.times[positions]
        return [round(np.interp(time, times, column)) for column in self._tracks.boxes[positions].T]


def _paste_label(picture: NDArray, ink: NDArray, colour: tuple[int, ...], left: int, bottom: int) -> None:
    """Black letters on `colour`, moved as far as it takes to stay in the picture."""
    picture_height, picture_width = picture.shape[:2]
    ink = ink[:picture_height, :picture_width]
    height, width = ink.shape
    top = np.clip(bottom - height, 0, picture_height - height)
    left = np.clip(left, 0, picture_width - width)
    picture[top : top + height, left : left + width] = (1 - ink[..., None] / 255) * colour


def render_label(text: str, size: int, font: FontFile = None) -> NDArray:
    """Draw `text`, `size` pixels high, in the first font that has its letters. `font` is tried first.

    Returns (rows, columns) uint8, with 255 where there is ink, and a margin.
    """
    text = " ".join(text.split())[:MAX_LABEL_LENGTH]
    fonts = list(_candidate_fonts(text, size, font))
    chosen = next((each for each in fonts if _has_letters(each, text)), None)
    if chosen is None:
        log.warning("no font here has the letters of %s: give one that does, with --font", text)
        chosen = fonts[0]
    margin = size // 4
    ascent, descent = chosen.getmetrics()
    image = Image.new("L", (round(chosen.getlength(text)) + 2 * margin, ascent + descent + margin))
    ImageDraw.Draw(image).text((margin, margin // 2), text, 255, chosen)
    return np.asarray(image)


def _candidate_fonts(text: str, size: int, given: FontFile) -> Iterator[ImageFont.FreeTypeFont]:
    if given is not None:
        try:
            yield ImageFont.truetype(fspath(given), size)  # Pillow 10.1 takes no Path
        except OSError as error:
            raise InputError(f"{given} cannot be read as a TrueType or OpenType font") from error
    for name in (_system_font(text), MACOS_FONT):
        with suppress(OSError):
            yield ImageFont.truetype(name, size)
    pillows_own = ImageFont.load_default(size)
    if isinstance(pillows_own, ImageFont.FreeTypeFont):
        yield pillows_own


def _system_font(text: str) -> str:
    """The file that Fontconfig picks for these letters, or "" if Fontconfig is not installed."""
    program = shutil.which("fc-match")
    if program is None:
        return ""
    code_points = " ".join(f"{ord(letter):x}" for letter in sorted(set(text)))
    command = [program, "--format=%{file}", f"sans-serif:charset={code_points}"]
    return subprocess.run(command, capture_output=True, text=True).stdout


def _has_letters(font: ImageFont.FreeTypeFont, text: str) -> bool:
    missing = bytes(font.getmask(MISSING_LETTER))
    return all(bytes(font.getmask(letter)) != missing for letter in set(text) - {" "})
