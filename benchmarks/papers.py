"""Rerun both papers' experiments on two rendered sets and a real scene, and print the tables.

FACEMIL_EVAL_DATA must name the folder that holds data/ and tools/. The first time takes about 15 minutes of
one core, to render and read the videos; they and their tracks are kept in WORK, and a rerun takes one.
"""

import argparse
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

import facemil
from benchmarks.runs import evaluation_data, print_header, print_row, scorer
from facemil import metrics
from facemil.cast import anisotropic
from facemil.evaluation import evaluate, plots
from facemil.evaluation.scores import RECALLS
from facemil.kernels.boosting import POSTERIORS
from facemil.naming import appearance, baselines
from facemil.naming.appearance import ssmil
from facemil.naming.by_track import score_tracks

RENDERED = {"frontal": "frontal", "mixed": "mixed-pose"}  # each set, and the photographs that it is made of
FEATURES = {"papers": "pixels", "default": "SFace"}
FIGURES = "found", "cast_f", "named", "precision"
SEEDS = range(3)
BASELINES = {
    "most frequent": baselines.most_frequent,
    "subtitles only": baselines.subtitles_only,
    "nearest track": baselines.nearest_track,
}
LEARNERS = {"MIL": {"prior_weight": 0}, "SSMIL": {}}
COMPARED = ("nearest track", "MIL mean", "SSMIL mean")
STRICT = 0.6  # a margin for the speaking cue that leaves about a third of its labels
CLASSES = (anisotropic.high_precision, anisotropic.high_recall, anisotropic.anisotropic)


def table(title, header, rows):
    print(f"\n{title}\n")
    print_header(*header)
    for row in rows:
        print_row(*row)


def cpu_seconds():
    """Of this process and its finished workers."""
    return sum(os.times()[:4])


def naming_curves(result, truth, only=None):
    """For each namer, a curve for each seed, over the tracks of characters who have a name."""
    named = truth.name != ""
    scorers = {name: [baseline] for name, baseline in BASELINES.items()}
    for learner, options in LEARNERS.items():
        for posterior in POSTERIORS:
            scorers[f"{learner} {posterior}"] = [
                partial(ssmil, posterior=posterior, seed=seed, **options) for seed in SEEDS
            ]

    def curve(namer):
        names, lead = score_tracks(namer, result.tracks, result.dialogues, 1).best()
        return metrics.precision_recall(
            truth.name[named], names[truth.track[named]], lead[truth.track[named]]
        )

    return {name: list(map(curve, seeded)) for name, seeded in scorers.items() if name in (only or scorers)}


def percents(curves):
    return [f"{100 * value:.1f}" for value in np.mean([curve.at(RECALLS) for curve in curves], axis=0)]


def cast_row(result, truth):
    """For each kind of class, over the episodes: characters found, classes that repeat one, B-cubed F."""
    names = dict(zip(truth.track, truth.name, strict=True))
    characters, totals = 0, np.zeros((len(CLASSES), 3))
    for _, index in result.tracks.by_episode():
        comparison = anisotropic.compare(result.tracks.take(index))
        true = np.array([names.get(track, "") for track in index])
        characters += len(set(true) - {""})
        for total, classes in zip(totals, CLASSES, strict=True):
            labels = classes(comparison)
            # As in the paper, a class stands for whoever its most likely track shows.
            shown = [name for name in true[anisotropic.representatives(comparison, labels)] if name]
            f = metrics.clustering(true[true != ""], labels[true != ""]).bcubed_f
            total += len(set(shown)), len(shown) - len(set(shown)), f / len(result.episodes)
    return [characters, *(f"{found:.0f}, {repeated:.0f}, {f:.2f}" for found, repeated, f in totals)]


def clustering_seconds(tracks):
    """The 2006 method on 300 tracks of 25 faces, drawn from real ones."""
    random = np.random.default_rng(0)
    drawn = tracks.take(random.choice(len(tracks), 300, replace=False))
    rows = random.integers(drawn.offsets[:-1, None], drawn.offsets[1:, None], (300, 25))
    full = facemil.Tracks.from_arrays(
        drawn.features[rows.ravel()], np.arange(301) * 25, start=drawn.start, end=drawn.end, space=drawn.space
    )
    start = cpu_seconds()
    anisotropic.anisotropic(anisotropic.compare(full, n_threads=1))
    return cpu_seconds() - start


def whole_row(result, folder, spent):
    scores = scorer()["score"](result.out, folder / "truth")
    seconds = sum(episode.footage.seconds for episode in result.episodes)
    return [*(scores[key] for key in FIGURES), f"{seconds:.0f} s", f"{spent:.0f} s"]


def cue_row(cues):
    tracks, right, wrong = cues.tracks.sum(), cues.true_positives.sum(), cues.false_positives.sum()
    return [tracks, f"{100 * right / (right + wrong):.1f}", f"{100 * right / tracks:.1f}"]


def scarce_row(result, truth):
    with patch.object(appearance, "PARAMS", appearance.AppearanceParams(label_margin=STRICT)):
        return [percents(each)[-1] for each in naming_curves(result, truth, COMPARED).values()]


def footage(work, data):
    """Each set's folder. The rendered ones are made in `work`, unless they are there."""
    for name, faces in RENDERED.items():
        if not (work / name / "truth" / "cuts.csv").exists():
            render = sys.executable, data / "tools/make_episodes.py", work / name
            subprocess.check_output([*render, "--episodes", "2", "--faces", data / "data/faces" / faces])
    return {name: work / name for name in RENDERED} | {"scene": data / "data/footage/scene"}


def main(work, data):
    sets, models = footage(work, data), data / "data/models"
    whole, cues, namers, scarce, casts = [], [], {}, [], []
    for method, features in FEATURES.items():
        for name, folder in sets.items():
            out, start = work / f"{name}-{method}", cpu_seconds()
            result = facemil.run([folder], out, method=method, models=models, jobs=1, threads=1)
            if method == "papers":
                whole.append([name, *whole_row(result, folder, cpu_seconds() - start)])
            if (method, name) == ("papers", "frontal"):
                clustering = clustering_seconds(result.tracks)
            evaluation = evaluate(result, folder / "truth/probes.csv")
            truth = evaluation.labels.of_tracks()
            cues.append([name, features, *cue_row(evaluation.cues)])
            casts.append([name, features, *cast_row(result, truth)])
            curves = namers[f"{name}, {features}"] = naming_curves(result, truth)
            scarce.append([name, features, *scarce_row(result, truth)])
            compared = {key: curves[key][0] for key in COMPARED}
            plots.precision_recall(compared).savefig(work / f"{name}-{features}.png")

    header = ["Set", *FIGURES, "Video", "CPU time (less once tracks are stored)"]
    table("`--method papers`, end to end", header, whole)
    table("The speaking cue (Table 1), percent", ["Set", "Features", "Tracks", "Precision", "Coverage"], cues)
    table(
        "Precision at full recall, percent",
        ["Namer", *namers],
        [[namer, *(percents(each[namer])[-1] for each in namers.values())] for namer in curves],
    )
    table("The same with a stricter speaking cue", ["Set", "Features", *COMPARED], scarce)
    for title, each in namers.items():
        rows = [[namer, *percents(seeded)] for namer, seeded in each.items() if "MIL" in namer]
        table(f"Table 2: {title}", ["Recall", *(f"{recall:.0%}" for recall in RECALLS)], rows)
    header = ["Set", "Features", "Characters", "High precision", "High recall", "Anisotropic"]
    table("Cast listing: characters found, repeats, B-cubed F", header, casts)
    print(f"\nThe 2006 clustering of 300 tracks of 25 faces took {clustering:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("work", type=Path, metavar="WORK")
    cv2.setNumThreads(1)
    with threadpool_limits(1):
        main(parser.parse_args().work, evaluation_data())
