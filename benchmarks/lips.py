"""`python -m benchmarks.lips`: how well the lip cue tells speech from silence in the GRID clips."""

import numpy as np
from sklearn.metrics import roc_auc_score

import facemil
from benchmarks.runs import evaluation_data

data, speech, lips = evaluation_data() / "data", [], []
for file in sorted((data / "talking").glob("*.align")):
    words = [line.split() for line in file.read_text().splitlines()]
    spoken = np.array([word[:2] for word in words if word[2] not in ("sil", "sp")], float) / 25000
    tracks = facemil.extract_tracks(file.with_suffix(".mpg"), models=data / "models")
    measured = np.flatnonzero(~np.isnan(tracks.lips))
    middles = (tracks.times[measured] + tracks.times[measured - 1])[:, None] / 2
    speech += list(((spoken[:, 0] <= middles) & (middles < spoken[:, 1])).any(axis=1))
    lips += list(tracks.lips[measured])
print(f"AUC {roc_auc_score(speech, lips):.3f} over {len(lips)} moments")
