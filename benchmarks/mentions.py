"""`python -m benchmarks.mentions`: names from subtitles alone, on real dialogue with simulated pictures.

The shipped weights were fitted on this dialogue, with other pictures. scripts/fit_mentions.py prints the
same table with the dialogue left out of the fit.
"""

import runpy
import time

import numpy as np

import facemil
from benchmarks.runs import evaluation_data, print_header, print_row
from facemil.naming.mention_vote import vote_by_mentions

LONG_SERIES = 200  # episodes

tool = runpy.run_path(str(evaluation_data() / "tools/score_mentions.py"))
folder = evaluation_data() / "data/dialogue/friends"
subtitles = sorted(folder.glob("*.srt"))

print_header("Episodes at a time", "Subtitles alone: named / precision", "With the cast list")
for size in len(subtitles), 6, 1:
    scores = (tool["score"](folder, size, characters) for characters in (False, True))
    print_row(size, *(f"{score['named']:.3f} / {score['precision']:.3f}" for score in scores))

random, faces, people = np.random.default_rng(0), {}, {}
episodes, labels = [], []
for path in subtitles:
    truth = facemil.read_dialogue(path, path.with_suffix(".html"))
    names, tracks = tool["film"](path.stem, truth, faces, random)
    episodes.append((len(labels) + np.arange(len(tracks)), tracks, facemil.read_dialogue(path)))
    labels += [people.setdefault(name or object(), len(people)) for name in names]
start = time.process_time()
vote_by_mentions((episodes[number % len(episodes)] for number in range(LONG_SERIES)), np.array(labels))
print(f"\nThe vote on {LONG_SERIES} episodes takes {time.process_time() - start:.1f} s of CPU.")
