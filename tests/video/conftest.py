"""Painted footage, and a writer that saves it in every way that PyAV can."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

WIDTH, HEIGHT, RATE = 192, 108, 25


def paint(seed, count, pan=0.0, size=(WIDTH, HEIGHT)):
    """One shot: a cluttered room, a disc that crosses it, and a camera that pans `pan` pixels a frame."""
    rng = np.random.default_rng(seed)
    room = cv2.resize(rng.integers(60, 180, (3, 12, 3), np.uint8), (4 * WIDTH, HEIGHT), interpolation=2)
    for x, y, width, height in (rng.random((90, 4)) * [4 * WIDTH, HEIGHT, 30, 40]).astype(int):
        cv2.rectangle(room, (x, y - 10), (x + width, y + height), rng.integers(30, 210, 3).tolist(), -1)
    pictures = []
    for index in range(count):
        picture = room[:, round(abs(pan) * index) :][:, :WIDTH].copy()
        cv2.circle(picture, (40 + 2 * index, 30 + seed % 4 * 15), 14, (210, 160, 130), -1)
        pictures.append(cv2.resize(cv2.GaussianBlur(picture, (0, 0), 0.8), size, interpolation=3))
    return pictures


def write(path, pictures, codec="libx264", *, rate=RATE, stamps=None, options=None, prepare=None, **settings):
    """`stamps` count frames; `prepare(container, stream)` runs first; `settings` are the codec's."""
    with path.open("wb") as file, av.open(file, "w") as container:
        stream = container.add_stream(codec, Fraction(rate), options or {})
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.thread_count = "yuv420p", 1
        for name, value in settings.items():
            setattr(context, name, value)
        if prepare:
            prepare(container, stream)
        for stamp, picture in zip(stamps or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            frame = frame.reformat(format=context.pix_fmt, threads=1)
            frame.pts, frame.time_base, frame.color_trc = stamp, 1 / Fraction(rate), context.color_trc
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="session")
def shot():
    return paint


@pytest.fixture(scope="session")
def save():
    return write


@pytest.fixture(scope="session")
def film():
    """Three seconds, with cuts at 0.92 s and 2 s."""
    return paint(1, 23) + paint(2, 27, pan=1) + paint(3, 25)


@pytest.fixture(scope="session")
def clean(film, tmp_path_factory):
    return write(tmp_path_factory.mktemp("clean") / "clean.mp4", film)
