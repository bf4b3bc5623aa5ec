"""Each person's evidence for each name, from SSMIL boosting on one episode at a time."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, sigmoid
from facemil.boosting.rounds import boost
from facemil.cast.looks import Looks
from facemil.naming.cues import Cues, bags_of

ROUNDS = 40
POSTERIOR = "noisy_or"  # "some face in this scene is theirs", which the mean would read as a share
LAMBDA = 1.0
EXEMPLARS = 128  # an episode's people, by screen time, whose likeness is a feature


@dataclass
class Claim:
    """A person's evidence for one name, over the episodes in which both are found."""

    seconds: float = 0.0
    backed: float = 0.0  # those seconds, each times the probability of the name
    lines: float = 0.0  # seen spoken

    @property
    def chance(self) -> float:
        return self.backed / self.seconds


@dataclass
class Claims:
    people: Looks
    n_threads: int | None
    names: dict[int, dict[str, Claim]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(Claim))
    )

    def add(self, cues: Cues, labels: NDArray, seconds: NDArray) -> None:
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

    def best(self, person: int) -> tuple[str, Claim, float]:
        """The name with most backing, its claim, and the confidence in it.

        That is the paper's gap between the two best scores, which counts for more the more lines back it.
        """
        (name, claim), *others = sorted(self.names[person].items(), key=lambda item: -item[1].backed)
        chances = np.clip([claim.chance, others[0][1].chance if others else 0], 0.01, 0.99)
        first, second = np.arctanh(2 * chances - 1)
        return name, claim, float(sigmoid(2 * (first - second) * np.sqrt(2 * claim.lines)))


def _chances(cues: Cues, features: NDArray, person: NDArray, n_threads: int | None) -> NDArray:
    """(people, names). Each track is an instance with its person's features."""
    # Balanced, so that a score is a likelihood ratio whether a character has two lines or two hundred.
    gain = (cues.against.sum(axis=0) + 1) / (cues.speaking.sum(axis=0) + 1)
    offsets = np.arange(len(person) + 1)
    bags = bags_of([(offsets[:-1], cues._replace(speaking=cues.speaking * gain))], features[person], offsets)
    model = boost(bags, n_estimators=ROUNDS, posterior=POSTERIOR, prior_weight=LAMBDA, n_threads=n_threads)
    return sigmoid(2 * model.scores(features))  # Eq. 7
