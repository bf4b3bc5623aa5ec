"""A video's sound, as one channel of samples on the picture's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby

import av
import numpy as np
from av.audio.frame import AudioFrame
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition
from numpy.typing import NDArray

from facemil._languages import language_code
from facemil.dialogue.speech import SAMPLE_RATE
from facemil.video.container import File, open_container, sound_tracks
from facemil.video.packets import Demuxer, ignoring_damage

MAX_DRIFT_SECONDS = 0.1  # between the count of samples and the timestamps, which many formats round
MAX_GAP_SECONDS = 3600  # a timestamp that leaps further is taken for damage


@contextmanager
def open_sound(video: File, language: str | None = None) -> Iterator["Sound | None"]:
    """Open a video for one pass over its sound. No picture is decoded.

    Args:
        video: A path or a binary file.
        language: The code of the track to prefer. Otherwise the default track is read. A commentary or
            an audio description is read only if there is no other track.

    Yields:
        A `Sound`, or None if the video has no sound track that can be decoded.

    Raises:
        VideoError: The file cannot be read at all.
    """
    wanted = language_code(language or "")

    def rank(track: AudioStream) -> tuple[bool, bool]:
        is_commentary = track.disposition & (Disposition.comment | Disposition.visual_impaired)
        return not is_commentary, bool(wanted) and language_code(track.language or "") == wanted

    with open_container(video) as container:
        tracks = [track for track in sound_tracks(container) if track.codec_context is not None]
        yield Sound(container, max(tracks, key=rank)) if tracks else None


class Sound:
    """Iterates once over 1-D float32 arrays of samples, at 16,000 a second.

    End to end they begin at time 0 of the picture. Where the sound starts late, has a gap or is damaged,
    silence stands in its place, so that what follows keeps its time.

    Attributes:
        seconds: The length that the file declares, or None.
    """

    def __init__(self, container: InputContainer, track: AudioStream) -> None:
        for stream in container.streams:
            if stream.index != track.index:
                stream.discard = Discard.all
        self._codec = track.codec_context
        self._codec.thread_count = 1
        self._demuxer = Demuxer(container, track, period=0)
        self._origin = (container.start_time or 0) / av.time_base
        self.seconds = self._demuxer.seconds

    def __iter__(self) -> Iterator[NDArray[np.float32]]:
        n_given = 0
        for time, samples in self._timed_samples():
            gap = 0 if time is None else time - n_given / SAMPLE_RATE
            n_missing = round(gap * SAMPLE_RATE) if MAX_DRIFT_SECONDS < abs(gap) < MAX_GAP_SECONDS else 0
            for first in range(0, n_missing, SAMPLE_RATE):
                yield np.zeros(min(n_missing - first, SAMPLE_RATE), np.float32)
            n_early = max(-n_missing, 0)
            samples = np.nan_to_num(samples[n_early:], posinf=0, neginf=0)
            yield samples
            n_given += max(n_missing, 0) + len(samples)

    def _timed_samples(self) -> Iterator[tuple[float | None, NDArray[np.float32]]]:
        """Each decoded frame's time in seconds, if it has one, and its samples."""
        # A broadcast changes between stereo and surround sound, and a resampler takes only one kind.
        for _, frames in groupby(self._frames(), _kind):
            resampler = av.AudioResampler("flt", "mono", SAMPLE_RATE)
            for frame in frames:
                time = None if frame.pts is None else frame.pts * self._demuxer.tick - self._origin
                frame.pts = None
                with ignoring_damage():
                    for resampled in resampler.resample(frame):
                        yield time, resampled.to_ndarray()[0]
                        time = None

    def _frames(self) -> Iterator[AudioFrame]:
        for packet in chain(self._demuxer, [None]):
            with ignoring_damage():  # the picture's reader reports damage
                yield from self._codec.decode(packet)


def _kind(frame: AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate
