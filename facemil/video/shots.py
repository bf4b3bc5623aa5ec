"""Cut a video into shots (after Arandjelović and Cipolla 2006, section 2.1).

Each frame is reduced to a `Thumbnail`, and `change` measures how much it differs from the one before.
`BoundaryDetector` then looks for four events:

- A cut is a peak in that change which stands clear of the motion around it.
- A dissolve has a frame that is a mix of two unrelated ones.
- A fade ends in a blank frame.
- A flash is a jump that is soon undone. It is no boundary.

`ShotMarker` does all this in one pass, and holds back only the last few frames. The loops over pixels
are in `_pixels.pyx`.
"""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from math import inf, sqrt
from numbers import Real
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from facemil.errors import InputError
from facemil.kernels import edge_change_ratio
from facemil.video import _pixels
from facemil.video.container import name_of
from facemil.video.decode import VideoSource, open_video
from facemil.video.frame import Frame

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ShotParams:
    """The shot detector's numbers. They were chosen by trial, and `benchmarks/test_shots.py` judges them.

    Brightness and contrast are in 8-bit luma levels. A change runs from 0 (none) to 1 (unrelated views).
    """

    # Thumbnails
    size: tuple[int, int] = (128, 72)  # pixels, whatever the frame's shape
    edge_strength: float = 2.5  # times the picture's own mean gradient, so that dark scenes have edges too
    edge_radius: int = 1  # pixels by which an edge may move and still be the same edge
    black_level: int = 24
    blank_contrast: float = 2  # a blank picture has less contrast than this,
    blank_edges: float = 0.005  # and a smaller share of edge pixels than this
    # It takes more to stop being blank or black than to start, so that a dark scene does not flicker.
    blank_hysteresis: float = 1.5  # a factor on the two limits above
    black_hysteresis: int = 4  # added to `black_level`

    # The change between two frames
    small_change: float = 0.15  # under this by a cheap measure, the costly measures are not taken
    full_colour_change: float = 64  # RGB levels between two blank pictures that count as a change of 1
    full_contrast_change: float = 8  # the same for contrast, if only one picture is blank

    # Cuts: the change exceeds cut_floor + cut_slope * (the usual change nearby)
    cut_floor: float = 0.3
    cut_slope: float = 0.8
    nearby_seconds: float = 0.35
    min_shot_seconds: float = 0.13

    # Flashes
    flash_brightness: float = 16  # a jump in brightness that may be a flash
    flash_recovery: float = 0.6  # of the jump's change: the picture is back if it differs by less
    max_flash_seconds: float = 0.26

    # Fades. A blank stretch that is shorter than its minimum is part of a transition, not a shot.
    faint_contrast: float = 6  # at which a fading picture may lose all its edges at once
    max_fade_seconds: float = 3.0
    min_blank_seconds: float = 0.3
    min_faded_blank_seconds: float = 1.0

    # Dissolves. A frame's weight is its share of the later view.
    dissolve_spans: tuple[float, ...] = (0.15, 0.3, 0.6, 1.2, 2.0)  # seconds: the lengths that are tried
    max_mix_error: float = 0.3  # as a share of the distance between the two views
    middle_weights: tuple[float, float] = (0.3, 0.7)  # of the frame halfway through a span
    blended_weights: tuple[float, float] = (0.1, 0.9)  # of the frames that count as inside
    min_unrelated: float = 0.5  # the difference and the mismatch of two unrelated views

    # Frames wait for their marks, since a dissolve or a fade is known only in hindsight.
    max_wait_seconds: float = 1.6
    max_waiting_pixels: int = 32 * 1920 * 1080


PARAMS = ShotParams()


class MarkedFrame(NamedTuple):
    """A frame and its place among the shots."""

    frame: Frame
    shot: int  # from 0
    is_blended: bool  # inside a dissolve, a fade or a flash, where no face is tracked


def find_shots(source: VideoSource) -> NDArray:
    """Find a video's shots. A damaged video gives the shots that could be read, and logs a warning.

    Args:
        source: A path, a binary file, or an iterable of (seconds, RGB uint8 array).

    Returns:
        (shots, 2) float64: each shot's start and exclusive end, in seconds.
    """
    with open_video(source) as video:
        shots = shot_times(video)
    if video.damage:
        log.warning("%s: %s", name_of(source), video.damage)
    return shots


def shot_times(frames: Iterable[Frame]) -> NDArray:
    """(shots, 2): the start and exclusive end of each shot in `frames`, of which there is at least one."""
    starts: list[float] = []
    for frame, shot, _ in ShotMarker(frames):
        if shot == len(starts):
            starts.append(frame.time)
    ends = [*starts[1:], frame.end]
    return np.column_stack([starts, ends])


def change_ratios(source: VideoSource, until: float = inf) -> tuple[NDArray, NDArray]:
    """The paper's own signal, for every frame but the first.

    Args:
        source: A path, a binary file, or an iterable of (seconds, RGB uint8 array).
        until: The time, in seconds, at which to stop.

    Returns:
        Two (frames - 1,) arrays: each frame's time, and its edge change ratio from the frame before.
    """
    if not isinstance(until, Real):
        raise InputError(f"until must be a number of seconds, not {until!r}")
    with open_video(source, exact=True) as video:
        frames = takewhile(lambda frame: frame.time < until, video)
        thumbnails = (Thumbnail(frame, None) for frame in frames)
        rows = [(after.time, change_ratio(before, after)) for before, after in pairwise(thumbnails)]
    times, ratios = np.reshape(rows, (-1, 2)).T
    return times, ratios


class ShotMarker:
    """Iterates over `frames`, giving each with its marks at most `max_wait_seconds` after it was read."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self._frames = frames
        self._detector = BoundaryDetector()
        self._waiting: deque[tuple[Frame, Thumbnail]] = deque()
        self._shot = 0

    def __iter__(self) -> Iterator[MarkedFrame]:
        waiting, detector = self._waiting, self._detector
        for frame in self._frames:
            waiting.append((frame, detector.add(frame)))
            max_waiting = PARAMS.max_waiting_pixels // (frame.width * frame.height)
            while len(waiting) > len(detector.undecided):
                oldest, _ = waiting[0]
                if frame.time - oldest.time <= PARAMS.max_wait_seconds and len(waiting) <= max_waiting:
                    break
                yield self._release()
        while detector.undecided:
            detector.decide()
        while waiting:
            yield self._release()

    def _release(self) -> MarkedFrame:
        frame, thumbnail = self._waiting.popleft()
        self._detector.released_until = thumbnail.time
        self._shot += thumbnail.starts_shot
        self._latest = frame, thumbnail
        return MarkedFrame(frame, self._shot, thumbnail.is_blended)

    def state(self) -> str:
        """A hash of all that bears on the latest frame that was given, and on every later one."""
        frames = [
            (frame.end, frame.combed_until, thumbnail.state())
            for frame, thumbnail in (self._latest, *self._waiting)
        ]
        return xxh3_128_hexdigest(repr((frames, self._detector.state())).encode())


class Thumbnail:
    """A frame, reduced to what shot detection needs. `BoundaryDetector` sets its two marks."""

    is_blank: bool  # of one colour
    is_black: bool

    def __init__(self, frame: Frame, previous: "Thumbnail | None") -> None:
        self.time = frame.time
        self._grey = frame.thumbnail(*PARAMS.size)
        self.half = _halved(self._grey)
        self.quarter = _halved(self.half)
        self.bars = _pixels.bars(self.half, PARAMS.black_level)  # black rows and columns on each side
        self.brightness, self.contrast = _pixels.moments(self.half)

        slack = PARAMS.blank_hysteresis if previous and previous.is_blank else 1
        is_flat = self.contrast < PARAMS.blank_contrast * slack
        self.is_blank = is_flat and bool(self.edges.mean() / 255 < PARAMS.blank_edges * slack)
        black_level = PARAMS.black_level + (PARAMS.black_hysteresis if previous and previous.is_black else 0)
        self.is_black = self.is_blank and self.brightness < black_level
        self.colour = frame.rgb(16).mean((0, 1)) if self.is_blank else None
        self.change = change(previous, self) if previous else 0.0

        self.starts_shot = False
        self.is_blended = False

    @cached_property
    def edges(self) -> NDArray:
        return _pixels.canny(self._grey, PARAMS.edge_strength)

    def state(self) -> tuple:
        marks = self.is_blank, self.is_black, self.starts_shot, self.is_blended
        return self.time, xxh3_128_hexdigest(self._grey.data), self.change, marks


def change(first: Thumbnail, second: Thumbnail) -> float:
    """From 0 to 1. Edges change at a cut but also in fast motion, which `_mismatch` discounts."""
    if first.colour is not None and second.colour is not None:
        return min(float(np.abs(first.colour - second.colour).max()) / PARAMS.full_colour_change, 1.0)
    if first.is_blank or second.is_blank:
        return min(abs(first.contrast - second.contrast) / PARAMS.full_contrast_change, 1.0)
    difference = _difference(first, second)
    if difference < PARAMS.small_change:
        return difference / 2  # about what the measures below come to
    ratio = change_ratio(first, second)
    if ratio < PARAMS.small_change:
        return ratio
    return sqrt(ratio * _mismatch(first, second))


def change_ratio(first: Thumbnail, second: Thumbnail) -> float:
    """The paper's edge change ratio (Eq. 1), from 0 to 1, inside any black bars that both have."""
    inside = _inside_bars(first, second, 2)
    return edge_change_ratio(first.edges[inside], second.edges[inside], PARAMS.edge_radius, n_threads=1)


def _difference(first: Thumbnail, second: Thumbnail) -> float:
    """The plain difference of the pixels, which costs next to nothing: about 1 for unrelated views."""
    inside = _inside_bars(first, second, 1)
    return _pixels.relative_difference(first.half[inside], second.half[inside])


def _mismatch(first: Thumbnail, second: Thumbnail) -> float:
    """What neither motion nor a change of light explains: 0 for the same view, about 1 for unrelated ones."""
    inside = _inside_bars(first, second, 1)
    forward = _pixels.mismatch(first.half[inside], second.half[inside])
    backward = _pixels.mismatch(second.half[inside], first.half[inside])
    return min((forward + backward) / 2, 1.0)


def _fit_mix(first: Thumbnail, middle: Thumbnail, last: Thumbnail) -> tuple[float, float]:
    """Fit `middle` as a mix of the others: the weight of `last`, and the error over their distance."""
    return _pixels.fit_mix(first.quarter, middle.quarter, last.quarter)


def _are_unrelated(first: Thumbnail, last: Thumbnail) -> bool:
    return (
        _difference(first, last) > PARAMS.min_unrelated
        and change_ratio(first, last) > PARAMS.cut_floor
        and _mismatch(first, last) > PARAMS.min_unrelated
    )


def _is_fainter(thumbnail: Thumbnail, other: Thumbnail) -> bool:
    """Whether `thumbnail` has less contrast than `other`, by at least the pace of the slowest fade."""
    least_loss = abs(thumbnail.time - other.time) / PARAMS.max_fade_seconds
    return thumbnail.contrast < other.contrast * (1 - least_loss)


def _halved(picture: NDArray) -> NDArray:
    half = np.empty((picture.shape[0] // 2, picture.shape[1] // 2), np.uint8)
    _pixels.halve(picture, half)
    return half


def _inside_bars(first: Thumbnail, second: Thumbnail, scale: int) -> tuple[slice, ...]:
    """The rows and columns inside the bars and their blurred edge, at `scale` times the size of `half`."""
    margins = (scale * (bar + 1) if bar else 0 for bar in map(min, first.bars, second.bars))
    return tuple(slice(margin, -margin or None) for margin in margins)


class BoundaryDetector:
    """Marks thumbnails. Each is decided once the next `nearby_seconds` are known."""

    def __init__(self) -> None:
        self.undecided: deque[Thumbnail] = deque()
        self.released_until = -inf  # the marks up to this time have been given out, and cannot change
        self._past: list[Thumbnail] = []  # the latest decided ones, without flashes
        self._transition_end = -inf  # of the latest transition
        self._was_gradual = True  # whether that was a fade or a dissolve, as a video's start may be

    def add(self, frame: Frame) -> Thumbnail:
        """Take the next frame, and return its thumbnail, whose marks are set later."""
        thumbnail = Thumbnail(frame, self.undecided[-1] if self.undecided else None)
        self.undecided.append(thumbnail)
        while len(self.undecided) > 2 and thumbnail.time - self.undecided[0].time > PARAMS.nearby_seconds:
            self.decide()
        return thumbnail

    def state(self) -> tuple:
        """All that later decisions depend on."""
        thumbnails = [[thumbnail.state() for thumbnail in side] for side in (self._past, self.undecided)]
        return thumbnails, self.released_until, self._transition_end, self._was_gradual

    def decide(self) -> None:
        """Decide on the earliest undecided thumbnail."""
        current = self.undecided.popleft()
        if not self._past:
            self._past.append(current)
            self._transition_end = current.time
            return
        previous = self._past[-1]
        is_sudden = self._is_sudden(current)
        if self._skip_flash(previous, current, is_sudden):
            return
        self._past.append(current)
        del self._past[: self._index_at(previous.time - PARAMS.dissolve_spans[-1])]

        if previous.is_blank:
            self._follow_blank(previous, current, is_sudden)
        elif current.is_blank:
            self._enter_blank(current)
        elif self._was_gradual and previous.is_blended and _is_fainter(previous, current):
            current.is_blended = True  # it is still fading in
            self._transition_end = current.time
        elif is_sudden and not self._is_fading_out():
            self._mark_cut(current)
        else:
            self._find_dissolve(PARAMS.dissolve_spans)

    def _index_at(self, time: float) -> int:
        return bisect_left(self._past, time, key=attrgetter("time"))

    def _is_sudden(self, current: Thumbnail) -> bool:
        """Whether the change at `current` stands clear of the usual change on both sides."""
        if current.change <= PARAMS.cut_floor:
            return False
        first_nearby = min(self._index_at(current.time - PARAMS.nearby_seconds), len(self._past) - 2)
        usual_change = 0.0
        for side in (self._past[first_nearby:], self.undecided):
            changes = sorted(thumbnail.change for thumbnail in side)
            if len(changes) > 1:
                usual_change += changes[-2] / 2  # the second largest, since the largest may be another cut
        return current.change > PARAMS.cut_floor + PARAMS.cut_slope * usual_change

    def _mark_cut(self, current: Thumbnail) -> None:
        if self._find_dissolve(PARAMS.dissolve_spans[:2]):  # a very short dissolve has sudden changes too
            return
        if current.time - self._transition_end >= PARAMS.min_shot_seconds:
            current.starts_shot = True
            self._transition_end = current.time
            self._was_gradual = False

    def _skip_flash(self, previous: Thumbnail, current: Thumbnail, is_sudden: bool) -> bool:
        """If the picture jumps and soon comes back, mark the frames between and carry on without them."""
        jump = abs(current.brightness - previous.brightness)
        if previous.is_blank or not (is_sudden or jump > PARAMS.flash_brightness):
            return False
        max_brightness_left = max(jump, PARAMS.flash_brightness) / 2
        max_change_left = PARAMS.flash_recovery * current.change if is_sudden else PARAMS.cut_floor
        for count, after in enumerate(self.undecided):
            if after.time - current.time > PARAMS.max_flash_seconds:
                break
            if after.is_blank or abs(after.brightness - previous.brightness) > max_brightness_left:
                continue
            change_left = change(previous, after)
            if change_left < max_change_left:
                current.is_blended = True
                for _ in range(count):
                    self.undecided.popleft().is_blended = True
                after.change = min(change_left, PARAMS.cut_floor)
                return True
        return False

    def _is_fading_out(self) -> bool:
        if len(self._past) < 3:
            return False
        first, second, third = self._past[-3:]
        is_faint = second.contrast < PARAMS.faint_contrast
        return is_faint and _is_fainter(second, first) and _is_fainter(third, second)

    def _enter_blank(self, blank: Thumbnail) -> None:
        """Start a shot at the first blank frame, and mark the fade that led to it, if there was one."""
        past = self._past
        first = len(past) - 1
        while first > 1 and not past[first - 1].starts_shot and _is_fainter(past[first - 1], past[first - 2]):
            first -= 1
            past[first].is_blended = True
        # The fade may already have been taken for a dissolve, which then gave the boundary.
        fade_start = past[first].time if past[first - 1].is_blended else blank.time
        blank.starts_shot = fade_start - self._transition_end >= PARAMS.min_shot_seconds
        self._transition_end = blank.time
        self._was_gradual = past[-2].is_blended

    def _follow_blank(self, previous: Thumbnail, current: Thumbnail, is_sudden: bool) -> None:
        """Where a blank stretch ends, start a shot if the stretch was long enough to be one itself."""
        if current.is_blank and not is_sudden and current.is_black == previous.is_black:
            return
        if not current.is_blank and self.undecided:
            current.is_blended = _is_fainter(current, self.undecided[0])
        is_gradual = current.is_blended or not is_sudden
        is_between_fades = self._was_gradual and is_gradual
        min_seconds = PARAMS.min_faded_blank_seconds if is_between_fades else PARAMS.min_blank_seconds
        current.starts_shot = current.time - self._transition_end >= min_seconds
        self._transition_end = current.time
        self._was_gradual = is_gradual

    def _find_dissolve(self, spans: tuple[float, ...]) -> bool:
        """Mark a dissolve over one of these lengths that has reached the latest frame, if there is one."""
        past = self._past
        last = past[-1]
        if len(past) < 3:
            return False
        lowest, highest = PARAMS.middle_weights
        for span in spans:
            start = min(self._index_at(last.time - span), len(past) - 3)
            first, middle = past[start], past[(start + len(past) - 1) // 2]
            weight, error = _fit_mix(first, middle, last)
            is_mix = error < PARAMS.max_mix_error and lowest < weight < highest
            if is_mix and not (first.is_blank or middle.is_blank) and _are_unrelated(first, last):
                self._mark_dissolve(past[start:])
                return True
        return False

    def _mark_dissolve(self, window: list[Thumbnail]) -> None:
        """A long dissolve is seen through many windows. Only the first gives a boundary, at its halfway."""
        weights = {thumbnail: _fit_mix(window[0], thumbnail, window[-1])[0] for thumbnail in window}
        lowest, highest = PARAMS.blended_weights
        inside = [thumbnail for thumbnail in window if lowest < weights[thumbnail] < highest]
        for thumbnail in inside:
            thumbnail.is_blended = True
        # A fade that stops short of a blank picture looks like several dissolves, near a faint picture.
        recent = self._past[self._index_at(inside[0].time - PARAMS.min_faded_blank_seconds) :]
        faintest = min(thumbnail.contrast for thumbnail in recent)
        is_within_fade = self._was_gradual and faintest < PARAMS.faint_contrast
        min_seconds = PARAMS.min_faded_blank_seconds if is_within_fade else PARAMS.min_shot_seconds
        if inside[0].time - self._transition_end >= min_seconds:
            unreleased = (thumbnail for thumbnail in window if thumbnail.time > self.released_until)
            halfway = next(thumbnail for thumbnail in unreleased if weights[thumbnail] >= 0.5)
            halfway.starts_shot = True
        self._transition_end = max(self._transition_end, inside[-1].time)
        self._was_gradual = True
