"""Open a media file safely, and find the film in it."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream
from av.video.stream import VideoStream

from facemil.errors import InputError, VideoError

MAX_PIXELS = 8192 * 4352  # 8K, the most that H.264 and HEVC allow
MAX_SIDE = 16384
SPARE_BYTES = 8 * MAX_PIXELS  # more than any one packet or picture needs
MAX_JUMP_SECONDS = 10.0  # a longer jump in a broadcast stream's clock is a splice, as it is to FFmpeg
UNKNOWN_AVI_LENGTH = 1 << 30  # frames: what FFmpeg declares when it writes to a pipe
# FFmpeg shows a text file as a video of scrolling characters.
TEXT_FORMATS = ("tty", "bin", "xbin", "adf", "idf")
STILL_CODECS = ("mjpeg", "png", "bmp", "webp", "gif")
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise; 19 has no such argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}

File = str | os.PathLike[str] | BinaryIO


def name_of(file: object) -> str:
    """What messages call a path, an open file or any other source."""
    path = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return Path(path).name if isinstance(path, str | os.PathLike) else "the video"


@contextmanager
def open_file(file: File) -> Iterator[BinaryIO]:
    """Open a path for reading, or pass on a binary file. Raises VideoError if that fails."""
    name = name_of(file)
    if not isinstance(file, str | os.PathLike):
        if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
            raise InputError(f"a video file is a path or a binary file, not {type(file).__name__}")
        if getattr(file, "closed", False) or not getattr(file, "readable", lambda: True)():
            raise InputError(f"{name} is not open for reading")
        yield file
        return
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(Path(file).open("rb"))
        except OSError as error:
            raise unreadable(name, error) from error
        yield opened


@contextmanager
def open_container(file: File) -> Iterator[InputContainer]:
    """Open a path or a binary file with FFmpeg. Raises VideoError, with the cause, if that fails.

    FFmpeg is given an open file and no protocol, so no name or playlist can send it elsewhere.
    """
    name = name_of(file)
    with open_file(file) as opened:
        try:
            container = av.open(opened, "r", container_options={"protocol_whitelist": "none"}, **LENIENT_TAGS)
        except (av.FFmpegError, EOFError) as error:
            if isinstance(error, MemoryError):
                check_memory()
            raise VideoError(f"{name} {_why_unreadable(opened)}") from error
        except OSError as error:
            if error.errno == errno.EINVAL:  # FFmpeg has sought to a place that the file does not have
                raise VideoError(f"{name} {_why_unreadable(opened)}") from error
            raise unreadable(name, error) from error
        with container:
            yield container


def check_memory() -> None:
    """Raise MemoryError if this process is nearly out of memory.

    FFmpeg's errors do not tell: a damaged index may ask for gigabytes, and a decoder may report a lack of
    memory as broken data.
    """
    np.empty(SPARE_BYTES, np.uint8)  # never written to, so it costs nothing


def unreadable(name: str, error: OSError) -> VideoError:
    """The error for a file that the system cannot read."""
    return VideoError(f"{name} cannot be read: {error.strerror or error}")


def is_seekable(file: object) -> bool:
    """Whether an open file can be read in any order, as a pipe cannot."""
    return bool(getattr(file, "seekable", bool)())


def format_of(container: InputContainer) -> str:
    """FFmpeg's first name for the format: "mov" covers MP4, and "matroska" covers WebM."""
    return container.format.name.partition(",")[0]


def declared_seconds(container: InputContainer, stream: Stream) -> float | None:
    """The length that the file declares, if it does."""
    if Flags.no_timestamps in Flags(container.format.flags):
        return None  # FFmpeg's figure is a guess from the bit rate
    if format_of(container) == "avi":
        # FFmpeg scales its own figure to what is left of the file.
        is_declared = 0 < stream.frames < UNKNOWN_AVI_LENGTH
        return stream.frames * float(stream.time_base or 1) if is_declared else None
    return container.duration / av.time_base if container.duration else None


def _why_unreadable(file: Any) -> str:
    head = b""
    if is_seekable(file):
        file.seek(0)
        head = file.read(16)
        if not head:
            return "is empty"
    if head[4:8] == b"ftyp":
        return "has no readable index: it was cut short while being copied or recorded, so copy it again"
    if head.startswith((b"#EXTM3U", b"ffconcat")):
        return "is a playlist, not a video: give the video files themselves"
    return "is not a video, or its header is damaged"


def film_stream(container: InputContainer, name: str) -> VideoStream:
    """The moving picture: never cover art, and the default or else the largest of several."""
    stills = Disposition.attached_pic | Disposition.timed_thumbnails
    streams = [stream for stream in container.streams.video if not stream.disposition & stills]
    if not streams or container.format.name in TEXT_FORMATS:
        raise VideoError(f"{name} has no video")
    streams = [stream for stream in streams if stream.codec_context is not None]
    if not streams:
        raise VideoError(f"{name} is encrypted, or in a codec that FFmpeg cannot decode")
    stream = max(streams, key=_rank)
    check_size(stream.codec_context.width, stream.codec_context.height, name)
    return stream


def _rank(stream: VideoStream) -> tuple[bool, bool, int]:
    codec = stream.codec_context
    # A cover that was muxed as an ordinary stream is known only by its codec or its length.
    is_still = stream.frames == 1 or codec.name in STILL_CODECS
    is_default = bool(stream.disposition & Disposition.default)
    return not is_still, is_default, codec.width * codec.height


def sound_tracks(container: InputContainer) -> list[AudioStream]:
    """The container's audio streams, the default one first."""
    return sorted(container.streams.audio, key=lambda track: not track.disposition & Disposition.default)


def check_size(width: int, height: int, name: str) -> None:
    """Raise VideoError if a picture of this size is past the limit."""
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise VideoError(f"{name} is {width}x{height}, past the limit of 8K (8192x4352): scale it down")
