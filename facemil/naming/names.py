"""Give people their names: one each, none on thin evidence, and never one to two who meet."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from facemil.cast.constraints import Rules
from facemil.cast.listing import list_cast
from facemil.cast.looks import Looks
from facemil.cast.result import Cast, Hints
from facemil.errors import InputError
from facemil.naming.claims import Claims
from facemil.naming.cues import Dialogues, episodes_with, gather_cues
from facemil.naming.pieces import Pieces, look_alikes, move_strays
from facemil.tracks import Tracks

LEAST_CHANCE = 0.25
LEAST_CONFIDENCE = 0.65
LEAST_LINES = 0.35  # seen spoken, for a person to be the first with a name
LINE_ODDS = 4.0  # what each such line is worth, against looking unlike those who have the name already

Namer = Callable[[Tracks, Dialogues, Cast, Hints, int | None], Cast]


def name_people(tracks: Tracks, dialogue: Dialogues, cast: Cast, hints: Hints, n_threads: int | None) -> Cast:
    """The default namer. Names correct the cast too: they part look-alikes and join a person's groups."""
    labels, known = cast.labels.copy(), np.flatnonzero(cast.labels >= 0)
    episodes = [
        (own, gather_cues(tracks.take(own), lines))
        for index, lines in episodes_with(tracks, dialogue)
        if len(own := index[labels[index] >= 0])
    ]
    if not episodes:
        return cast
    rules, count = Rules.of(tracks, hints), labels.max() + 1
    looks = Looks.learn(tracks, rules.together)
    free = (cast.names == "") & ~rules.hinted()
    pieces = [Pieces.cut(index, cues, free, labels, looks) for index, cues in episodes]
    for piece in [piece for some in pieces for piece in look_alikes(some, labels)]:
        labels[piece], count = count, count + 1

    claims = Claims(looks[known].pooled(labels[known], count), n_threads)
    for index, cues in episodes:
        claims.add(cues, labels[index], tracks.seconds[index])
    called = np.full(count, "", object)
    called[labels[known]] = cast.names[known]
    person, sureness = _settle(claims, called, labels, tracks, rules)
    labels[known] = person[labels[known]]
    people = looks[known].pooled(labels[known], count)
    for some in pieces:
        move_strays(some, labels, called, people, rules.together)

    names, confidence = cast.names.copy(), cast.confidence.copy()
    names[known], confidence[known] = called[labels[known]], confidence[known] * sureness[labels[known]]
    return Cast.ranked(labels, names, confidence, tracks.seconds)


def name_tracks(
    tracks: Tracks,
    dialogue: Dialogues,
    *,
    cast: Cast | None = None,
    hints: Hints | None = None,
    namer: Namer = name_people,
    n_threads: int | None = None,
) -> Cast:
    """The cast with names learnt from `dialogue`: one episode's, or a mapping from episode ids.

    `cast` is by default that of `list_cast`; names that it already has stand.
    """
    cast = cast or list_cast(tracks, hints=hints)
    if len(cast.labels) != len(tracks):
        raise InputError(f"cast is of {len(cast.labels)} tracks, but there are {len(tracks)}")
    return namer(tracks, dialogue, cast, hints or Hints(), n_threads)


def _settle(
    claims: Claims, called: NDArray, labels: NDArray, tracks: Tracks, rules: Rules
) -> tuple[NDArray, NDArray]:
    """Fill in `called`, best claims first. Returns each group's person, and the confidence in its name."""
    met, seen_in = defaultdict(set), defaultdict(set)
    for one, other in np.unique(labels[np.vstack([rules.together, rules.different])], axis=0).tolist():
        met[one].add(other)
        met[other].add(one)
    for group, episode in zip(labels.tolist(), tracks.episode.tolist(), strict=True):
        seen_in[group].add(episode)
    person, sureness = np.arange(len(called)), np.ones(len(called))
    holders = {name: [group] for group, name in enumerate(called) if name}
    best = {group: claims.best(group) for group in claims.names if not called[group]}
    for group in sorted(best, key=lambda group: -best[group][1].lines):
        name, claim, sure = best[group]
        kin = holders.setdefault(name, [])
        if claim.chance < LEAST_CHANCE or sure < LEAST_CONFIDENCE or met[group].intersection(kin):
            continue
        if kin:
            odds = claims.people[np.array([group])].odds(claims.people[np.array(kin)])[0]
            if odds.max() + LINE_ODDS * claim.lines < 0:
                continue
            # A "Nurse" in another episode, with another face, is another person.
            same = [other for other in kin if seen_in[other] & seen_in[group]]
            if same or odds.max() > 0:
                person[group] = person[same[0] if same else kin[odds.argmax()]]
        elif claim.lines < LEAST_LINES:
            continue
        kin.append(group)
        called[group], sureness[group] = name, sure
    return person, sureness
