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
