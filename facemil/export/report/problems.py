"""What went wrong in a run, grouped by what to do about it."""

from typing import Any

from facemil.dialogue.lines import WELL_MATCHED
from facemil.result import Episode, Result

KINDS = {
    "failed": ("Could not be read", "Repair or replace the file and run again. Finished episodes are kept."),
    "partial": ("Only partly read", "Its figures are too low. Repair or replace the file and run again."),
    "misaligned": (
        "Aligned badly",
        "Check that the subtitles and the transcript belong to this episode; "
        "“facemil align SUBTITLES TRANSCRIPT” shows who was given each line.",
    ),
    "silent": (
        "No usable dialogue",
        "To learn names from an episode, put its subtitles and transcript beside NAME.mp4 "
        "as NAME.srt and NAME.txt, and run again. You can also name people on this page.",
    ),
    "note": ("Notes", ""),
}


def problems(result: Result) -> list[dict[str, Any]]:
    found: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    found["note"] += [("", note) for note in result.notes]
    for episode in result.episodes:
        if problem := _problem(episode):
            found[problem[0]].append((episode.id, problem[1]))
    return [
        {"kind": kind, "title": title, "advice": advice, "items": found[kind]}
        for kind, (title, advice) in KINDS.items()
        if found[kind]
    ]


def _problem(episode: Episode) -> tuple[str, str] | None:
    if episode.status != "ok":
        return episode.status, episode.message
    if episode.dialogue is None:
        return "silent", episode.message
    if episode.dialogue.matched < WELL_MATCHED:
        return "misaligned", episode.message or f"{episode.dialogue.matched:.0%} of the words matched"
    return ("note", episode.message) if episode.message else None
