"""Results built by hand, so that the outputs can be tested without the pipeline."""

from pathlib import Path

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


def make_result(faces, *, lines=None, cuts=(0, 10, 20), rate=(25, 1), video=None, **fields):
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
    cast = Cast(labels, names, np.where(labels < 0, 0, 0.9).astype(np.float32))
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
