"""Give people their names. SSMIL scores each episode's tracks, and the scores are pooled by person."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.rounds import boost
from facemil.cast.constraints import Rules
from facemil.cast.listing import list_cast
from facemil.cast.looks import Looks
from facemil.cast.result import Cast, Hints
from facemil.dialogue import Dialogue
from facemil.naming.cues import Dialogues, bags_of, episodes_with, gather_cues
from facemil.ragged import group_sums
from facemil.tracks import Tracks

ROUNDS = 40
RATE = 0.3
POSTERIOR = "noisy_or"
LAMBDA = 1.0
EXEMPLARS = 128  # an episode's people, by screen time, whose likeness is a feature
LEAST_CHANCE = 0.3
LEAST_LINES = 0.5  # seen spoken, for a person to be the first with a name
LINE_ODDS = 4.0  # what a line seen spoken is worth against looking unlike the name's holder
KIN_ODDS = -1.0

Namer = Callable[[Tracks, Dialogues, Cast, Hints, int | None], Cast]


@dataclass
class Claim:
    """A person's evidence for one name, over the episodes in which that name speaks."""

    seconds: float = 0.0
    backed: float = 0.0  # those seconds, each by the probability of the name
    lines: float = 0.0  # seen spoken

    @property
    def chance(self) -> float:
        return self.backed / self.seconds


Claims = dict[int, dict[str, Claim]]


def name_people(tracks: Tracks, dialogue: Dialogues, cast: Cast, hints: Hints, n_threads: int | None) -> Cast:
    """The default namer: one name a person, and groups that earn the same name become one person."""
    known = np.flatnonzero(cast.labels >= 0)
    episodes = list(episodes_with(tracks, dialogue))
    if not episodes or not len(known):
        return cast
    rules, count = Rules.of(tracks, hints), cast.labels.max() + 1
    groups = np.where(cast.labels < 0, count + np.arange(len(tracks)), cast.labels)
    looks = Looks.learn(tracks, rules.together, groups)
    people = looks[known].pooled(cast.labels[known], count)
    claims: Claims = defaultdict(lambda: defaultdict(Claim))
    for index, lines in episodes:
        index = index[cast.labels[index] >= 0]
        if len(index):
            _weigh(claims, tracks.take(index), lines, cast.labels[index], looks[index], people, n_threads)
    person, names, confidence = _settle(claims, cast, people, rules)
    labels = cast.labels[known]
    merged, called, sure = cast.labels.copy(), cast.names.copy(), cast.confidence.copy()
    merged[known], called[known] = person[labels], names[labels]
    sure[known] *= confidence[labels]
    return Cast.ranked(merged, called, sure, tracks.seconds)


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
    return namer(tracks, dialogue, cast or list_cast(tracks, hints=hints), hints or Hints(), n_threads)


def _weigh(
    claims: Claims,
    tracks: Tracks,
    dialogue: Dialogue,
    labels: NDArray,
    looks: Looks,
    people: Looks,
    n_threads: int | None,
) -> None:
    """Add one episode's evidence to the claims."""
    cues = gather_cues(tracks, dialogue)
    present, group = np.unique(labels, return_inverse=True)
    seconds = np.maximum(tracks.seconds, 0.01)
    totals = np.bincount(group, seconds)
    exemplars = present[np.argsort(-totals, kind="stable")[:EXEMPLARS]]
    # Stumps are weak on raw descriptors, and strong on likeness to people.
    features = np.hstack([labels[:, None] == exemplars, looks.odds(people[exemplars])], dtype=np.float32)
    everyone = np.arange(len(tracks) + 1)
    bags = bags_of([(everyone[:-1], cues)], features, everyone)
    model = boost(
        bags,
        n_estimators=ROUNDS,
        posterior=POSTERIOR,
        prior_weight=LAMBDA,
        learning_rate=RATE,
        n_threads=n_threads,
    )
    chance = (1 + np.tanh(model.scores(features))) / 2
    backed = group_sums(chance * seconds[:, None], group, len(present))
    lines = group_sums(cues.speaking, group, len(present))
    for row, person in enumerate(present.tolist()):
        for column, name in enumerate(cues.names):
            claim = claims[person][name]
            claim.seconds += totals[row]
            claim.backed += backed[row, column]
            claim.lines += lines[row, column]


def _settle(claims: Claims, cast: Cast, people: Looks, rules: Rules) -> tuple[NDArray, NDArray, NDArray]:
    """For each group: the person that it is part of, its name, and the confidence in that name."""
    count = len(people)
    person, names, confidence = np.arange(count), np.full(count, "", object), np.ones(count)
    names[cast.labels[cast.names != ""]] = cast.names[cast.names != ""]
    holders = {name: [group] for group, name in enumerate(names) if name}
    met = defaultdict(set)
    for a, b in cast.labels[np.vstack([rules.together, rules.different])].tolist():
        met[a].add(b)
        met[b].add(a)
    best = {group: max(named, key=lambda name: named[name].backed) for group, named in claims.items()}
    for group in sorted(best, key=lambda group: -claims[group][best[group]].lines):
        name = best[group]
        claim, kin = claims[group][name], holders.get(name, [])
        if names[group] or claim.chance < LEAST_CHANCE or met[group].intersection(kin):
            continue
        if kin:
            odds = people[np.array([group])].odds(people[np.array(kin)]).max()
            if odds + LINE_ODDS * claim.lines < KIN_ODDS:
                continue
            person[group] = kin[0]
        elif claim.lines < LEAST_LINES:
            continue
        holders.setdefault(name, []).append(group)
        names[group] = name
        confidence[group] = claim.chance
    return person, names, confidence
