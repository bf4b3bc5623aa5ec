"""Write pictures as a video that any player opens."""

import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from facemil.errors import InputError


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
    """An H.264 stream in `container`, made from RGB pictures."""

    def __init__(self, container: OutputContainer, width: int, height: int, rate: Fraction) -> None:
        self.stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        self._codec = codec = self.stream.codec_context
        codec.width, codec.height = width + width % 2, height + height % 2  # as 4:2:0 needs
        codec.pix_fmt, codec.thread_count = "yuv420p", 1
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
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
