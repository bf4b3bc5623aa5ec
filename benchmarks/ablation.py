"""What each part of the default method is worth: cast_f / named / precision with that part taken out."""

import argparse
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

import facemil
from benchmarks.runs import Run, print_header, print_row

WITHOUT = {
    "Nothing": None,
    "Cannot-links": ("cast.constraints.co_occurring", lambda tracks: np.zeros((0, 2), int)),
    "Clothing": ("cast.clustering.clothing_odds", lambda *_: 0),
    "Whitening": ("cast.similarity.WHITENING", 0),
    "Removing the drift of poor faces": ("cast.similarity.POSE_RIDGE", 1e9),
    "The video's own threshold": ("cast.similarity.PRIOR_PAIRS", (1e9, 1e9)),
    "Poor faces joining clear ones": ("cast.clustering.JOIN_ODDS", 0),
    "Placing poor faces again": ("cast.clustering.POOR", 0),
    "Lips": ("naming.speaking.LIP_ODDS", 0),
    "Scene bags": ("naming.namer.LAMBDA", 0),
    "Names parting look-alikes": ("naming.namer.look_alikes", lambda *_: ()),
    "Names joining groups": ("naming.namer.LINE_ODDS", 0),
    "Dialogue moving stray pieces": ("naming.namer.MOVE_ODDS", np.inf),
}

parser = argparse.ArgumentParser(prog="python -m benchmarks.ablation", description=__doc__)
parser.add_argument("--run", nargs=2, type=Path, action="append", required=True, metavar=("OUT", "TRUTH"))
runs = {out.name: Run(out, truth) for out, truth in parser.parse_args().run}


def row(title, cast_of):
    scores = (run.score(cast_of(run)) for run in runs.values())
    cells = (" / ".join(f"{score[key]:.3f}" for key in ("cast_f", "named", "precision")) for score in scores)
    print_row(title, *cells)


print_header("Without", *runs)
for title, change in WITHOUT.items():
    with patch(f"facemil.{change[0]}", change[1]) if change else nullcontext():
        row(title, lambda run: facemil.name_tracks(run.tracks, run.dialogues))
row("Any dialogue", lambda run: facemil.list_cast(run.tracks))
