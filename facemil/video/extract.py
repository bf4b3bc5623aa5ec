"""One pass over a video: its shots, and the face tracks in each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby, repeat, starmap
from operator import itemgetter
from typing import Any

import numpy as np

from facemil._arrays import offsets_of
from facemil.faces.protocols import Descriptor, Detector
from facemil.tracks import Footage, Tracks
from facemil.video.appearance import CLOTHING_BINS
from facemil.video.decode import VideoSource, open_video
from facemil.video.describe import Track, describe
from facemil.video.frame import Frame
from facemil.video.shots import mark_shots
from facemil.video.tracklet import Tracker, Tracklet

WAITING_TRAILS = 32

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
    """`progress` is told the seconds done and the seconds declared, and may raise to stop the work."""
    shots: list[list[float]] = []
    with open_video(source, threads) as video:

        def clear_frames(marked: Iterable[tuple[Frame, int, bool]]) -> Iterator[Frame]:
            for frame, _, blended in marked:
                shots[-1][:] = min(shots[-1][0], frame.time), frame.time + frame.duration
                if progress:
                    progress(frame.time, video.seconds)
                if not blended:
                    yield frame

        def trails() -> Iterator[tuple[int, Tracklet]]:
            for number, (_, marked) in enumerate(groupby(mark_shots(video), itemgetter(1))):
                shots.append([np.inf, 0.0])
                yield from zip(repeat(number), tracker.track(clear_frames(marked), detector, descriptor))

        found = list(chain.from_iterable((_beside if threads > 1 else starmap)(_tracks, trails())))
    found.sort(key=lambda pair: (pair[1].start, pair[1].boxes[0, 0]))
    portraits = [track.portrait for _, track in found]
    return Footage(
        _columns(found, descriptor, episode),
        np.array(shots),
        np.concatenate([np.zeros(0, np.uint8), *portraits]),
        offsets_of([len(portrait) for portrait in portraits]),
        video.width,
        video.height,
        video.rate.as_integer_ratio(),
        video.damage,
    )


def _tracks(shot: int, trail: Tracklet) -> list[tuple[int, Track]]:
    return [(shot, track) for track in describe(trail)]


def _beside(function: Callable[..., Any], calls: Iterable[tuple]) -> Iterator[Any]:
    """As `starmap`, with the calls made on another thread while the next ones are drawn on this."""
    pending: deque[Future] = deque()
    with ThreadPoolExecutor(1) as pool:
        for arguments in calls:
            pending.append(pool.submit(function, *arguments))
            if len(pending) > WAITING_TRAILS:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _columns(found: list[tuple[int, Track]], descriptor: Descriptor, episode: str) -> Tracks:
    tracks = [track for _, track in found]
    # With no face to go by, a blank one shows how long the descriptor is.
    side = descriptor.size
    sample = tracks[0].features if tracks else descriptor.describe(np.zeros((1, side, side, 3), np.uint8))
    return Tracks.from_arrays(
        np.concatenate([sample[:0], *(track.features for track in tracks)]),
        offsets_of([len(track.features) for track in tracks]),
        episode=episode,
        space=descriptor.space,
        shot=[shot for shot, _ in found],
        start=[track.start for track in tracks],
        end=[track.end for track in tracks],
        score=[track.score for track in tracks],
        clothing=np.reshape([track.clothing for track in tracks], (-1, CLOTHING_BINS)),
        quality=np.concatenate([[], *(track.quality for track in tracks)]),
        face_offsets=offsets_of([len(track.times) for track in tracks]),
        times=np.concatenate([[], *(track.times for track in tracks)]),
        boxes=np.concatenate([np.zeros((0, 4)), *(track.boxes for track in tracks)]),
        lips=np.concatenate([[], *(track.lips for track in tracks)]),
    )
