"""How listing and naming hold when the footage or the dialogue changes. WORK is as for fit_weights.py."""

import argparse
import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np

import facemil
from benchmarks import footage
from benchmarks.runs import Run, evaluation_data, print_header, print_row

LEADS = ("Chandler", "Joey", "Monica", "Phoebe", "Rachel", "Ross")
WITHHELD = ("friends1", "friends2")


def withheld(scene: Run, sitcoms: Run) -> str:
    """named / precision for the leads in two episodes that have only the scene's dialogue to go by."""
    is_withheld = np.isin(np.array(sitcoms.tracks.episodes)[sitcoms.tracks.episode], WITHHELD)
    both = facemil.Tracks.concatenate([scene.tracks, sitcoms.tracks.take(is_withheld)])
    names = facemil.name_tracks(both, scene.dialogues).names[len(scene.tracks) :]
    truth, weights = sitcoms.names[is_withheld], sitcoms.probe_counts[is_withheld]
    right = weights[(names == truth) & (names != "")].sum()
    return f"{right / weights[np.isin(truth, LEADS)].sum():.3f} / {right / weights[names != ''].sum():.3f}"


def wrong_dialogue(run: Run, others: list[facemil.Dialogue]) -> tuple[int, int]:
    """How many stretches of other dialogue the first episode refuses, and how many are tried."""
    id, index = next(run.tracks.by_episode())
    tracks, refused = run.tracks.take(index), []
    for lines in others:
        for shift in 100, 300, 500, 700:
            moved = replace(lines, start=lines.start - shift, end=lines.end - shift)
            refused.append(bool(facemil.name_tracks(tracks, {id: moved}).notes))
    return sum(refused), len(refused)


parser = argparse.ArgumentParser(prog="python -m benchmarks.stability", description=__doc__)
parser.add_argument("work", type=Path, metavar="WORK")
runs = footage.runs(parser.parse_args().work)
left_out = runpy.run_path(str(evaluation_data() / "tools/score_stability.py"))["left_out"]
files = sorted((evaluation_data() / "data/dialogue/friends").glob("*.srt"))[:4]
others = [facemil.read_dialogue(file, file.with_suffix(".html")) for file in files]

print_header("Models", "left_out: sitcoms", "drama", "Withheld", "Wrong dialogue refused", "Right refused")
for models in "sface", "builtin":
    scene, sitcoms, drama = (runs[footage.Key(name, "", models)] for name in footage.REAL)
    refused, tried = np.sum([wrong_dialogue(run, others) for run in (scene, drama)], axis=0)
    own = [run for key, run in runs.items() if key.models == models]
    mistakes = sum(len(facemil.name_tracks(run.tracks, run.dialogues).notes) for run in own)
    episodes = sum(len(run.dialogues) for run in own)
    moved = left_out(sitcoms.result), left_out(drama.result)
    print_row(models, *moved, withheld(scene, sitcoms), f"{refused} of {tried}", f"{mistakes} of {episodes}")
