"""Subtitle files, read with pysubs2 once the slips that it would misread are put right."""

import html
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil.dialogue.text import check_limit, clean, read_clean_text
from facemil.errors import DialogueError

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv", ".smi", ".ttml", ".sup")
MAX_CUES = 100_000
MAX_CUE_CHARACTERS = 5_000
FILM_RATE = 24000 / 1001
NEEDS_OCR = "subtitles that are pictures (PGS or VobSub), which need OCR to become text first"

VOBSUB = b"\0\0\1\xba"
FORMATS = ("ass", "vtt", "ttml", "sami", "srt", "microdvd", "mpl2", "tmp")
STAMP = r"(?:(\d{1,2}): ?)?(\d{1,2}): ?(\d{1,2})(?:[.,:] ?(\d{1,3})\d{0,6})?"
# `start --> end` as people type it, perhaps behind the cue's number.
TIMING = re.compile(rf"^(?:\d{{1,6}} +)?{STAMP} *[-–—]+ ?> *{STAMP}(?![\d:]).*", re.MULTILINE)
BROKEN_TIMING = re.compile(
    r"^(?=[-\d].{0,30}-->)(?!\d\d:\d\d:\d\d,\d{3} --> \d\d:\d\d:\d\d,\d{3}$).*", re.MULTILINE
)
# WebVTT's blocks that are no cues, its cue identifiers, and the times within a cue.
VTT_EXTRAS = re.compile(
    r"(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b.*(?:\n(?!.*-->).+)*|(?!.*-->).+(?=\n.*-->))|<[\d:]{5,9}\.\d{3}>"
)
# MicroDVD's first cue may give the frame rate, and a cue may have no end.
DECLARED_RATE = re.compile(
    r"\{[01]\}\{[01]\} *([1-9]\d{0,2}(?:[.,]\d+)?)(?: ?fps)?$", re.MULTILINE | re.IGNORECASE
)
OPEN_ENDED = re.compile(r"^\{(\d{1,9})\}\{\}", re.MULTILINE)
USUAL_FRAMES = 50  # that such a cue is taken to last
DRAWING = re.compile(r"\\p[1-9][^{}]*\}[^{]*")
STYLING = re.compile(r"\{[^{}]*\}|<rt>[^<>]*|<(?!v[ .])/?[a-zA-Z][^<>]*>")
BREAK = re.compile(r"\\[Nn]|<br ?/?>|\[br\]")


@dataclass(frozen=True, eq=False, repr=False)
class Cues:
    """Subtitles as shown, in time order. A speaker whom the format names is kept in the text as `<v Ann>`."""

    start: NDArray  # (n,) float64 seconds
    end: NDArray
    text: tuple[str, ...]
    source: str  # what to call them in a message
    note: str = ""

    def __len__(self) -> int:
        return len(self.text)

    @classmethod
    def from_events(
        cls, events: Iterable[tuple[float, float, str, str]], source: str, note: str = ""
    ) -> "Cues":
        """Cues from (start, end, speaker, text with SubStation or HTML styling), in any order."""
        start, end, texts = [], [], []
        for begins, ends, speaker, styled in sorted(events, key=lambda event: event[0]):
            text = STYLING.sub("", BREAK.sub("\n", DRAWING.sub("}", styled))).replace("\\h", " ")
            if len(text) > MAX_CUE_CHARACTERS:
                raise DialogueError(f"{source} has a cue over the limit of {MAX_CUE_CHARACTERS:,} characters")
            # A cue that is over by time 0 is never shown; those with unreadable times are put there.
            if (text := clean(html.unescape(text)).strip()) and max(begins, ends) > 0:
                start.append(begins)
                end.append(max(begins, ends))
                texts.append(f"<v {speaker}>{text}" if speaker.strip() else text)
        check_limit(len(texts), MAX_CUES, "cues", source)
        return cls(np.array(start, np.float64), np.array(end, np.float64), tuple(texts), source, note)


def read_subtitles(path: Path, encoding: str | None = None, rate: float | None = None) -> Cues:
    """Return the cues of a subtitle file, whose format is told from its content.

    `encoding` overrides detection. `rate` is the video's frames a second, for a format that counts frames
    and does not declare it. Raises DialogueError if the file cannot be read as subtitles.
    """
    import pysubs2

    if _is_pictures(path):
        raise DialogueError(f"{path} holds {NEEDS_OCR}")
    lines = (line.strip() for line in read_clean_text(path, encoding).split("\n"))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip())
    check_limit(text.count("-->"), MAX_CUES, "cues", path)  # before the cost of parsing them
    text, note = _even_timings(text)
    format_ = next((f for f in FORMATS if pysubs2.formats.get_format_class(f).guess_format(text)), None)
    if format_ is None:
        raise DialogueError(f"{path} has no timed cues: give subtitles such as SubRip, WebVTT or ASS")
    if format_ == "vtt":
        text, format_ = VTT_EXTRAS.sub("", text), "srt"
    if format_ == "microdvd":
        text, rate, note = _frame_rate(text, rate)
    try:
        file = pysubs2.SSAFile.from_string(text, format_, fps=rate, keep_html_tags=True)
        events = [(e.start / 1000, e.end / 1000, e.name, e.text) for e in file if not e.is_comment]
    except Exception as error:  # pysubs2 passes on whatever a damaged field makes its parsers raise
        reason = " ".join(str(error).split())[:100]
        raise DialogueError(f"{path} is damaged as {format_} subtitles: {reason}") from None
    return Cues.from_events(events, str(path), note)


def _is_pictures(path: Path) -> bool:
    if path.suffix.lower() == ".sub":  # MicroDVD's suffix, and VobSub's
        with suppress(OSError), path.open("rb") as file:
            return file.read(len(VOBSUB)) == VOBSUB
    return path.suffix.lower() in (".sup", ".idx")


def _even_timings(text: str) -> tuple[str, str]:
    """Write `start --> end` lines one way, since pysubs2 takes any other way for more of the cue before."""

    def stamp(hours: str, minutes: str, seconds: str, fraction: str) -> str:
        return f"{hours:0>2}:{minutes:0>2}:{seconds:0>2},{fraction:0<3}"

    text, count = TIMING.subn(lambda m: f"{stamp(*m.groups('')[:4])} --> {stamp(*m.groups('')[4:])}", text)
    if not count:
        return text, ""
    text, broken = BROKEN_TIMING.subn("00:00:00,000 --> 00:00:00,000", text)
    return text, f"cues skipped for unreadable times: {broken}" if broken else ""


def _frame_rate(text: str, rate: float | None) -> tuple[str, float, str]:
    text = OPEN_ENDED.sub(lambda cue: f"{{{cue[1]}}}{{{int(cue[1]) + USUAL_FRAMES}}}", text)
    if declared := DECLARED_RATE.match(text):
        return text[declared.end() :], float(declared[1].replace(",", ".")), ""
    if rate:
        return text, rate, ""
    return text, FILM_RATE, "the subtitles count frames at no stated rate, taken as 23.976 a second"
