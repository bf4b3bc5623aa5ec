"""Results and videos built by hand, so that the outputs can be tested without the pipeline."""

from pathlib import Path

import av
import cv2
import numpy as np

from facemil.cast.result import Cast
from facemil.dialogue import Dialogue
from facemil.export import write_outputs
from facemil.result import Episode, Result
from facemil.tracks import Footage, Tracks

PORTRAIT = cv2.imencode(".jpg", np.full((16, 16, 3), 120, np.uint8))[1].ravel()
BOX = (100.0, 120.0, 60.0, 80.0)


def build_footage(id, start, end, cuts, rate):
    count = len(start)
    tracks = Tracks.from_arrays(
        np.ones((count, 2)),
        np.arange(count + 1),
        start=start,
        end=end,
        episode=id,
        shot=np.searchsorted(cuts, start, "right") - 1,
        face_offsets=2 * np.arange(count + 1),
        times=np.column_stack([start, end]).ravel(),
        boxes=np.tile(BOX, (2 * count, 1)),
    )
    portraits = np.tile(PORTRAIT, count), len(PORTRAIT) * np.arange(count + 1)
    return Footage(tracks, np.column_stack([cuts[:-1], cuts[1:]]).astype(float), *portraits, 640, 360, rate)


def make_result(
    faces, *, lines=None, cuts=(0, 10, 20), rate=(25, 1), video=None, speakers=None, candidates=(), **fields
):
    """`faces` maps an episode to its tracks, each (start, end, person, name), or to why it failed.

    `lines` maps an episode to its lines, each (start, end, speaker, text).
    """
    episodes, rows = [], []
    for id, tracks in faces.items():
        if isinstance(tracks, str):
            episodes.append(Episode(id, video, "failed", tracks, None, None))
            continue
        dialogue = None
        if lines and id in lines:
            start, end, speaker, text = zip(*lines[id], strict=True)
            dialogue = Dialogue.from_arrays(start, end, speaker, text=text)
        footage = build_footage(id, [row[0] for row in tracks], [row[1] for row in tracks], cuts, rate)
        episodes.append(Episode(id, video, "ok", "", footage, dialogue))
        rows += tracks
    parts = [episode.footage.tracks for episode in episodes if episode.footage]
    tracks = Tracks.concatenate(parts or [build_footage("none", [], [], cuts, rate).tracks])
    labels, names = np.array([row[2] for row in rows], np.int64), np.array([row[3] for row in rows], object)
    cast = Cast(labels, names, np.where(labels < 0, 0, 0.9).astype(np.float32), speakers or {}, candidates)
    return Result(tuple(episodes), tracks, cast, fields.pop("notes", ()), Path("out"), **fields)


def outputs(result):
    files = {}
    write_outputs(result, files.__setitem__)
    return files


# Text that a spreadsheet, a page, a template or WebVTT could take for something else.
ODD_TEXT = '=1+1, "Zoë" </script><img src=x> $style &amp; --> 東京'


def make_season():
    """Three people, a failed episode, one with no names and one with no faces."""
    faces = {
        "s1/e01": [
            (0, 6, 7, "Ann"),
            (4, 9, 7, "Ann"),
            (1, 3, 2, ODD_TEXT),
            (10, 12, 7, "Ann"),
            (11, 15, -1, ""),
        ],
        "e02": "e02.mp4 is empty",
        "e03": [(2, 5, 4, ""), (12, 13, 7, "")],
        "e04": [],
    }
    lines = [
        (0, 2, "Ann", "Hello."),
        (2, 3, ODD_TEXT, f"{ODD_TEXT}\n\nmore"),
        (5, 5, "", "- Who?"),
        (7, 8, "ANN", "Me."),
    ]
    return make_result(faces, lines={"s1/e01": lines}, rate=(24000, 1001))


def write_counting_video(path, picture="libx264", sound="aac", rate=25, time_code=None):
    """100 frames, each of which shows its number in seven bars. A tone sounds from 2 s to 3 s."""
    with av.open(path, "w") as container:
        if time_code:
            container.metadata["timecode"] = time_code
        video = container.add_stream(picture, rate, {"g": "20", "bf": "2"}, width=128, height=64)
        audio = sound and container.add_stream(sound, 48000, layout="mono")
        for number in range(100):
            bars = np.repeat(255 * (number >> np.arange(8) & 1), 16).astype(np.uint8)
            frame = av.VideoFrame.from_ndarray(np.tile(bars[:, None], (64, 1, 3)), "rgb24")
            container.mux(video.encode(frame))
            if audio:
                tone = 15000 * np.sin(np.arange(1920) * 2 * np.pi / 96) * (50 <= number < 75)
                block = av.AudioFrame.from_ndarray(tone.astype(np.int16)[None], "s16", "mono")
                block.sample_rate, block.pts = 48000, 1920 * number
                container.mux(audio.encode(block))
        container.mux([*video.encode(), *(audio.encode() if audio else [])])
    return path


def frame_number(picture):
    """The number that a frame of `write_counting_video` shows, at any size."""
    bars = picture.reshape(len(picture), 8, -1).mean(axis=(0, 2))
    return int((bars > 128) @ 2 ** np.arange(8))
