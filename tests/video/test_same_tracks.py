"""However a clip is stored, the whole pass gives the same shots and tracks."""

from fractions import Fraction

import cv2
import numpy as np
import pytest

from facemil.method import make_method
from facemil.video.decode import open_video

QUICK = {"preset": "superfast", "crf": "20"}


@pytest.fixture(scope="module")
def method():
    return make_method(models="builtin")


@pytest.fixture(scope="module")
def pictures(short_episode):
    """A second on each side of the first cut."""
    cut = short_episode.shots[1][0]
    with open_video(short_episode.video, exact=True) as video:
        return [frame.rgb() for frame in video if abs(frame.time + 0.02 - cut) < 1]


@pytest.fixture(scope="module")
def expected(method, pictures):
    footage = method.analyse(((index / 25, rgb) for index, rgb in enumerate(pictures)), episode="e")
    assert set(footage.tracks.shot) == {0, 1}
    return footage


def assert_same(footage, expected, bar=0):
    assert (footage.width, footage.height, footage.damage) == (640, 360 + 2 * bar, "")
    assert footage.shots == pytest.approx(expected.shots, abs=0.002)
    found, wanted = footage.tracks, expected.tracks
    assert len(found) == len(wanted)
    assert found.start == pytest.approx(wanted.start, abs=0.1)
    assert found.end == pytest.approx(wanted.end, abs=0.1)
    boxes, true_boxes = (tracks.boxes[tracks.face_offsets[:-1]] for tracks in (found, wanted))
    assert (np.abs(boxes - [0, bar, 0, 0] - true_boxes) < 0.2 * true_boxes[:, 3:]).all()


def test_rotated_ten_bit(method, pictures, expected, save, tmp_path):
    def turn(_, stream):
        stream.set_display_rotation(90)

    stored = [np.rot90(picture, -1) for picture in pictures]
    path = save(tmp_path / "a.mov", stored, options=QUICK, prepare=turn, pix_fmt="yuv420p10le")
    assert_same(method.analyse(path, episode="e"), expected)


def test_anamorphic_interlaced_broadcast(method, pictures, expected, save, tmp_path):
    stored = [cv2.resize(picture, (480, 360), interpolation=cv2.INTER_AREA) for picture in pictures]
    settings = {"options": {"flags": "+ilme+ildct"}, "sample_aspect_ratio": Fraction(4, 3), "qmax": 3}
    path = save(tmp_path / "a.ts", stored, "mpeg2video", stamps=range(9000, 9050), **settings)
    assert_same(method.analyse(path, episode="e"), expected)


def test_letterboxed_avi_on_two_threads(method, pictures, expected, save, tmp_path):
    stored = [np.pad(picture, ((60, 60), (0, 0), (0, 0))) for picture in pictures]
    path = save(tmp_path / "a.avi", stored, options=QUICK)
    assert_same(method.analyse(path, episode="e", threads=2), expected, bar=60)


def test_one_frame_gives_its_faces(method, pictures, expected, save, tmp_path):
    footage = method.analyse(save(tmp_path / "a.mp4", pictures[:1], options=QUICK), episode="e")
    assert footage.shots.tolist() == [[0, 0.04]]
    assert len(footage.tracks) == np.count_nonzero(expected.tracks.shot == 0)
