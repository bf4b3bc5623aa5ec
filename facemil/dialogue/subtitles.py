"""Read a subtitle file into cues. Its format is told from its content.

SubRip, WebVTT and SBV share one shape: a line of times, then text. They are cut at those lines here, because
pysubs2 takes a line that is typed loosely for text, and text that holds two times for a new cue.
caption_formats.py reads the broadcasters' formats, and pysubs2 all others.
"""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil.dialogue import caption_formats, vocabulary
from facemil.dialogue.caption_formats import UNREADABLE, Event
from facemil.dialogue.lines import join_notes
from facemil.dialogue.text import check_limit, clean, read_clean_text, reading_as, starts_with
from facemil.errors import DialogueError

SUBTITLE_SUFFIXES = (
    *(".srt", ".vtt", ".ass", ".ssa", ".sub", ".sbv", ".smi", ".sami"),
    *(".ttml", ".dfxp", ".itt", ".xml", ".scc", ".stl", ".sup"),
)
MAX_CUES = 100_000
MAX_CUE_CHARACTERS = 5_000
FILM_RATE = 24000 / 1001
NEEDS_OCR = "subtitles that are pictures (PGS or VobSub), which need OCR to become text first"

# The first bytes of the binary formats.
VOBSUB = re.compile(rb"\0\0\x01\xba")
EBU_STL = re.compile(rb"...STL\d\d\.01", re.DOTALL)
PYSUBS2_FORMATS = ("srt", "microdvd", "mpl2", "tmp")  # its SubRip reader also takes SubViewer and the like

TIME = r"(?:(\d{1,3}): ?)?(\d{1,2}): ?(\d{1,2})(?:[.,:] ?(\d{1,3})\d{0,6})?"
SBV_TIME = r"\d{1,2}:\d\d:\d\d\.\d{2,3}"
# `start --> end` as people type it, perhaps behind the cue's number; or else SBV's `start,end`.
TIMES = re.compile(rf"(?:\d{{1,6}}\s+)?{TIME}(?:\s*[-–—]+ ?>\s*|,(?={SBV_TIME}$)){TIME}(?![\d:])")
UNREADABLE_TIMES = re.compile(r"(?=.{0,30}\d:)[-\d].{0,30}-->")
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

DRAWING = re.compile(r"\\p[1-9][^{}]{0,300}\}[^{]*")
STYLING = re.compile(r"\{[^{}]*\}|<r[tp]>[^<>]*|<(?!v[ .])/?[a-zA-Z][^<>]*>")
LINE_BREAK = re.compile(r"\\[Nn]|(?i:<br ?/?>|\[br\])")
PLACED = re.compile(r"\\(?:pos|move)\(|\\k[fo]?\d")  # put at a point of the picture, or timed for karaoke
# A name field that is the same on this share of this many cues was left there by a template.
TEMPLATE_SHARE, TEMPLATE_CUES = 0.9, 5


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
    def from_events(cls, events: Iterable[tuple], source: str, note: str = "") -> "Cues":
        """Make cues from tuples with the fields of Event, in any order: (start, end, speaker, text[, style]).

        Styling, signs and songs are left out. Raises DialogueError if a limit is passed.
        """
        given = [Event(*event) for event in events]
        readable = [event for event in given if isfinite(event.start + event.end)]
        if len(readable) < len(given):
            note = join_notes(note, f"cues skipped for unreadable times: {len(given) - len(readable)}")
        in_order = sorted(readable, key=lambda event: event.start)
        start, end, texts = [], [], []
        for event in _without_template_names(_without_signs(in_order)):
            text = _plain_text(event.text, source)
            # A cue that is over by time 0 is never shown.
            if text and max(event.start, event.end) > 0:
                start.append(event.start)
                end.append(max(event.start, event.end))
                texts.append(f"<v {event.speaker}>{text}" if event.speaker.strip() else text)
        check_limit(len(texts), MAX_CUES, "cues", source)
        return cls(np.array(start, np.float64), np.array(end, np.float64), tuple(texts), source, note)


def read_subtitles(path: Path, encoding: str | None = None, rate: float | None = None) -> list[Cues]:
    """Return the cues of a subtitle file: one Cues, or one for each language that the format keeps apart.

    `encoding` overrides detection. `rate` is the video's frames a second, for a format that counts frames
    and does not declare it. Raises DialogueError if the file cannot be read as subtitles.
    """
    events, note = _read_events(path, encoding, rate)
    by_language = defaultdict(list)
    for event in events:
        by_language[event.language].append(event)
    # Languages that take turns, as in a film with some foreign speech, are one version.
    if not _are_translations(list(by_language.values())):
        return [Cues.from_events(events, str(path), note)]
    return [
        Cues.from_events(own, str(path), f"used the subtitles' language {language!r}")
        for language, own in by_language.items()
    ]


def _are_translations(versions: list[list[Event]]) -> bool:
    """Whether the second longest version is mostly shown at the same time as the longest."""
    if len(versions) < 2:
        return False
    longest, second = sorted(versions, key=len, reverse=True)[:2]
    starts, ends = np.sort([event[:2] for event in longest], axis=0).T
    middles = [(event.start + event.end) / 2 for event in second]
    is_covered = np.searchsorted(starts, middles) > np.searchsorted(ends, middles)
    return bool(is_covered.mean() > 0.5)


def _read_events(path: Path, encoding: str | None, rate: float | None) -> tuple[list[Event], str]:
    """Return the file's events, and a note for the user."""
    if path.suffix.lower() in (".sup", ".idx") or starts_with(path, VOBSUB):
        raise DialogueError(f"{path} holds {NEEDS_OCR}")
    if starts_with(path, EBU_STL):
        return caption_formats.stl_events(path), ""

    lines = (line.strip() for line in read_clean_text(path, encoding).split("\n"))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines).strip())
    check_limit(text.count("-->"), MAX_CUES, "cues", path)  # before the cost of parsing them
    if text.startswith("<") and caption_formats.TTML_ROOT.search(text):
        check_limit(text.count("begin="), 10 * MAX_CUES, "times", path)
        return caption_formats.ttml_events(text, str(path)), ""
    if text.startswith("<") and caption_formats.SAMI_ROOT.search(text):
        return caption_formats.sami_events(text), ""
    if text.startswith("Scenarist_SCC"):
        return caption_formats.scc_events(text, str(path)), ""
    if re.search(r"^\[V4\+? Styles\]", text, re.MULTILINE | re.IGNORECASE):
        return _pysubs2_events(text, "ass", path), ""

    events = _subrip_events(VTT_EXTRAS.sub("", text) if text.startswith("WEBVTT") else text)
    if any(event is not UNREADABLE for event in events):
        return events, ""
    return _other_events(text, path, rate)


def _subrip_events(text: str) -> list[Event]:
    """Return the cues of SubRip, WebVTT or SBV."""
    blocks: list[tuple[re.Match | None, list[str]]] = []
    for line in text.split("\n"):
        times = TIMES.match(line)
        if times or UNREADABLE_TIMES.match(line):
            if blocks:
                _drop_cue_number(blocks[-1][1])
            blocks.append((times, []))
        elif blocks:
            blocks[-1][1].append(line)

    events = []
    for times, lines in blocks:
        if times:
            parts = times.groups("0")
            events.append(Event(_seconds(*parts[:4]), _seconds(*parts[4:]), "", "\n".join(lines)))
        else:
            events.append(UNREADABLE)
    return events


def _drop_cue_number(lines: list[str]) -> None:
    """The last of a cue's lines may be the number of the next cue, unless it is the cue's only line."""
    while lines and not lines[-1]:
        lines.pop()
    if len(lines) > 1 and lines[-1].isdecimal():
        lines.pop()


def _seconds(hours: str, minutes: str, seconds: str, fraction: str) -> float:
    whole = 3600 * int(hours) + 60 * int(minutes) + int(seconds)
    return (1000 * whole + int(fraction.ljust(3, "0"))) / 1000


def _other_events(text: str, path: Path, rate: float | None) -> tuple[list[Event], str]:
    from pysubs2.formats import get_format_class

    name = next((name for name in PYSUBS2_FORMATS if get_format_class(name).guess_format(text)), None)
    if name is None:
        raise DialogueError(f"{path} has no timed cues: give subtitles such as SubRip, WebVTT, ASS or TTML")
    note = ""
    if name == "microdvd":
        text = OPEN_ENDED.sub(lambda cue: f"{{{cue[1]}}}{{{int(cue[1]) + USUAL_FRAMES}}}", text)
        if declared := DECLARED_RATE.match(text):
            text, rate = text[declared.end() :], float(declared[1].replace(",", "."))
        elif not rate:
            rate, note = FILM_RATE, "the subtitles count frames at no stated rate, taken as 23.976 a second"
    return _pysubs2_events(text, name, path, rate), note


def _pysubs2_events(text: str, format_name: str, path: Path, rate: float | None = None) -> list[Event]:
    from pysubs2 import SSAFile

    with reading_as(f"{format_name} subtitles", path):
        file = SSAFile.from_string(text, format_name, fps=rate, keep_html_tags=True)
        shown = [event for event in file if not event.is_comment]
        return [Event(each.start / 1000, each.end / 1000, each.name, each.text, each.style) for each in shown]


def _plain_text(styled: str, source: str) -> str:
    text = LINE_BREAK.sub("\n", DRAWING.sub("}", styled))
    text = STYLING.sub("", text).replace("\\h", " ")
    if len(text) > MAX_CUE_CHARACTERS:
        raise DialogueError(f"{source} has a cue over the limit of {MAX_CUE_CHARACTERS:,} characters")
    return clean(html.unescape(text)).strip()


def _without_signs(events: list[Event]) -> list[Event]:
    """Drop the signs, titles and songs that SubStation files hold beside the speech.

    Their style or name field says so, or most of their style's events are placed by hand. The style with most
    events that are not placed is speech, whatever it is called.
    """
    totals = Counter(event.style for event in events)
    unplaced = Counter(event.style for event in events if not PLACED.search(event.text))
    if not unplaced:
        return events
    [(speech_style, _)] = unplaced.most_common(1)
    sign_styles = {
        style
        for style in totals
        if vocabulary.SIGN_STYLE.search(style) or unplaced[style] < totals[style] / 2
    } - {speech_style}
    return [
        event
        for event in events
        if event.style not in sign_styles and not vocabulary.SIGN_NAME.fullmatch(event.speaker.strip())
    ]


def _without_template_names(events: list[Event]) -> list[Event]:
    """Empty a name field that is the same on nearly all cues, or only says how the cue looks."""
    uses = Counter(event.speaker for event in events)
    too_many = max(TEMPLATE_CUES, TEMPLATE_SHARE * len(events))
    no_names = {name for name in uses if uses[name] >= too_many or vocabulary.LAYOUT_NAME.fullmatch(name)}
    return [event._replace(speaker="") if event.speaker in no_names else event for event in events]
