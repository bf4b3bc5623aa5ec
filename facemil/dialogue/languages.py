"""Keep one language of subtitles that hold two: as separate versions, or as lines that are shown together.

The language to keep is the transcript's. With no transcript, it is the one in Latin letters.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from facemil.dialogue.lines import join_notes
from facemil.dialogue.subtitles import Cues
from facemil.dialogue.text import comparable_words, without_brackets

VOICE_TAG = re.compile(r"<v[ .][^<>]*>")
NOT_LATIN = re.compile("[^\0-\u036f\u1e00-\u1eff]")


@dataclass(frozen=True)
class LanguageParams:
    """The numbers that tell two languages in a file. All were set by hand."""

    wanted_share: float = 0.7  # of a line's words that are in the wanted language, for the line to be in it
    foreign_share: float = 0.4  # and below which it is in another
    bilingual_share: float = 0.6  # of the moments with a wanted line, that must also show a foreign one
    min_moments: int = 3  # that show both,
    min_moments_share: float = 0.2  # and as a share of all
    sample: int = 200  # moments or cues that are looked at, to decide


PARAMS = LanguageParams()


def one_language(versions: list[Cues], transcript: str | None) -> Cues:
    """Return the cues in one language, from the versions of a file and the text of its transcript, if any."""
    is_wanted: Callable[[str], bool] = _is_latin
    if transcript is not None:
        is_wanted = set(comparable_words(transcript)).__contains__

    @cache
    def wanted_share(line: str) -> float | None:
        """None for a line with no words, or only a label."""
        if line.endswith((":", "：")):
            return None
        words = comparable_words(without_brackets(VOICE_TAG.sub("", line)))
        return sum(map(is_wanted, words)) / len(words) if words else None

    def wanted_cues(version: Cues) -> float:
        stride = len(version) // PARAMS.sample + 1
        return stride * sum(wanted_share(text) or 0 for text in version.text[::stride])

    cues = max(versions, key=wanted_cues) if len(versions) > 1 else versions[0]
    return _without_foreign_lines(cues, wanted_share)


def _is_latin(word: str) -> bool:
    return not NOT_LATIN.search(word)


def _without_foreign_lines(cues: Cues, wanted_share: Callable[[str], float | None]) -> Cues:
    """If most moments show lines in two languages, keep those lines that fit the wanted one best."""
    shown_at: dict[float, list[str]] = defaultdict(list)  # the lines of the cues that start at a moment
    for start, text in zip(cues.start.tolist(), cues.text, strict=True):
        shown_at[start] += text.split("\n")

    def shares_at(start: float) -> list[float]:
        return [share for share in map(wanted_share, shown_at[start]) if share is not None] or [0.0]

    sample = [shares_at(start) for start in list(shown_at)[:: len(shown_at) // PARAMS.sample + 1]]
    with_wanted = [shares for shares in sample if max(shares) >= PARAMS.wanted_share]
    n_bilingual = sum(min(shares) < PARAMS.foreign_share for shares in with_wanted)
    is_common = n_bilingual >= max(PARAMS.min_moments, PARAMS.min_moments_share * len(sample))
    if not is_common or n_bilingual < PARAMS.bilingual_share * len(with_wanted):
        return cues

    least_share = {start: PARAMS.wanted_share * max(shares_at(start)) for start in shown_at}
    texts = []
    for start, text in zip(cues.start.tolist(), cues.text, strict=True):
        voice = tag[0] if (tag := VOICE_TAG.match(text)) else ""
        lines = text.removeprefix(voice).split("\n")
        kept = [
            line for line in lines if (share := wanted_share(line)) is None or share >= least_share[start]
        ]
        texts.append(voice + "\n".join(kept))
    note = "the subtitles show two languages at once, of which one was kept"
    return replace(cues, text=tuple(texts), note=join_notes(cues.note, note))
