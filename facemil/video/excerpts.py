"""Parts of a video for people to look at: one frame, a clip with its sound, and the start time code."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import cv2
import numpy as np
from av import AudioFrame, AudioResampler, Packet
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.format import Flags
from numpy.typing import NDArray

from facemil.errors import VideoError
from facemil.video.container import open_container, sound_tracks
from facemil.video.decode import Video, open_video
from facemil.video.encode import TICKS, Encoder, mux_in_order
from facemil.video.frame import Frame
from facemil.video.packets import Demuxer, ignoring_damage

ROUNDING_SECONDS = 0.001  # the tables give times to the millisecond
JPEG_QUALITY = 88
SAMPLE_RATE = 48_000
SOUND_LEAD_SECONDS = 0.5  # decoded before a clip, since a sound decoder needs the packets before its first
MAX_SOUND_DRIFT_SECONDS = 0.05  # a larger step in the sound's clock is a hole, and is filled with silence


class TimeCode(NamedTuple):
    """What an editor calls the first frame of a video."""

    label: str  # as in "01:00:00:00"; a semicolon marks drop-frame counting
    seconds: float  # the time of that frame in the tables


def frame_as_jpeg(source: Path, time: float, max_width: int) -> bytes:
    """Return the frame of `source` that shows at `time` seconds, as displayed, at most `max_width` wide."""
    with open_video(source, exact=True, start=time + ROUNDING_SECONDS) as video:
        picture = next(_frames(video, source, time)).rgb(max_width)
    bgr = cv2.cvtColor(picture, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def write_clip(
    source: Path, file: BinaryIO, start: float, end: float, preview_width: int | None = None
) -> None:
    """Write the frames and the sound of `source` from `start` up to `end` seconds to `file`, as MP4.

    The clip is encoded again, as H.264 and stereo AAC, so it starts on the exact frame and any browser
    plays it. With a `preview_width` it is at most that wide, and encoded for speed and not for size.
    """
    with (
        open_video(source, exact=True, start=start + ROUNDING_SECONDS) as video,
        open_container(source) as original,
        av.open(file, "w", format="mp4") as clip,
    ):
        width = min(preview_width or video.width, video.width)
        height = max(round(video.height * width / video.width), 1)
        encoder = Encoder(clip, width, height, video.rate, timed=True, quick=preview_width is not None)
        streams = [_picture_packets(_frames(video, source, start), encoder, width, start, end)]
        tracks = [track for track in sound_tracks(original) if track.codec_context]
        if tracks:
            sound = clip.add_stream("aac", SAMPLE_RATE, layout="stereo")
            streams.append(_sound_packets(_decoded_sound(original, tracks[0], start), sound, start, end))
        mux_in_order(clip, streams)


def _frames(video: Video, source: Path, start: float) -> Iterator[Frame]:
    """The frames of a `video` that was opened at `start`, of which there must be one."""
    frames = iter(video)
    first = next(frames, None)
    if first is None:
        raise VideoError(f"{source.name} has no frame at {start:.1f} s: has it been replaced since the run?")
    return chain([first], frames)


def _picture_packets(
    frames: Iterator[Frame], encoder: Encoder, width: int, start: float, end: float
) -> Iterator[Packet]:
    for number, frame in enumerate(frames):
        if number and frame.time >= end - ROUNDING_SECONDS:
            break
        seconds = frame.time - start if number else 0  # the first frame may have come up before `start`
        yield from encoder.encode(frame.rgb(width), round(seconds * TICKS))
    yield from encoder.stream.encode()


def _decoded_sound(
    original: InputContainer, track: AudioStream, start: float
) -> Iterator[tuple[float, NDArray]]:
    """From a little before `start`: each block's time, and its samples as (2, n) float32."""
    origin = (original.start_time or 0) / av.time_base
    wanted = origin + start - SOUND_LEAD_SECONDS
    # A broadcast stream's clock may restart, so it is read from its beginning, as its pictures were.
    if wanted > origin and Flags.ts_discont not in Flags(original.format.flags):
        with ignoring_damage():  # a file with no index is also read from its beginning
            original.seek(round(wanted * av.time_base))

    packets = Demuxer(original, track, 0.0)
    resamplers: dict[tuple, AudioResampler] = {}  # a broadcast may change its sound's layout midway
    time = 0.0
    for packet in packets:
        if packet.pts is not None:
            time = packet.pts * packets.tick - origin
        if time + (packet.duration or 0) * packets.tick < start - SOUND_LEAD_SECONDS:
            continue
        frames = []
        with ignoring_damage():  # a damaged packet leaves a hole
            frames = track.codec_context.decode(packet)
        for frame in frames:
            kind = (frame.format.name, frame.layout.name, frame.sample_rate)
            if kind not in resamplers:
                resamplers[kind] = AudioResampler("fltp", "stereo", SAMPLE_RATE)
            frame.pts = None
            for block in resamplers[kind].resample(frame):
                yield time, block.to_ndarray()
                time += block.samples / SAMPLE_RATE


def _sound_packets(
    blocks: Iterator[tuple[float, NDArray]], stream: AudioStream, start: float, end: float
) -> Iterator[Packet]:
    """Encode the part of the `blocks` from `start` to `end`."""
    length = round((end - start) * SAMPLE_RATE)
    written = 0
    for time, samples in blocks:
        position = round((time - start) * SAMPLE_RATE)
        if max(position, written) >= length:
            break
        hole = position - written
        if not written or abs(hole) > MAX_SOUND_DRIFT_SECONDS * SAMPLE_RATE:
            samples = np.pad(samples, [(0, 0), (hole, 0)]) if hole > 0 else samples[:, -hole:]
        samples = np.ascontiguousarray(samples[:, : length - written])
        if samples.size:
            frame = AudioFrame.from_ndarray(samples, "fltp", "stereo")
            frame.sample_rate, frame.pts = SAMPLE_RATE, written
            written += frame.samples
            yield from stream.encode(frame)
    yield from stream.encode()


def start_time_code(source: Path) -> TimeCode | None:
    """Return the time code that `source` declares for its first frame, or None if it declares none."""
    with open_container(source) as container:
        # MOV and MP4 have it on a stream, MXF on the file, and Matroska as a tag in capitals.
        all_tags = [container.metadata, *(stream.metadata for stream in container.streams)]
    labels = (value for tags in all_tags for name, value in tags.items() if name.lower() == "timecode")
    label = next(labels, None)
    if label is None:
        return None
    with open_video(source, exact=True) as video:
        return TimeCode(label, next(iter(video)).time)
