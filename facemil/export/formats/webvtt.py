"""Each episode's dialogue as WebVTT, with the speaker of each line in a voice tag."""

from collections.abc import Iterator, Sequence
from html import escape

from facemil.export.formats import File
from facemil.result import Result


def files(result: Result, numbers: Sequence[int]) -> Iterator[File]:
    for episode in (result.episodes[number] for number in numbers):
        if (dialogue := episode.dialogue) is not None:
            cues = map(_cue, dialogue.start, dialogue.end, dialogue.speaker, dialogue.text)
            yield f"{episode.id}.vtt", "\n".join(["WEBVTT\n", *cues]).encode()


def _cue(start: float, end: float, speaker: str, text: str) -> str:
    first = max(round(1000 * start), 0)
    last = max(round(1000 * end), first + 1)  # a cue must end after it starts
    words = f"<v {_text(speaker)}>{_text(text)}</v>" if speaker else _text(text)
    return f"{_stamp(first)} --> {_stamp(last)}\n{words}\n"


def _text(text: str) -> str:
    """On one line, since a blank one would end the cue."""
    return escape(" ".join(text.split()), quote=False)


def _stamp(milliseconds: int) -> str:
    minutes, rest = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{rest // 1000:02}.{rest % 1000:03}"
