"""A stream's packets, and what can be told from them before they are decoded.

`Demuxer` reads them, mends their clock and notices what is missing. `mark_skippable` picks those that
need not be decoded.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import inf

import av
from av import Packet
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

MAX_REORDER = 16  # frames by which H.264 and HEVC may store a picture early


@dataclass(frozen=True)
class ReadParams:
    """How packets are read and frames are chosen. Values with no source given were chosen by trial."""

    # Clocks and damage
    max_jump_seconds: float = 10.0  # a longer jump in a broadcast stream is a splice, as it is to FFmpeg
    max_missing_seconds: float = 0.5  # from a file that still counts as whole
    max_retries: int = 20_000  # of a failed read; each skips up to 64 kB of a damaged stretch
    max_framing_bytes: int = 4096  # of a Matroska file's own, between two packets
    max_unread_share: float = 0.05  # of an MPEG-TS file that may follow the film's last packet,
    max_unread_bytes: int = 100_000  # or this much, if it is more

    # Frames that are left out
    max_gap_seconds: float = 0.101  # between the frames on either side of one that is left out
    cut_size_ratio: float = 2  # an anchor this many times larger or smaller than all recent ones may be a cut
    recent_anchors: int = 4
    min_frame_seconds: float = 0.03  # analysis gains nothing from more than 30 frames a second

    # Combing shows only where much moves, but it spoils the lips wherever they move. So one field is
    # used for this long after a combed frame.
    combing_seconds: float = 30.0

    # How far decoding may run ahead on its own thread
    max_queued_pixels: int = 16 * 1920 * 1080
    max_queued_frames: int = 96


PARAMS = ReadParams()


class Demuxer:
    """Iterates over one stream's packets, on a clock that never restarts, and carries on past damage.

    Attributes:
        tick: The seconds in one unit of a timestamp.
        seconds: The length that the file declares, or None.
        has_only_dts: Whether the format knows only the order in which packets are stored.
        has_display_order: Whether the timestamps so far have shown that they know the display order.
        is_damaged: Whether damage has been met so far.
    """

    def __init__(self, container: InputContainer, stream: Stream, period: float) -> None:
        """`period` is the length in seconds of a packet that declares none."""
        self._container = container
        self._stream = stream
        self._period = period
        self._flags = Flags(container.format.flags)
        self._last_packets: dict[int, Packet] = {}  # by stream index
        self.tick = float(stream.time_base or 1)
        self.seconds = self._declared_seconds()
        self.has_only_dts = container.format.name in ("avi", "asf")
        self.has_display_order = False
        self.is_damaged = False

    def _declared_seconds(self) -> float | None:
        if Flags.no_timestamps in self._flags:
            return None  # FFmpeg's figure is a guess from the bit rate
        if self._container.format.name == "avi" and self._stream.frames:
            return self._stream.frames * self.tick  # FFmpeg scales its figure to what is left of the file
        return self._container.duration / av.time_base if self._container.duration else None

    def is_cut_short(self, end: float) -> bool:
        """After iterating: whether the file should outlast its sound and the film, which ran to `end`."""
        if Flags.ts_discont in self._flags:
            return self._container.format.name == "mpegts" and self._has_unread_tail()
        for index, packet in self._last_packets.items():
            if self._container.streams[index].type in ("audio", "subtitle"):
                last_tick = (packet.pts or 0) + (packet.duration or 0)
                end = max(end, last_tick * float(packet.time_base))
        return end < (self.seconds or 0) - PARAMS.max_missing_seconds

    def _has_unread_tail(self) -> bool:
        """A broadcast stream declares no length, but its film may go on in a stream of another number."""
        last = self._last_packets.get(self._stream.index)
        if last is None or not last.pos:
            return False
        size = self._container.size or 0
        unread = size - last.pos - last.size
        return unread > max(size * PARAMS.max_unread_share, PARAMS.max_unread_bytes)

    def __iter__(self) -> Iterator[Packet]:
        """Where the clock restarts or leaps, carry on from the end of what came before."""
        max_jump = PARAMS.max_jump_seconds if Flags.ts_discont in self._flags else inf
        default_duration = round(self._period / self.tick)
        shift = 0
        previous = None
        end = 0
        for packet in self._stream_packets():
            timestamp = packet.dts if self.has_only_dts else packet.pts
            if timestamp is not None:
                jump = 0 if previous is None else (timestamp - previous) * self.tick
                if (jump < 0 and packet.is_keyframe) or abs(jump) > max_jump:
                    shift = end - timestamp
                elif jump < 0:
                    self.has_display_order = True
                packet.pts = timestamp + shift
                packet_end = timestamp + shift + (packet.duration or default_duration)
                end = packet_end if previous is None else max(end, packet_end)
                previous = timestamp
            yield packet

    def _stream_packets(self) -> Iterator[Packet]:
        """Matroska passes over a damaged stretch in silence, so look for missing bytes and time."""
        is_matroska = "matroska" in self._container.format.name
        expected_position = previous = None
        for packet in self._all_packets():
            self._last_packets[packet.stream_index] = packet
            if packet.stream_index == self._stream.index:
                if is_matroska and packet.pos is not None and packet.pts is not None:
                    if expected_position is not None and previous is not None:
                        lacks_bytes = packet.pos - expected_position > PARAMS.max_framing_bytes
                        lacks_time = (packet.pts - previous) * self.tick > PARAMS.max_missing_seconds
                        self.is_damaged |= lacks_bytes and lacks_time
                    expected_position, previous = packet.pos, packet.pts
                yield packet
            if expected_position is not None:
                expected_position += packet.size

    def _all_packets(self) -> Iterator[Packet]:
        failures = 0
        while failures < PARAMS.max_retries:
            try:
                for packet in self._container.demux():
                    if packet.size:
                        failures = 0
                        yield packet
                    elif packet.dts is None and packet.pos is None:
                        break  # PyAV's closing packets, among which it trips over streams that began midway
                return
            except (av.FFmpegError, OSError) as error:
                self.is_damaged = True
                failures += 1 if isinstance(error, av.FFmpegError) else PARAMS.max_retries


def mark_skippable(packets: Iterator[Packet], tick: float) -> Iterator[tuple[Packet, bool]]:
    """Each packet, and whether analysis can do without its picture if no other picture refers to it.

    Only the decoder knows which pictures those are, but they are stored last in their group. No two
    skippable ones are neighbours on screen. A group that may hold a cut has none, so that cuts keep their
    exact frame. `tick` is the seconds in one unit of a timestamp.
    """
    previous_anchor: int | None = None
    sizes: deque[int] = deque(maxlen=PARAMS.recent_anchors)
    ratio = PARAMS.cut_size_ratio
    for group in _groups(packets):
        anchor = group[0]
        has_usual_size = not sizes or min(sizes) / ratio < anchor.size < max(sizes) * ratio
        skippable: set[int] = set()
        if has_usual_size and previous_anchor is not None and not anchor.is_keyframe:
            timestamps = [packet.pts for packet in group if packet.pts is not None]
            skippable = _skippable(timestamps, previous_anchor, PARAMS.max_gap_seconds / tick)
        for packet in group:
            yield packet, packet.pts in skippable
        previous_anchor = anchor.pts
        if not anchor.is_keyframe:
            sizes.append(anchor.size)


def _groups(packets: Iterator[Packet]) -> Iterator[list[Packet]]:
    """Each anchor (an I or P frame), with the packets that are stored after it and shown before it."""
    group: list[Packet] = []
    for packet in packets:
        if group:
            anchor = group[0].pts
            is_shown_before = anchor is not None and packet.pts is not None and packet.pts < anchor
            if not is_shown_before or len(group) > MAX_REORDER:
                yield group
                group = []
        group.append(packet)
    if group:
        yield group


def _skippable(timestamps: list[int], previous_anchor: int, max_gap: float) -> set[int]:
    """Those of a group's timestamps, given in stored order, that can be left out together."""
    shown = sorted([previous_anchor, *timestamps])
    earlier = {second: first for first, second in pairwise(shown)}
    later = dict(pairwise(shown))
    skippable: set[int] = set()
    for timestamp in reversed(timestamps[1:]):
        if timestamp in earlier and timestamp in later:
            left, right = earlier[timestamp], later[timestamp]
            if right - left <= max_gap and left not in skippable and right not in skippable:
                skippable.add(timestamp)
    return skippable
