"""What can be told from a stream's packets before they are decoded."""

from collections.abc import Iterator
from itertools import pairwise

from av import Packet

LONGEST_JUMP = 10.0  # seconds; a longer jump in a broadcast stream is a splice, as it is to FFmpeg
LONGEST_GAP = 0.101  # seconds between the frames on either side of one that is left out
MAX_REORDER = 16  # frames by which H.264 and HEVC may store a picture early
SURPRISE = 2.5  # a packet this many times larger or smaller than the last of its kind may hold a cut


def spliced(packets: Iterator[Packet], tick: float, period: float, broadcast: bool) -> Iterator[Packet]:
    """Where the clock restarts or leaps, carry on from the end of what came before."""
    shift, previous, end = 0, None, 0
    for packet in packets:
        if packet.pts is not None:
            jump = 0 if previous is None else (packet.pts - previous) * tick
            if (jump < 0 and packet.is_keyframe) or (broadcast and abs(jump) > LONGEST_JUMP):
                shift = end - packet.pts
            finish = packet.pts + shift + (packet.duration or round(period / tick))
            end = finish if previous is None else max(end, finish)
            previous, packet.pts = packet.pts, packet.pts + shift
        yield packet


def with_spares(packets: Iterator[Packet], tick: float) -> Iterator[tuple[Packet, bool]]:
    """Each packet, and whether analysis can do without its picture, should no other picture refer to it.

    Only the decoder knows which those are, but they are stored last in their group. No two spares are
    neighbours on screen, and a group that may hold a cut has none, so that cuts keep their exact frame.
    """
    before: int | None = None
    usual = 0
    for group in _groups(packets):
        anchor = group[0]
        calm = not anchor.is_keyframe and (not usual or usual / SURPRISE < anchor.size < usual * SURPRISE)
        stamps = [packet.pts for packet in group if packet.pts is not None]
        spares = _spares(stamps, before, LONGEST_GAP / tick) if calm and before is not None else ()
        for packet in group:
            yield packet, packet.pts in spares
        before, usual = anchor.pts, usual if anchor.is_keyframe else anchor.size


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
