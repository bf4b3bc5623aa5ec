from itertools import pairwise

import cv2
import numpy as np
import pytest

import facemil
from facemil.cli import main
from facemil.video.decode import open_video
from facemil.video.shots import PARAMS, ShotMarker, change_ratios


def timed(pictures, rate=25):
    return ((index / rate, picture) for index, picture in enumerate(pictures))


def marks(pictures, rate=25):
    """The frames that start a later shot, and those that are blended."""
    with open_video(timed(pictures, rate)) as video:
        shots, blended = zip(*((shot, blended) for _, shot, blended in ShotMarker(video)), strict=True)
    assert len(shots) == len(pictures)
    assert shots[0] == 0
    return (np.flatnonzero(np.diff(shots)) + 1).tolist(), np.flatnonzero(blended).tolist()


def mix(first, second, count):
    shares = np.linspace(0, 1, count + 2)[1:-1]
    both = zip(first[-count:], second[:count], shares, strict=True)
    return [*first[:-count], *(cv2.addWeighted(a, 1 - s, b, s, 0) for a, b, s in both), *second[count:]]


def flat(colour, count):
    return [np.full((108, 192, 3), colour, np.uint8)] * count


def subtitled(picture):
    return cv2.putText(picture.copy(), "the same words", (20, 100), 0, 0.6, (255, 255, 255), 2)


@pytest.mark.parametrize(
    "treat",
    [
        lambda picture: picture,
        lambda picture: picture // 6,
        lambda picture: np.pad(picture, ((30, 30), (0, 0), (0, 0))),
        lambda picture: np.pad(picture, ((0, 0), (150, 150), (0, 0))),
        subtitled,
    ],
    ids=["plain", "dark", "letterbox", "pillarbox", "subtitled"],
)
def test_cuts_are_found_at_their_frame(film, treat):
    assert marks([treat(picture) for picture in film]) == ([23, 50], [])


def test_a_cut_is_found_between_fast_pans(shot):
    assert marks(shot(1, 30, pan=12) + shot(2, 30, pan=9)) == ([30], [])


def test_a_shaking_camera_is_no_cut(shot):
    jolts = np.random.default_rng(0).integers(0, 12, (50, 2))
    assert marks([p[y:, x:][:96, :180] for p, (y, x) in zip(shot(1, 50), jolts, strict=True)])[0] == []


def test_repeated_frames_are_no_cuts(shot):
    pictures = shot(1, 12, pan=12) + shot(2, 12, pan=12)
    assert marks([picture for picture in pictures for _ in range(3)])[0] == [36]


def test_a_shot_of_five_frames_is_kept(shot):
    assert marks(shot(1, 20) + shot(2, 5) + shot(3, 20))[0] == [20, 25]


@pytest.mark.parametrize(("length", "lift"), [(1, 60), (2, 200), (5, 255)])
def test_a_flash_is_blended_and_no_cut(shot, length, lift):
    pictures = shot(1, 40, pan=1)
    pictures[20 : 20 + length] = [cv2.add(picture, (lift,) * 3) for picture in pictures[20 : 20 + length]]
    assert marks(pictures) == ([], list(range(20, 20 + length)))


def test_a_light_switched_off_is_no_cut(shot):
    pictures = shot(1, 40)
    assert marks(pictures[:20] + [picture // 2 for picture in pictures[20:]])[0] == []


@pytest.mark.parametrize("length", [2, 6, 12, 25, 50])
def test_a_dissolve_has_one_boundary_inside_it(shot, length):
    (start,), blended = marks(mix(shot(1, 20 + length), shot(2, 20 + length), length))
    assert 20 <= start <= 20 + length
    assert set(range(20 + length // 3, 20 + length * 2 // 3)) <= set(blended) <= set(range(15, 25 + length))


@pytest.mark.parametrize("colour", [0, 255])
def test_a_fade_out_and_in_has_one_boundary(shot, colour):
    pictures = mix(shot(1, 30), flat(colour, 18), 15) + mix(flat(colour, 15), shot(2, 30), 15)
    (start,), blended = marks(pictures)
    assert 15 < start < 48
    assert {22, 25, 38, 41} <= set(blended) <= set(range(13, 50))


@pytest.mark.parametrize("colour", [0, 255])
@pytest.mark.parametrize(("out", "back"), [(4, 20), (12, 12), (30, 30)])
def test_a_fade_that_never_goes_quite_blank_has_one_boundary(shot, colour, out, back):
    weights = np.r_[np.ones(30), np.linspace(1, 0.1, out), [0.1] * 4, np.linspace(0.1, 1, back), np.ones(20)]
    views = shot(1, 32 + out) + shot(2, 22 + back)
    pictures = [
        np.uint8(weight * view + (1 - weight) * colour) for weight, view in zip(weights, views, strict=True)
    ]
    (start,), _ = marks(pictures)
    assert 30 <= start <= 34 + out + back


def test_two_dissolves_close_together_are_both_found(shot):
    first, second = marks(mix(mix(shot(1, 30), shot(2, 16), 4), shot(3, 30), 4))[0]
    assert 26 <= first <= 30 and 38 <= second <= 42


def test_a_long_black_stretch_is_a_shot(shot):
    assert marks(shot(1, 20) + flat(0, 12) + shot(1, 20)) == ([20, 32], [])
    first, second = marks(mix(shot(1, 30), flat(0, 50), 10) + mix(flat(0, 10), shot(2, 30), 10))[0]
    assert 20 < first <= 30
    assert 70 <= second < 80


def test_an_opening_fade_is_no_boundary(shot):
    assert marks(mix(flat(0, 15), shot(1, 40), 12))[0] == []


def test_plain_colours_are_cut_too():
    assert marks(flat((200, 0, 0), 20) + flat((0, 102, 0), 20) + flat(0, 20))[0] == [20, 40]


@pytest.mark.parametrize("step", [3, 12])
def test_few_frames_a_second_will_do(shot, step):
    assert marks((shot(1, 48) + shot(2, 48))[::step], 25 / step)[0] == [48 // step]


def test_frames_are_held_back_only_briefly(film):
    read = []

    def noted(frames):
        for frame in frames:
            read.append(frame.time)
            yield frame

    with open_video(timed(film)) as video:
        waits = [read[-1] - frame.time for frame, _, _ in ShotMarker(noted(video))]
    assert max(waits) < PARAMS.max_wait_seconds + 0.05


@pytest.mark.parametrize(
    "x264", ["bframes=0", "bframes=2:b-pyramid=none:b-adapt=0", "bframes=3:b-adapt=0", "bframes=8:b-adapt=0"]
)
@pytest.mark.parametrize("rate", [12, 25, 60])
def test_any_group_of_pictures_keeps_the_cuts_and_short_gaps(film, save, tmp_path, x264, rate):
    path = save(tmp_path / "a.mp4", film, rate=rate, options={"x264-params": f"{x264}:scenecut=0"})
    shots = facemil.find_shots(path)
    assert shots[:, 0] == pytest.approx(np.array([0, 23, 50]) / rate, abs=0.034 if rate == 60 else 1e-6)
    assert shots[:, 1] == pytest.approx([*shots[1:, 0], 75 / rate])
    with open_video(path) as video:
        frames = list(video)
    assert max(frame.duration for frame in frames) <= 0.101
    assert all(a.time + a.duration == pytest.approx(b.time) for a, b in pairwise(frames))


def test_the_ratio_peaks_at_the_cuts(clean):
    times, ratios = change_ratios(clean)
    assert times == pytest.approx(np.arange(1, 75) / 25)
    assert times[ratios > 0.4] == pytest.approx([0.92, 2])


def test_the_command_prints_csv(clean, capsys):
    assert main(["shots", str(clean)]) == 0
    assert capsys.readouterr().out.split() == ["start,end", "0.0,0.92", "0.92,2.0", "2.0,3.0"]


def test_the_command_reports_what_it_could_not_read(film, save, tmp_path, capsys):
    path = save(tmp_path / "half.mkv", film)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert main(["shots", str(path)]) == 1
    printed = capsys.readouterr()
    assert "0.0,0.92" in printed.out
    assert "half.mkv: the picture ends at" in printed.err
    assert main(["shots", str(tmp_path / "absent.mp4")]) == 2
