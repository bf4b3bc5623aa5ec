"""Each episode's dialogue as WebVTT, with the speaker of each line in a voice tag."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from facemil.result import Result


def files(result: Result, episode_numbers: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of EPISODE.vtt, for each of these episodes that has dialogue."""
    for number in episode_numbers:
        episode = result.episodes[number]
        dialogue = episode.dialogue
        if dialogue is not None:
            payloads = map(_with_voice, dialogue.speaker, dialogue.text)
            yield f"{episode.id}.vtt", webvtt(zip(dialogue.start, dialogue.end, payloads, strict=True))


def webvtt(cues: Iterable[tuple[float, float, str]], settings: str = "") -> bytes:
    """Return a WebVTT file of `cues`: each a start and an end in seconds, and text that is escaped.

    `settings` are the cue settings of all of them, such as "line:0".
    """
    blocks = ["WEBVTT\n"]
    for start, end, payload in cues:
        first = max(round(1000 * start), 0)
        last = max(round(1000 * end), first + 1)  # a cue must end after it starts
        timing = f"{_timestamp(first)} --> {_timestamp(last)} {settings}".rstrip()
        blocks.append(f"{timing}\n{payload}\n")
    return "\n".join(blocks).encode()


def cue_text(text: str) -> str:
    """Return `text` escaped, and on one line, since a blank line would end the cue."""
    return escape(" ".join(text.split()), quote=False)


def _with_voice(speaker: str, text: str) -> str:
    return f"<v {cue_text(speaker)}>{cue_text(text)}</v>" if speaker else cue_text(text)


def _timestamp(milliseconds: int) -> str:
    seconds, milliseconds = divmod(milliseconds, 1000)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:02}:{minutes:02}:{seconds:02}.{milliseconds:03}"
