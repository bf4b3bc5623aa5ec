from dataclasses import dataclass

import cv2
import numpy as np
import pytest

import facemil
from facemil.errors import InputError, VideoError
from facemil.faces.protocols import Faces
from facemil.video import _patches

IDENTITY = np.eye(2, 3)
POINTS = np.array([[0.3, 0.35], [0.7, 0.35], [0.5, 0.55], [0.35, 0.75], [0.65, 0.75]])


def texture(seed, size=(200, 320), blur=3):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size), (0, 0), blur)
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def follow(old, new):
    return _patches.follow(old, IDENTITY, new, IDENTITY, 160 + 100j, 60, 0.25j, -0.2j)


@pytest.mark.parametrize(("shift", "angle", "scale"), [(0, 0, 1), (3.3 - 2j, 3, 1), (-20 + 11j, 0, 1.04)])
def test_following_recovers_a_similarity_and_sees_no_lips_in_it(shift, angle, scale):
    old, warp = texture(0, blur=5), cv2.getRotationMatrix2D((160, 100), angle, scale)
    warp[:, 2] += complex(shift).real, complex(shift).imag
    centre, axis, correlation, mouth, _ = follow(old, cv2.warpAffine(old, warp, (320, 200)))
    assert abs(centre - (160 + 100j + shift)) < 0.3
    assert abs(axis - 60 * scale * np.exp(-1j * np.radians(angle))) < 0.6
    assert correlation > 0.98 and mouth < 0.04


def test_a_mouth_that_opens_shows_at_the_mouth_alone():
    old = texture(0)
    *_, mouth, eyes = follow(old, cv2.ellipse(old.copy(), (160, 116), (8, 3), 0, 0, 360, 20, -1))
    assert mouth > 0.3 and eyes < 0.05


def test_another_picture_loses_the_face_and_any_pose_is_safe():
    assert follow(texture(0, blur=1.5), texture(1, blur=1.5))[2] < 0.4
    for centre in (1e30, complex("nan"), -50 - 50j):
        assert (
            len(_patches.follow(texture(0), IDENTITY, texture(0)[:2, :2], IDENTITY, centre, 1e9, 0j, 0j)) == 5
        )


@dataclass
class Tinted:
    """Detects and describes squares by their tint, which the grey set lacks."""

    name = "tinted"
    space, size, template = facemil.Space("tint", 0.5), 32, None
    searches: int = 0

    def detect(self, picture):
        self.searches += 1
        stats = cv2.connectedComponentsWithStats((np.ptp(picture, axis=2) > 25).astype(np.uint8))[2]
        boxes = stats[1:, :4].astype(float)
        return Faces(boxes, boxes[:, None, :2] + POINTS * boxes[:, None, 2:], np.full(len(boxes), 0.9))

    def describe(self, crops):
        colour = crops.mean(axis=(1, 2))
        return colour - colour.mean(axis=1, keepdims=True)


def film(squares, seconds=4):
    """`squares(time)` gives each square's left edge, texture and tinted channel."""
    backdrop = np.dstack([texture(9, blur=6) // 2 + 40] * 3)
    for time in np.arange(25 * seconds) / 25:
        picture = backdrop.copy()
        for left, seed, channel in squares(time):
            picture[60:120, left : left + 60] = texture(seed, (60, 60))[..., None] // 2 + 30
            picture[60:120, left : left + 60, channel] += 70
        yield time, picture


def extract(frames):
    parts = Tinted()
    return facemil.extract_tracks(frames, detector=parts, descriptor=parts), parts.searches


def test_a_face_is_followed_between_searches_and_back_to_its_entrance():
    tracks, searches = extract(
        film(lambda t: [(10 + int(25 * t), 1, 0)] + [(230, 2, 2)] * int(1.6 <= t < 3.1))
    )
    np.testing.assert_allclose([tracks.start, tracks.end], [[0, 1.6], [4, 3.1]], atol=0.1)
    path = slice(*tracks.face_offsets[:2])
    np.testing.assert_allclose(tracks.boxes[path, 0], 10 + 25 * tracks.times[path], atol=2)
    assert searches <= 8


def test_a_track_is_cut_where_its_face_becomes_another():
    tracks, _ = extract(film(lambda t: [(100, 1, 0) if t < 2.2 else (100, 2, 2)]))
    assert tracks.shot.tolist() == [0, 0]
    np.testing.assert_allclose([tracks.start, tracks.end], [[0, 2.2], [2.2, 4]], atol=0.2)


def test_a_face_in_a_slow_video_lasts_as_long_as_its_frames():
    tracks, _ = extract(list(film(lambda t: [(100, 1, 0)]))[::25])
    assert (tracks.start.tolist(), tracks.end.tolist()) == ([0], [4])


def test_no_faces_give_no_tracks_and_no_cast():
    tracks, _ = extract(film(lambda t: [], seconds=1))
    assert tracks.features.shape == (0, 3) and not len(facemil.list_cast(tracks).labels)


def test_a_crowd_past_the_limit_is_refused():
    picture = np.dstack([texture(0, (320, 320)) // 2] * 3)
    picture[..., 0] += np.tile(np.pad(np.full((4, 4), 120, np.uint8), 2), (40, 40))
    with pytest.raises(VideoError, match="the limit for one frame is 1000"):
        extract([(0, picture)])


def test_the_whole_pipeline_finds_names_and_times_the_cast(episode, finished_run):
    tracks, cast = finished_run.tracks, finished_run.cast
    names = {line.speaker for line in episode.lines}
    assert set(cast.names) - {""} == names
    for name in names:
        assert tracks.seconds[cast.names == name].sum() == pytest.approx(episode.seconds(name), rel=0.05)
        assert len(set(cast.labels[cast.names == name])) == 1


def test_a_detector_beside_a_method_is_refused(short_episode):
    method = facemil.make_method()
    with pytest.raises(InputError, match="give them to make_method"):
        facemil.extract_tracks(short_episode.video, method=method, detector=method.detector)
