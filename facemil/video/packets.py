"""A stream's packets, and what can be told from them before they are decoded."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise

import av
from av import Packet
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

LONGEST_JUMP = 10.0  # seconds; a longer jump in a broadcast stream is a splice, as it is to FFmpeg
SHORTFALL = 0.5  # seconds that may be missing from a whole file
MAX_RETRIES = 20_000  # each skips up to 64 kB of a damaged stretch
LONGEST_GAP = 0.101  # seconds between the frames on either side of one that is left out
MAX_REORDER = 16  # frames by which H.264 and HEVC may store a picture early
MOST_FRAMING = 4096  # bytes of a Matroska file's own between two packets
SURPRISE = 2  # an anchor this many times larger or smaller than all the recent ones may hold a cut


class Demuxer:
    """Iterates over the film's packets, on a clock that never restarts, and carries on past damage."""

    def __init__(self, container: InputContainer, stream: Stream, period: float) -> None:
        self._container, self._stream, self._period = container, stream, period
        self._flags = Flags(container.format.flags)
        self._latest: dict[int, Packet] = {}  # of each stream
        self.tick = float(stream.time_base or 1)  # seconds in one unit of a timestamp
        self.numbered = container.format.name in ("avi", "asf")  # they know only the stored order
        self.reordered = False  # whether the timestamps have shown that they know the display order
        self.broken = False
        self.seconds = container.duration / av.time_base if container.duration else None
        if Flags.no_timestamps in self._flags:
            self.seconds = None  # a guess from the bit rate
        elif container.format.name == "avi" and stream.frames:
            # FFmpeg scales its own figure to what is left of the file.
            self.seconds = stream.frames * self.tick

    def falls_short(self, end: float) -> bool:
        """After iterating: whether the file outlasts its sound and the film, which ran to `end`."""
        if Flags.ts_discont in self._flags:
            # Such a file declares no length, but its film may go on in a stream of another number.
            size, last = self._container.size or 0, self._latest.get(self._stream.index)
            unread = size - last.pos - last.size if last is not None and last.pos else 0
            return self._container.format.name == "mpegts" and unread > max(size / 20, 100_000)
        for packet in self._latest.values():
            if packet.stream.type in ("audio", "subtitle"):
                end = max(end, ((packet.pts or 0) + (packet.duration or 0)) * float(packet.time_base))
        return end < (self.seconds or 0) - SHORTFALL

    def __iter__(self) -> Iterator[Packet]:
        """Where the clock restarts or leaps, carry on from the end of what came before."""
        shift, previous, end = 0, None, 0
        longest_jump = LONGEST_JUMP if Flags.ts_discont in self._flags else float("inf")
        for packet in self._film():
            if (stamp := packet.dts if self.numbered else packet.pts) is not None:
                jump = 0 if previous is None else (stamp - previous) * self.tick
                if (jump < 0 and packet.is_keyframe) or abs(jump) > longest_jump:
                    shift = end - stamp
                elif jump < 0:
                    self.reordered = True
                finish = stamp + shift + (packet.duration or round(self._period / self.tick))
                end = finish if previous is None else max(end, finish)
                previous, packet.pts = stamp, stamp + shift
            yield packet

    def _film(self) -> Iterator[Packet]:
        film, watch = self._stream.index, "matroska" in self._container.format.name
        position = stamp = None
        for packet in self._all():
            self._latest[packet.stream_index] = packet
            if packet.stream_index == film:
                if watch and packet.pos is not None and packet.pts is not None:
                    # Matroska passes over a damaged stretch in silence: both bytes and time go missing.
                    if position is not None and stamp is not None and packet.pos - position > MOST_FRAMING:
                        self.broken |= (packet.pts - stamp) * self.tick > SHORTFALL
                    position, stamp = packet.pos, packet.pts
                yield packet
            if position is not None:
                position += packet.size

    def _all(self) -> Iterator[Packet]:
        failures = 0
        while failures < MAX_RETRIES:
            try:
                for packet in self._container.demux():
                    if packet.size:
                        failures = 0
                        yield packet
                    elif packet.dts is None and packet.pos is None:
                        break  # PyAV's closing packets, among which it trips over streams that began midway
                return
            except (av.FFmpegError, OSError) as error:
                self.broken = True
                failures += 1 if isinstance(error, av.FFmpegError) else MAX_RETRIES


def with_spares(packets: Iterator[Packet], tick: float) -> Iterator[tuple[Packet, bool]]:
    """Each packet, and whether analysis can do without its picture, should no other picture refer to it.

    Only the decoder knows which those are, but they are stored last in their group. No two spares are
    neighbours on screen, and a group that may hold a cut has none, so that cuts keep their exact frame.
    """
    before: int | None = None
    sizes: deque[int] = deque(maxlen=4)
    for group in _groups(packets):
        anchor = group[0]
        usual = not sizes or min(sizes) / SURPRISE < anchor.size < max(sizes) * SURPRISE
        spares: set[int] = set()
        if usual and before is not None and not anchor.is_keyframe:
            spares = _spares([p.pts for p in group if p.pts is not None], before, LONGEST_GAP / tick)
        for packet in group:
            yield packet, packet.pts in spares
        before = anchor.pts
        if not anchor.is_keyframe:
            sizes.append(anchor.size)


def _groups(packets: Iterator[Packet]) -> Iterator[list[Packet]]:
    """An anchor, then the packets that are stored after it and shown before it."""
    group: list[Packet] = []
    for packet in packets:
        anchor = group[0].pts if group else None
        if group and (
            anchor is None or packet.pts is None or packet.pts >= anchor or len(group) > MAX_REORDER
        ):
            yield group
            group = []
        group.append(packet)
    if group:
        yield group


def _spares(stamps: list[int], before: int, longest_gap: float) -> set[int]:
    shown = sorted([before, *stamps])
    earlier, later = {b: a for a, b in pairwise(shown)}, dict(pairwise(shown))
    spares: set[int] = set()
    for stamp in reversed(stamps[1:]):
        if stamp in earlier and stamp in later:
            left, right = earlier[stamp], later[stamp]
            if right - left <= longest_gap and left not in spares and right not in spares:
                spares.add(stamp)
    return spares
