"""Subtitles stored inside a video file."""

from contextlib import suppress
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from facemil.dialogue.subtitles import MAX_CUES, NEEDS_OCR, Cues
from facemil.errors import DialogueError
from facemil.video.container import File, name_of, open_container, sound_tracks

Event = tuple[float, float, str, str]

# A language has up to three codes. Those whose first two letters are not its short code are listed.
SHORT_CODES = {
    "bul": "bg", "ces": "cs", "chi": "zh", "cze": "cs", "dut": "nl", "est": "et", "ger": "de", "gre": "el",
    "ice": "is", "ind": "id", "jpn": "ja", "lav": "lv", "lit": "lt", "may": "ms", "per": "fa", "pol": "pl",
    "por": "pt", "rum": "ro", "slk": "sk", "slo": "sk", "spa": "es", "swe": "sv", "tur": "tr", "ben": "bn",
    "fil": "tl", "und": "",
}  # fmt: skip


def embedded_cues(video: File, language: str | None = None) -> Cues | None:
    """The cues of the video's best text track, or None if it has no subtitles.

    That is the one with most cues in `language` or, by default, in the language of the sound, else in
    English, else in any. Raises DialogueError if the tracks are pictures, or none is in `language`.
    """
    name = name_of(video)
    with open_container(video) as container:
        all_tracks = list(container.streams.subtitles)
        if not all_tracks:
            return None
        streams = [
            stream for stream in all_tracks if stream.codec_context and stream.codec_context.codec.text_sub
        ]
        if not streams:
            raise DialogueError(f"{name} holds only {NEEDS_OCR}")
        if language:
            codes = ", ".join(sorted({stream.language or "und" for stream in streams}))
            streams = [
                stream for stream in streams if _short_code(stream.language) in (_short_code(language), "")
            ]
            if not streams:
                raise DialogueError(f"{name} has no text track in {language!r}, only in: {codes}")
        spoken = [_short_code(sound.language) for sound in sound_tracks(container)[:1]]
        wanted = [_short_code(language)] if language else [*spoken, "en"]
        events = _events(container, streams)
        most = max(map(len, events.values()))

        def rank(stream: Stream) -> tuple:
            count = len(events[stream.index])
            # A track of a few cues holds only signs and foreign speech.
            is_complete = count > most / 4 and not stream.disposition & Disposition.comment
            in_language = [_short_code(stream.language) == code for code in wanted if code]
            return is_complete, in_language, count

        best = max(streams, key=rank)
        track = f"text track {all_tracks.index(best) + 1} of {len(all_tracks)}"
        chosen = events[best.index]
        note = f"subtitles from the video's {track} ({best.language or 'no language'}, {len(chosen)} cues)"
        return Cues.from_events(chosen, f"{track} in {name}", note) if chosen else None


def _short_code(code: str | None) -> str:
    code = (code or "").lower()[:3]
    return SHORT_CODES.get(code, code[:2])


def _events(container: InputContainer, streams: list[Any]) -> dict[int, list[Event]]:
    """Every track's cues in one pass, in the video's own time. Damaged packets are passed over."""
    events: dict[int, list[Event]] = {stream.index: [] for stream in streams}
    for stream in container.streams:
        if stream.index not in events:
            stream.discard = av.stream.Discard.all
    origin = (container.start_time or 0) / av.time_base
    with suppress(av.FFmpegError):  # the frames' reader reports a file that is cut short
        for packet in container.demux(streams):
            found = events[packet.stream_index]
            if packet.pts is None or packet.time_base is None or not packet.size or len(found) > MAX_CUES:
                continue
            tick = float(packet.time_base)
            start = packet.pts * tick - origin
            with suppress(av.FFmpegError):
                found += [
                    (start, start + (packet.duration or 0) * tick, *cue) for cue in _decode_cues(packet)
                ]
    return events


def _decode_cues(packet: Any) -> list[tuple[str, str]]:
    """The speaker and styled text of each cue in a packet. Both are UTF-8, by the formats' own rules."""
    if packet.stream.codec_context.name == "webvtt":  # FFmpeg's decoder would drop <v Ann>
        return [("", bytes(packet).decode(errors="replace"))]
    events = (subtitle.ass.decode(errors="replace").split(",", 8) for subtitle in packet.decode())
    return [(fields[3], fields[8]) for fields in events if len(fields) == 9]
