"""Accuracy on a whole series against its first two episodes, and on each episode without its dialogue."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import facemil
from benchmarks.runs import Run

LEADS = 6

parser = argparse.ArgumentParser(prog="python -m benchmarks.series", description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("truth", type=Path)
run = Run(**vars(parser.parse_args()))
tracks = run.tracks
leads = dict(Counter(probe["name"] for probe in run.probes if probe["name"]).most_common(LEADS))


# An episode's tracks come before the next one's, so the first two keep their indices.
first = tracks.take(np.flatnonzero(tracks.episode < 2))
for title, some in (("Two episodes", first), (f"{len(tracks.episodes)} episodes", tracks)):
    episodes = {tracks.episodes[number] for number in some.episode}
    found = run.score(
        facemil.name_tracks(some, run.dialogues), lambda probe, these=episodes: probe["episode"] in these
    )
    print(title, {figure: round(float(found[figure]), 3) for figure in ("cast_f", "named", "precision")})
for episode in tracks.episodes:
    cast = facemil.name_tracks(
        tracks, {name: lines for name, lines in run.dialogues.items() if name != episode}
    )
    found = run.score(cast, lambda probe, own=episode: probe["episode"] == own and probe["name"] in leads)
    print(f"{episode} without its dialogue: {found['named']:.3f} of the leads' time named rightly")
