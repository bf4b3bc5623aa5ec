"""Write pictures as a video that any player opens."""

import os
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from facemil.errors import InputError


def write_video(path: str | os.PathLike[str], rgb_frames: Iterable[NDArray], rate: Fraction | int) -> None:
    """Write (rows, columns, 3) uint8 pictures as H.264 in MP4, at `rate` frames a second, on one thread."""
    frames = iter(rgb_frames)
    if (first := next(frames, None)) is None:
        raise InputError("rgb_frames is empty: a video needs at least one picture")
    scaler = VideoReformatter()
    with Path(path).open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(rate), {"preset": "veryfast", "crf": "20"})
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])  # as 4:2:0 needs
        stream.pix_fmt, stream.thread_count = "yuv420p", 1
        stream.colorspace, stream.color_range = Colorspace.ITU709, ColorRange.MPEG
        for rgb in chain([first], frames):
            picture = scaler.reformat(
                av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"),
                stream.width,
                stream.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
