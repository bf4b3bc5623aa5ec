"""Turn a file, or a caller's own pictures, into frames with steadily rising times."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from av import VideoFrame
from numpy.typing import NDArray

from facemil.errors import InputError, VideoError
from facemil.video.ahead import ahead
from facemil.video.container import File, check_size, film_stream, name_of, open_container
from facemil.video.frame import Display, Frame, is_combed
from facemil.video.reader import Reader

QUEUE_PIXELS = 16 * 1920 * 1080  # how far decoding may run ahead of its consumer
COMBING_LASTS = 30.0  # seconds
SOURCES = "a video is a path, a binary file or an iterable of (seconds, RGB array)"

VideoSource = File | Iterable[tuple[float, NDArray]]


class Video:
    """An open video, to be iterated once. Sizes are as displayed."""

    def __init__(self, reader: "Reader | _Arrays", name: str, threads: int, stack: ExitStack) -> None:
        self._reader, self._threads, self._stack = reader, threads, stack
        self._pictures = iter(reader)
        if (first := next(self._pictures, None)) is None:
            raise VideoError(f"{name} has no picture that can be decoded")
        self._pictures = chain([first], self._pictures)
        self._display = _display_of(first[1], reader.pixel_aspect)
        self.width, self.height = self._display.width, self._display.height
        check_size(self.width, self.height, name)
        self.rate: Fraction = reader.rate
        self.seconds: float | None = reader.seconds  # as the file declares, if it does

    @property
    def damage(self) -> str:
        """After iterating: why part of the video is missing, or nothing if it is whole."""
        return self._reader.damage

    def __iter__(self) -> Iterator[Frame]:
        if self._threads == 1:
            return self._frames()
        depth = min(max(QUEUE_PIXELS // (self.width * self.height), 2), 96)
        return self._stack.enter_context(closing(ahead(self._frames(), depth)))

    def _frames(self) -> Iterator[Frame]:
        combed_until = -np.inf
        pictures: Iterator[Any] = chain(self._pictures, [(None, None)])
        for (time, picture), (end, _) in pairwise(pictures):
            # Combing shows only where much moves, but spoils lips wherever they do.
            if picture.interlaced_frame or is_combed(picture):
                combed_until = time + COMBING_LASTS
            duration = (self._reader.end if end is None else end) - time
            yield Frame(picture, self._display, time, duration, time < combed_until)


@contextmanager
def open_video(source: VideoSource, threads: int = 1, *, exact: bool = False) -> Iterator[Video]:
    """Open a path, a binary file, or an iterable of (seconds, RGB uint8 array).

    Unless `exact`, frames that cost time and that analysis can spare are left out, which opens no gap
    over 0.1 s. A frame's duration runs to the next frame given. The frames do not depend on `threads`.
    """
    if threads < 1:
        raise InputError(f"threads must be 1 or more, not {threads}")
    name = name_of(source)
    with ExitStack() as stack:
        given: Any = source
        if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
            container = stack.enter_context(open_container(given))
            reader = Reader(container, film_stream(container, name), max(threads - 1, 1), exact)
            yield Video(reader, name, threads, stack)
        elif isinstance(source, Iterable):
            yield Video(_Arrays(given), name, threads, stack)
        else:
            raise InputError(f"{SOURCES}, not {type(source).__name__}")


def _display_of(picture: VideoFrame, pixel_aspect: float) -> Display:
    width, height = max(1, round(picture.width * pixel_aspect)), picture.height
    matrix = picture.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return Display(width, height)
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    if abs(b) > abs(a):
        return Display(height, width, True, c < 0, b < 0)
    return Display(width, height, False, a < 0, d < 0)


class _Arrays:
    """A caller's own pictures, read as a file's are."""

    pixel_aspect, seconds, damage, end = 1.0, None, "", 0.0

    def __init__(self, pairs: Iterable[tuple[float, NDArray]]) -> None:
        rest = self._checked(pairs)
        first = list(islice(rest, 2))
        step = first[1][0] - first[0][0] if len(first) == 2 else 1 / 25
        self.rate = Fraction(1 / step).limit_denominator(1001) or Fraction(1 / step)
        self._pictures = chain(first, rest)

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        for time, picture in self._pictures:
            self.end = time + float(1 / self.rate)
            yield time, picture

    @staticmethod
    def _checked(pairs: Iterable[tuple[float, NDArray]]) -> Iterator[tuple[float, VideoFrame]]:
        last = -np.inf
        for pair in pairs:
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InputError(SOURCES)
            time, rgb = float(pair[0]), np.asarray(pair[1])
            if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
                raise InputError(f"a picture must be (rows, columns, 3) uint8, not {rgb.shape} {rgb.dtype}")
            if not last < time < np.inf:
                raise InputError(f"the pictures' times must rise, but {time} follows {last}")
            check_size(rgb.shape[1], rgb.shape[0], "a picture")
            last = time
            # Copied, because callers often fill one array again and again.
            yield time, VideoFrame.from_ndarray(rgb.copy(), "rgb24")
