"""Frames, clips and time codes, from videos whose every frame and every second of sound can be told apart."""

import io

import av
import cv2
import numpy as np
import pytest
from hand_made import frame_number, write_counting_video

from facemil.errors import VideoError
from facemil.video.excerpts import frame_as_jpeg, start_time_code, write_clip


@pytest.fixture(
    scope="module",
    params=[
        ("a.mp4", "libx264", "aac"),
        ("a.mkv", "libx264", "pcm_s16le"),
        ("a.ts", "mpeg2video", "mp2"),
        ("a.avi", "mpeg4", "mp3"),
    ],
    ids=lambda files: files[0],
)
def video(request, tmp_path_factory):
    """Its path, and the time in the tables of its first frame and of its first sound."""
    name, picture, sound = request.param
    path = write_counting_video(tmp_path_factory.mktemp("video") / name, picture=picture, sound=sound)
    with av.open(path) as container:
        return path, container.streams.video[0].start_time * container.streams.video[
            0
        ].time_base - container.start_time / 1e6


@pytest.mark.parametrize("number", [0, 13, 57, 99])
def test_the_frame_at_a_time_is_the_one_that_shows_then(video, number):
    path, first = video
    for time in (first + number / 25, first + (number + 0.9) / 25):
        picture = cv2.imdecode(
            np.frombuffer(frame_as_jpeg(path, round(time, 3), 64), np.uint8), cv2.IMREAD_COLOR
        )
        assert (frame_number(picture), picture.shape) == (number, (32, 64, 3))


@pytest.mark.parametrize("width", [None, 64])
def test_a_clip_holds_the_exact_frames_with_their_sound(video, width):
    path, first = video
    write_clip(path, file := io.BytesIO(), round(first + 1.6, 3), round(first + 2.6, 3), width)
    with av.open(io.BytesIO(file.getvalue())) as clip:
        frames = list(clip.decode(video=0))
    with av.open(io.BytesIO(file.getvalue())) as clip:
        blocks = list(clip.decode(audio=0))
    assert [frame_number(frame.to_ndarray(format="rgb24")) for frame in frames] == list(range(40, 65))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(25) / 25, abs=0.002)
    assert frames[0].width == (width or 128)

    samples = np.hstack([block.to_ndarray() for block in blocks])[0]
    tone_starts = blocks[0].time + np.argmax(abs(samples) > 0.1) / 48_000
    assert tone_starts == pytest.approx(0.4, abs=0.04)  # within a frame
    assert len(samples) == pytest.approx(48_000, abs=2048)


def test_a_clip_of_a_silent_video_that_runs_past_the_end(tmp_path):
    write_clip(write_counting_video(tmp_path / "a.mp4", sound=None), file := io.BytesIO(), 3.8, 9)
    with av.open(io.BytesIO(file.getvalue())) as clip:
        assert [stream.type for stream in clip.streams] == ["video"]
        assert [frame_number(each.to_ndarray(format="rgb24")) for each in clip.decode()] == [
            95,
            96,
            97,
            98,
            99,
        ]


def test_a_time_past_the_end_is_an_error(video):
    with pytest.raises(VideoError, match="no frame at 9"):
        frame_as_jpeg(video[0], 9, 64)
    with pytest.raises(VideoError, match="no frame at 9"):
        write_clip(video[0], io.BytesIO(), 9, 10)


@pytest.mark.parametrize(
    ("name", "picture"), [("a.mov", "libx264"), ("a.mkv", "libx264"), ("a.mxf", "mpeg2video")]
)
def test_the_time_code_is_read_wherever_the_format_keeps_it(name, picture, tmp_path):
    path = write_counting_video(tmp_path / name, picture=picture, sound=None, time_code="10:00:00:05")
    assert start_time_code(path) == ("10:00:00:05", 0)
