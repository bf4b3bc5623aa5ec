"""One pass over a video: decode it, cut it into shots, track the faces in each, and describe them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, starmap
from operator import attrgetter

import numpy as np

from facemil._arrays import offsets_of
from facemil.faces.protocols import Descriptor, Detector
from facemil.tracks import Footage
from facemil.video.decode import VideoSource, open_video, starmap_on_thread
from facemil.video.describe import describe, to_columns
from facemil.video.frame import Frame
from facemil.video.shots import MarkedFrame, mark_shots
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
    shots: list[list[float]] = []  # the start and end of each
    with open_video(source, threads) as video:

        def frames_to_track(marks: Iterable[MarkedFrame]) -> Iterator[Frame]:
            for mark in marks:
                frame = mark.frame
                if mark.shot == len(shots):
                    shots.append([frame.time, frame.time])
                shots[-1][1] = frame.end
                if progress:
                    progress(frame.time, video.seconds)
                if not mark.is_blended:
                    yield frame

        def tracklets() -> Iterator[tuple[Tracklet, int]]:
            for shot, marks in groupby(mark_shots(video), attrgetter("shot")):
                for tracklet in tracker.track(frames_to_track(marks), detector, descriptor):
                    yield tracklet, shot

        if threads > 1:
            tracks = list(chain(*starmap_on_thread(describe, tracklets(), MAX_WAITING_TRACKLETS)))
        else:
            tracks = list(chain(*starmap(describe, tracklets())))

    tracks.sort(key=lambda track: (track.start, track.boxes[0, 0]))
    portraits = [track.portrait for track in tracks]
    return Footage(
        tracks=to_columns(tracks, descriptor, episode),
        shots=np.array(shots),
        portraits=np.concatenate([np.zeros(0, np.uint8), *portraits]),
        portrait_offsets=offsets_of([len(portrait) for portrait in portraits]),
        width=video.width,
        height=video.height,
        rate=video.rate.as_integer_ratio(),
        damage=video.damage,
    )
