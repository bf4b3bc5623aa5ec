"""Naming by Köstinger et al. 2011: a boosted classifier of faces for each name, learnt from weak cues."""

import zipfile
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import unit
from facemil.boosting.rounds import boost
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError, ModelError
from facemil.faces import pixels
from facemil.naming.bags import SILENT_PRESENCE, Dialogues, WeakLabels, bags_of, episodes_with, weak_labels
from facemil.tracks import Tracks

ROUNDS = 300
RATE = 0.5
SEARCHED = 0.1  # the share of the features in each round
LAMBDA = 0.3
CLEAR = 0.2  # lines of dialogue by which a cue must outweigh the contrary ones to be a label
UNHEARD = 0.02  # the prior of a character with no line in a scene, where priors are shares


class Scores(NamedTuple):
    """How well each name suits each track; -inf rules it out."""

    names: list[str]
    values: NDArray  # (tracks, names)

    def best(self, least: float = 0) -> tuple[NDArray, NDArray]:
        """Each track's name, and the confidence: its lead over the next. Below `least`, the name is ""."""
        values = np.pad(self.values, [(0, 0), (2, 0)], constant_values=-np.inf)
        second, first = np.sort(values, axis=1)[:, -2:].T
        # A lone name is up against "somebody else", whose score is the opposite of its own.
        second = np.where(second > -np.inf, second, -first)
        lead = np.subtract(first, second, out=np.zeros(len(first)), where=first > -np.inf)
        return np.array(["", "", *self.names], object)[values.argmax(axis=1) * (lead >= least)], lead


def labelled_cues(tracks: Tracks, dialogue: Dialogues) -> list[tuple[NDArray, WeakLabels]]:
    """Each episode's tracks, and their cues as the paper has them: positive, negative or nothing.

    A classifier of single faces would learn a faint cue by heart as readily as a clear one.
    """
    parts = []
    for index, lines in episodes_with(tracks, dialogue):
        cues = weak_labels(tracks.take(index), lines)
        positive = cues.speaking > cues.against + CLEAR
        negative = (cues.against > cues.speaking + CLEAR) | positive.any(axis=1, keepdims=True) & ~positive
        parts.append((index, cues._replace(speaking=positive.astype(float), against=negative.astype(float))))
    return parts


def _as_shares(cues: WeakLabels) -> WeakLabels:
    """A mean posterior near 1 says that every face in the scene is the character, not that one is."""
    priors = np.maximum(cues.priors - SILENT_PRESENCE, UNHEARD)
    return cues._replace(priors=priors / priors.sum(axis=1, keepdims=True))


def naming_features(tracks: Tracks) -> NDArray:
    """What the 2011 methods see of each face: its pixel patches, or a learned descriptor at unit length."""
    if tracks.space == pixels.Pixels.space:
        return pixels.patches(tracks.features)
    return unit(tracks.features)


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
        prior_weight: float = LAMBDA,
        seed: int = 0,
        n_threads: int | None = None,
    ) -> "NameModel":
        """SSMIL on the episodes that have dialogue; with a `prior_weight` (lambda) of 0, plain MIL."""
        parts = labelled_cues(tracks, dialogue)
        if not any(cues.speaking.any() for _, cues in parts):
            raise InputError("no track is seen to speak a named line, so there is nothing to learn from")
        if posterior in ("mean", "geometric"):
            parts = [(index, _as_shares(cues)) for index, cues in parts]
        bags = bags_of(parts, naming_features(tracks), tracks.offsets, scenes=prior_weight > 0)
        stumps = boost(
            bags,
            n_estimators=ROUNDS,
            posterior=posterior,
            learning_rate=RATE,
            max_features=SEARCHED,
            prior_weight=prior_weight,
            seed=seed,
            n_threads=n_threads,
        )
        return cls(list(bags.classes or ()), tracks.space.name, stumps)

    def scores(self, tracks: Tracks, n_threads: int | None = None) -> Scores:
        """The mean of Eq. 5 over each track's faces."""
        if tracks.space.name != self.space:
            raise InputError(
                f"the model was trained on {self.space}, but the tracks are of {tracks.space.name}"
            )
        faces = self.stumps.scores(naming_features(tracks), n_threads=n_threads)
        return Scores(
            self.names, np.add.reduceat(faces, tracks.offsets[:-1]) / np.diff(tracks.offsets)[:, None]
        )

    def save(self, path: str | PathLike[str]) -> None:
        """As plain arrays in NumPy's .npz format: loading one runs no code."""
        with Path(path).open("wb") as file:
            np.savez(
                file,
                names=self.names,
                space=self.space,
                width=self.stumps.width,
                start=self.stumps.start,
                features=self.stumps.features,
                thresholds=self.stumps.thresholds,
                values=self.stumps.values,
                losses=self.stumps.losses,
            )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "NameModel":
        """The model that `save` wrote to `path`."""
        try:
            with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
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
