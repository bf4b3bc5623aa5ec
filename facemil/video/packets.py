"""A stream's packets, and what can be told from them before they are decoded.

`Demuxer` reads them and mends their clock. `mark_skippable` picks those that
need not be decoded.
"""

import errno
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from math import inf

import av
from av import Packet
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

from facemil.video.container import MAX_JUMP_SECONDS, check_memory, declared_seconds, format_of, unreadable
from facemil.video.damage import DamageCheck

INDEXED_FORMATS = ("mov", "matroska", "mxf")
MAX_REORDER = 16  # frames by which H.264 and HEVC may store a picture early


@dataclass(frozen=True)
class ReadParams:
    """How packets are read and frames are chosen. Values with no source given were chosen by trial."""

    max_retries: int = 20_000  # of a failed read; each skips up to 64 kB of a damaged stretch
    seek_margin_seconds: float = 0.5  # an index gives the time of decoding, which is before that of showing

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
    """

    def __init__(
        self, container: InputContainer, stream: Stream, period: float, check: DamageCheck | None = None
    ) -> None:
        """`period` is the length in seconds of a packet that declares none. `check` sees every packet."""
        self._container = container
        self._stream = stream
        self._period = period
        self._check = check
        self._flags = Flags(container.format.flags)
        self.tick = float(stream.time_base or 1)
        self.seconds = declared_seconds(container, stream)
        self.has_only_dts = format_of(container) in ("avi", "asf")
        self.has_display_order = False

    def __iter__(self) -> Iterator[Packet]:
        """Where the clock restarts or leaps, carry on from the end of what came before."""
        max_jump = MAX_JUMP_SECONDS if Flags.ts_discont in self._flags else inf
        default_duration = round(self._period / self.tick)
        shift = 0
        previous = None
        end = 0
        for packet in self._packets():
            timestamp = packet.dts if self.has_only_dts else packet.pts
            # An edit list hides some packets. They are decoded but not shown, so they set no clock.
            if timestamp is not None and not packet.is_discard:
                jump = 0 if previous is None else (timestamp - previous) * self.tick
                if (jump < 0 and packet.is_keyframe) or abs(jump) > max_jump:
                    shift = end - timestamp
                    if self._check:
                        self._check.shift = shift * self.tick
                elif jump < 0:
                    self.has_display_order = True
                packet.pts = timestamp + shift
                packet_end = timestamp + shift + (packet.duration or default_duration)
                end = packet_end if previous is None else max(end, packet_end)
                previous = timestamp
            yield packet

    def from_key_frame(self, time: float) -> Iterator[Packet]:
        """As iterating, but from the last key frame that is shown by `time`, on the container's clock.

        Only a format with an index and one steady clock is sought in. In the others, a packet's time
        depends on those before it, so they are read and dropped.
        """
        if format_of(self._container) in INDEXED_FORMATS:
            timestamp = int((time - PARAMS.seek_margin_seconds) / self.tick)
            with ignoring_damage():
                self._container.seek(timestamp, stream=self._stream)
        packets = iter(self)
        since_key_frame: list[Packet] = []
        for packet in packets:
            is_earlier = packet.is_discard or (packet.pts is not None and packet.pts * self.tick <= time)
            if is_earlier and packet.is_keyframe and not packet.is_discard:
                since_key_frame.clear()
            since_key_frame.append(packet)
            if not is_earlier:
                break
        return chain(since_key_frame, packets)

    def _packets(self) -> Iterator[Packet]:
        failures = 0
        while failures < PARAMS.max_retries:
            with ignoring_damage(is_demuxing=True):
                for packet in self._container.demux():
                    if packet.size:
                        failures = 0
                        if self._check:
                            self._check.add(packet)
                        if packet.stream_index == self._stream.index:
                            yield packet
                    elif packet.dts is None and packet.pos is None:
                        break  # PyAV's closing packets, among which it trips over streams that began midway
                return
            failures += 1
            if self._check:
                self._check.note()


@contextmanager
def ignoring_damage(*, is_demuxing: bool = False) -> Iterator[None]:
    """Suppress the errors that a damaged file causes. A lack of memory, or a failing disk, is not one."""
    try:
        yield
    except av.error.MemoryError:
        if not is_demuxing:
            raise
        check_memory()  # a damaged index may give a packet any size
    except av.FFmpegError:
        pass
    except OSError as error:
        if error.errno != errno.EINVAL:  # a damaged index may ask for an impossible position
            raise unreadable("the video", error) from error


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
