"""Split a video into shots at cuts, fades and dissolves (Arandjelović and Cipolla 2006, section 2.1).

A cut is a peak in the change between frames that stands clear of the motion around it. A dissolve is a frame
that is a mix of two unrelated ones. A fade ends in a blank frame. All times here are seconds.
"""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from facemil.video.container import name_of
from facemil.video.decode import Source, Video, open_video
from facemil.video.frame import Frame
from facemil.video.thumbs import Thumb, blend, change, change_ratio, mismatch

CUT_FLOOR, CUT_SLOPE = 0.3, 0.8  # a cut changes more than the floor plus the slope times the motion nearby
NEARBY = 0.35
LONGEST_FLASH = 0.26
FLASH_LEVELS = 16
SHORTEST_SHOT = 0.13
SHORTEST_BLANK, SHORTEST_FADED_BLANK = 0.3, 1.0  # a shorter blank is part of a transition, not a shot
DISSOLVE_SPANS = 0.15, 0.3, 0.6, 1.2, 2.0
DISSOLVE_ERROR, DISSOLVE_MISMATCH = 0.3, 0.5
HOLD, HOLD_PIXELS = (
    1.6,
    48 * 1920 * 1080,
)  # how long a frame waits for its verdict, and the most that may wait

Mark = tuple[Frame, int, bool]
log = logging.getLogger(__name__)
_time = attrgetter("time")


def mark_shots(frames: Iterable[Frame]) -> Iterator[Mark]:
    """Each frame with its shot's number from 0, and whether it lies inside a dissolve, a fade or a flash."""
    return frames.through(_marks) if isinstance(frames, Video) else _marks(frames)


def shot_times(frames: Iterable[Frame]) -> NDArray:
    """(shots, 2): each shot's start and exclusive end."""
    starts: list[float] = []
    for frame, shot, _ in mark_shots(frames):
        if shot == len(starts):
            starts.append(frame.time)
    return np.column_stack([starts, [*starts[1:], frame.time + frame.duration]])


def find_shots(source: Source) -> NDArray:
    """(shots, 2): each shot's start and exclusive end, for a path, a file or (seconds, RGB array) pairs."""
    with open_video(source) as video:
        shots = shot_times(video)
        if video.damage:
            log.warning("%s: %s", name_of(source), video.damage)
    return shots


def change_ratios(source: Source) -> tuple[NDArray, NDArray]:
    """The time of every frame but the first, and its edge change ratio from the frame before."""
    with open_video(source, exact=True) as video:
        thumbs = (Thumb(frame, None) for frame in video)
        rows = np.array([(after.time, change_ratio(before, after)) for before, after in pairwise(thumbs)])
    times, ratios = rows.reshape(-1, 2).T
    return times, ratios


def _marks(frames: Iterable[Frame]) -> Iterator[Mark]:
    judge, shot = _Judge(), 0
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


class _Judge:
    """Decides on each frame once those near it are known. A dissolve or a fade is marked in hindsight."""

    def __init__(self) -> None:
        self.future: deque[Thumb] = deque()  # not yet decided
        self.settled = -np.inf  # verdicts up to this time have been given out
        self._past: list[Thumb] = []  # without flashes
        self._latest: Thumb | None = None
        self._shot_start = -np.inf
        self._faded = False  # whether this shot began gradually

    def add(self, frame: Frame) -> Thumb:
        self._latest = thumb = Thumb(frame, self._latest)
        self.future.append(thumb)
        while len(self.future) > 2 and thumb.time - self.future[0].time > NEARBY:
            self.decide()
        return thumb

    def decide(self) -> None:
        thumb, past = self.future.popleft(), self._past
        if not past:
            past.append(thumb)
            self._shot_start, self._faded = thumb.time, thumb.blank
            return
        previous = past[-1]
        threshold = CUT_FLOOR + CUT_SLOPE * self._motion(thumb) if thumb.step > CUT_FLOOR else CUT_FLOOR
        if self._skip_flash(previous, thumb, threshold):
            return
        past.append(thumb)
        del past[: bisect_left(past, previous.time - DISSOLVE_SPANS[-1], key=_time)]
        sudden = thumb.step > threshold
        if previous.blank:
            self._after_blank(previous, thumb, sudden)
        elif thumb.blank:
            self._start(thumb, gradual=self._mark_fade_out())
        elif previous.blended and self._faded and _is_dimmer(previous, thumb):
            thumb.blended = True
        elif sudden:
            self._start(thumb, gradual=False)
        else:
            self._find_dissolve(thumb)

    def _motion(self, thumb: Thumb) -> float:
        """The usual change on either side: the second largest, as the largest may be another cut."""
        before = self._past[
            min(bisect_left(self._past, thumb.time - NEARBY, key=_time), len(self._past) - 2) :
        ]
        sides = [sorted(other.step for other in side) for side in (before, self.future)]
        return sum(steps[-2] for steps in sides if len(steps) > 1) / 2

    def _skip_flash(self, previous: Thumb, thumb: Thumb, threshold: float) -> bool:
        """If the picture jumps and soon comes back, mark the frames between and carry on without them."""
        jump, sudden = abs(thumb.level - previous.level), thumb.step > threshold
        if previous.blank or not (sudden or jump > FLASH_LEVELS):
            return False
        for count, after in enumerate(self.future):
            if after.time - thumb.time > LONGEST_FLASH:
                break
            if after.blank or abs(after.level - previous.level) > max(jump, FLASH_LEVELS) / 2:
                continue
            if (step := change(previous, after)) < max(0.6 * thumb.step, CUT_FLOOR if not sudden else 0):
                for flash in (thumb, *(self.future.popleft() for _ in range(count))):
                    flash.blended = True
                after.step = min(step, CUT_FLOOR)
                return True
        return False

    def _after_blank(self, previous: Thumb, thumb: Thumb, sudden: bool) -> None:
        shortest = SHORTEST_FADED_BLANK if self._faded and not sudden else SHORTEST_BLANK
        fading_in = not thumb.blank and bool(self.future) and _is_dimmer(thumb, self.future[0])
        if sudden or not thumb.blank or thumb.black != previous.black:
            if thumb.time - self._shot_start >= (
                SHORTEST_FADED_BLANK if self._faded and fading_in else shortest
            ):
                self._start(thumb, gradual=not sudden)
            self._faded |= fading_in
        thumb.blended = fading_in

    def _mark_fade_out(self) -> bool:
        """Mark the frames that dim towards the latest, a blank one, and say whether there are any."""
        index = len(self._past) - 2
        while (
            index > 0
            and not self._past[index].starts
            and _is_dimmer(self._past[index], self._past[index - 1])
        ):
            self._past[index].blended = True
            index -= 1
        return self._past[-2].blended

    def _find_dissolve(self, last: Thumb) -> None:
        past = self._past
        for span in DISSOLVE_SPANS:
            index = min(bisect_left(past, last.time - span, key=_time), len(past) - 3)
            if index < 0:
                return
            first, middle = past[index], past[(index + len(past) - 1) // 2]
            share, error = blend(first, middle, last)
            mixed = error < DISSOLVE_ERROR and 0.3 < share < 0.7 and not (first.blank or middle.blank)
            if mixed and change_ratio(first, last) > CUT_FLOOR and mismatch(first, last) > DISSOLVE_MISMATCH:
                self._mark_dissolve(past[index:])
                return

    def _mark_dissolve(self, window: list[Thumb]) -> None:
        shares = [blend(window[0], thumb, window[-1])[0] for thumb in window]
        for thumb, share in zip(window, shares, strict=True):
            thumb.blended |= 0.1 < share < 0.9
        if self._shot_start <= window[0].time:
            unsettled = [pair for pair in zip(window, shares, strict=True) if pair[0].time > self.settled]
            self._start(next(thumb for thumb, share in unsettled if share >= 0.5), gradual=True)

    def _start(self, thumb: Thumb, gradual: bool) -> None:
        """Start a shot, unless one has just started or this transition already has its boundary."""
        between = [other for other in self._past if self._shot_start <= other.time < thumb.time]
        if thumb.time - self._shot_start >= SHORTEST_SHOT and not (
            between and all(o.blended for o in between)
        ):
            thumb.starts = True
            self._shot_start, self._faded = thumb.time, gradual


def _is_dimmer(thumb: Thumb, other: Thumb) -> bool:
    """Whether contrast differs as fast as it does in a fade that takes three seconds."""
    return thumb.contrast < other.contrast * (1 - abs(thumb.time - other.time) / 3)
