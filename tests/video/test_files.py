"""Files as people have them: each gives the clean clip's times, pictures and shots, or says what is wrong."""

import io
import socket
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from video.helpers import read, with_sound

from facemil.errors import VideoError
from facemil.video.decode import open_video
from facemil.video.shots import find_shots, shot_times

SHOTS = np.array([[0, 0.92], [0.92, 2], [2, 3]])
TIMES = np.arange(75) / 25
FINE = {"qmin": 2, "qmax": 3}


def distance(first, second):
    return np.abs(first.astype(int) - second).mean()


def assert_clean(path, film, times=TIMES, error=6):
    frames, damage = read(path)
    assert damage == ""
    assert [frame.time for frame in frames] == pytest.approx(times, abs=0.002)
    assert distance(frames[0].rgb(), film[0]) < error
    assert distance(frames[-1].crop([[1, 0, 20], [0, 1, 10]], (90, 80)), film[-1][10:90, 20:110]) < error
    with open_video(path) as video:
        assert shot_times(video) == pytest.approx(SHOTS + times[0], abs=0.002)
        assert video.damage == ""


def remux(source, path, shift=0, stored_order=False):
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(packet for packet in old.demux() if packet.size):
            if stored_order:
                packet.pts = packet.dts = number * packet.duration
            packet.pts += round(shift / packet.time_base)
            packet.dts += round(shift / packet.time_base)
            packet.stream = stream
            new.mux(packet)
    return path


@pytest.mark.parametrize(
    ("name", "codec", "settings"),
    [
        ("a.mov", "libx264", {"pix_fmt": "yuv422p10le"}),
        ("a.flv", "libx264", {}),
        ("a.ts", "libx264", {"pix_fmt": "yuv444p"}),
        ("a.avi", "libx264", {}),
        ("no-timestamps.h264", "libx264", {}),
        (
            "a.mkv",
            "libx265",
            {"options": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"}},
        ),
        ("a.mp4", "libsvtav1", {"options": {"preset": "12", "svtav1-params": "lp=1"}}),
        ("a.webm", "libvpx-vp9", {"options": {"deadline": "realtime", "cpu-used": "8"}}),
        ("b.avi", "mpeg4", {"max_b_frames": 2, **FINE}),
        ("a.mpg", "mpeg2video", {"max_b_frames": 2, **FINE}),
        ("a.m2v", "mpeg2video", {"max_b_frames": 2, **FINE}),
        ("a.wmv", "wmv2", FINE),
        ("c.avi", "mjpeg", {"pix_fmt": "yuvj420p", **FINE}),
        ("b.mov", "png", {"pix_fmt": "rgb24"}),
        ("d.avi", "rawvideo", {"pix_fmt": "yuyv422"}),
    ],
)
def test_containers_and_codecs(film, save, tmp_path, name, codec, settings):
    assert_clean(save(tmp_path / name, film, codec, **settings), film)


def test_variable_rate(film, save, tmp_path):
    kept = [*range(0, 23, 3), *range(23, 75)]
    assert_clean(save(tmp_path / "a.mkv", [film[n] for n in kept], stamps=kept), film, TIMES[kept])


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_a_late_start_is_time_zero(film, clean, tmp_path, name):
    assert_clean(remux(clean, tmp_path / name, shift=600), film)


def test_picture_that_starts_after_the_sound_and_ends_before_it(film, save, tmp_path):
    path = save(tmp_path / "a.mkv", film, stamps=range(25, 100), prepare=with_sound(6))
    assert_clean(path, film, TIMES + 1)


def test_timestamps_in_stored_order(film, clean, tmp_path):
    assert_clean(remux(clean, tmp_path / "a.mkv", stored_order=True), film)


@pytest.mark.parametrize("shift", [0, 3, 900])
def test_joined_streams_carry_on_whatever_their_clock_and_size(film, save, tmp_path, shift):
    small = [cv2.resize(picture, (128, 72), interpolation=cv2.INTER_AREA) for picture in film]
    second = save(tmp_path / "b.ts", small, stamps=range(25 * shift + 2, 25 * shift + 77))
    path = save(tmp_path / "a.ts", film, stamps=range(2, 77))
    path.write_bytes(path.read_bytes() + second.read_bytes())
    frames, damage = read(path)
    assert damage == ""
    assert [frame.time for frame in frames] == pytest.approx(np.arange(150) / 25)
    assert distance(frames[75].rgb(), film[0]) < 8
    assert frames[75].to_luma @ [191.5, 107.5, 1] == pytest.approx([127.5, 71.5])
    assert find_shots(path) == pytest.approx(np.vstack([SHOTS, SHOTS + 3]))


@pytest.mark.parametrize(("quarters", "mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)])
def test_rotation(film, save, tmp_path, quarters, mirrored):
    stored = [np.rot90(picture[:, ::-1] if mirrored else picture, -quarters) for picture in film]

    def turn(_, stream):
        stream.set_display_rotation(90 * quarters, hflip=mirrored)

    assert_clean(save(tmp_path / "a.mp4", stored, prepare=turn), film)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_pixels_that_are_not_square(film, save, tmp_path, name):
    narrow = [cv2.resize(picture, (144, 108), interpolation=cv2.INTER_AREA) for picture in film]
    assert_clean(save(tmp_path / name, narrow, sample_aspect_ratio=Fraction(4, 3)), film)


@pytest.mark.parametrize("flags", ["+ilme+ildct", "0"], ids=["declared", "undeclared"])
def test_combing_is_removed(shot, save, tmp_path, flags):
    moments = shot(1, 20, pan=6)
    woven = [moments[n].copy() for n in range(0, 20, 2)]
    for number, picture in enumerate(woven):
        picture[1::2] = moments[2 * number + 1][1::2]
    frames, _ = read(save(tmp_path / "a.ts", woven, "mpeg2video", options={"flags": flags}, **FINE))
    first_field = cv2.cvtColor(moments[10], cv2.COLOR_RGB2GRAY)[::2] * (219 / 255) + 16
    assert distance(frames[5].luma, first_field) < 2
    assert frames[5].rgb().shape == (108, 192, 3)


def test_hdr_is_brought_to_ordinary_brightness(film, save, tmp_path):
    light = (100 * (np.array(film) / 255) ** 2.4 / 10_000) ** 0.1593017578125
    coded = 255 * ((0.8359375 + 18.8515625 * light) / (1 + 18.6875 * light)) ** 78.84375
    path = save(tmp_path / "a.mkv", list(coded.round().astype(np.uint8)), pix_fmt="yuv420p10le", color_trc=16)
    assert_clean(path, film, error=14)
    assert distance(coded[0], film[0]) > 28


def test_the_film_is_taken_and_not_its_cover(film, clean, tmp_path):
    path = tmp_path / "a.mkv"
    with av.open(clean) as old, av.open(path, "w") as new:
        cover = new.add_stream("mjpeg", 25, width=400, height=400, pix_fmt="yuvj420p")
        stream = new.add_stream_from_template(old.streams.video[0])
        new.mux(cover.encode(av.VideoFrame.from_ndarray(np.zeros((400, 400, 3), np.uint8))) + cover.encode())
        for packet in (packet for packet in old.demux() if packet.size):
            packet.stream = stream
            new.mux(packet)
    assert_clean(path, film)


def test_sound_with_a_cover_has_no_video(film, save, tmp_path):
    def prepare(container, stream):
        stream.disposition = av.stream.Disposition.attached_pic
        with_sound(1)(container, stream)

    with pytest.raises(VideoError, match=r"a\.flac has no video"):
        read(save(tmp_path / "a.flac", film[:1], "mjpeg", pix_fmt="yuvj420p", prepare=prepare))


@pytest.mark.parametrize("name", ["Show:S01E02 [Amélie 東京] 100%.mp4", "concat:a.mp4", "%03d.mp4", "-"])
def test_a_name_is_only_a_name(clean, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(clean.read_bytes())
    assert find_shots(name) == pytest.approx(SHOTS)


def test_a_tag_that_is_not_utf8(film, save, tmp_path):
    path = save(
        tmp_path / "a.mkv", film, prepare=lambda container, _: container.metadata.update(title="cafX")
    )
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert_clean(path, film)


def test_file_objects_need_neither_a_name_nor_seeking(film, clean, save, tmp_path):
    class Pipe:
        read = io.BytesIO(save(tmp_path / "a.ts", film).read_bytes()).read

    assert find_shots(io.BytesIO(clean.read_bytes())) == pytest.approx(SHOTS)
    assert find_shots(Pipe()) == pytest.approx(SHOTS)


@pytest.mark.parametrize("size", [(192, 108), (2, 2)])
def test_one_frame(shot, save, tmp_path, size):
    assert find_shots(save(tmp_path / "a.mp4", shot(1, 1, size=size))).tolist() == [[0, 0.04]]


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("a.mp4", lambda _: b"", "is empty"),
        ("a.mp4", lambda data: data[: len(data) // 2], "has no readable index"),
        ("a.mkv", lambda _: b"Dear reader,\n" * 99, "is not a video"),
        ("a.txt", lambda _: b"Dear reader,\n" * 99, "has no video"),
    ],
)
def test_what_cannot_be_read_names_its_cause(clean, tmp_path, name, spoil, cause):
    (tmp_path / name).write_bytes(spoil(clean.read_bytes()))
    with pytest.raises(VideoError, match=f"{name} {cause}"):
        read(tmp_path / name)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "absent.mp4", tmp_path):
        with pytest.raises(VideoError, match="cannot be read"):
            read(path)


def test_a_picture_past_the_limit_is_refused_from_its_header():
    with pytest.raises(VideoError, match="9000x9000, past the limit"):
        read(io.BytesIO(b"YUV4MPEG2 W9000 H9000 F25:1 Ip A1:1 C420jpeg\nFRAME\n"))


@pytest.mark.parametrize("name", ["a.mp4", "a.m3u8"])
def test_a_playlist_opens_nothing(clean, tmp_path, name):
    (tmp_path / "real.mp4").write_bytes(clean.read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{address}\n#EXT-X-ENDLIST\n"
        for text in (hls, "ffconcat version 1.0\nfile real.mp4\n"):
            (tmp_path / name).write_text(text)
            with pytest.raises(VideoError, match="is a playlist"):
                read(tmp_path / name)
        with pytest.raises(VideoError, match="cannot be read"):
            read(address)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_an_edit_list_of_two_entries(film, save, tmp_path):
    path = save(tmp_path / "a.mp4", film, options={"x264-params": "keyint=20:scenecut=0:bframes=0"})
    data = bytearray(path.read_bytes())
    # The index is last in the file, so it can grow. Each entry is milliseconds long, from a media time.
    entries = struct.pack(">IIIiIIiI", 0, 2, 800, 0, 1 << 16, 600, 12800 * 56 // 25, 1 << 16)
    at = data.rindex(b"elst") + 4
    data[at : at + 20] = entries
    for box in (b"elst", b"edts", b"trak", b"moov"):
        at = data.rindex(box) - 4
        data[at : at + 4] = (int.from_bytes(data[at : at + 4]) + 12).to_bytes(4)
    frames, damage = read(io.BytesIO(data))
    assert (len(frames), damage) == (35, "")
    assert distance(frames[20].rgb(), film[56]) < 6
    assert find_shots(io.BytesIO(data)) == pytest.approx(np.array([[0, 0.8], [0.8, 1.4]]))


@pytest.mark.parametrize("is_squeezed", [False, True])
@pytest.mark.parametrize("mode", ["left_right", "right_left", "top_bottom", "bottom_top", "in the stream"])
def test_one_eye_of_a_3d_film_is_read(film, save, tmp_path, mode, is_squeezed):
    def packed(left):
        eyes = [255 - left, left] if mode in ("right_left", "bottom_top") else [left, 255 - left]
        both = np.concatenate(eyes, axis=0 if "top" in mode else 1)
        return cv2.resize(both, (192, 108), interpolation=cv2.INTER_AREA) if is_squeezed else both

    def declare(_, stream):
        stream.metadata["stereo_mode"] = mode

    way = {"options": {"x264-params": "frame-packing=3"}} if mode == "in the stream" else {"prepare": declare}
    assert_clean(save(tmp_path / "a.mkv", list(map(packed, film)), **way), film, error=9)


BT2020 = np.array([[0.2627, 0.678, 0.0593], [-0.13963, -0.36037, 0.5], [0.5, -0.45979, -0.04021]])
YCGCO = np.array([[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]])


def ictcp(rgb):
    """As BT.2100 defines it, in linear light, with a power for its transfer curve."""
    lms = (rgb**2.4 @ np.array([[1688, 683, 99], [2146, 2951, 309], [262, 462, 3688]]) / 4096) ** (1 / 2.4)
    return lms @ np.array([[2048, 6610, 17933], [2048, -13613, -17390], [0, 7003, -543]]) / 4096


@pytest.mark.parametrize(
    ("tags", "convert", "error"),
    [
        ("colormatrix=bt2020c", lambda rgb: rgb @ BT2020.T, 4),
        ("colormatrix=chroma-derived-nc", lambda rgb: rgb @ BT2020.T, 4),
        ("colormatrix=bt2020nc:transfer=log100:colorprim=smpte428", lambda rgb: rgb @ BT2020.T, 4),
        ("colormatrix=YCgCo", lambda rgb: rgb @ YCGCO.T, 4),
        ("colormatrix=ICtCp", ictcp, 9),
    ],
)
@pytest.mark.parametrize("pixels", ["yuv420p", "yuv444p10le"])
def test_rare_colour_matrices(film, tmp_path, tags, convert, error, pixels):
    yuv = np.clip(convert(film[0] / 255) * [219, 224, 224] + [16, 128, 128], 0, 255).round().astype(np.uint8)
    picture = av.VideoFrame.from_ndarray(yuv.transpose(2, 0, 1).copy(), "yuv444p").reformat(format=pixels)
    with av.open(tmp_path / "a.h264", "w") as container:
        options = {"x264-params": tags, "qp": "5"}
        stream = container.add_stream("libx264", 25, options, width=192, height=108, pix_fmt=pixels)
        container.mux(stream.encode(picture) + stream.encode())
    (frame,), _ = read(tmp_path / "a.h264")
    assert distance(frame.rgb(), film[0]) < error
    assert distance(frame.rgb(96), cv2.resize(film[0], (96, 54), interpolation=cv2.INTER_AREA)) < error + 3
    assert distance(frame.crop(np.eye(2, 3), (192, 108)), film[0]) < error


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.h264", "joined.ts"])
def test_reading_from_a_time_gives_the_frames_of_a_whole_read(film, save, tmp_path, name):
    path = save(tmp_path / name, film, options={"x264-params": "keyint=20:scenecut=0"})
    if name == "joined.ts":
        path.write_bytes(path.read_bytes() * 2)
    every, _ = read(path)
    for start in (0.01, 0.79, 0.81, 2.5, every[-1].time + 0.01, 100):
        with open_video(path, exact=True, start=start) as video:
            frames = [(frame.time, frame.luma.tobytes()) for frame in video]
        assert frames == [(frame.time, frame.luma.tobytes()) for frame in every if frame.end > start]
        assert video.damage == ""
