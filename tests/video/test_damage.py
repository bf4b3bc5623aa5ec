"""A video that lost part of its length says so, and a whole one does not."""

import errno
import io
import re
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from video.helpers import read, with_sound

from facemil.errors import VideoError
from facemil.video.shots import find_shots

FRAGMENTED = {"movflags": "frag_keyframe+empty_moov"}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture(scope="module")
def source(film, save, tmp_path_factory):
    """Six seconds with sound, and a key frame each second."""
    options = {"x264-params": "keyint=25:scenecut=0", "qp": "12"}
    return save(tmp_path_factory.mktemp("source") / "a.mkv", film * 2, options=options, prepare=with_sound(6))


def remuxed(source, format, options=None, *, piped=False, keep=lambda time: True, subtitle_seconds=0):
    file = Pipe() if piped else io.BytesIO()
    with av.open(source) as old, av.open(file, "w", format, container_options=options) as new:
        streams = [new.add_stream_from_template(stream) for stream in old.streams]
        if subtitle_seconds:
            with av.open(io.BytesIO(b"1\n00:00:01,000 --> 00:00:02,000\nx\n\n"), format="srt") as template:
                logo = av.Packet(b"A logo")
                logo.stream = new.add_stream_from_template(template.streams[0])
            logo.time_base, logo.pts, logo.dts, logo.duration = Fraction(1), 0, 0, subtitle_seconds
            new.mux(logo)
        for packet in old.demux():
            if packet.size and keep(packet.pts * packet.time_base):
                packet.stream = streams[packet.stream_index]
                new.mux(packet)
    return file.getvalue()


def damage_of(data):
    return read(io.BytesIO(data))[1]


@pytest.mark.parametrize(
    ("format", "settings"),
    [
        ("mp4", {"options": FRAGMENTED}),
        ("matroska", {"piped": True}),
        ("matroska", {"subtitle_seconds": 6}),
        ("matroska", {"subtitle_seconds": 9}),
    ],
    ids=["fragmented", "piped", "long subtitle", "longer subtitle"],
)
def test_a_loss_is_seen_where_the_declared_length_does_not_show_it(source, format, settings):
    data = remuxed(source, format, **settings)
    assert damage_of(data) == ""
    for share in (0.3, 0.55, 0.8):
        kept = int(share * len(data))
        assert "cut short" in damage_of(data[:kept])
        assert damage_of(data[:kept].ljust(len(data), b"\0"))  # a download that never finished
    third = len(data) // 3
    assert damage_of(data[:third] + bytes(third) + data[2 * third :])


@pytest.mark.parametrize(("format", "options"), [("mp4", FRAGMENTED), ("mp4", {}), ("matroska", {})])
def test_a_stretch_that_is_missing_from_both_picture_and_sound(source, format, options):
    data = remuxed(source, format, options, keep=lambda time: not 2 <= time < 4)
    assert re.search(r"first at about (1\.9|2\.0) s", damage_of(data))


def test_a_picture_that_stands_still_is_no_loss(film, save, tmp_path):
    stamps = [*range(25), *range(100, 150)]
    for name in ("a.mp4", "a.mkv"):
        assert read(save(tmp_path / name, film, stamps=stamps, prepare=with_sound(6)))[1] == ""


@pytest.mark.parametrize("options", [{}, FRAGMENTED])
def test_data_after_a_finished_mp4_is_no_loss(source, options):
    assert damage_of(remuxed(source, "mp4", options) + bytes(range(200))) == ""


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.nut"])
def test_a_second_stream_may_be_longer(film, save, tmp_path, name):
    def add_longer(container, _):
        stream = container.add_stream("mpeg4", 1, width=16, height=16)
        for second in range(8):
            picture = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
            picture.pts = second
            container.mux(stream.encode(picture))

    frames, damage = read(save(tmp_path / name, film, prepare=add_longer))
    assert (len(frames), damage) == (75, "")


@pytest.mark.parametrize(("name", "codec", "rate"), [("a.ts", "mp2", 48000), ("a.flv", "pcm_s16le", 44100)])
def test_long_sound_may_follow_the_film_but_junk_may_not(film, save, tmp_path, name, codec, rate):
    def add_sound(container, _):
        stream = container.add_stream(codec, rate, layout="mono")
        for second in range(15):
            sound = av.AudioFrame.from_ndarray(np.zeros((1, rate), np.int16), "s16", "mono")
            sound.sample_rate, sound.pts = rate, second * rate
            container.mux(stream.encode(sound))

    data = save(tmp_path / name, film, prepare=add_sound, max_b_frames=0).read_bytes()
    assert damage_of(data) == ""
    assert "cut short" in damage_of(data + bytes(3 * len(data)))


def test_an_avi_may_end_in_empty_chunks(film, save, tmp_path):
    path = tmp_path / "b.avi"
    with av.open(save(tmp_path / "a.avi", film, "mpeg4")) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams[0])
        packets = [packet for packet in old.demux() if packet.size] + [av.Packet(b"") for _ in range(50)]
        for number, packet in enumerate(packets):
            packet.stream, packet.time_base = stream, Fraction(1, 25)
            packet.pts = packet.dts = number
            new.mux(packet)
    with av.open(path) as container:
        assert container.streams[0].frames * container.streams[0].time_base > 4.9
    data = path.read_bytes()
    assert damage_of(data) == ""
    assert "cut short" in damage_of(data[: len(data) // 3])


def test_an_avi_from_a_pipe_declares_no_length(film, save, tmp_path):
    assert damage_of(remuxed(save(tmp_path / "a.avi", film, "mpeg4"), "avi", piped=True)) == ""


def test_a_failing_disk_is_an_error_and_no_damage(source):
    class Failing(io.BytesIO):
        def read(self, size):
            if 0.8 < self.tell() / len(self.getvalue()) < 1:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(min(size, 4096))

    with pytest.raises(VideoError, match="cannot be read: Input/output error"):
        read(Failing(source.read_bytes()))


def test_an_index_that_asks_for_gigabytes_is_damage_and_no_lack_of_memory(source):
    data = bytearray(remuxed(source, "mp4"))
    fortieth_size = data.index(b"stsz") + 16 + 4 * 40
    data[fortieth_size : fortieth_size + 4] = b"\x3f\xff\xff\xff"
    assert damage_of(data)


@pytest.mark.skipif(sys.platform != "linux", reason="limits memory as Linux does")
@pytest.mark.parametrize("codec", ["libx264", "mpeg4"])
def test_a_lack_of_memory_is_an_error_and_no_damage(shot, save, tmp_path, codec):
    pictures = shot(1, 1, size=(1920, 1080)) * 16
    path = save(tmp_path / "a.mp4", pictures, codec, options={"preset": "ultrafast"} if "x" in codec else {})
    script = """
import resource, sys
from facemil.video.decode import open_video
with open_video(sys.argv[1], exact=True) as video:
    in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (12 << 20),) * 2)
    try:
        frames = list(video)
    except MemoryError:
        sys.exit(7)
"""
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 7


@pytest.mark.parametrize("name", ["a.mkv", "a.avi", "a.flv"])
def test_a_file_cut_short_keeps_its_start(film, save, tmp_path, name):
    path = save(tmp_path / name, film)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    frames, damage = read(path)
    assert 23 < len(frames) < 60
    assert re.search(r"of 3\.\d s: the file is cut short", damage)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.ts", "libx264"), ("a.mkv", "rawvideo"), ("a.mxf", "mpeg2video")],
)
def test_a_hole_is_reported_and_the_rest_is_read(film, save, tmp_path, name, codec):
    path = save(tmp_path / name, film * 4, codec, gop_size=5, qmin=1, qmax=1)
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : third + third // 2] = bytes(third // 2)
    frames, damage = read(io.BytesIO(data))
    assert frames[-1].time == pytest.approx(11.96)
    assert "damaged, first at about" in damage


def test_a_stream_that_changes_its_number_midway_is_not_lost_in_silence(film, save, tmp_path):
    def renumber(_, stream):
        stream.id = 300

    lossless = {"qp": "0", "g": "5"}
    first = save(tmp_path / "a.ts", film * 4, options=lossless)
    second = save(tmp_path / "b.ts", film * 4, options=lossless, prepare=renumber)
    frames, damage = read(io.BytesIO(first.read_bytes() + second.read_bytes()))
    assert len(frames) == 300
    assert damage.startswith("the picture ends at 12.0 s")


def test_a_recording_may_start_between_keyframes(film, save, tmp_path):
    data = save(tmp_path / "a.ts", film, options={"x264-params": "keyint=25:scenecut=0"}).read_bytes()
    frames, damage = read(io.BytesIO(data[188 * 6 :]))
    assert (len(frames), damage) == (50, "")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi"])
def test_random_damage_gives_rising_times_or_our_own_error(film, save, tmp_path, name):
    whole, rng = (
        np.frombuffer(save(tmp_path / name, film[:30]).read_bytes(), np.uint8),
        np.random.default_rng(0),
    )
    readable = 0
    for _ in range(25):
        data = whole.copy()
        data[rng.integers(len(data), size=12)] = rng.integers(256, size=12)
        try:
            shots = find_shots(io.BytesIO(data))
        except VideoError:
            continue
        readable += 1
        assert (shots[:, 1] > shots[:, 0]).all()
    assert readable > 5
