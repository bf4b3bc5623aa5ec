"""Decode one stream: mend its timestamps, leave out what can be spared, and note what is damaged."""

import heapq
from collections import deque
from collections.abc import Iterator
from fractions import Fraction

import av
from av import Packet, VideoFrame
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream

from facemil.video.container import MAX_PIXELS
from facemil.video.packets import MAX_REORDER, spliced, with_spares

# The codecs that are slow enough to hurry, and whose pictures barely change without the deblocking filter.
HURRIED_CODECS = ("h264", "hevc")
STORED_ORDER_FORMATS = ("avi", "asf")  # these number their packets, and FFmpeg's guess at the rest is off
PROGRESSIVE = (0, 1)  # AVFieldOrder: unknown, progressive
SHORTEST_STEP = 0.03  # seconds; analysis gains nothing from more than 30 frames a second
SHORTFALL = 0.5  # seconds by which a whole file may miss its declared length


class Reader:
    """Iterates over (seconds, picture). Time 0 is the container's start, as in a player."""

    def __init__(self, container: InputContainer, stream: VideoStream, threads: int, exact: bool) -> None:
        self._container, self._stream, self._codec = container, stream, stream.codec_context
        self._codec.thread_count, self._codec.thread_type = threads, "AUTO"
        self._codec.options = {"max_pixels": str(2 * MAX_PIXELS)}
        self._exact, self._skipping = exact, False
        if not exact and self._codec.name in HURRIED_CODECS:
            self._codec.options["skip_loop_filter"] = "all"
            self._skipping = self._codec.field_order in PROGRESSIVE  # a packet may hold half a frame
        self._tick = float(stream.time_base or 1)
        self._origin = (container.start_time or 0) / av.time_base
        self._spliceable = Flags.ts_discont in Flags(container.format.flags)
        self._numbered = container.format.name in STORED_ORDER_FORMATS
        self._reordered = False  # whether the packets' timestamps have shown that they know the display order
        self._faults, self._first_fault, self._reached, self._time = 0, 0.0, 0.0, 0.0
        rate = stream.guessed_rate or stream.average_rate or Fraction(25)
        self.rate = Fraction(rate.numerator, rate.denominator)
        self.end = 0.0  # of the latest picture
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.seconds = container.duration / av.time_base if container.duration else None

    @property
    def damage(self) -> str:
        causes = []
        if self._faults:
            causes.append(f"{self._faults} damaged packets, the first at {self._first_fault:.1f} s")
        if self.seconds and not self._spliceable and self._reached < self.seconds - SHORTFALL:
            causes.append(f"the file is cut short: it ends at {self._time:.1f} s of {self.seconds:.1f} s")
        return "; ".join(causes)

    def __iter__(self) -> Iterator[tuple[float, VideoFrame]]:
        earliest = wanted = 0.0
        for stamp, picture in self._sorted(self._decoded()):
            self._time = self.end if stamp is None else max(stamp * self._tick - self._origin, earliest)
            length = max(picture.duration or 0, 0) * self._tick if not self._numbered else 0
            earliest, self.end = self._time + 0.001, self._time + (length or float(1 / self.rate))
            if self._exact or self._time >= wanted:
                wanted = self._time + SHORTEST_STEP
                yield self._time, picture

    def _sorted(self, pictures: Iterator[VideoFrame]) -> Iterator[tuple[int | None, VideoFrame]]:
        """Pictures leave the decoder in display order, but AVI stamps them in stored order."""
        held: deque[VideoFrame] = deque()
        stamps: list[int] = []

        def oldest() -> tuple[int | None, VideoFrame]:
            picture = held.popleft()
            return None if picture.pts is None else heapq.heappop(stamps), picture

        for picture in pictures:
            held.append(picture)
            if picture.pts is not None:
                heapq.heappush(stamps, picture.pts)
            doubtful = self._codec.has_b_frames and not self._reordered
            while len(held) > (MAX_REORDER if doubtful else 0):
                yield oldest()
        while held:
            yield oldest()

    def _decoded(self) -> Iterator[VideoFrame]:
        packets = spliced(self._packets(), self._tick, float(1 / self.rate), self._spliceable)
        previous = None
        for packet, spare in with_spares(packets, self._tick):
            self._reordered |= previous is not None and packet.pts is not None and packet.pts < previous
            previous = packet.pts
            self._codec.skip_frame = "NONREF" if spare and self._skipping else "DEFAULT"
            yield from self._decode(packet)
        yield from self._decode(None)

    def _decode(self, packet: Packet | None) -> list[VideoFrame]:
        try:
            return self._codec.decode(packet)
        except av.FFmpegError:
            self._fault()
            return []

    def _fault(self) -> None:
        self._first_fault = self._first_fault if self._faults else self._time
        self._faults += 1

    def _packets(self) -> Iterator[Packet]:
        """The film's packets. Other streams say how far the file reaches: sound may outlast the picture."""
        latest: dict[int, Packet] = {}
        film = self._stream.index
        try:
            for packet in self._container.demux():
                if packet.size:
                    latest[packet.stream_index] = packet
                    if packet.stream_index == film:
                        packet.pts = packet.dts if self._numbered else packet.pts
                        yield packet
        except (av.FFmpegError, OSError):
            self._fault()
        ends = (
            ((p.pts or p.dts or 0) + (p.duration or 0)) * float(p.time_base or 0) for p in latest.values()
        )
        self._reached = max(ends, default=0.0)
