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
