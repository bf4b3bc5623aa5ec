from dataclasses import replace

import numpy as np
import pytest

from facemil import Dialogue, Tracks
from facemil._arrays import offsets_of, owners
from facemil.naming.timing import retime

NAMES = np.array(["Ann", "Bo", "Cy", "Di"], object)


def episode(seed, lines=150):
    """Lines, and three-second shots that show the speaker, whose lips move, more often than not."""
    rng = np.random.default_rng(seed)
    start, end = 70 + np.cumsum(rng.uniform([0.1, 0.7], [1.5, 4], (lines, 2))).reshape(-1, 2).T
    speaker = np.cumsum(rng.integers(1, 4, lines)) % 4
    cuts = np.arange(start[0], end[-1], 3)
    shown = np.where(
        rng.random(len(cuts)) < 0.6, speaker[np.searchsorted(end, cuts)], rng.integers(0, 4, len(cuts))
    )
    face_offsets = offsets_of([18] * len(cuts))
    times = (cuts[:, None] + np.arange(18) / 6).ravel()
    line = np.searchsorted(start, times, "right") - 1
    talking = (times < end[line]) & (speaker[line] == shown[owners(face_offsets)])
    tracks = Tracks.from_arrays(
        rng.normal(size=(4, 32))[shown] + rng.normal(0, 0.6, (len(cuts), 32)),
        np.arange(len(cuts) + 1),
        start=cuts,
        end=cuts + 3,
        face_offsets=face_offsets,
        times=times,
        lips=talking + rng.normal(0, 0.7, len(times)),
    )
    return Dialogue.from_arrays(start, end, NAMES[speaker]), tracks


@pytest.mark.parametrize(
    ("stretch", "shift", "report"),
    [
        (1, 60, "s earlier"),
        (1, -60, "s later"),
        (1, 2.5, "s earlier"),
        (1, -0.9, "s later"),
        (23.976 / 25, 0, "from 25 to 23.976"),
        (25 / 23.976, -20, "from 23.976 to 25"),
    ],
)
def test_subtitles_are_put_in_time_and_it_is_reported(stretch, shift, report):
    lines, tracks = episode(0, 300)
    moved = replace(lines, start=lines.start * stretch + shift, end=lines.end * stretch + shift, note="Read")
    fixed = retime(moved, tracks)
    np.testing.assert_allclose([fixed.start, fixed.end], [lines.start, lines.end], atol=0.25)
    assert fixed.note.startswith("Read; ") and report in fixed.note


@pytest.mark.parametrize("seed", range(3))
def test_subtitles_good_to_a_second_are_left_alone(seed):
    lines, tracks = episode(seed)
    slip = np.random.default_rng(seed).uniform(-0.4, 1, len(lines))
    for given in (lines, Dialogue.from_arrays(lines.start + slip, lines.end + slip, lines.speaker)):
        assert retime(given, tracks) is given


@pytest.mark.parametrize("seed", range(10))
def test_lips_that_have_nothing_to_do_with_the_lines_change_nothing(seed):
    lines = episode(seed, 60)[0]
    assert retime(lines, episode(seed + 100, 60)[1]) is lines


def test_too_little_evidence_changes_nothing():
    lines, tracks = episode(0)
    late = replace(lines, start=lines.start + 9, end=lines.end + 9)
    still, unmeasured = (replace(tracks, lips=np.full_like(tracks.lips, value)) for value in (0, np.nan))
    for poor in (tracks.take([]), tracks.take([0]), still, unmeasured):
        assert retime(late, poor) is late
    unheard = replace(late, visible=~late.visible)
    assert retime(unheard, tracks) is unheard


def later(lines, shift):
    return replace(lines, start=lines.start + shift, end=lines.end + shift)


def without_speakers(lines):
    return Dialogue.from_arrays(lines.start, lines.end, "")


def share_in_time(lines, truth):
    return np.mean((abs(lines.start - truth.start) < 0.4) & (abs(lines.end - truth.end) < 1.5))


@pytest.mark.parametrize("hours", [1, 10])
def test_a_broadcast_time_code_is_taken_off_even_with_no_lips(hours):
    lines, tracks = episode(0)
    fixed = retime(later(lines, 3600 * hours), replace(tracks, lips=np.full_like(tracks.lips, np.nan)))
    assert share_in_time(fixed, lines) == 1 and f"{hours} h earlier" in fixed.note
    assert share_in_time(retime(later(lines, 3600 * hours - 90), tracks), lines) == 1


def test_subtitles_for_the_second_hour_of_a_film_keep_their_times():
    lines, tracks = episode(0, 1200)
    late = lines.start > 3600
    part = Dialogue.from_arrays(lines.start[late], lines.end[late], lines.speaker[late])
    assert retime(part, tracks) is part


@pytest.mark.parametrize("seconds", [(180, 210, 150), (4, 3, 5)])
def test_subtitles_that_keep_the_advert_breaks_get_a_shift_for_each_part(seconds):
    lines, tracks = episode(1, 400)
    shifts = np.repeat(np.cumsum([0, *seconds]), [60, 130, 110, 100])
    fixed = retime(later(lines, shifts), tracks)
    assert share_in_time(fixed, lines) > 0.97
    assert fixed.note.count("then") == 3


def test_a_video_that_keeps_an_advert_break():
    lines, tracks = episode(2, 400)
    aired = (np.arange(400) < 150) | (np.arange(400) >= 200)  # the lines between are the adverts' own
    truth = Dialogue.from_arrays(lines.start[aired], lines.end[aired], lines.speaker[aired])
    shifts = np.repeat([0, lines.start[150] - lines.start[200]], [150, 200])
    assert share_in_time(retime(later(truth, shifts), tracks), truth) > 0.97


def test_a_cue_that_stays_on_screen_through_a_break_ends_before_it():
    lines, tracks = episode(3)
    moment = lines.start[80] + 0.3
    given = replace(
        lines, start=lines.start + 40 * (lines.start > moment), end=lines.end + 40 * (lines.end > moment)
    )
    fixed = retime(given, tracks)
    assert share_in_time(fixed, lines) > 0.97 and (fixed.end - fixed.start).max() < 5


def test_lines_with_no_speakers_are_put_in_time_or_left_alone():
    named, tracks = episode(0, 900)
    lines = without_speakers(named)
    assert retime(lines, tracks) is lines
    assert retime(lines, episode(100, 900)[1]) is lines
    assert share_in_time(retime(later(lines, 20), tracks), lines) == 1
    assert share_in_time(retime(later(lines, np.repeat([0, 120], 450)), tracks), lines) > 0.97


def test_lines_that_only_touch_the_end_of_the_video_are_left_alone():
    lines, tracks = episode(0, 20)
    for shift in range(130, 160, 5):
        given = later(lines, shift)
        fixed = retime(given, tracks)
        assert fixed is given or share_in_time(fixed, lines) == 1
