"""However a video is cut into spans, its parts join to exactly what one whole read gives."""

import pickle
import threading
from dataclasses import astuple, replace
from itertools import pairwise
from math import inf

import cv2
import numpy as np
import pytest
from video.helpers import STAGES, face_film

from facemil.video.extract import analyse, read_parts
from facemil.video.parts import PARAMS, Span, joined, plan

X264 = {"preset": "veryfast", "x264-params": "keyint=40:scenecut=0"}


def content(footage):
    """Every value in it, as something that can be compared."""
    tracks, *rest = astuple(footage)
    return [
        pickle.dumps(value.tolist()) if isinstance(value, np.ndarray) else value for value in (*tracks, *rest)
    ]


def read(path, spans, threads=1):
    return [
        part for span in spans for part in read_parts(path, *STAGES, span, 5, episode="e", threads=threads)
    ]


def spans_between(*cuts):
    return [Span(start, stop, PARAMS.lead_ins[0]) for start, stop in pairwise([0.0, *cuts, inf])]


@pytest.fixture(scope="module")
def pictures(shot):
    """Shots that start at 0, 2, 5, 6, 15 and 18 s, then a dissolve at 21 s, and the end at 25 s."""
    pictures = face_film(shot, [50, 75, 25, 225, 75, 175])
    other = shot(9, 106)
    for number, picture in enumerate(other):
        weight = min(number / 12, 1)
        pictures[519 + number] = cv2.addWeighted(pictures[519 + number], 1 - weight, picture, weight, 0)
    return pictures


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mp4", "libx264", {"options": X264}),
        ("open-gop.mkv", "libx264", {"options": X264 | {"x264-params": "keyint=40:scenecut=0:open-gop=1"}}),
        ("a.ts", "mpeg2video", {"max_b_frames": 2, "qmax": 4}),
        ("a.avi", "mpeg4", {"max_b_frames": 2, "qmax": 4}),
        ("fifty-a-second.mp4", "libx264", {"options": X264, "rate": 50}),
    ],
)
def test_parts_fit_at_the_first_attempt(pictures, save, tmp_path, name, codec, settings):
    path = save(
        tmp_path / name, np.repeat(pictures, settings.get("rate", 25) // 25, axis=0), codec, **settings
    )
    whole = analyse(path, *STAGES, episode="e")
    assert len(whole.shots) == 7 and whole.tracks.seconds.max() > 8
    # Inside the long shot, twice; at a cut; before the dissolve; in the last shot.
    parts = read(path, spans_between(8, 11, whole.shots[5, 0], 20, 24))
    assert content(joined(parts)) == content(whole)
    assert sum(len(part.footage.shots) for part in parts) == 7


def test_threads_change_no_part(pictures, save, tmp_path):
    path = save(tmp_path / "a.mp4", pictures, options=X264)
    first, second = spans_between(10)
    parts = read(path, [first], threads=3) + read(path, [second])
    assert content(joined(parts)) == content(analyse(path, *STAGES, episode="e"))


@pytest.mark.parametrize("has_spare_core", [False, True])
def test_a_long_shot_takes_a_spare_core(pictures, save, tmp_path, monkeypatch, has_spare_core):
    monkeypatch.setattr("facemil.video.extract.PARAMS", replace(PARAMS, long_shot_seconds=5))
    path = save(tmp_path / "a.mp4", pictures, options=X264)
    usual_threads = threading.active_count()
    times_with_a_thread = []

    def progress(seconds, _):
        if threading.active_count() > usual_threads:
            times_with_a_thread.append(seconds)

    options = {"episode": "e", "progress": progress, "has_spare_core": has_spare_core}
    parts = list(read_parts(path, *STAGES, Span(), 5, **options))
    assert min(times_with_a_thread, default=inf) == pytest.approx(11 if has_spare_core else inf, abs=0.3)
    assert threading.active_count() == usual_threads
    assert content(joined(parts)) == content(analyse(path, *STAGES, episode="e"))


@pytest.mark.parametrize("loss", ["hole", "cut", "zeros"])
def test_damage_is_reported_as_in_a_whole_read(pictures, save, tmp_path, loss):
    path = save(tmp_path / "a.mkv", pictures, options=X264)
    data = path.read_bytes()
    middle = len(data) // 2
    rest = {"hole": bytes(9000) + data[middle + 9000 :], "cut": b"", "zeros": bytes(len(data) - middle)}
    path.write_bytes(data[:middle] + rest[loss])
    whole = analyse(path, *STAGES, episode="e")
    assert whole.damage
    assert content(joined(read(path, spans_between(4, 17, 23)))) == content(whole)


def test_a_part_that_does_not_fit_is_read_again(pictures, save, tmp_path):
    combed = pictures[3].copy()
    combed[::2] //= 2  # a whole read remembers this for 30 s
    path = save(tmp_path / "a.mp4", [*pictures[:3], *[combed] * 3, *pictures[6:]], options=X264)
    parts = read(path, spans_between(16))
    assert joined(parts) is None
    (again,) = plan(parts, 1, 1, 25)
    assert again.start == pytest.approx(18)
    assert content(joined(parts + read(path, [again]))) == content(analyse(path, *STAGES, episode="e"))


@pytest.mark.parametrize(
    ("seconds", "workers", "count"), [(7200, 1, 1), (None, 8, 1), (30, 8, 1), (300, 2, 4)]
)
def test_a_plan_covers_the_video(seconds, workers, count):
    spans = sorted(plan([], 0, workers, seconds))
    assert (len(spans), spans[0].start, spans[-1].stop) == (count, 0, inf)
    assert all(first.stop == second.start for first, second in pairwise(spans))
