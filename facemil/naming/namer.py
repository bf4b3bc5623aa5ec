"""Give people their names: one each, none on thin evidence, and never one to two who meet."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, sigmoid
from facemil.boosting.rounds import boost
from facemil.cast._linkage import link
from facemil.cast.clustering import BLOCK
from facemil.cast.constraints import Constraints
from facemil.cast.listing import list_cast
from facemil.cast.result import Cast, Hints
from facemil.cast.similarity import PairScorer
from facemil.errors import InputError
from facemil.naming.bags import Dialogues, WeakLabels, bags_of, episodes_with, weak_labels
from facemil.tracks import Tracks

ROUNDS = 40
POSTERIOR = "noisy_or"  # "some face in this scene is theirs", which the mean would read as a share
LAMBDA = 1.0
EXEMPLARS = 128  # an episode's people, by screen time, whose likeness is a feature


@dataclass
class NameScore:
    """A person's evidence for one name, over the episodes in which both are found."""

    seconds: float = 0.0
    backed: float = 0.0  # those seconds, each times the probability of the name
    lines: float = 0.0  # seen spoken

    @property
    def chance(self) -> float:
        return self.backed / self.seconds


@dataclass
class NameScores:
    people: PairScorer
    n_threads: int | None
    names: dict[int, dict[str, NameScore]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(NameScore))
    )

    def add(self, cues: WeakLabels, labels: NDArray, seconds: NDArray) -> None:
        """Weigh one episode, given the person and the length of each of its tracks."""
        present, person = np.unique(labels, return_inverse=True)
        totals = np.bincount(person, seconds) + 0.01
        exemplars = present[np.argsort(-totals, kind="stable")[:EXEMPLARS]]
        # Stumps are weak on raw descriptors, and strong on who a face is and whom it resembles.
        likeness = self.people[present].odds(self.people[exemplars])
        features = np.hstack([present[:, None] == exemplars, likeness], dtype=np.float32)
        chance = _chances(cues, features, person, self.n_threads)
        lines = group_sums(cues.speaking, person, len(present))
        for row, label in enumerate(present.tolist()):
            for column, name in enumerate(cues.names):
                claim = self.names[label][name]
                claim.seconds += totals[row]
                claim.backed += totals[row] * chance[row, column]
                claim.lines += lines[row, column]

    def best(self, person: int) -> tuple[str, NameScore, float]:
        """The name with most backing, its claim, and the confidence in it.

        That is the paper's gap between the two best scores, which counts for more the more lines back it.
        """
        (name, claim), *others = sorted(self.names[person].items(), key=lambda item: -item[1].backed)
        chances = np.clip([claim.chance, others[0][1].chance if others else 0], 0.01, 0.99)
        first, second = np.arctanh(2 * chances - 1)
        return name, claim, float(sigmoid(2 * (first - second) * np.sqrt(2 * claim.lines)))


def _chances(cues: WeakLabels, features: NDArray, person: NDArray, n_threads: int | None) -> NDArray:
    """(people, names). Each track is an instance with its person's features."""
    # Balanced, so that a score is a likelihood ratio whether a character has two lines or two hundred.
    gain = (cues.against.sum(axis=0) + 1) / (cues.speaking.sum(axis=0) + 1)
    offsets = np.arange(len(person) + 1)
    bags = bags_of([(offsets[:-1], cues._replace(speaking=cues.speaking * gain))], features[person], offsets)
    model = boost(bags, n_estimators=ROUNDS, posterior=POSTERIOR, prior_weight=LAMBDA, n_threads=n_threads)
    return sigmoid(2 * model.scores(features))  # Eq. 7


PIECE_ODDS = 2.5
RIVAL_LINES = 1.0  # seen spoken by a piece, for it to have a name of its own
MAJORITY = 0.6  # and their share of all that it is seen to speak
SILENCE_ODDS = -2.0  # the most that dialogue holds against a name: a character may sit through a scene
MOVE_ODDS = 2.0


class Subclusters(NamedTuple):
    """One episode's, one row each."""

    tracks: list[NDArray]
    looks: PairScorer
    names: list[str]
    speaking: NDArray  # (pieces, names): lines seen spoken
    heard: NDArray  # (pieces, names): log odds from the dialogue of that name, against a silent extra

    @classmethod
    def cut(
        cls, index: NDArray, cues: WeakLabels, free: NDArray, labels: NDArray, looks: PairScorer
    ) -> "Subclusters":
        """The pieces of those of an episode's tracks, `index`, that are `free` to change person."""
        rows = np.flatnonzero(free[index])
        index, first = index[rows], np.arange(len(rows))
        for person in np.unique(labels[index]):
            whole = np.flatnonzero(labels[index] == person)
            for own in np.array_split(whole, -(-len(whole) // BLOCK)):
                faces, ones = looks[index[own]], np.ones(len(own))
                odds = faces.odds(faces)
                first[own] = own[link(-odds, np.zeros_like(odds), faces.weights, ones, -PIECE_ODDS, 0)]
        heads, piece = np.unique(first, return_inverse=True)
        speaking, likelihood = (
            group_sums(table[rows], piece, len(heads)) for table in (cues.speaking, cues.likelihood)
        )
        heard = np.maximum(likelihood[:, :-1] - likelihood[:, -1:], SILENCE_ODDS)
        tracks = [index[piece == number] for number in range(len(heads))]
        return cls(tracks, looks[index].pooled(piece, len(heads)), cues.names, speaking, heard)

    def people(self, labels: NDArray) -> NDArray:
        return labels[[tracks[0] for tracks in self.tracks]]


def look_alikes(pieces: Subclusters, labels: NDArray) -> Iterator[NDArray]:
    """Sets of tracks that were grouped with someone, but speak another character's lines."""
    person, lines = pieces.people(labels), pieces.speaking.max(axis=1)
    sure = (lines >= RIVAL_LINES) & (lines >= MAJORITY * pieces.speaking.sum(axis=1))
    for label in np.unique(person[sure]):
        own = np.flatnonzero(person == label)
        voiced = own[sure[own]]
        names, side = np.unique(pieces.speaking[voiced].argmax(axis=1), return_inverse=True)
        # The pieces that say little go with the side that they look like.
        sides = pieces.looks[own].odds(pieces.looks[voiced].pooled(side, len(names))).argmax(axis=1)
        sides[sure[own]] = side
        for other in np.delete(np.arange(len(names)), pieces.speaking[own].sum(axis=0)[names].argmax()):
            yield np.concatenate([pieces.tracks[piece] for piece in own[sides == other]])


def move_strays(
    pieces: Subclusters, labels: NDArray, called: NDArray, people: PairScorer, co_occurring: NDArray
) -> None:
    """Relabel each piece whose face and dialogue both suit a named person clearly better than its own."""
    column = {name: number for number, name in enumerate(pieces.names)}
    named = np.array([person for person in np.flatnonzero(people.weights) if called[person] in column], int)
    person, weights = pieces.people(labels), pieces.looks.weights
    own = person[:, None] == named
    odds = np.where(
        own, pieces.looks.odds_with_rest(people[person])[:, None], pieces.looks.odds(people[named])
    )
    score = odds + pieces.heard[:, [column[name] for name in called[named]]]
    gain = score - (score * own).sum(axis=1, keepdims=True)
    loose = (called[person] == "") | own.any(axis=1) & (2 * weights < people.weights[person])
    moves = np.argwhere((gain >= MOVE_ODDS) & loose[:, None])
    for piece, target in moves[np.argsort(-gain[tuple(moves.T)], kind="stable")]:
        tracks = pieces.tracks[piece]
        if (
            loose[piece]
            and named[target] not in labels[co_occurring[np.isin(co_occurring, tracks).any(axis=1)]]
        ):
            labels[tracks], loose[piece] = named[target], False


LEAST_CHANCE = 0.25
LEAST_CONFIDENCE = 0.65
LEAST_LINES = 0.35  # seen spoken, for a person to be the first with a name
LINE_ODDS = 4.0  # what each such line is worth, against looking unlike those who have the name already

Namer = Callable[[Tracks, Dialogues, Cast, Hints, int | None], Cast]


def name_people(tracks: Tracks, dialogue: Dialogues, cast: Cast, hints: Hints, n_threads: int | None) -> Cast:
    """The default namer. Names correct the cast too: they part look-alikes and join a person's groups."""
    labels, known = cast.labels.copy(), np.flatnonzero(cast.labels >= 0)
    episodes = [
        (own, weak_labels(tracks.take(own), lines))
        for index, lines in episodes_with(tracks, dialogue)
        if len(own := index[labels[index] >= 0])
    ]
    if not episodes:
        return cast
    constraints, count = Constraints.of(tracks, hints), labels.max() + 1
    looks = PairScorer.learn(tracks, constraints.co_occurring)
    free = (cast.names == "") & ~constraints.hinted()
    pieces = [Subclusters.cut(index, cues, free, labels, looks) for index, cues in episodes]
    for piece in [piece for some in pieces for piece in look_alikes(some, labels)]:
        labels[piece], count = count, count + 1

    claims = NameScores(looks[known].pooled(labels[known], count), n_threads)
    for index, cues in episodes:
        claims.add(cues, labels[index], tracks.seconds[index])
    called = np.full(count, "", object)
    called[labels[known]] = cast.names[known]
    person, sureness = _settle(claims, called, labels, tracks, constraints)
    labels[known] = person[labels[known]]
    people = looks[known].pooled(labels[known], count)
    for some in pieces:
        move_strays(some, labels, called, people, constraints.co_occurring)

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
    claims: NameScores, called: NDArray, labels: NDArray, tracks: Tracks, constraints: Constraints
) -> tuple[NDArray, NDArray]:
    """Fill in `called`, best claims first. Returns each group's person, and the confidence in its name."""
    met, seen_in = defaultdict(set), defaultdict(set)
    for one, other in np.unique(
        labels[np.vstack([constraints.co_occurring, constraints.different])], axis=0
    ).tolist():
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
