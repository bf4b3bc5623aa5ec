"""Fit facemil/cast/weights.json, and score each set with that set left out of the fit.

    python -m scripts.fit_weights WORK            # print the left-out figures
    python -m scripts.fit_weights WORK --write    # and then fit on all sets, and write the file

FACEMIL_EVAL_DATA must name the evaluation data. The first time takes about 20 minutes of one core, to make
and read the videos (see benchmarks/footage.py). They are kept in WORK, and a rerun takes a minute.

The models are fitted in the order in which a run uses them, each on what the earlier ones give. No feature
tells whose face it is, so the weights cannot learn the actors that the sets share.
"""

import argparse
import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

import facemil
from benchmarks import footage
from benchmarks.runs import Run, print_header, print_row
from facemil._arrays import group_sums
from facemil.cast import fitted, listing, reliability, similarity
from facemil.cast.fitted import OTHER_DESCRIPTOR, WEIGHTS, Features
from facemil.naming import evidence, namer
from facemil.naming.bags import line_bags
from facemil.naming.speaking import Contest, spoken_episodes

FIGURES = "found", "cast_f", "named", "precision", "props", "sure", "sure_right"
SAME_PERSON_SHARE = 0.2  # the prior that a pair is one person, whatever it is in a set
MAX_PAIRS = 30_000  # of one run, drawn at random
GALLERY_SAFETY = 0.3  # log odds, above the best wrong match that was seen
LOWEST_GALLERY_MARGIN = -1.0  # a gallery may hold many more absent people than these sets do
PROP_WEIGHT = 2.0  # against a face's
# Features vary over different ranges, so the ridge penalty sees them at these scales.
SCALES = {
    "quality": 3,
    "detector score": 10,
    "log embedding length": 3,
    "log motion": 2,
    "detector log odds": 2,
}


class Example(NamedTuple):
    """A run with its truth, perhaps with some evidence taken away."""

    run: Run
    tracks: facemil.Tracks
    dialogues: dict
    is_real: bool
    weights: NDArray  # (tracks,): 0 where the truth says nothing. Long tracks count more, but not much more


class Choices(NamedTuple):
    """Rows for a conditional logit. Each group of rows is one choice."""

    features: Features
    group: NDArray
    is_chosen: NDArray
    weight: NDArray  # of each row's group


def examples_of(run: Run, is_real: bool, is_original: bool) -> Iterator[Example]:
    """The run as it is and, if it is original footage, with no lips and with dialogue for half of it."""
    weights = np.sqrt(np.minimum(run.probe_counts, 6))
    weights *= (200 if is_real else 100) / weights.sum()
    yield Example(run, run.tracks, run.dialogues, is_real, weights)
    if is_real and is_original:
        no_lips = replace(run.tracks, lips=run.tracks.lips * np.nan)
        yield Example(run, no_lips, run.dialogues, is_real, 0.3 * weights)
        if len(run.dialogues) > 1:
            every_other = dict([*run.dialogues.items()][::2])
            yield Example(run, run.tracks, every_other, is_real, 0.3 * weights)


def fit_choices(parts: Iterable[Choices], ridge: float = 1.0) -> dict[str, float]:
    """The weights of a conditional logit, by Newton's method. A group with no chosen row is left out."""
    parts = list(parts)
    names = list(parts[0].features)
    x = np.vstack([_matrix(part.features, part.group.shape) for part in parts])
    numbered = [np.unique(part.group, return_inverse=True)[1].ravel() for part in parts]
    firsts = np.cumsum([0, *(each.max() + 1 for each in numbered)])
    group = np.concatenate([each + first for each, first in zip(numbered, firsts, strict=False)])
    is_chosen = np.concatenate([part.is_chosen.ravel() for part in parts])
    weight = np.concatenate([np.broadcast_to(part.weight, part.group.shape).ravel() for part in parts])
    weight = weight * np.bincount(group, is_chosen)[group]

    def loss_and_probability(weights: NDArray) -> tuple[float, NDArray]:
        odds = np.exp(np.clip(x @ weights, -300, 300))
        probability = odds / np.bincount(group, odds)[group]
        return -(weight * is_chosen) @ np.log(probability) + ridge / 2 * weights @ weights, probability

    weights = np.zeros(len(names))
    for _ in range(50):
        loss, probability = loss_and_probability(weights)
        means = np.column_stack([np.bincount(group, column * probability) for column in x.T])
        centred = x - means[group]
        gradient = x.T @ (weight * (probability - is_chosen)) + ridge * weights
        hessian = (centred.T * weight * probability) @ centred + ridge * np.eye(len(names))
        step = np.linalg.solve(hessian, gradient)
        while loss_and_probability(weights - step)[0] > loss + 1e-9:
            step /= 2
        weights -= step
        if np.abs(step).max() < 1e-3:
            break
    return dict(zip(names, weights.tolist(), strict=True))


def _matrix(features: Features, shape: tuple[int, ...]) -> NDArray:
    return np.column_stack([np.broadcast_to(values, shape).ravel() for values in features.values()])


def yes_or_no(features: Features, is_yes: NDArray, weight: NDArray) -> Choices:
    """Logistic regression as a choice between each row and a row of zeros."""
    tables = {name: np.column_stack([values, np.zeros(len(values))]) for name, values in features.items()}
    group = np.arange(len(is_yes)).repeat(2).reshape(-1, 2)
    return Choices(tables, group, np.column_stack([is_yes, ~is_yes]), weight[:, None])


def standardised(features: list[Features]) -> tuple[list[Features], Callable[[dict], dict]]:
    """The features centred and scaled for a ridge penalty, and a function that undoes that on weights."""
    means = {name: np.concatenate([each[name] for each in features]).mean() for name in features[0]}
    means["constant"] = 0
    scales = {name: SCALES.get(name, 1) for name in means} | {"constant": 10}

    def undo(weights: dict[str, float]) -> dict[str, float]:
        weights = {name: value * scales[name] for name, value in weights.items()}
        weights["constant"] -= sum(value * means[name] for name, value in weights.items())
        return weights

    return [{name: (each[name] - means[name]) * scales[name] for name in each} for each in features], undo


def only(features: Features, names: tuple[str, ...] | None, rows: NDArray) -> Features:
    return {name: values[rows] for name, values in features.items() if names is None or name in names}


def similarities(tracks: facemil.Tracks) -> NDArray:
    """(n, n): 0 at the usual distance between strangers, and 1 for the same embedding."""
    embeddings = similarity.track_embeddings(tracks)
    return similarity.similarities(embeddings, embeddings, tracks.space.apart)


def fit_reliability(runs: list[Run], names: tuple[str, ...] | None) -> dict[str, float]:
    """Least squares for a track's similarity to its own person, scaled so that a tenth of tracks reach 1."""
    features, targets = [], []
    for run in runs:
        is_fellow = (run.people[:, None] == run.people) & run.is_face
        np.fill_diagonal(is_fellow, False)
        rows = run.is_face & (is_fellow.sum(axis=1) >= 3)
        weights = is_fellow[rows] * run.tracks.best_quality**2
        targets.append(np.average(similarities(run.tracks)[rows], axis=1, weights=weights))
        features.append(only(reliability.track_features(run.tracks), names, rows))
    features, undo = standardised(features)
    x = np.vstack([np.column_stack(list(each.values())) for each in features])
    y = np.concatenate(targets)
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y) / np.percentile(y, 90)
    return undo(dict(zip(features[0], weights.tolist(), strict=True)))


def fit_face(runs: list[Run], names: tuple[str, ...] | None) -> dict[str, float]:
    features = []
    for run in runs:
        all_features = reliability.track_features(run.tracks)
        if names is None:
            del all_features["log embeddings"], all_features["detector score"]
        all_features |= reliability.prop_features(run.tracks, *reliability.lip_motion(run.tracks))
        features.append(only(all_features, names, run.probe_counts > 0))
    features, undo = standardised(features)
    parts = []
    for run, each in zip(runs, features, strict=True):
        weights = np.sqrt(np.minimum(run.probe_counts, 6)) * np.where(run.is_face, 1, PROP_WEIGHT)
        parts.append(yes_or_no(each, run.is_face[run.probe_counts > 0], weights[run.probe_counts > 0]))
    return undo(fit_choices(parts))


def pair_choices(run: Run, has_bodies: bool) -> Choices:
    """Whether two tracks show one person. Every person counts about the same, and so does every run."""
    tracks, everything = run.tracks, np.arange(len(run.tracks))
    gaps = similarity.time_gaps(tracks, everything)
    gaps[tracks.episode[:, None] != tracks.episode] = np.inf
    trust = reliability.reliability(tracks)
    both = np.outer(trust, trust)
    baseline = similarity.stranger_baselines(tracks, similarity.track_embeddings(tracks), tracks.space.apart)
    features = {
        "constant": np.ones_like(both),
        "baseline": (baseline[:, None] + baseline) / 2 * np.sqrt(both),
        "similarity": similarities(tracks) * np.sqrt(both),
        "reliability": both,
        "reliability squared": both**2,
    }
    for name, values in similarity.context_features(tracks, everything, gaps).items():
        features[name] = values * has_bodies

    is_pair = np.triu(np.outer(run.is_face, run.is_face) & (similarity.co_occurrence(gaps) == 0), 1)
    is_pair &= np.random.default_rng(0).random(is_pair.shape) < MAX_PAIRS / is_pair.sum()
    is_same = (run.people[:, None] == run.people)[is_pair]
    sizes = Counter(run.people)
    of_track = np.sqrt(np.minimum(run.probe_counts, 4) / [sizes[person] for person in run.people])
    weights = np.outer(of_track, of_track)[is_pair]
    weights[is_same] *= SAME_PERSON_SHARE / weights[is_same].sum()
    weights[~is_same] *= (1 - SAME_PERSON_SHARE) / weights[~is_same].sum()
    return yes_or_no(only(features, None, is_pair), is_same, 2000 * weights)


def fit_gallery(runs: list[Run]) -> dict[str, float]:
    """The margin at which no run's people, as a gallery, give a wrong name to a cluster of another run."""
    highest = LOWEST_GALLERY_MARGIN
    for run in runs:
        clusters = facemil.list_cast(run.tracks).labels
        tracks = np.flatnonzero(clusters >= 0)
        for other in runs:
            if other.tracks.episodes != run.tracks.episodes:
                names, albums = zip(*albums_of(other), strict=True)
                best, log_odds = listing.gallery_matches(run.tracks.take(tracks), clusters[tracks], albums)
                for cluster in np.unique(clusters[run.is_face & (clusters >= 0)]):
                    if names[best[cluster]] not in run.names[clusters == cluster]:
                        highest = max(highest, log_odds[cluster])
    return {"margin": highest + GALLERY_SAFETY}


def albums_of(run: Run) -> Iterator[tuple[str, NDArray]]:
    """Each name with the embeddings of its 20 clearest tracks."""
    embeddings = similarity.track_embeddings(run.tracks)
    for name in sorted(set(run.names) - {""}):
        own = np.flatnonzero(run.names == name)
        yield name, embeddings[own[np.argsort(-run.tracks.best_quality[own])[:20]]]


def fit_descriptors(runs: list[Run], rendered: list[Run]) -> None:
    """Other descriptors get SFace's weights for pairs, and no feature that is particular to a network."""
    for space in dict.fromkeys(run.tracks.space.name for run in runs):
        own = [run for run in runs if run.tracks.space.name == space]
        with_rendered = own + [run for run in rendered if run.tracks.space.name == space]
        weights = WEIGHTS["descriptors"][space]
        weights["reliability"] = fit_reliability(own, None)
        weights["face"] = fit_face(with_rendered, None)
        parts = [pair_choices(run, has_bodies=run in own) for run in with_rendered]
        weights["pair"] = fit_choices(parts, ridge=0.3)
        weights["gallery"] = {"margin": 0.0}
        weights["gallery"] = fit_gallery(own)
        if space.startswith("sface"):
            WEIGHTS["descriptors"][OTHER_DESCRIPTOR] = {
                "reliability": fit_reliability(own, ("constant", "quality")),
                "face": fit_face(with_rendered, ("constant", "detector score")),
                "pair": weights["pair"],
                "gallery": weights["gallery"],
            }


def fit_speaking(examples: list[Example]) -> dict[str, float]:
    """Whether each sighting shows the line's speaker, weighted by its seconds."""
    contests = []
    for example in examples:
        for id, index in example.tracks.by_episode():
            if id in example.dialogues:
                dialogue = example.dialogues[id]
                contest = Contest.of(example.tracks.take(index), dialogue)
                track = index[contest.track]
                is_speaker = example.run.names[track] == dialogue.speaker[contest.line]
                weights = contest.seconds * dialogue.is_named[contest.line] * (example.weights[track] > 0)
                scale = example.weights.sum() / example.tracks.seconds.sum()
                contests.append((contest, is_speaker, weights * scale))
    names = list(contests[0][0].features)

    def loss(values: NDArray) -> float:
        total = 0.0
        for contest, is_speaker, weights in contests:
            probability = contest.probabilities(dict(zip(names, values, strict=True)))
            total -= weights @ np.log(np.where(is_speaker, probability, 1 - probability) + 1e-4)
        return total + values @ values / 2

    best = minimize(loss, np.ones(len(names)), method="L-BFGS-B", tol=1e-6)
    return dict(zip(names, best.x.tolist(), strict=True))


class Naming:
    """One example on its way through the namer."""

    def __init__(self, example: Example) -> None:
        self.example = example
        self.episodes = spoken_episodes(example.tracks, example.dialogues)
        self.names = sorted({name for episode in self.episodes for name in episode.dialogue.names})
        self.truth = np.array([self.names.index(n) if n in self.names else -1 for n in example.run.names])
        cast = facemil.Cast(np.zeros(len(self.truth), int), np.full(len(self.truth), "", object), None)
        self.faces = namer.known_faces(example.tracks, cast, facemil.Hints(), np.full(len(self.truth), -1))
        self.vote()

    def vote(self) -> None:
        self.blocks = namer.first_votes(self.faces, self.episodes, self.names)

    def choices(self, block: evidence.Block, names: NDArray, features: Features, weights: NDArray) -> Choices:
        is_chosen = self.truth[block.index, None] == np.r_[names, -1]
        return Choices(features, np.indices(is_chosen.shape)[0], is_chosen, weights[:, None])

    def vote_choices(self) -> Iterator[Choices]:
        """For tracks alone, and for their subclusters."""
        for block in self.blocks:
            if len(block.speakers):
                for groups in np.arange(len(block.index)), block.subcluster:
                    tables = (
                        group_sums(each, groups, len(groups))[groups] for each in (block.spoken, block.silent)
                    )
                    weights = self.example.weights[block.index] / np.sqrt(np.bincount(groups)[groups])
                    yield self.choices(block, block.speakers, evidence.vote_features(*tables), weights)

    def prior_choices(self, earlier_passes: int) -> Iterator[Choices]:
        blocks = evidence.after_passes(self.faces, self.blocks, len(self.names), earlier_passes)
        for block, features in evidence.next_pass(self.faces, blocks, len(self.names)):
            yield self.choices(block, block.names, features, self.example.weights[block.index])

    def confidence_choices(self) -> Choices:
        pairs = namer.describe_pairs(self.faces, self.blocks, len(self.names))
        bags = line_bags(self.episodes, self.names, self.faces.face_probability > 0)
        features = pairs.features | {
            "boosted log odds": namer.boosted_scores(pairs, bags, self.faces.tracks, 1)
        }
        is_chosen = self.truth[pairs.track] == pairs.name
        return Choices(features, pairs.track, is_chosen, self.example.weights[pairs.track])


def fit(examples: list[Example]) -> None:
    """Replace all of WEIGHTS."""
    is_real = {example.run: example.is_real for example in examples}
    fit_descriptors([run for run in is_real if is_real[run]], [run for run in is_real if not is_real[run]])
    WEIGHTS["speaking"] = fit_speaking(examples)
    WEIGHTS["vote"] = WEIGHTS["prior"] = {"no name": 0.0}
    namings = [Naming(example) for example in examples]
    WEIGHTS["vote"] = fit_choices(part for each in namings for part in each.vote_choices())
    for each in namings:
        each.vote()
    for done in range(evidence.PARAMS.passes):
        WEIGHTS["prior"] = fit_choices(part for each in namings for part in each.prior_choices(done))
    WEIGHTS["confidence"] = fit_choices(each.confidence_choices() for each in namings)


def main(work: Path, write: bool) -> None:
    runs = footage.runs(work)
    examples = {key: list(examples_of(run, key.is_real, not key.variant)) for key, run in runs.items()}
    print_header("Set", "Models", *FIGURES, "Vote: named", "precision")
    for family in dict.fromkeys(key.family for key in runs):
        fit([example for key in runs if key.family != family for example in examples[key]])
        for key, run in runs.items():
            if key.family == family:
                scores = run.score(facemil.name_tracks(run.tracks, run.dialogues, n_threads=1))
                voted = run.score(footage.voted_cast(run.tracks, run.dialogues))
                figures = [*(scores.get(name) for name in FIGURES), voted["named"], voted["precision"]]
                print_row(key.title, key.models, *("" if each is None else f"{each:.3f}" for each in figures))
        (work / f"weights-without-{family}.json").write_text(as_json(), encoding="utf-8")
    if write:
        fit([example for key in runs for example in examples[key]])
        fitted.FILE.write_text(as_json(), encoding="utf-8")


def as_json() -> str:
    rounded = json.loads(json.dumps(WEIGHTS, default=float), parse_float=lambda text: round(float(text), 3))
    return json.dumps(rounded, indent=1) + "\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--write", action="store_true", help="write the weights that all sets give")
    main(**vars(parser.parse_args()))
