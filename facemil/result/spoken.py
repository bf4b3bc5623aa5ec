"""Whose each line of dialogue is."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil.naming.speaking import speakers

if TYPE_CHECKING:
    from facemil.result import Result


class Spoken(NamedTuple):
    """A value for each line of each episode in turn. People are indices; their number stands for nobody."""

    episode: NDArray
    credited: NDArray  # the person whom the dialogue calls its speaker
    seen: NDArray  # the person whose lips were seen to speak it


def find_spoken(result: "Result") -> Spoken:
    people, counts, seen, names = result.people, [], [np.zeros(0, np.int64)], []
    of_track = np.append(people.of_track, len(people))
    for episode, first in zip(result.episodes, result.offsets, strict=False):
        counts.append(len(episode.dialogue or ()))
        if episode.dialogue:
            lines = episode.dialogue
            track = speakers(episode.footage.tracks, lines) if episode.footage else np.full(len(lines), -1)
            seen.append(of_track[np.where(track < 0, -1, first + track)])
            names += [name.casefold() for name in lines.speaker]
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    speaker = np.array([numbers[name] for name in names], np.int64)
    bearers = _bearers(people.names, numbers, speaker, np.concatenate(seen))
    return Spoken(np.repeat(np.arange(len(counts)), counts), bearers[speaker], np.concatenate(seen))


def _bearers(names: NDArray, numbers: dict[str, int], speaker: NDArray, seen: NDArray) -> NDArray:
    """The person behind each speaker: the most seen of that name, else one who has been renamed."""
    bearers, renamed = np.full(len(numbers), len(names)), []
    for who in np.flatnonzero(names != "")[::-1]:
        if names[who].casefold() in numbers:
            bearers[numbers[names[who].casefold()]] = who
        else:
            renamed.append(who)
    for who in np.intersect1d(renamed, seen).astype(int):
        likeliest = np.bincount(speaker[seen == who]).argmax()
        witnessed = seen[(speaker == likeliest) & (seen < len(names))]
        # The match must be mutual, or a silent extra would take the lines of whoever speaks nearby.
        if bearers[likeliest] == len(names) and np.mean(witnessed == who) > 0.5:
            bearers[likeliest] = who
    return bearers
