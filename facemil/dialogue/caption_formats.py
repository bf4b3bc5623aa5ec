"""The caption formats of broadcasters and streaming services: TTML, SCC, EBU STL and SAMI.

ttconv reads the first three into one model of a timed document. SAMI is read here, since pysubs2 guesses its
end times and mixes its languages.
"""

import html
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, zip_longest
from math import inf, nan
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from facemil._text import read_bytes
from facemil.dialogue.text import reading_as

# ttconv logs each style that it does not know, and Python prints a log that has no handler.
logging.getLogger("ttconv").addHandler(logging.NullHandler())

MAX_OPEN_SECONDS = 10.0  # that a cue with no end of its own lasts, if the next one comes later than that

TTML = "{http://www.w3.org/ns/ttml}"
METADATA = "{http://www.w3.org/ns/ttml#metadata}"
RUBY = "{http://www.w3.org/ns/ttml#styling}ruby"
XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
TTML_ROOT = re.compile(r"<(?:\w{1,20}:)?tt[\s>]")
DRAFT_NAMESPACE = re.compile(r"^\{http://www\.w3\.org/20\d\d/\d\d/ttaf1")  # DFXP's, before TTML had its own
# Times that the standard forbids but files hold: `2.5`, `01:02.5`, `0:01:02.5` and `00:01:02,500`.
LOOSE_TIME = re.compile(r"(?:(?:(\d{1,4}):)?(\d\d?):)?(\d{1,9}(?:[.,]\d{1,9})?)")
LOOSE_FRAMES = re.compile(r"(?<=^\d\d:\d\d:\d\d)[:;](\d\d)(?:\.\d+)?$")  # drop frames, or sub-frames
STANDARD_TIME = re.compile(r"\d{2,4}:[0-5]\d:[0-5]\d(?:[.:]\d{1,9})?|\d{1,20}(?:\.\d{1,20})?(?:[hmsft]|ms)")
NO_WORDS = re.compile(r"\s?(?:<v [^<>]*>\s?)?")

MAX_SAMI_LANGUAGES = 20
SAMI_ROOT = re.compile(r"<sami[\s>]|<sync\s+start\s*=", re.IGNORECASE)
SAMI_TAG = re.compile(r"<(sync|p|/body)\b([^<>]*)>", re.IGNORECASE)
SAMI_ATTRIBUTE = re.compile(r"""\b(start|end|class|id)\s*=\s*["']?([\w-]{1,40})""", re.IGNORECASE)
COMMENT = re.compile(r"<!--(?:[^-<]|-(?!->)|<(?!!--))*+-->")


class Event(NamedTuple):
    """A cue as its file gives it."""

    start: float  # seconds
    end: float
    speaker: str  # the name field of SubStation (ASS), which is often used for other things
    text: str  # with SubStation or HTML styling; `<v Ann>` names a speaker
    style: str = ""  # SubStation's name for it
    language: str = ""  # in a file that holds several


UNREADABLE = Event(nan, nan, "", "")  # stands for a cue whose times cannot be read


def ttml_events(document: str | bytes, source: str) -> list[Event]:
    """Return the cues of a TTML, DFXP or IMSC document. Raises DialogueError, naming `source`, if damaged."""
    from ttconv.imsc.reader import to_model

    with reading_as("TTML subtitles", source):
        root = ElementTree.fromstring(document)
        for element in root.iter():
            _make_standard(element)
        if root.tag != f"{TTML}tt":
            raise ValueError("its root element is not <tt>")
        n_unreadable = _empty_unreadable(root)
        _keep_open(root)
        _write_agents_as_voice_tags(root)
        events = _timed_document_events(to_model(ElementTree.ElementTree(root)))
    return events + [UNREADABLE] * n_unreadable


def scc_events(text: str, source: str) -> list[Event]:
    """Return the cues of a Scenarist file of CEA-608 captions. Raises DialogueError if it is damaged."""
    from ttconv.scc.reader import to_model

    text = re.sub(r"(?m)^([\d:;.]{11}) +", "\\1\t", text)  # editors turn the format's tab into spaces
    with reading_as("SCC captions", source):
        return _timed_document_events(to_model(text))


def stl_events(path: Path) -> list[Event]:
    """Return the cues of a binary EBU STL file. Raises DialogueError if it is damaged."""
    from ttconv.stl.reader import to_model

    with reading_as("EBU STL subtitles", path):
        return _timed_document_events(to_model(io.BytesIO(read_bytes(path))))


def _make_standard(element: ElementTree.Element) -> None:
    """Rewrite an element's names and times as ttconv knows them, and drop what is not speech."""

    def standard(name: str) -> str:
        return DRAFT_NAMESPACE.sub(TTML[:-1], name)

    element.tag = standard(element.tag) if element.tag.startswith("{") else TTML + element.tag
    attributes = {standard(name): value for name, value in element.items()}
    if attributes.get(RUBY) in ("text", "textContainer", "delimiter"):  # how a word is pronounced
        element.text, element[:] = "", []
    if "duration" in attributes:
        attributes.setdefault("dur", attributes["duration"])
    for name in attributes.keys() & {"begin", "end", "dur"}:
        attributes[name] = LOOSE_FRAMES.sub(r":\1", attributes[name].strip())
        if time := LOOSE_TIME.fullmatch(attributes[name]):
            hours, minutes, seconds = (float(part.replace(",", ".")) for part in time.groups("0"))
            attributes[name] = f"{3600 * hours + 60 * minutes + seconds:.4f}s"
    element.attrib = {name: value for name, value in attributes.items() if "#styl" not in name}


def _empty_unreadable(root: ElementTree.Element) -> int:
    """Empty the elements whose times cannot be read, which ttconv would show from 0. Returns their number."""
    count = 0
    for element in root.iter():
        times = (element.get(name) for name in ("begin", "end", "dur"))
        if any(time is not None and not STANDARD_TIME.fullmatch(time) for time in times):
            element.text, element[:] = "", []
            count += 1
    return count


def _keep_open(root: ElementTree.Element) -> None:
    """ttconv 1.2 ends an element too early if it has `begin` and only timed children. Add a blank one."""
    if any(element.get("timeContainer") == "seq" for element in root.iter()):
        return  # there, an element that stays open would hold up the next
    for element in root.findall(".//*[@begin]"):
        if element.tag == f"{TTML}p":
            element.text = element.text or " "
        elif element.tag in (f"{TTML}div", f"{TTML}body"):
            division = ElementTree.SubElement(element, f"{TTML}div")
            ElementTree.SubElement(division, f"{TTML}p").text = " "


def _write_agents_as_voice_tags(root: ElementTree.Element) -> None:
    """ttconv drops `ttm:agent`, which names the speaker of an element and of all that it holds."""
    names = {}
    for agent in root.iter(f"{METADATA}agent"):
        name = agent.findtext(f"{METADATA}name") or agent.get(XML_ID, "")
        names[agent.get(XML_ID)] = "" if agent.get("type") == "group" else " ".join(name.split())

    attribute = f"{METADATA}agent"
    for element in root.iter():
        if agents := element.get(attribute):
            if element.tag in (f"{TTML}p", f"{TTML}span"):
                agent_id, *others = agents.split() or [""]
                name = "" if others else names.get(agent_id, agent_id)
                element.text = f"<v {name}>{element.text or ''}"
            else:
                for child in element:
                    child.attrib.setdefault(attribute, agents)


def _timed_document_events(document: Any) -> list[Event]:
    """Return the cues of a ttconv document: each paragraph, cut where its spans end at different times."""
    from ttconv import model

    def timed(element: Any, start: float, end: float, kinds: tuple[type, ...]) -> Iterator[tuple[Any, ...]]:
        """Yield the elements of these kinds with its times. Those in the model count from the parent's."""
        if not isinstance(element, model.Text | model.Br):
            if element.get_end() is not None:
                end = min(end, start + float(element.get_end()))
            start += float(element.get_begin() or 0)
        if isinstance(element, kinds):
            yield element, start, end
        else:
            for child in element:
                yield from timed(child, start, end, kinds)

    events = []
    body = document.get_body()
    for paragraph, start, end in [] if body is None else timed(body, 0, inf, (model.P,)):
        pieces, pending = [], ""
        for child in paragraph:
            for leaf, leaf_start, leaf_end in timed(child, start, end, (model.Text, model.Br)):
                text = "\n" if isinstance(leaf, model.Br) else re.sub(r"\s+", " ", leaf.get_text())
                pending += text  # spaces, line breaks and voice tags take the times of the next words
                if not NO_WORDS.fullmatch(text):
                    pieces.append((leaf_start, leaf_end, pending))
                    pending = ""
        for piece_end, run in groupby(pieces, key=lambda piece: piece[1]):
            starts, _, texts = zip(*run, strict=True)
            events.append(Event(min(starts), piece_end, "", "".join(texts), language=paragraph.get_lang()))
    # A paragraph with no times at all would be shown throughout.
    return _close_open_events([event for event in events if (event.start, event.end) != (0, inf)])


def sami_events(text: str) -> list[Event]:
    """Return the cues of a SAMI file. Each lasts until the next of its language, which is often blank."""
    events = []
    start, end = None, inf
    speakers: dict[str, str] = defaultdict(str)  # by language
    _, *pieces = SAMI_TAG.split(COMMENT.sub("", text))
    for tag, attribute_text, content in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        attributes = {name.lower(): value.lower() for name, value in SAMI_ATTRIBUTE.findall(attribute_text)}
        if tag.lower() != "p":
            start, end = _sami_seconds(attributes.get("start")), _sami_seconds(attributes.get("end")) or inf
        language, content = attributes.get("class", ""), " ".join(content.split())
        if attributes.get("id") == "source":  # the speaker, until another is named
            speakers[language] = html.unescape(re.sub(r"<[^<>]*>", "", content)).strip(" :\xa0")
        elif start is not None:
            voice = f"<v {speakers[language]}>" if speakers[language] else ""
            events.append(Event(start, end, "", voice + content, language=language))

    # A <SYNC> with no paragraph clears every language. One that only opens its paragraphs says nothing.
    languages = {event.language for event in events} - {""} or {""}
    kept = []
    for event, following in zip_longest(events, events[1:]):
        if event.language or languages == {""}:
            kept.append(event)
        elif following is None or following.start != event.start or not following.language:
            kept += [event._replace(language=language) for language in sorted(languages)[:MAX_SAMI_LANGUAGES]]
    return _close_open_events(kept)


def _sami_seconds(milliseconds: str | None) -> float | None:
    digits = re.fullmatch(r"(\d{1,10})(?:ms)?", milliseconds or "")
    return int(digits[1]) / 1000 if digits else None


def _close_open_events(events: list[Event]) -> list[Event]:
    """End each event that has no end where the next one in its language starts."""
    closed = []
    later_start: dict[str, float] = defaultdict(lambda: inf)
    for start, simultaneous in groupby(sorted(events, key=_start)[::-1], key=_start):
        starting = list(simultaneous)
        for event in starting:
            end = min(later_start[event.language], start + MAX_OPEN_SECONDS)
            closed.append(event._replace(end=end) if event.end == inf else event)
        later_start.update((event.language, start) for event in starting)
    return closed[::-1]


def _start(event: Event) -> float:
    return event.start
