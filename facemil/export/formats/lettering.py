"""Draw a name with a font that has its letters."""

import logging
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from os import PathLike

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from facemil.errors import InputError

log = logging.getLogger(__name__)

MACOS_FONT = "Arial Unicode.ttf"
NO_LETTER = "\U0010ffff"  # which every font draws as it draws a letter that it lacks
LONGEST = 60  # characters


def lettering(text: str, size: int, font: str | PathLike[str] | None = None) -> NDArray:
    """(rows, columns) uint8, 255 where there is ink, with a margin."""
    text = " ".join(text.split())[:LONGEST]
    fonts = list(_fonts(text, size, font))
    chosen = next((each for each in fonts if _has_letters(each, text)), None)
    if chosen is None:
        log.warning("no font here has the letters of %s: give one that does, with --font", text)
        chosen = fonts[0]
    margin = size // 4
    image = Image.new("L", (round(chosen.getlength(text)) + 2 * margin, sum(chosen.getmetrics()) + margin))
    ImageDraw.Draw(image).text((margin, margin // 2), text, 255, chosen)
    return np.asarray(image)


def _fonts(text: str, size: int, given: str | PathLike[str] | None) -> Iterator[ImageFont.FreeTypeFont]:
    if given is not None:
        try:
            yield ImageFont.truetype(given, size)
        except OSError as error:
            raise InputError(f"{given} cannot be read as a TrueType or OpenType font") from error
    for name in (_system_font(text), MACOS_FONT):
        with suppress(OSError):
            yield ImageFont.truetype(name, size)
    if isinstance(pillows_own := ImageFont.load_default(size), ImageFont.FreeTypeFont):
        yield pillows_own


def _system_font(text: str) -> str:
    """The file that Fontconfig, where there is one, picks for these letters."""
    if (program := shutil.which("fc-match")) is None:
        return ""
    pattern = "sans-serif:charset=" + " ".join(f"{ord(letter):x}" for letter in sorted(set(text)))
    return subprocess.run([program, "--format=%{file}", pattern], capture_output=True, text=True).stdout


def _has_letters(font: ImageFont.FreeTypeFont, text: str) -> bool:
    missing = bytes(font.getmask(NO_LETTER))
    return all(bytes(font.getmask(letter)) != missing for letter in set(text) - {" "})
