"""Write videos: from pictures, or as a copy of another video with something drawn on it."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from heapq import merge
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av import Packet
from av.container import InputContainer, OutputContainer
from av.stream import Stream
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from facemil.errors import InputError
from facemil.video.container import open_container, sound_tracks
from facemil.video.decode import Video, open_video
from facemil.video.packets import Demuxer

log = logging.getLogger(__name__)

TICKS = 120_000  # a second: every common frame rate, 24000/1001 included, is a whole number of them
GOOD_H264 = {"preset": "veryfast", "crf": "20"}
QUICK_H264 = {"preset": "ultrafast", "crf": "24"}
MP4_SOUND = ("aac", "mp3", "mp2", "ac3", "eac3", "opus", "flac", "alac", "dts")
ANY_SAMPLE_RATE = {"strict": "unofficial"}  # or MP3 below 16 kHz is refused

Draw = Callable[[float, NDArray], None]


def write_video(path: str | os.PathLike[str], rgb_frames: Iterable[NDArray], rate: Fraction | int) -> None:
    """Write (rows, columns, 3) uint8 pictures as H.264 in MP4, at `rate` frames a second, on one thread."""
    frames = iter(rgb_frames)
    if (first := next(frames, None)) is None:
        raise InputError("rgb_frames is empty: a video needs at least one picture")
    with Path(path).open("wb") as file, av.open(file, "w", format="mp4") as container:
        encoder = Encoder(container, first.shape[1], first.shape[0], Fraction(rate))
        for rgb in chain([first], frames):
            container.mux(encoder.encode(rgb))
        container.mux(encoder.stream.encode())


class Encoder:
    """An H.264 stream in `container`, made from RGB pictures.

    If it is `timed`, each picture comes with its time in `TICKS`, and all cores are used. If it is
    `quick`, the file is larger and less sharp.
    """

    def __init__(
        self,
        container: OutputContainer,
        width: int,
        height: int,
        rate: Fraction,
        *,
        timed: bool = False,
        quick: bool = False,
    ) -> None:
        self.stream = container.add_stream("libx264", rate, QUICK_H264 if quick else GOOD_H264)
        self._codec = codec = self.stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2  # as 4:2:0 needs
        codec.pix_fmt, codec.thread_count = "yuv420p", 1
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        if timed:
            codec.time_base = Fraction(1, TICKS)
            codec.thread_count, codec.thread_type = 0, "AUTO"  # encoding is most of the work
        self._scaler = VideoReformatter()

    def encode(self, rgb: NDArray, tick: int | None = None) -> list[av.Packet]:
        """The packets that are ready. `tick` is the picture's time in the codec's time base."""
        picture = self._scaler.reformat(
            av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"),
            self._codec.width,
            self._codec.height,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        picture.pts = tick
        return self.stream.encode(picture)


def redraw(source: Path, file: BinaryIO, draw: Draw) -> None:
    """Write `source` to `file` as MP4. `draw(seconds, rgb)` changes each picture, as displayed, in place."""
    with (
        open_video(source, exact=True) as video,
        open_container(source) as original,
        av.open(file, "w", format="mp4", container_options=ANY_SAMPLE_RATE) as copy,
    ):
        encoder = Encoder(copy, video.width, video.height, video.rate, timed=True)
        mux_in_order(copy, [_encoded_pictures(video, encoder, draw), _add_sound(original, copy, source.name)])


def mux_in_order(container: OutputContainer, streams: Iterable[Iterator[Packet]]) -> None:
    """Write the packets of all the `streams` in order of time, so that none piles up in memory."""
    for packet in merge(*streams, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0)):
        container.mux(packet)


def _encoded_pictures(video: Video, encoder: Encoder, draw: Draw) -> Iterator[Packet]:
    for frame in video:
        picture = frame.rgb()
        draw(frame.time, picture)
        yield from encoder.encode(picture, round(frame.time * TICKS))
    yield from encoder.stream.encode()


def _add_sound(original: InputContainer, copy: OutputContainer, name: str) -> Iterator[Packet]:
    """Add the main sound track to `copy`, and give its packets as they are."""
    tracks = sound_tracks(original)
    known = [track for track in tracks if track.codec_context]
    usable = [track for track in known if track.codec_context.codec.canonical_name in MP4_SOUND]
    if usable:
        return _retimed_packets(original, usable[0], copy.add_stream_from_template(usable[0]))
    if tracks:
        log.warning("the copy of %s is silent: its sound is of a kind that MP4 players do not read", name)
    return iter(())


def _retimed_packets(original: InputContainer, track: Stream, target: Stream) -> Iterator[Packet]:
    """A track's packets, on the clock that the pictures were given."""
    packets, latest = Demuxer(original, track, 0.0), None
    origin = round((original.start_time or 0) / av.time_base / packets.tick)
    for packet in packets:
        if packet.pts is not None and (latest is None or packet.pts > latest):
            latest = packet.pts
            packet.pts = packet.dts = latest - origin
            packet.stream = target
            yield packet
