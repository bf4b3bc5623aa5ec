import io
from fractions import Fraction

import av
import numpy as np
import pytest

from facemil import read_dialogue
from facemil.errors import DialogueError
from facemil.video.text_track import embedded_cues

SPEAKERS = ["Marta", "Osvald"] * 5
TEXTS = [f"We have counted {number} boats." for number in range(10)]
SUBRIP = "1\n00:00:01,000 --> 00:00:02,000\nx\n\n"
TEMPLATES = {
    "srt": SUBRIP.encode(),
    "webvtt": b"WEBVTT\n\n00:01.000 --> 00:02.000\nx\n",
    "ass": b"[Script Info]\nScriptType: v4.00+\n\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,,,0,0,0,,x\n",
    "sup": b"PG" + bytes(8) + b"\x80\0\0",
}


def film(path, tracks, start=0):
    """A Matroska file with a subtitle track for each (format, language, packets), a packet every 3 s."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg4", 1, width=16, height=16)
        streams = []
        for kind, language, _ in tracks:
            path.with_suffix(".template").write_bytes(TEMPLATES[kind])
            with av.open(str(path.with_suffix(".template")), format=kind) as template:
                streams.append(container.add_stream_from_template(template.streams[0]))
            streams[-1].metadata["language"] = language
        frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
        frame.pts = start
        container.mux([*video.encode(frame), *video.encode()])
        for stream, (*_, texts) in zip(streams, tracks, strict=True):
            for number, text in enumerate(texts):
                packet = av.Packet(text.encode())
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, 1000), 2500
                packet.pts = packet.dts = 1000 * (start + 1 + 3 * number)
                container.mux(packet)
    return path


@pytest.mark.parametrize(
    ("kind", "cue"),
    [("srt", "<i>{}: {}</i>"), ("webvtt", "<v {}>{}"), ("ass", "0,0,Default,{},0,0,0,,{{\\i1}}{}")],
)
def test_a_text_track_gives_lines_in_the_videos_time(kind, cue, tmp_path):
    path = film(tmp_path / "e.mkv", [(kind, "eng", list(map(cue.format, SPEAKERS, TEXTS)))], start=7)
    lines = read_dialogue(embedded_cues(path))
    assert (list(lines.speaker), list(lines.text)) == (SPEAKERS, TEXTS)
    np.testing.assert_allclose([lines.start[:2], lines.end[:2]], [[1, 4], [3.5, 6.5]])
    assert "track 1 of 1 (eng, 10 cues)" in lines.note


def test_tracks_are_chosen_by_language_then_length(tmp_path):
    counts = [("ger", 12), ("eng", 1), ("eng", 9), ("eng", 8), ("spa", 2)]
    path = film(tmp_path / "e.mkv", [("srt", language, ["Hi"] * count) for language, count in counts])
    assert [len(embedded_cues(path, code)) for code in (None, "de", "deu", "es-MX")] == [9, 12, 12, 2]
    with pytest.raises(DialogueError, match="only in: eng, ger, spa"):
        embedded_cues(path, "fr")


def test_no_track_and_a_picture_track(tmp_path):
    assert embedded_cues(film(tmp_path / "a.mkv", [])) is None
    with pytest.raises(DialogueError, match="OCR"):
        embedded_cues(film(tmp_path / "b.mkv", [("sup", "eng", ["x"])]))


def caption_pairs(seconds_and_texts, rate=25):
    """CEA-608 pop-on captions: the two bytes for each frame. A text is loaded, then shown at its time."""
    pairs = {}
    for start, end, text in seconds_and_texts:
        letters = bytes(code | (code.bit_count() + 1) % 2 << 7 for code in text.ljust(20).encode())
        load = [b"\x94\x20", b"\x94\xae", b"\x94\x70", *(letters[at : at + 2] for at in range(0, 20, 2))]
        pairs |= dict(enumerate([*load, b"\x94\x2f"], round(start * rate) - len(load)))
        if end:
            pairs[round(end * rate)] = b"\x94\x2c"
    return pairs


CAPTIONS = [(1, 2, "MARTA: Who rang?"), (3, 4, "OSVALD: I did."), (5, None, "MARTA: Why?")]


def assert_captions(cues):
    assert list(cues.text) == [text for *_, text in CAPTIONS]
    np.testing.assert_allclose([cues.start, cues.end], [[1, 3, 5], [2, 4, 6]], atol=0.041)


def with_user_data(path, codec, wrap):
    """Six seconds with B-frames. `wrap(content, pair)` adds a frame's two bytes to its packet."""
    pairs = caption_pairs(CAPTIONS)
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 25, width=32, height=32, max_b_frames=2)
        packets = []
        for number in range(150):
            picture = av.VideoFrame.from_ndarray(np.full((32, 32, 3), number, np.uint8))
            picture.pts = number
            packets += stream.encode(picture)
        for old in packets + stream.encode():
            new = av.Packet(wrap(bytes(old), pairs.get(old.pts, b"\x80\x80")))
            new.stream, new.time_base, new.is_keyframe = stream, old.time_base, old.is_keyframe
            new.pts, new.dts, new.duration = old.pts, old.dts, 1
            container.mux(new)
    return path


@pytest.mark.parametrize(("name", "field"), [("a.mp4", b"\xfc"), ("a.ts", b"\xfc"), ("a.mkv", b"\xfd")])
def test_closed_captions_in_h264(tmp_path, name, field):
    def wrap(content, pair):
        message = b"\xb5\x00\x31GA94\x03\x42\xff" + field + pair + b"\xfa\x00\x00\xff"
        return b"\0\0\0\1\x06\x04" + bytes([len(message)]) + message + b"\x80" + content

    cues = embedded_cues(with_user_data(tmp_path / name, "libx264", wrap))
    assert_captions(cues)
    assert "closed captions" in cues.note


def test_closed_captions_of_a_dvd(tmp_path):
    def wrap(content, pair):
        first_slice = content.index(b"\0\0\1\1")
        user_data = b"\0\0\1\xb2CC\x01\xf8\x82\xff" + pair + b"\xfe\x80\x80"
        return content[:first_slice] + user_data + content[first_slice:]

    assert_captions(embedded_cues(with_user_data(tmp_path / "a.vob", "mpeg2video", wrap)))


def with_track(path, template, samples, tag=None):
    """A film with one more track, of the template's kind. `samples` are (start, end, bytes)."""
    with av.open(path, "w") as container, template:
        video = container.add_stream("mpeg4", 1, width=16, height=16)
        track = container.add_stream_from_template(template.streams[0], opaque=True)
        container.mux(
            [*video.encode(av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))), *video.encode()]
        )
        for start, end, content in samples:
            packet = av.Packet(content)
            packet.stream, packet.time_base = track, Fraction(1, 1000)
            packet.pts = packet.dts = round(1000 * start)
            packet.duration = round(1000 * (end - start))
            container.mux(packet)
    if tag:
        path.write_bytes(path.read_bytes().replace(*tag))
    return path


def test_a_caption_track(tmp_path):
    template = av.open(io.BytesIO(b"Scenarist_SCC V1.0\n\n00:00:01:00\t9420 9420\n\n"), format="scc")
    pairs = caption_pairs(CAPTIONS)
    samples = [(n / 25, (n + 1) / 25, b"\xfc" + pairs.get(n, b"\x80\x80")) for n in range(150)]
    assert_captions(embedded_cues(with_track(tmp_path / "a.mov", template, samples)))


def box(kind, content):
    return (len(content) + 8).to_bytes(4) + kind + content


def ttml(*cues):
    paragraphs = "".join(f'<p begin="{start}s" end="{end}s">{text}</p>' for start, end, text in cues)
    return f'<tt xmlns="http://www.w3.org/ns/ttml"><body><div>{paragraphs}</div></body></tt>'.encode()


HELLO, BYE = (box(b"vttc", box(b"payl", text)) for text in (b"Hello.", b"Bye."))


@pytest.mark.parametrize(
    ("tag", "samples"),
    [
        (b"stpp", [(0, 10, ttml((1, 2, "Hello."), (9, 11, "Bye."))), (10, 20, ttml((9, 11, "Bye.")))]),
        (b"dfxp", [(0, 10, ttml((1, 2, "Hello."), (9, 10, "Bye."))), (10, 20, ttml((0, 1, "Bye.")))]),
        (
            b"wvtt",
            [
                (0, 1, box(b"vtte", b"")),
                (1, 2, HELLO),
                (2, 9, box(b"vtte", b"")),
                (9, 10, BYE),
                (10, 11, BYE),
            ],
        ),
    ],
)
def test_text_tracks_that_ffmpeg_cannot_decode(tmp_path, tag, samples):
    with av.open(tmp_path / "template.mp4", "w") as container:
        track = container.add_stream("mov_text")
        track.codec_context.subtitle_header = TEMPLATES["ass"]
        track.time_base = Fraction(1, 1000)
        packet = av.Packet(b"\0\1x")
        packet.stream, packet.pts, packet.dts, packet.duration = track, 0, 0, 1
        container.mux(packet)
    path = with_track(tmp_path / "a.mp4", av.open(tmp_path / "template.mp4"), samples, (b"tx3g", tag))
    cues = embedded_cues(path)
    assert list(zip(cues.start, cues.end, cues.text, strict=True)) == [(1, 2, "Hello."), (9, 11, "Bye.")]
