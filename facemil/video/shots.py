"""Split a video into shots, in one pass that holds back only the last few frames."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise, takewhile

import numpy as np
from numpy.typing import NDArray

from facemil.video.container import name_of
from facemil.video.decode import VideoSource, open_video
from facemil.video.frame import Frame
from facemil.video.thumbs import Thumb, change_ratio
from facemil.video.transitions import Judge

HOLD = 1.6  # seconds for which a frame waits for its verdict
HOLD_PIXELS = 32 * 1920 * 1080  # the most that may wait

Mark = tuple[Frame, int, bool]
log = logging.getLogger(__name__)


def shot_times(frames: Iterable[Frame]) -> NDArray:
    """(shots, 2): each shot's start and exclusive end."""
    starts: list[float] = []
    for frame, shot, _ in mark_shots(frames):
        if shot == len(starts):
            starts.append(frame.time)
    return np.column_stack([starts, [*starts[1:], frame.time + frame.duration]])


def find_shots(source: VideoSource) -> NDArray:
    """(shots, 2): each shot's start and exclusive end, for a path, a file or (seconds, RGB array) pairs."""
    with open_video(source) as video:
        shots = shot_times(video)
        if video.damage:
            log.warning("%s: %s", name_of(source), video.damage)
    return shots


def change_ratios(source: VideoSource, until: float = np.inf) -> tuple[NDArray, NDArray]:
    """The time of every frame but the first, and its edge change ratio from the frame before."""
    with open_video(source, exact=True) as video:
        thumbs = (Thumb(frame, None) for frame in takewhile(lambda frame: frame.time < until, video))
        rows = np.array([(after.time, change_ratio(before, after)) for before, after in pairwise(thumbs)])
    times, ratios = rows.reshape(-1, 2).T
    return times, ratios


def mark_shots(frames: Iterable[Frame]) -> Iterator[Mark]:
    """Each frame with its shot's number from 0, and whether it lies inside a dissolve, a fade or a flash."""
    judge, shot = Judge(), 0
    held: deque[tuple[Frame, Thumb]] = deque()

    def release() -> Mark:
        nonlocal shot
        frame, thumb = held.popleft()
        judge.settled = thumb.time
        shot += thumb.starts
        return frame, shot, thumb.blended

    for frame in frames:
        held.append((frame, judge.add(frame)))
        most = HOLD_PIXELS // (frame.width * frame.height)
        while len(held) > len(judge.future) and (frame.time - held[0][0].time > HOLD or len(held) > most):
            yield release()
    while judge.future:
        judge.decide()
    while held:
        yield release()
