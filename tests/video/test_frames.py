import io
import subprocess
import sys
import threading
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest

from facemil.errors import InputError, VideoError
from facemil.video import _pixels
from facemil.video.decode import open_video
from facemil.video.encode import write_video
from facemil.video.shots import ShotMarker, find_shots


def test_by_default_spare_frames_are_left_out_and_the_rest_are_the_same(clean):
    with open_video(clean, exact=True) as video:
        every = {frame.time: frame.luma for frame in video}
        assert (video.width, video.height, video.rate, video.seconds) == (192, 108, 25, 3)
    with open_video(clean) as video:
        some = {frame.time: frame.luma for frame in video}
    assert len(every) == 75
    assert 37 <= len(some) < 60
    assert all(np.array_equal(luma, every[time]) for time, luma in some.items())


@pytest.mark.parametrize("threads", [2, 4])
def test_threads_change_nothing(clean, threads):
    def marks(threads):
        with open_video(clean, threads) as video:
            return [(f.time, f.duration, f.luma.tobytes(), *verdict) for f, *verdict in ShotMarker(video)]

    assert marks(threads) == marks(1)


def test_the_decoding_thread_stays_near_and_ends_with_the_video(film):
    made, before = [], threading.active_count()

    def endless():
        while True:
            made.append(threading.current_thread())
            yield len(made) / 25, film[0]

    with open_video(endless(), threads=2) as video:
        frames = iter(video)
        next(frames), next(frames)
    assert threading.active_count() == before
    assert made[-1] is not threading.current_thread()
    assert len(made) < 110


def test_an_error_on_the_decoding_thread_reaches_the_caller(film):
    pairs = [(time, film[0]) for time in (0, 1, 2, 3, 2)]
    with open_video(pairs, threads=2) as video, pytest.raises(InputError, match="must rise"):
        list(video)


@pytest.mark.skipif(not Path("/proc/self/task").is_dir(), reason="counts threads as Linux shows them")
def test_one_thread_starts_no_other(shot, save, tmp_path):
    path = save(tmp_path / "a.mp4", shot(1, 3, size=(1280, 720)), pix_fmt="yuv420p10le")
    script = """
import os, sys, cv2
from facemil.video.decode import open_video
from facemil.video.shots import ShotMarker
before = os.listdir("/proc/self/task")
with open_video(sys.argv[1]) as video:
    for frame, _, _ in ShotMarker(video):
        frame.rgb(), frame.rgb(640), frame.crop([[1, 0, 0], [0, 1, 0]], (160, 160))
        assert os.listdir("/proc/self/task") == before
"""
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0


def test_every_view_of_a_frame_agrees(film):
    with open_video([(0, film[0])]) as video:
        (frame,) = video
    matrix = cv2.getRotationMatrix2D((0, 0), 20, 1.4) + np.array([[0, 0, 10], [0, 0, 40]])
    crop = cv2.warpAffine(film[0], matrix, (64, 80), flags=cv2.WARP_INVERSE_MAP | 1, borderMode=1)
    half = cv2.resize(film[0], (96, 54), interpolation=cv2.INTER_AREA)
    assert np.abs(frame.crop(matrix, (64, 80)).astype(int) - crop).mean() < 3
    assert np.abs(frame.rgb(96).astype(int) - half).mean() < 5
    assert frame.rgb(1000).shape == (108, 192, 3)


def test_a_caller_may_reuse_one_array(film):
    def pairs():
        buffer = film[0].copy()
        for index, picture in enumerate(film):
            buffer[:] = picture
            yield index / 25, buffer

    assert find_shots(pairs())[:, 0] == pytest.approx([0, 0.92, 2])


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ([], VideoError, "no picture"),
        ([(0, np.zeros((8, 8, 3)))], InputError, "uint8"),
        ([np.zeros((8, 8, 3), np.uint8)], InputError, "seconds, RGB array"),
        ([(np.nan, np.zeros((8, 8, 3), np.uint8))], InputError, "must rise"),
        ([("now", np.zeros((8, 8, 3), np.uint8))], InputError, "seconds, RGB array"),
        (7, InputError, "a video is a path"),
        (b"a.mp4", InputError, "not bytes"),
        (io.StringIO("text"), InputError, "binary file"),
    ],
)
def test_unusable_pictures_are_named(source, error, message):
    with pytest.raises(error, match=message):
        find_shots(source)


@pytest.mark.parametrize("argument", [{"threads": "2"}, {"threads": 1.5}, {"start": None}, {"start": -1}])
def test_wrong_arguments_are_named(clean, argument):
    with pytest.raises(InputError, match=next(iter(argument))), open_video(clean, **argument):
        pass


def test_a_written_video_reads_back(film, tmp_path):
    write_video(tmp_path / "a:b.mp4", film[:10], Fraction(24000, 1001))
    with open_video(tmp_path / "a:b.mp4", exact=True) as video:
        frames = list(video)
        assert (video.rate, len(frames)) == (Fraction(24000, 1001), 10)
    assert np.abs(frames[9].rgb().astype(int) - film[9]).mean() < 5


def test_shrinking_is_a_box_mean():
    picture = np.random.default_rng(0).integers(0, 256, (36, 64), np.uint8)
    means = picture.reshape(9, 4, 16, 4).mean((1, 3))
    assert np.abs(_pixels.shrink(picture, 16, 9) - means).max() <= 0.501


def test_canny_agrees_with_opencv(film):
    grey = cv2.cvtColor(film[0], cv2.COLOR_RGB2GRAY)
    size = sum(np.abs(cv2.Sobel(grey, cv2.CV_16S, x, 1 - x)) for x in (0, 1))[1:-1, 1:-1].mean()
    ours, theirs = _pixels.canny(grey, 2.5)[2:-2, 2:-2], cv2.Canny(grey, 1.25 * size, 2.5 * size)[2:-2, 2:-2]
    assert np.count_nonzero(ours & theirs) > 0.9 * np.count_nonzero(ours | theirs) > 500
