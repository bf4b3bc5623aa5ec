"""Recognise cuts, dissolves, fades and flashes (after Arandjelović and Cipolla 2006, section 2.1).

A cut is a peak in the change between frames that stands clear of the motion around it. A dissolve has a frame
that is a mix of two unrelated ones. A fade ends in a blank frame. A flash is a jump that is soon undone.
"""

from bisect import bisect_left
from collections import deque
from math import inf
from operator import attrgetter

from facemil.video.frame import Frame
from facemil.video.thumbs import Thumb, blend, change, change_ratio, drift, mismatch

CUT_FLOOR, CUT_SLOPE = 0.3, 0.8  # a cut changes more than the floor plus the slope times the motion nearby
FLASH_LUMA = 16
FAINT = 6  # a contrast at which a fading picture may lose all its edges at once
DISSOLVE_ERROR = 0.3
UNRELATED = 0.5

# Seconds.
NEARBY = 0.35
LONGEST_FLASH = 0.26
LONGEST_FADE = 3.0
DISSOLVE_SPANS = 0.15, 0.3, 0.6, 1.2, 2.0
SEARCH_EVERY = 0.06  # for a dissolve
SHORTEST_SHOT = 0.13
SHORTEST_BLANK, SHORTEST_FADED_BLANK = 0.3, 1.0  # a shorter blank is part of a transition, not a shot

_TIME = attrgetter("time")


class Judge:
    """Decides on each frame once those near it are known. A dissolve or a fade is marked in hindsight."""

    def __init__(self) -> None:
        self.future: deque[Thumb] = deque()  # not yet decided
        self.settled = -inf  # verdicts up to this time have been given out
        self._past: list[Thumb] = []  # without flashes
        self._busy_until = -inf  # the end of the latest transition
        self._searched = -inf
        self._faded = True  # whether that was a fade, as a video's start may be

    def add(self, frame: Frame) -> Thumb:
        thumb = Thumb(frame, self.future[-1] if self.future else None)
        self.future.append(thumb)
        while len(self.future) > 2 and thumb.time - self.future[0].time > NEARBY:
            self.decide()
        return thumb

    def decide(self) -> None:
        """Decide on the earliest frame of `future`."""
        thumb, past = self.future.popleft(), self._past
        if not past:
            past.append(thumb)
            self._busy_until = thumb.time
            return
        previous = past[-1]
        sudden = thumb.step > CUT_FLOOR and thumb.step > CUT_FLOOR + CUT_SLOPE * self._motion(thumb)
        if self._skip_flash(previous, thumb, sudden):
            return
        past.append(thumb)
        del past[: self._index(previous.time - DISSOLVE_SPANS[-1])]
        if previous.blank:
            self._after_blank(previous, thumb, sudden)
        elif thumb.blank:
            self._enter_blank(thumb)
        elif self._faded and previous.blended and _is_dimmer(previous, thumb):
            thumb.blended, self._busy_until = True, thumb.time
        elif sudden and not self._is_fading_away():
            dissolving = self._find_dissolve(thumb, DISSOLVE_SPANS[:2])  # a very short one has sudden steps
            if not dissolving and thumb.time - self._busy_until >= SHORTEST_SHOT:
                thumb.starts, self._busy_until, self._faded = True, thumb.time, False
        elif thumb.time - self._searched >= SEARCH_EVERY:
            self._find_dissolve(thumb, DISSOLVE_SPANS)

    def _index(self, time: float) -> int:
        return bisect_left(self._past, time, key=_TIME)

    def _is_fading_away(self) -> bool:
        latest = self._past[-3:]
        return len(latest) == 3 and latest[1].contrast < FAINT and all(map(_is_dimmer, latest[1:], latest))

    def _motion(self, thumb: Thumb) -> float:
        """The usual change on either side: the second largest, as the largest may be another cut."""
        before = self._past[min(self._index(thumb.time - NEARBY), len(self._past) - 2) :]
        sides = [sorted(other.step for other in side) for side in (before, self.future)]
        return sum(steps[-2] for steps in sides if len(steps) > 1) / 2

    def _skip_flash(self, previous: Thumb, thumb: Thumb, sudden: bool) -> bool:
        """If the picture jumps and soon comes back, mark the frames between and carry on without them."""
        jump = abs(thumb.level - previous.level)
        if previous.blank or not (sudden or jump > FLASH_LUMA):
            return False
        for count, after in enumerate(self.future):
            if after.time - thumb.time > LONGEST_FLASH:
                break
            if after.blank or abs(after.level - previous.level) > max(jump, FLASH_LUMA) / 2:
                continue
            if (step := change(previous, after)) < (0.6 * thumb.step if sudden else CUT_FLOOR):
                for flash in (thumb, *(self.future.popleft() for _ in range(count))):
                    flash.blended = True
                after.step = min(step, CUT_FLOOR)
                return True
        return False

    def _enter_blank(self, blank: Thumb) -> None:
        past, first = self._past, len(self._past) - 1
        while first > 1 and not past[first - 1].starts and _is_dimmer(past[first - 1], past[first - 2]):
            first -= 1
            past[first].blended = True
        # A fade may already have been taken for a dissolve.
        begun = past[first].time if past[first - 1].blended else blank.time
        blank.starts = begun - self._busy_until >= SHORTEST_SHOT
        self._busy_until, self._faded = blank.time, past[-2].blended

    def _after_blank(self, previous: Thumb, thumb: Thumb, sudden: bool) -> None:
        if thumb.blank and not sudden and thumb.black == previous.black:
            return
        thumb.blended = not thumb.blank and bool(self.future) and _is_dimmer(thumb, self.future[0])
        gradual = thumb.blended or not sudden
        shortest = SHORTEST_FADED_BLANK if self._faded and gradual else SHORTEST_BLANK
        thumb.starts = thumb.time - self._busy_until >= shortest
        self._busy_until, self._faded = thumb.time, gradual

    def _find_dissolve(self, last: Thumb, spans: tuple[float, ...]) -> bool:
        """Mark a dissolve that has reached `last`, if there is one."""
        past, self._searched = self._past, last.time
        for span in spans if len(past) > 2 else ():
            index = min(self._index(last.time - span), len(past) - 3)
            first, middle = past[index], past[(index + len(past) - 1) // 2]
            share, error = blend(first, middle, last)
            mixed = error < DISSOLVE_ERROR and 0.3 < share < 0.7 and not (first.blank or middle.blank)
            if mixed and _are_unrelated(first, last):
                self._mark_dissolve(past[index:])
                return True
        return False

    def _mark_dissolve(self, window: list[Thumb]) -> None:
        """A long dissolve is seen through many windows, of which only the first gives a boundary."""
        shares = [(thumb, blend(window[0], thumb, window[-1])[0]) for thumb in window]
        inside = [thumb for thumb, share in shares if 0.1 < share < 0.9]
        for thumb in inside:
            thumb.blended = True
        if inside[0].time - self._busy_until >= SHORTEST_SHOT:
            next(thumb for thumb, share in shares if share >= 0.5 and thumb.time > self.settled).starts = True
        self._busy_until, self._faded = max(self._busy_until, inside[-1].time), False


def _are_unrelated(first: Thumb, last: Thumb) -> bool:
    return (
        drift(first, last) > UNRELATED
        and change_ratio(first, last) > CUT_FLOOR
        and mismatch(first, last) > UNRELATED
    )


def _is_dimmer(thumb: Thumb, other: Thumb) -> bool:
    """Whether contrast differs as fast as it does in the slowest fade."""
    return thumb.contrast < other.contrast * (1 - abs(thumb.time - other.time) / LONGEST_FADE)
