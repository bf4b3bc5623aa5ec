"""Naming by Köstinger et al. 2011: a boosted classifier of faces for each name, learnt from weak cues."""

import zipfile
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import unit
from facemil.boosting.rounds import boost
from facemil.boosting.storage import checked_path, write_arrays
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError, ModelError
from facemil.naming import bags
from facemil.naming.bags import WeakLabels, bags_of, weak_labels
from facemil.naming.speaking import Dialogues, spoken_episodes
from facemil.tracks import Tracks


@dataclass(frozen=True)
class AppearanceParams:
    """The paper gives none of these. They were chosen on rendered episodes."""

    rounds: int = 300
    learning_rate: float = 0.5
    max_features: float = 0.1  # the share of the features that each round searches
    prior_weight: float = 0.3  # the paper's lambda
    label_margin: float = 0.2  # lines of dialogue by which a cue must outweigh the contrary ones
    min_share: float = 0.02  # the prior of a character with no line in a scene, where priors are shares


PARAMS = AppearanceParams()


class Scores(NamedTuple):
    """How well each name suits each track; -inf rules it out."""

    names: list[str]
    values: NDArray  # (tracks, names)

    def best(self, least: float = 0) -> tuple[NDArray, NDArray]:
        """Each track's name, and the confidence: its lead over the next. Below `least`, the name is ""."""
        # Two columns for "no name", so that there is always a best and a second best.
        values = np.pad(self.values, [(0, 0), (2, 0)], constant_values=-np.inf)
        names = np.array(["", "", *self.names], object)
        second, first = np.sort(values, axis=1)[:, -2:].T
        # A lone name is up against "somebody else", whose score is the opposite of its own.
        second = np.where(second > -np.inf, second, -first)
        lead = np.subtract(first, second, out=np.zeros(len(first)), where=first > -np.inf)
        chosen = np.where(lead >= least, values.argmax(axis=1), 0)
        return names[chosen], lead


def labelled_cues(tracks: Tracks, dialogue: Dialogues) -> list[WeakLabels]:
    """Each episode's weak labels as the paper has them: positive, negative or nothing.

    A classifier of single faces would learn a faint cue by heart as readily as a clear one.
    """
    episodes = []
    for episode in spoken_episodes(tracks, dialogue).named():
        cues = weak_labels(episode)
        positive = cues.speaking > cues.against + PARAMS.label_margin
        contradicted = cues.against > cues.speaking + PARAMS.label_margin
        is_somebody_else = positive.any(axis=1, keepdims=True) & ~positive
        negative = contradicted | is_somebody_else
        episodes.append(replace(cues, speaking=positive.astype(float), against=negative.astype(float)))
    return episodes


def _as_shares(cues: WeakLabels) -> WeakLabels:
    """A mean posterior near 1 says that every face in the scene is the character, not that one is."""
    priors = np.maximum(cues.priors - bags.PARAMS.silent_presence, PARAMS.min_share)
    return replace(cues, priors=priors / priors.sum(axis=1, keepdims=True))


def naming_features(tracks: Tracks) -> NDArray:
    """What the 2011 methods see of each face: its pixel patches, or else its embedding at unit length."""
    patches = tracks.part("patches")
    return unit(tracks.features) if patches is None else patches


@dataclass(frozen=True, eq=False)
class NameModel:
    """Names tracks from their faces alone, so it serves episodes that have no dialogue."""

    names: list[str]
    space: str  # the name of the descriptor's space
    stumps: Stumps

    @classmethod
    def fit(
        cls,
        tracks: Tracks,
        dialogue: Dialogues,
        *,
        posterior: str = "mean",
        prior_weight: float = PARAMS.prior_weight,
        seed: int = 0,
        n_threads: int | None = None,
    ) -> "NameModel":
        """Learn the names by SSMIL, from the episodes that have dialogue.

        dialogue: one episode's, or a mapping from episode ids.
        posterior: how a bag's probability follows from its faces', as in `SSMILBoost`.
        prior_weight: the paper's lambda. With 0 the method is plain MIL.
        seed: chooses the features that each round searches.
        """
        parts = labelled_cues(tracks, dialogue)
        if not any(cues.speaking.any() for cues in parts):
            raise InputError("no track is seen to speak a named line, so there is nothing to learn from")
        if posterior in ("mean", "geometric"):
            parts = [_as_shares(cues) for cues in parts]
        all_bags = bags_of(parts, naming_features(tracks), tracks.offsets, scenes=prior_weight > 0)
        stumps = boost(
            all_bags,
            n_estimators=PARAMS.rounds,
            posterior=posterior,
            learning_rate=PARAMS.learning_rate,
            max_features=PARAMS.max_features,
            prior_weight=prior_weight,
            seed=seed,
            n_threads=n_threads,
        )
        return cls(list(all_bags.classes or ()), tracks.space.name, stumps)

    def scores(self, tracks: Tracks, n_threads: int | None = None) -> Scores:
        """The mean of Eq. 5 over each track's faces."""
        if tracks.space.name != self.space:
            raise InputError(
                f"the model was trained on {self.space}, but the tracks are of {tracks.space.name}"
            )
        faces = self.stumps.scores(naming_features(tracks), n_threads=n_threads)
        totals = np.add.reduceat(faces, tracks.offsets[:-1])
        return Scores(self.names, totals / np.diff(tracks.offsets)[:, None])

    def save(self, path: str | PathLike[str]) -> None:
        """As plain arrays in NumPy's .npz format: loading one runs no code."""
        arrays = {
            "names": np.array(self.names),
            "space": np.array(self.space),
            "width": np.array(self.stumps.width),
            "start": self.stumps.start,
            "features": self.stumps.features,
            "thresholds": self.stumps.thresholds,
            "values": self.stumps.values,
            "losses": self.stumps.losses,
        }
        write_arrays(path, arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "NameModel":
        """The model that `save` wrote to `path`."""
        path = checked_path(path)
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
                stumps = Stumps(
                    width=int(arrays["width"]),
                    start=arrays["start"],
                    features=arrays["features"],
                    thresholds=arrays["thresholds"],
                    values=arrays["values"],
                    losses=arrays["losses"],
                )
                return cls(arrays["names"].tolist(), str(arrays["space"]), stumps)
        except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
            raise ModelError(f"{path} is not a model written by NameModel.save: {error}") from error


def ssmil(tracks: Tracks, dialogue: Dialogues, n_threads: int | None = None, **options: Any) -> Scores:
    """Fit a `NameModel` with these options, and score the same tracks."""
    return NameModel.fit(tracks, dialogue, n_threads=n_threads, **options).scores(tracks, n_threads)
