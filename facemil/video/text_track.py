"""Subtitles stored inside a video file: in a track of their own, or as closed captions in the picture stream.

FFmpeg decodes most tracks. TTML and WebVTT in MP4, which it cannot decode, are unpacked here.
"""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from facemil._languages import language_code
from facemil.dialogue.caption_formats import Event, ttml_events
from facemil.dialogue.subtitles import MAX_CUES, NEEDS_OCR, Cues
from facemil.errors import DialogueError, VideoError
from facemil.video.container import (
    File,
    film_stream,
    is_seekable,
    name_of,
    open_container,
    open_file,
    sound_tracks,
)
from facemil.video.packets import Demuxer, ignoring_damage

MIN_COMPLETE_SHARE = 0.25  # of the longest track's cues; a shorter track holds only signs and foreign speech
TTML_START = re.compile(rb"<(?:\w+:)?tt[\s>]")
TTML_END = re.compile(rb"</(?:\w+:)?tt\s*>")

# CEA-608 captions travel as triplets: a byte that names one of two fields, then two bytes of data.
FIELD_MARKERS = (0xFC, 0xFD)
ERASE_SCREEN = b"\x94\x2c"
# In ATSC A/53's user data, which MPEG-2, H.264, HEVC and AV1 all use, the first byte counts the triplets.
ATSC_CAPTIONS = re.compile(rb"GA94\x03(.).", re.DOTALL)
# On a DVD, the triplets of a whole group of pictures come together, and 0xFF marks the first field.
DVD_CAPTIONS = re.compile(rb"\x00\x01\xb2CC\x01\xf8.((?:[\xfe\xff]..)+)", re.DOTALL)
CAPTION_SEARCH_SECONDS = 300  # a stream that has no caption data by then is taken to have none


class _Sample(NamedTuple):
    """One packet of a text track, in the video's own time."""

    start: float
    end: float
    packet: Any


def embedded_cues(video: File, language: str | None = None) -> Cues | None:
    """Read the subtitles inside a video.

    Of several text tracks, it takes the one with most cues in `language`. By default that is the language
    of the sound, or else English, or else any. With no text track, it takes the picture's closed captions.

    Args:
        video: A path or a binary file.
        language: A code such as "de", "ger" or "pt-BR".

    Returns:
        The cues, or None if the video has no subtitles.

    Raises:
        DialogueError: The subtitles cannot be read as text, or no track is in `language`.
    """
    name = name_of(video)
    with open_file(video) as file:
        with open_container(file) as container:
            cues = _best_track(container, language, name)
            problem = _why_unreadable(container)
        if cues is None and is_seekable(file):
            file.seek(0)
            with open_container(file) as container:
                cues = _picture_captions(container, name)
    if cues is None and problem:
        raise DialogueError(f"{name} holds only {problem}")
    return cues


def _best_track(container: InputContainer, language: str | None, name: str) -> Cues | None:
    events = _read_tracks(container, name)
    tracks = [container.streams[index] for index in events if events[index]]
    if not tracks:
        return None
    if language:
        codes = ", ".join(sorted({track.language or "und" for track in tracks}))
        tracks = [track for track in tracks if _language(track.language) in (_language(language), "")]
        if not tracks:
            raise DialogueError(f"{name} has no text track in {language!r}, only in: {codes}")
    spoken = [_language(sound.language) for sound in sound_tracks(container)[:1]]
    wanted = [_language(language)] if language else [*spoken, "en"]
    most = max(len(events[track.index]) for track in tracks)

    def rank(track: Stream) -> tuple:
        count = len(events[track.index])
        is_complete = count > MIN_COMPLETE_SHARE * most and not track.disposition & Disposition.comment
        in_language = [_language(track.language) == code for code in wanted if code]
        return is_complete, in_language, count

    best = max(tracks, key=rank)
    numbered = [s.index for s in container.streams if s.type == "subtitle" or events.get(s.index)]
    label = f"text track {numbered.index(best.index) + 1} of {len(numbered)}"
    chosen = events[best.index]
    note = f"subtitles from the video's {label} ({best.language or 'no language'}, {len(chosen)} cues)"
    return Cues.from_events(chosen, f"{label} in {name}", note)


def _language(tag: str | None) -> str:
    """One spelling for each language, and "" for none."""
    tag = (tag or "").casefold()
    return "" if tag == "und" else language_code(tag) or tag


def _is_pictures(stream: Any) -> bool:
    return stream.codec_context is not None and stream.codec_context.codec.bitmap_sub


def _why_unreadable(container: InputContainer) -> str:
    """What kind of subtitle track the file has that gives no text, if any."""
    for stream in container.streams.subtitles:
        if _is_pictures(stream):
            return NEEDS_OCR
    if any(stream.codec_context is None for stream in container.streams.subtitles):
        return "subtitles that FFmpeg cannot decode, such as teletext: extract them to a SubRip file"
    return ""


def _read_tracks(container: InputContainer, name: str) -> dict[int, list[Event]]:
    """The cues of every track that may hold text, by stream index, in one pass over the file."""
    streams: list[Any] = [stream for stream in container.streams.subtitles if not _is_pictures(stream)]
    if "mp4" in container.format.name:  # FFmpeg takes a text track of a kind that it does not know for data
        streams += container.streams.data
    if not streams:
        return {}
    samples: dict[int, list[_Sample]] = {stream.index: [] for stream in streams}
    for stream in container.streams:
        if stream.index not in samples:
            stream.discard = av.stream.Discard.all
    origin = (container.start_time or 0) / av.time_base
    with ignoring_damage(is_demuxing=True):  # the reader of the pictures reports it
        for packet in container.demux(streams):
            if packet.size and packet.pts is not None and _may_hold_text(packet):
                start = packet.pts * float(packet.time_base) - origin
                end = start + (packet.duration or 0) * float(packet.time_base)
                samples[packet.stream_index].append(_Sample(start, end, packet))
    return {stream.index: _track_events(stream, samples[stream.index], origin, name) for stream in streams}


def _may_hold_text(packet: Any) -> bool:
    if packet.stream.codec_context is not None:
        return True
    content = bytes(packet)
    return content[4:8] == b"vttc" or bool(TTML_START.search(content, 0, 4096))


def _track_events(stream: Any, samples: list[_Sample], origin: float, name: str) -> list[Event]:
    codec = stream.codec_context
    if codec is not None and codec.name == "cc_dec":
        end = samples[-1].end if samples else 0
        return _decode_captions([(sample.start, bytes(sample.packet)) for sample in samples], end)
    events: list[Event] = []
    for sample in samples:
        with ignoring_damage():
            events += _decoded_events(sample) if codec is not None else _mp4_events(sample, origin, name)
        if len(events) > MAX_CUES:  # which Cues refuses
            break
    return events if codec is not None else _joined(events)


def _decoded_events(sample: _Sample) -> list[Event]:
    """The cues in a packet that FFmpeg can decode. Its text is UTF-8, by the formats' own rules."""
    if sample.packet.stream.codec_context.name == "webvtt":  # FFmpeg's decoder would drop <v Ann>
        return [Event(sample.start, sample.end, "", bytes(sample.packet).decode(errors="replace"))]
    return _ass_events(sample.packet.decode(), sample.start, sample.end)


def _ass_events(subtitles: Any, start: float, end: float) -> list[Event]:
    """FFmpeg gives every kind of text as a line of SubStation Alpha."""
    lines = (subtitle.ass.decode(errors="replace").split(",", 8) for subtitle in subtitles)
    return [Event(start, end, fields[3], fields[8], fields[2]) for fields in lines if len(fields) == 9]


def _mp4_events(sample: _Sample, origin: float, name: str) -> list[Event]:
    """The cues in a sample of TTML or WebVTT (ISO/IEC 14496-30)."""
    content = bytes(sample.packet)
    if content[4:8] == b"vttc":
        payloads = (text for cue in _boxes(content, b"vttc") for text in _boxes(cue, b"payl"))
        return [Event(sample.start, sample.end, "", text.decode(errors="replace")) for text in payloads]
    document_end = TTML_END.search(content)  # pictures may follow
    with suppress(DialogueError):  # a damaged sample is passed over, as in any other track
        events = ttml_events(content[: document_end.end()] if document_end else content, name)
        events = [event for event in events if event.text]
        # Times count from the track's start, but in Smooth Streaming from the sample's.
        is_relative = all(event.end - origin <= sample.start for event in events)
        shift = sample.start if is_relative else -origin
        return [event._replace(start=event.start + shift, end=event.end + shift) for event in events]
    return []


def _boxes(content: bytes, wanted: bytes) -> Iterator[bytes]:
    """The contents of each MP4 box of the `wanted` type."""
    position = 0
    while position + 8 <= len(content):
        size, kind = struct.unpack_from(">I4s", content, position)
        if kind == wanted:
            yield content[position + 8 : position + size]
        position += max(size, 8)


def _joined(events: list[Event]) -> list[Event]:
    """MP4 repeats a cue in every sample that it overlaps. This makes it one cue again."""
    joined: list[Event] = []
    latest: dict[tuple[str, str], int] = {}  # the index of each speaker's and text's latest cue
    for event in sorted(events):
        index = latest.get((event.speaker, event.text))
        if index is not None and event.start <= joined[index].end + 0.001:
            joined[index] = joined[index]._replace(end=max(joined[index].end, event.end))
        else:
            latest[event.speaker, event.text] = len(joined)
            joined.append(event)
    return joined


def _picture_captions(container: InputContainer, name: str) -> Cues | None:
    """The closed captions in the film's own packets. They are found without decoding any picture."""
    try:
        film = film_stream(container, name)
    except VideoError:
        return None
    packets = Demuxer(container, film, 0.0)
    origin = (container.start_time or 0) / av.time_base
    triplets: list[tuple[float, bytes]] = []
    end = 0.0
    for packet in packets:
        if packet.pts is None:
            continue
        time = packet.pts * packets.tick - origin
        end = max(end, time + (packet.duration or 0) * packets.tick)
        if data := _caption_triplets(bytes(packet)):
            triplets.append((time, data))
        elif not triplets and time > CAPTION_SEARCH_SECONDS:
            break
    triplets.sort(key=lambda pair: pair[0])  # pictures are stored out of order
    events = _decode_captions(triplets, end)
    note = f"subtitles from the video's closed captions ({len(events)} cues)"
    return Cues.from_events(events, f"the closed captions in {name}", note) if events else None


def _caption_triplets(content: bytes) -> bytes:
    triplets = bytearray()
    for header in ATSC_CAPTIONS.finditer(content):
        count = header[1][0] & 0x1F
        triplets += content[header.end() : header.end() + 3 * count]
    if block := DVD_CAPTIONS.search(content):
        for marker, *data in struct.iter_unpack("3B", block[1]):
            triplets += bytes([FIELD_MARKERS[marker != 0xFF], *data])
    return bytes(triplets[: len(triplets) // 3 * 3])


def _decode_captions(triplets: list[tuple[float, bytes]], end: float) -> list[Event]:
    """The cues in (seconds, CEA-608 triplets): those of the first field, or else of the second."""
    for field, marker in enumerate(FIELD_MARKERS):
        decoder: Any = av.CodecContext.create("cc_dec", "r")
        decoder.options = {"pkt_timebase": "1/1000", "data_field": str(field)}
        events = []
        # The decoder gives a caption when it leaves the screen, so the last one has to be erased.
        for time, data in [*triplets, (end, bytes([marker]) + ERASE_SCREEN)]:
            packet = av.Packet(data)
            packet.pts = round(time * 1000)
            with ignoring_damage():
                if caption := decoder.decode2(packet):
                    start = caption.pts / av.time_base
                    events += _ass_events(caption, start, time)
        if events:
            return events
    return []
