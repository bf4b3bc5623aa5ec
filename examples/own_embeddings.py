"""A cast from embeddings that you already have. No video is read."""

import numpy as np

import facemil

# Thirty tracks of four faces each, showing three people in turn.
random = np.random.default_rng(0)
people = random.normal(size=(3, 128))
features = people[np.arange(30).repeat(4) % 3] + random.normal(scale=0.3, size=(120, 128))
start = 5.0 * np.arange(30)

tracks = facemil.Tracks.from_arrays(features, np.arange(0, 121, 4), start=start, end=start + 4)
cast = facemil.list_cast(tracks, threshold=0.5)
print("Tracks of each person:", np.bincount(cast.labels).tolist())
