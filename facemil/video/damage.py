"""Tell whether a video has lost part of its length. FFmpeg often reads such a file without complaint.

There are two kinds of loss:

- Damage on the way: a packet or a picture that is broken, or a stretch that is missing.
- An early end. The picture's end is compared with the declared length. That is not enough, since a whole
  file may declare the length of its sound, and a cut one may declare none. So the outer structure of MP4,
  Matroska and AVI files is read as well.
"""

import os
import struct
from dataclasses import dataclass
from math import inf
from typing import BinaryIO, NamedTuple

from av import Packet
from av.container import InputContainer
from av.format import Flags
from av.stream import Stream

from facemil.video.container import MAX_JUMP_SECONDS, declared_seconds, format_of, is_seekable

# FFmpeg's readers of these formats pass over a broken stretch, and carry on at the next good packet.
RESYNCING_FORMATS = ("matroska", "mxf", "flv", "nut")
MATROSKA_SEGMENT = 0x18538067


@dataclass(frozen=True)
class DamageParams:
    """The limits of what a whole file may lack. They were chosen by trial."""

    max_missing_seconds: float = 0.5
    max_framing_bytes: int = 4096  # of the container's own, between two packets
    max_unread_share: float = (
        0.05  # of a file with no declared length, that may follow the film's last packet,
    )
    max_unread_bytes: int = 100_000  # or this much, if it is more
    max_sound_overhead: float = 2.0  # the bytes that sound takes in a file, for each byte of its packets


PARAMS = DamageParams()


class Damage(NamedTuple):
    """What a video has lost. The default is nothing."""

    first_at: float = inf  # seconds: the earliest damage on the way
    early_end: str = ""  # the message for a picture that ends too soon

    @property
    def rank(self) -> float:
        """Of two messages about one video, the one with the lower rank is given."""
        return -inf if self.early_end else self.first_at

    @property
    def message(self) -> str:
        """Why part of the video is missing, or "" if it is whole."""
        if self.early_end or self.first_at == inf:
            return self.early_end
        return f"the file is damaged, first at about {max(self.first_at, 0):.1f} s"


class DamageCheck:
    """Watches the packets of every stream for loss in the `film`. Times are on the container's clock.

    Attributes:
        first_at: The time of the earliest damage so far, or infinity.
        ignore_before: Earlier damage is not noted. After a seek, some pictures are broken in any file.
        shift: Seconds that the reader adds to the film's timestamps, to mend their clock.
    """

    def __init__(self, file: BinaryIO, container: InputContainer, film: Stream) -> None:
        self._file = file
        self._container = container
        self._film = film
        self._format = format_of(container)
        self._is_broadcast = Flags.ts_discont in Flags(container.format.flags)
        streams = (*container.streams.video, *container.streams.audio)
        self._clocks = {stream.index: _StreamClock(stream) for stream in streams}
        self._film_clock = self._clocks[film.index]
        self._sound_indices = [stream.index for stream in container.streams.audio]
        self._film_position: int | None = None  # where the film's latest packet ends in the file
        self._bytes_since_film = 0  # in the packets of other streams
        self.first_at = inf
        self.ignore_before = -inf
        self.shift = 0.0

    def note(self, time: float | None = None) -> None:
        """Note damage at `time`, or else at the film's latest packet."""
        if time is None:
            time = (self._film_clock.latest or 0) + self.shift
        if time >= self.ignore_before:
            self.first_at = min(self.first_at, time)

    def add(self, packet: Packet) -> None:
        """Take the file's next packet, of any stream, before its timestamps are mended."""
        # In a broadcast stream, a clean splice is flagged too.
        if packet.is_corrupt and not self._is_broadcast:
            self.note()
        clock = self._clocks.get(packet.stream_index)
        has_gap = clock is not None and clock.add(packet)
        if has_gap and self._is_gap_shared():
            self.note(self._film_clock.gap[0] + self.shift)

        if packet.stream_index != self._film.index:
            self._bytes_since_film += packet.size
        elif packet.pos is not None:
            if has_gap and self._has_skipped_bytes(packet.pos):
                self.note(self._film_clock.gap[0] + self.shift)
            self._film_position = packet.pos + packet.size
            self._bytes_since_film = 0

    def _has_skipped_bytes(self, position: int) -> bool:
        if self._format not in RESYNCING_FORMATS or self._film_position is None:
            return False
        return position - self._film_position - self._bytes_since_film > PARAMS.max_framing_bytes

    def _is_gap_shared(self) -> bool:
        """A picture may stand still in a whole file, but not while its sound is missing too."""
        film_start, film_end = self._film_clock.gap
        is_splice = self._is_broadcast and film_end - film_start > MAX_JUMP_SECONDS
        if is_splice or not self._sound_indices:
            return False
        sound_start, sound_end = self._clocks[self._sound_indices[0]].gap
        return min(film_end, sound_end) - max(film_start, sound_start) > PARAMS.max_missing_seconds

    def ends_early(self, end: float) -> bool:
        """After the last packet: whether the film, which ran to `end`, should have been longer."""
        if self._is_broadcast:
            return self._format == "mpegts" and self._has_unread_tail()
        declared = declared_seconds(self._container, self._film)
        can_inspect = is_seekable(self._file)
        if self._format == "matroska" and can_inspect:
            may_be_short = declared is None or end < declared - PARAMS.max_missing_seconds
            return may_be_short and not _is_whole_matroska(self._file)
        if self._format == "mov":
            if can_inspect and not _is_whole_mp4(self._file):
                return True
            if self._film.duration:
                declared = min(declared or inf, self._film.duration * float(self._film.time_base or 1))
        elif (declared is None or self._format == "flv") and self._has_unread_tail():
            return True  # FLV has no index at its end, and its declared length is often wrong
        if self._format == "avi" and can_inspect and self._film_position is not None:
            empty_frames = _count_empty_chunks(self._file, self._film_position, self._film.index)
            end += empty_frames * float(self._film.time_base or 1)
        latest_end = max(end, *(clock.end for clock in self._clocks.values()))
        return latest_end < (declared or 0) - PARAMS.max_missing_seconds

    def _has_unread_tail(self) -> bool:
        """Whether much besides sound follows the film: junk, or the film under another stream number."""
        if self._film_position is None:
            return False
        size = self._container.size or 0
        sound_bytes = sum(
            self._clocks[index].bytes_after(self._film_clock.end) for index in self._sound_indices
        )
        unread = size - self._film_position - PARAMS.max_sound_overhead * sound_bytes
        return unread > max(size * PARAMS.max_unread_share, PARAMS.max_unread_bytes)


class _StreamClock:
    """How far one stream has come, and its latest gap, in seconds."""

    def __init__(self, stream: Stream) -> None:
        self._tick = float(stream.time_base or 1)
        self._is_sound = stream.type == "audio"
        self._step = 0.0
        self._bytes = 0
        self._seconds = 0.0
        self.latest: float | None = None
        self.end = 0.0
        self.gap = (0.0, 0.0)

    def add(self, packet: Packet) -> bool:
        """Take the stream's next packet, and return whether a gap comes before it."""
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is None or packet.is_discard:
            return False
        time = timestamp * self._tick
        previous, self.latest = self.latest, time
        duration = (packet.duration or 0) * self._tick
        self.end = time + duration
        self._bytes += packet.size
        self._seconds += duration
        if previous is None:
            return False
        # Sound may come in long packets. MP4 hides a gap in a packet's duration, so the last step is used.
        usual_step, self._step = self._step, time - previous
        has_gap = self._step > PARAMS.max_missing_seconds + (usual_step if self._is_sound else 0)
        if has_gap:
            self.gap = (previous, time)
        return has_gap

    def bytes_after(self, time: float) -> float:
        """About how many bytes the stream has had since `time`, by its mean rate."""
        return max(self.end - time, 0) * self._bytes / self._seconds if self._seconds > 0 else 0


def _read_at(file: BinaryIO, position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _is_whole_mp4(file: BinaryIO) -> bool:
    """Whether no box of samples is cut off, and no fragment is followed by something that is no box."""
    file_size = file.seek(0, os.SEEK_END)
    position = 0
    has_fragments = False
    previous_kind = b""
    while position + 8 <= file_size:
        size, kind, large_size = struct.unpack(">I4sQ", _read_at(file, position, 16).ljust(16, b"\0"))
        if size < 2:
            size = large_size if size else file_size - position
        if size < 8 or not all(32 <= letter < 127 for letter in kind):
            # Cameras append data of their own to a finished file.
            return not has_fragments or previous_kind == b"mfra"
        position += size
        if position > file_size:
            return kind not in (b"moof", b"mdat")
        has_fragments |= kind == b"moof"
        previous_kind = kind
    return previous_kind != b"moof"


def _is_whole_matroska(file: BinaryIO) -> bool:
    """Whether the elements of the first segment follow one another up to its end."""
    end = file.seek(0, os.SEEK_END)
    position = 0
    while position < end:
        header = _read_at(file, position, 12).ljust(12, b"\0")
        # An id and a size each show their own length, by the number of their leading zero bits.
        id_length = 9 - header[0].bit_length()
        size_length = 9 - header[id_length].bit_length()
        if id_length > 4 or size_length > 8:
            return False
        element = int.from_bytes(header[:id_length])
        unknown_size = (1 << 7 * size_length) - 1
        size = int.from_bytes(header[id_length : id_length + size_length]) & unknown_size
        position += id_length + size_length
        if size == unknown_size:  # as a live recording has: its children come next
            continue
        if position + size > end:
            return False
        if element == MATROSKA_SEGMENT:
            end = position + size
        else:
            position += size
    return position == end


def _count_empty_chunks(file: BinaryIO, position: int, stream_index: int) -> int:
    """How many empty frames an AVI stream has from `position` on. Each repeats the picture before it."""
    count = 0
    while len(header := _read_at(file, position + position % 2, 8)) == 8:
        kind, size = struct.unpack("<4sI", header)
        if not kind.rstrip(b" ").isalnum():
            break
        count += kind.startswith(b"%02d" % stream_index) and size == 0
        is_list = kind in (b"LIST", b"RIFF")  # its chunks follow its four-letter type
        position += position % 2 + 8 + (4 if is_list else size)
    return count
