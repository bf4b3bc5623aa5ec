"""Decode one stream: mend its timestamps, leave out what can be spared, and note what is damaged."""

import heapq
from collections import deque
from collections.abc import Iterator
from fractions import Fraction

import av
from av import Packet, VideoFrame
from av.container import InputContainer
from av.video.stream import VideoStream

from facemil.video.container import MAX_PIXELS
from facemil.video.packets import MAX_REORDER, Demuxer, with_spares

SKIPPING_CODECS = ("h264", "hevc")  # the others are cheap already, or have nothing that can be left out
PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive
SHORTEST_STEP = 0.03  # seconds; analysis gains nothing from more than 30 frames a second


class Reader:
    """Iterates over (seconds, picture). Time 0 is the container's start, as in a player."""

    def __init__(self, container: InputContainer, stream: VideoStream, threads: int, exact: bool) -> None:
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        self.rate = Fraction(rate.numerator, rate.denominator)
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.end = 0.0  # of the latest picture
        self._packets = Demuxer(container, stream, float(1 / self.rate))
        self.seconds = self._packets.seconds
        self.damage = ""
        self._origin = None if container.start_time is None else container.start_time / av.time_base

        self._codec = codec = stream.codec_context
        codec.thread_count, codec.thread_type = threads, "AUTO"
        codec.options = {"max_pixels": str(2 * MAX_PIXELS)}  # for a size that changes midway
        self._exact = exact
        # In an interlaced stream a packet may hold half a frame.
        self._skipping = not exact and codec.name in SKIPPING_CODECS and codec.field_order in PROGRESSIVE

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        tick, earliest, wanted = self._packets.tick, 0.0, 0.0
        for stamp, picture in self._sorted(self._decoded()):
            if self._origin is None:
                self._origin = (stamp or 0) * tick
            time = self.end if stamp is None else max(stamp * tick - self._origin, earliest)
            length = 0 if self._packets.numbered else max(picture.duration or 0, 0) * tick
            earliest, self.end = time + 0.001, time + (length or float(1 / self.rate))
            if picture.is_corrupt:
                self._fault()
            if self._exact or time >= wanted:
                wanted = time + SHORTEST_STEP
                yield time, picture
        if self._packets.falls_short((self._origin or 0) + self.end):
            whole = f" of {self.seconds:.1f} s" if (self.seconds or 0) > self.end + 0.1 else ""
            self.damage = f"the picture ends at {self.end:.1f} s{whole}: the file is cut short or damaged"

    def _sorted(self, pictures: Iterator[VideoFrame]) -> Iterator[tuple[int | None, VideoFrame]]:
        """Pictures leave the decoder in display order, but AVI and its copies stamp them in stored order."""
        held: deque[VideoFrame] = deque()
        stamps: list[int] = []

        def oldest() -> tuple[int | None, VideoFrame]:
            picture = held.popleft()
            return None if picture.pts is None else heapq.heappop(stamps), picture

        for picture in pictures:
            held.append(picture)
            if picture.pts is not None:
                heapq.heappush(stamps, picture.pts)
            doubtful = stamps and self._codec.has_b_frames and not self._packets.reordered
            while len(held) > (MAX_REORDER if doubtful else 0):
                yield oldest()
        while held:
            yield oldest()

    def _decoded(self) -> Iterator[VideoFrame]:
        begun = False  # a recording may start between keyframes, and is none the worse for it
        for packet, spare in with_spares(iter(self._packets), self._packets.tick):
            begun |= packet.is_keyframe
            self._codec.skip_frame = "NONREF" if spare and self._skipping else "DEFAULT"
            yield from self._decode(packet, begun)
        yield from self._decode(None, begun)

    def _decode(self, packet: Packet | None, begun: bool) -> list[VideoFrame]:
        if self._packets.broken:
            self._fault()
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            if begun:
                self._fault()
            return []

    def _fault(self) -> None:
        self.damage = self.damage or f"the file is damaged, first at about {self.end:.1f} s"
