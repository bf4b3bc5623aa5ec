"""One pass over a video: decode it, cut it into shots, track the faces in each, and describe them."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain, starmap
from math import inf

import numpy as np

from facemil._arrays import offsets_of
from facemil.errors import InputError
from facemil.faces.protocols import Descriptor, Detector
from facemil.tracks import Footage
from facemil.video.decode import Video, VideoSource, open_video, starmap_on_thread
from facemil.video.describe import Track, describe, to_columns
from facemil.video.frame import Frame
from facemil.video.parts import END, PARAMS, START, Join, Part, Span
from facemil.video.shots import ShotMarker
from facemil.video.tracklet import Tracker, Tracklet

MAX_WAITING_TRACKLETS = 32  # for the thread that describes them

Progress = Callable[[float, float | None], object]


def analyse(
    source: VideoSource,
    detector: Detector,
    descriptor: Descriptor,
    tracker: Tracker,
    *,
    episode: str,
    threads: int = 1,
    progress: Progress | None = None,
) -> Footage:
    """Reduce a video to its shots and face tracks.

    Args:
        source: A path, a binary file, or an iterable of (seconds, RGB array).
        detector, descriptor, tracker: The parts that find, embed and follow faces.
        episode: The id that the tracks get.
        threads: With more than 1, decoding and describing run beside tracking. The result is the same.
        progress: Is told the seconds done and the seconds that the file declares. It may raise to cancel.

    Returns:
        The footage, with its tracks in the order of their start, and then from left to right.
    """
    stages = detector, descriptor, tracker
    (whole,) = read_parts(source, *stages, Span(), inf, episode=episode, threads=threads, progress=progress)
    return whole.footage


def read_parts(
    source: VideoSource,
    detector: Detector,
    descriptor: Descriptor,
    tracker: Tracker,
    span: Span,
    part_seconds: float,
    *,
    episode: str,
    threads: int = 1,
    progress: Progress | None = None,
    has_spare_core: bool = False,
) -> Iterator[Part]:
    """As `analyse`, for the shots that start in `span`. A part ends at the first shot after `part_seconds`.

    There is no part if no shot starts in the span. `parts.py` says how parts are planned and joined.
    With `has_spare_core`, a long shot starts a thread for decoding even if `threads` is 1.
    """
    if progress is not None and not callable(progress):
        raise InputError(f"progress must be a function, not {progress!r}")
    with open_video(source, threads, start=max(span.start - span.lead_in, 0)) as video:
        reader = _ShotReader(video, progress, has_spare_core)
        begin = reader.skip_to_shot(span) if span.start else START

        def tracklets(stop: float, shots: list[tuple[float, float]]) -> Iterator[tuple[Tracklet, int]]:
            while not shots or reader.time < stop:
                start, frames = reader.time, reader.frames_of_shot()
                for tracklet in tracker.track(frames, detector, descriptor):
                    yield tracklet, len(shots)
                deque(frames, maxlen=0)  # in case the tracker left some
                shots.append((start, reader.end))

        while begin.time < span.stop:
            shots: list[tuple[float, float]] = []
            calls = tracklets(min(begin.time + part_seconds, span.stop), shots)
            if threads > 1:
                tracks = list(chain(*starmap_on_thread(describe, calls, MAX_WAITING_TRACKLETS)))
            else:
                tracks = list(chain(*starmap(describe, calls)))
            end = reader.join()
            losses = video.losses
            footage = _footage(video, shots, tracks, descriptor, episode, losses.message)
            yield Part(begin, end, footage, losses.rank)
            begin = end


class _ShotReader:
    """Gives a video's frames, one shot at a time."""

    def __init__(self, video: Video, progress: Progress | None, has_spare_core: bool) -> None:
        self._video = video
        self._has_spare_core = has_spare_core
        self._progress = progress
        self._marker = ShotMarker(video)
        self._marks = iter(self._marker)
        self._next = next(self._marks, None)
        self.end = 0.0  # of the latest frame that was read

    @property
    def time(self) -> float:
        """That of the next frame, or infinity after the last one."""
        return self._next.frame.time if self._next else inf

    def join(self) -> Join:
        """The join before the next frame."""
        return Join(self.time, self._marker.state()) if self._next else END

    def _advance(self) -> bool:
        """Move on by one frame, and return whether its shot goes on."""
        assert self._next
        frame, shot, _ = self._next
        self.end = frame.end
        if self._progress:
            self._progress(frame.time, self._video.seconds)
        self._next = next(self._marks, None)
        return self._next is not None and self._next.shot == shot

    def frames_of_shot(self) -> Iterator[Frame]:
        """The next shot's frames, without those that are blended."""
        start = self.time
        while self._next:
            if self._has_spare_core and self.time - start > PARAMS.long_shot_seconds:
                self._video.read_ahead()
            if not self._next.is_blended:
                yield self._next.frame
            if not self._advance():
                return

    def skip_to_shot(self, span: Span) -> Join:
        """Pass over frames up to the first shot that starts in `span`. Gives END if there is none."""
        while self.time < span.stop:
            shot_goes_on = self._advance()
            if not shot_goes_on and self.time >= span.start:
                return self.join()
        return END


def _footage(
    video: Video,
    shots: list[tuple[float, float]],
    tracks: list[Track],
    descriptor: Descriptor,
    episode: str,
    damage: str,
) -> Footage:
    tracks = sorted(tracks, key=lambda track: (track.start, track.boxes[0, 0]))
    portraits = [track.portrait for track in tracks]
    return Footage(
        tracks=to_columns(tracks, descriptor, episode),
        shots=np.array(shots),
        portraits=np.concatenate([np.zeros(0, np.uint8), *portraits]),
        portrait_offsets=offsets_of([len(portrait) for portrait in portraits]),
        width=video.width,
        height=video.height,
        rate=video.rate.as_integer_ratio(),
        damage=damage,
    )
