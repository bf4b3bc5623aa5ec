"""Turn a file, or a caller's own pictures, into frames with steadily rising times.

`StreamDecoder` decodes a file's packets and gives each picture its time. `_ArrayReader` does the same job
for a caller's arrays. `open_video` wraps the pictures of either one as `Frame`s.
"""

import heapq
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from fractions import Fraction
from itertools import chain, dropwhile, islice, pairwise, repeat, takewhile
from math import ceil, inf
from numbers import Integral, Real
from typing import Any, BinaryIO, TypeVar

import av
import numpy as np
from av import Packet, VideoFrame
from av.container import InputContainer
from numpy.typing import NDArray

from facemil.errors import InputError, VideoError
from facemil.video.container import (
    MAX_PIXELS,
    File,
    check_memory,
    check_size,
    film_stream,
    is_seekable,
    name_of,
    open_container,
    open_file,
)
from facemil.video.damage import Damage, DamageCheck
from facemil.video.frame import Display, Frame, is_combed
from facemil.video.packets import MAX_REORDER, PARAMS, Demuxer, ignoring_damage, mark_skippable

SKIPPING_CODECS = ("h264", "hevc")  # the others are cheap already, or have nothing that can be left out
PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive
DEFAULT_RATE = 25  # frames a second, where nothing tells the rate
CUT_SHORT = "the file is cut short or damaged"
SOURCES = "a video is a path, a binary file or an iterable of (seconds, RGB array)"

VideoSource = File | Iterable[tuple[float, NDArray]]
Item = TypeVar("Item")


@contextmanager
def open_video(
    source: VideoSource, threads: int = 1, *, exact: bool = False, start: float = 0.0
) -> Iterator["Video"]:
    """Open a video for one pass over its frames.

    Args:
        source: A path, a binary file, or an iterable of (seconds, (rows, columns, 3) RGB uint8 array).
        threads: With more than 1, decoding runs ahead on all but one. The frames are the same.
        exact: Whether to give every frame. Otherwise frames that cost time and that analysis does not
            need are left out, which opens no gap over 0.1 s.
        start: Begin with the frame that is showing at this time, in seconds. Decoding begins at the key
            frame before it, and the frames have the times that a whole read gives them.

    Yields:
        A `Video`, to iterate over. A frame's duration runs to the next frame that is given.

    Raises:
        VideoError: The video cannot be read at all.
    """
    if not isinstance(threads, Integral) or threads < 1:
        raise InputError(f"threads must be 1 or more, and a whole number, not {threads!r}")
    if not isinstance(start, Real) or not 0 <= float(start) < inf:
        raise InputError(f"start must be a number of seconds from 0, not {start!r}")
    name = name_of(source)
    given: Any = source
    with ExitStack() as stack:
        display = None
        reader: StreamDecoder | _ArrayReader
        if isinstance(source, str | os.PathLike) or hasattr(source, "read"):
            file = stack.enter_context(open_file(given))
            may_seek = start > 0 and is_seekable(file)
            if may_seek:
                with open_video(file) as beginning:  # the first picture sets the size of them all
                    display = beginning.display
                file.seek(0)
            container = stack.enter_context(open_container(file))
            reader = StreamDecoder(file, container, max(threads - 1, 1), exact, start if may_seek else 0)
        elif isinstance(source, Iterable) and not isinstance(source, bytes | bytearray):
            reader = _ArrayReader(given)
        else:
            raise InputError(f"{SOURCES}, not {type(source).__name__}")

        pictures = iter(reader)
        if display is None:
            first = next(pictures, None)
            if first is None:
                raise VideoError(f"{name} has no picture that can be decoded")
            pictures = chain([first], pictures)
            display = Display.of(first[1], reader.pixel_aspect)
            check_size(display.width, display.height, name)
        frames = _frames(pictures, reader, display)
        if start:
            frames = dropwhile(lambda frame: frame.end <= start, frames)
        video = Video(reader, display, frames, stack)
        if threads > 1:
            video.read_ahead()
        yield video


class Video:
    """An open video, to be iterated once.

    Attributes:
        width, height: The size as displayed, in pixels.
        rate: Frames a second.
        seconds: The length that the file declares, or None.
    """

    def __init__(
        self,
        reader: "StreamDecoder | _ArrayReader",
        display: Display,
        frames: Iterator[Frame],
        stack: ExitStack,
    ) -> None:
        self._reader = reader
        self._frames = frames
        self._stack = stack
        self._reads_ahead = False
        self.display = display
        self.width, self.height = display.width, display.height
        self.rate: Fraction = reader.rate
        self.seconds: float | None = reader.seconds

    @property
    def losses(self) -> Damage:
        """What has been found missing so far."""
        return self._reader.damage

    @property
    def damage(self) -> str:
        """After iterating: why part of the video is missing, or "" if it is whole."""
        return self.losses.message

    def read_ahead(self) -> None:
        """From now on, decode on a thread that ends when the video is closed. The frames are the same."""
        if self._reads_ahead:
            return
        self._reads_ahead = True
        depth = PARAMS.max_queued_pixels // (self.width * self.height)
        depth = min(max(depth, 2), PARAMS.max_queued_frames)
        queued: Generator[Any, None, None] = starmap_on_thread(next, repeat((self._frames, None)), depth)
        self._stack.enter_context(closing(queued))
        self._frames = takewhile(lambda frame: frame is not None, queued)

    def __iter__(self) -> Iterator[Frame]:
        return self

    def __next__(self) -> Frame:
        return next(self._frames)


def _frames(
    pictures: Iterator[tuple[float, VideoFrame]], reader: "StreamDecoder | _ArrayReader", display: Display
) -> Iterator[Frame]:
    combed_until = -inf
    with_end: Iterator[Any] = chain(pictures, [(None, None)])
    for (time, picture), (next_time, _) in pairwise(with_end):
        if picture.interlaced_frame or is_combed(picture):
            combed_until = time + PARAMS.combing_seconds
        yield Frame(picture, display, time, reader.end if next_time is None else next_time, combed_until)


def starmap_on_thread(
    function: Callable[..., Item], calls: Iterable[tuple], depth: int
) -> Generator[Item, None, None]:
    """As `itertools.starmap`, but `function` runs on another thread, at most `depth` calls ahead.

    An error is raised in the place of its result. Closing the generator joins the thread.
    """
    pending: deque[Future[Item]] = deque()
    pool = ThreadPoolExecutor(1, "facemil")
    try:
        for arguments in calls:
            pending.append(pool.submit(function, *arguments))
            if len(pending) > depth:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


class StreamDecoder:
    """Iterates over a film's (seconds, picture). Time 0 is the container's start, as in a player."""

    def __init__(
        self, file: BinaryIO, container: InputContainer, threads: int, exact: bool, start: float
    ) -> None:
        stream = film_stream(container, name_of(file))
        rate = stream.guessed_rate or stream.average_rate or Fraction(DEFAULT_RATE)
        self.rate = Fraction(rate.numerator, rate.denominator)
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self._period = float(1 / self.rate)
        self._check = DamageCheck(file, container, stream)
        self._demuxer = Demuxer(container, stream, self._period, self._check)
        self._origin = None if container.start_time is None else container.start_time / av.time_base
        self._start = -inf if self._origin is None or not start else self._origin + start
        self._check.ignore_before = self._start
        self._early_end = ""
        self.seconds = self._demuxer.seconds
        self.end = 0.0  # of the latest picture

        self._codec = codec = stream.codec_context
        codec.thread_count = threads
        codec.thread_type = "AUTO"
        codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # for a size that changes midway
        self._exact = exact
        # In an interlaced stream a packet may hold half a frame.
        self._may_skip = not exact and codec.name in SKIPPING_CODECS and codec.field_order in PROGRESSIVE

    @property
    def damage(self) -> Damage:
        return Damage(self._check.first_at - (self._origin or 0), self._early_end)

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        tick = self._demuxer.tick
        earliest = 0.0  # for the next picture, so that times always rise
        previous_slot = None
        for timestamp, picture in self._with_timestamps(self._pictures()):
            if self._origin is None:
                self._origin = (timestamp or 0) * tick
            time = self.end if timestamp is None else max(timestamp * tick - self._origin, earliest)
            earliest = time + 0.001
            duration = 0 if self._demuxer.has_only_dts else max(picture.duration or 0, 0) * tick
            self.end = time + (duration or self._period)
            if picture.is_corrupt:
                self._note_broken_picture(time + self._origin)
            slot = self._slot(time)
            if self._exact or slot != previous_slot:
                yield time, picture
            previous_slot = slot

        if self._check.ends_early((self._origin or 0) + self.end):
            declared = f" of {self.seconds:.1f} s" if (self.seconds or 0) > self.end + 0.5 else ""
            self._early_end = f"the picture ends at {self.end:.1f} s{declared}: {CUT_SHORT}"

    def _slot(self, time: float) -> int:
        """Analysis takes one picture from each slot of time, wherever the read began."""
        if self._period >= PARAMS.min_frame_seconds:
            return int(time // PARAMS.min_frame_seconds)
        pictures_per_slot = ceil(PARAMS.min_frame_seconds / self._period)
        return round(time / self._period) // pictures_per_slot

    def _with_timestamps(self, pictures: Iterator[VideoFrame]) -> Iterator[tuple[int | None, VideoFrame]]:
        """Each picture with its right timestamp.

        Pictures leave the decoder in display order, but AVI and its copies stamp them in stored order.
        Until a stream shows which order it uses, a few pictures wait, and their timestamps are sorted.
        """
        waiting: deque[VideoFrame] = deque()
        timestamps: list[int] = []  # a heap

        def oldest() -> tuple[int | None, VideoFrame]:
            picture = waiting.popleft()
            return None if picture.pts is None else heapq.heappop(timestamps), picture

        for picture in pictures:
            waiting.append(picture)
            if picture.pts is not None:
                heapq.heappush(timestamps, picture.pts)
            may_be_stored_order = self._codec.has_b_frames and not self._demuxer.has_display_order
            while len(waiting) > (MAX_REORDER if timestamps and may_be_stored_order else 0):
                yield oldest()
        while waiting:
            yield oldest()

    def _pictures(self) -> Iterator[VideoFrame]:
        tick = self._demuxer.tick
        packets = self._demuxer.from_key_frame(self._start) if self._start > -inf else iter(self._demuxer)
        has_begun = False  # a recording may start between key frames, and that is no damage
        for packet, is_skippable in mark_skippable(packets, tick):
            has_begun |= packet.is_keyframe
            is_before_start = packet.pts is not None and packet.pts * tick < self._start
            may_skip = self._may_skip and (is_skippable or is_before_start)
            self._codec.skip_frame = "NONREF" if may_skip else "DEFAULT"
            yield from self._decode(packet, has_begun)
        yield from self._decode(None, has_begun)

    def _decode(self, packet: Packet | None, has_begun: bool) -> list[VideoFrame]:
        with ignoring_damage():
            return self._codec.decode(packet)
        if has_begun:
            timestamp = packet.pts if packet is not None else None
            time = (self._origin or 0) + self.end if timestamp is None else timestamp * self._demuxer.tick
            self._note_broken_picture(time)
        return []

    def _note_broken_picture(self, time: float) -> None:
        check_memory()
        self._check.note(time)


class _ArrayReader:
    """A caller's own (seconds, RGB array) pairs, with the attributes of `StreamDecoder`."""

    pixel_aspect = 1.0
    seconds = None
    end = 0.0
    damage = Damage()

    def __init__(self, pairs: Iterable[tuple[float, NDArray]]) -> None:
        pictures = _checked_pictures(pairs)
        first_two = list(islice(pictures, 2))
        period = first_two[1][0] - first_two[0][0] if len(first_two) == 2 else 1 / DEFAULT_RATE
        rate = Fraction(1 / period)
        self.rate = rate.limit_denominator(1001) or rate
        self._pictures = chain(first_two, pictures)

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        for time, picture in self._pictures:
            self.end = time + float(1 / self.rate)
            yield time, picture


def _checked_pictures(pairs: Iterable[tuple[float, NDArray]]) -> Iterator[tuple[float, VideoFrame]]:
    previous_time = -inf
    for pair in pairs:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[0], Real):
            raise InputError(SOURCES)
        time, rgb = float(pair[0]), np.asarray(pair[1])
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise InputError(f"a picture must be (rows, columns, 3) uint8, not {rgb.shape} {rgb.dtype}")
        if not previous_time < time < inf:
            raise InputError(f"the pictures' times must rise, but {time} follows {previous_time}")
        check_size(rgb.shape[1], rgb.shape[0], "a picture")
        previous_time = time
        # Copied, because callers often fill one array again and again.
        yield time, VideoFrame.from_ndarray(rgb.copy(), "rgb24")
