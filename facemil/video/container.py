"""Open a media file safely, and find the film in it."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from facemil.errors import VideoError

MAX_PIXELS = 8192 * 4352  # 8K, the most that H.264 and HEVC allow
MAX_SIDE = 16384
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
def open_container(file: File) -> Iterator[InputContainer]:
    """Open a path or a binary file with FFmpeg. Raises VideoError, with the cause, if that fails.

    FFmpeg is given an open file and no protocol, so no name or playlist can send it elsewhere.
    """
    name = name_of(file)
    with ExitStack() as stack:
        try:
            if isinstance(file, str | os.PathLike):
                file = stack.enter_context(Path(file).open("rb"))
                if not file.peek(1):
                    raise VideoError(f"{name} is empty")
            options = {"protocol_whitelist": "none"}
            container = stack.enter_context(av.open(file, "r", container_options=options, **LENIENT_TAGS))
        except (av.FFmpegError, EOFError) as error:
            raise VideoError(f"{name} {_why_unreadable(file)}") from error
        except OSError as error:
            raise VideoError(f"{name} cannot be read: {error.strerror or error}") from error
        yield container


def _why_unreadable(file: Any) -> str:
    head = b""
    if getattr(file, "seekable", bool)():
        file.seek(0)
        head = file.read(16)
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
