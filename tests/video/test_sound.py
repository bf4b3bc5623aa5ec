from fractions import Fraction

import av
import numpy as np
import pytest

from facemil.video.decode import open_video
from facemil.video.sound import open_sound

RATE = 16_000


def write(path, codec="aac", *, start=0, late=0.5, rate=48_000, layout="stereo", lost=(0, 0), tracks=({},)):
    """Four seconds with a flash at 2.4 s. Track n starts `late`, and beeps at 2.4 + n / 2 s."""
    with av.open(path, "w") as container:
        picture = container.add_stream("mpeg4", 25)
        picture.codec_context.width = picture.codec_context.height = 32
        streams = [container.add_stream(codec, rate, layout=layout) for _ in tracks]
        for stream, track in zip(streams, tracks, strict=True):
            stream.metadata["language"] = track.get("language", "und")
            stream.disposition = track.get("disposition", 0)
        packets = []
        for number in range(100):
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 255 * (number == 60), np.uint8), "rgb24")
            frame.pts, frame.time_base = number + 25 * start, Fraction(1, 25)
            packets += picture.encode(frame)
        packets += picture.encode()
        time = np.arange(round(late * rate), 4 * rate) / rate
        for number, stream in enumerate(streams):
            beep = 0.5 * np.sin(2000 * time) * (abs(time - 2.5 - number / 2) < 0.1)
            frame = av.AudioFrame.from_ndarray(np.float32(beep[None]), "flt", "mono")
            frame.rate, frame.pts, frame.time_base = rate, round(rate * (start + late)), Fraction(1, rate)
            sound = stream.encode(frame) + stream.encode()
            packets += [packet for packet in sound if not lost[0] < packet.pts * packet.time_base < lost[1]]
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def beep_time(path, language=None):
    with open_sound(path, language) as sound:
        samples = np.concatenate(list(sound))
    assert samples.dtype == np.float32
    return np.argmax(abs(samples) > 0.1) / RATE


def flash_time(path):
    with open_video(path, exact=True) as video:
        return list(video)[60].time


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("plain.mp4", {}),
        ("surround.mkv", {"codec": "ac3", "layout": "5.1"}),
        ("low.mkv", {"codec": "flac", "rate": 8000, "layout": "mono"}),
        ("broadcast.ts", {"codec": "mp2", "start": 600}),
        ("gap.mkv", {"lost": (1, 2)}),
    ],
)
def test_the_sound_is_on_the_pictures_clock(tmp_path, name, settings):
    path = write(tmp_path / name, **settings)
    assert beep_time(path) == pytest.approx(flash_time(path), abs=0.05)


def test_a_broadcast_may_restart_its_clock_and_change_its_channels(tmp_path):
    first = write(tmp_path / "first.ts", "ac3", start=600)
    second = write(tmp_path / "second.ts", "ac3", start=100, late=0, layout="5.1")
    (tmp_path / "joined.ts").write_bytes(first.read_bytes() + second.read_bytes())
    with open_sound(tmp_path / "joined.ts") as sound:
        samples = np.concatenate(list(sound))
    with open_video(tmp_path / "joined.ts", exact=True) as video:
        flash = list(video)[160].time
    assert 4 + np.argmax(abs(samples[4 * RATE :]) > 0.1) / RATE == pytest.approx(flash, abs=0.1)


@pytest.mark.parametrize(("language", "track"), [(None, 2), ("de", 1), ("fr", 2)])
def test_the_track_is_chosen_by_language_and_is_no_commentary(tmp_path, language, track):
    flags = av.stream.Disposition
    tracks = [
        {"language": "ger", "disposition": flags.comment.value},
        {"language": "ger"},
        {"language": "eng", "disposition": flags.default.value},
    ]
    path = write(tmp_path / "dubbed.mkv", tracks=tracks)
    assert beep_time(path, language) == pytest.approx(2.4 + track / 2, abs=0.1)


def test_a_file_that_is_cut_short_gives_the_sound_that_it_has(tmp_path):
    path = write(tmp_path / "whole.mkv", "ac3")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    assert beep_time(path) == pytest.approx(2.4, abs=0.05)


def test_a_silent_film_has_no_sound(clean):
    with open_sound(clean) as sound:
        assert sound is None
