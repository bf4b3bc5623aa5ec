"""`python -m benchmarks.recall SERIES OTHER`: how a run on new videos recognises the people of a folder.

SERIES and OTHER are the output folders of two shows with no actor in common, made with the same models.
Each episode of SERIES is matched to its other episodes, and each show to the other.
"""

import argparse

import numpy as np

import facemil
from facemil.cast.similarity import track_embeddings
from facemil.corpus.gallery import MAX_TRACKS, MIN_TRACKS, recognise


def known_people(result, among):
    people = {}
    for person in np.unique(result.cast.labels[among & (result.cast.labels >= 0)]).tolist():
        own = np.flatnonzero(among & (result.cast.labels == person))
        if len(own) >= MIN_TRACKS:
            longest = own[np.argsort(-result.tracks.seconds[own])][:MAX_TRACKS]
            people[person] = track_embeddings(result.tracks.take(longest))
    return people


def recognised(tracks, known):
    """Each track's known person, or -1."""
    cast = facemil.list_cast(tracks)
    people = recognise(cast, tracks, known)
    return np.array([people.get(cluster, -1) for cluster in cast.labels.tolist()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recall", description=__doc__)
    parser.add_argument("series", type=facemil.load)
    parser.add_argument("other", type=facemil.load)
    arguments = parser.parse_args()
    series, other = arguments.series, arguments.other

    right = wrong = wanted = 0.0
    for episode in range(len(series.tracks.episodes)):
        here = series.tracks.episode == episode
        known, truth, seconds = (
            known_people(series, ~here),
            series.cast.labels[here],
            series.tracks.seconds[here],
        )
        found = recognised(series.tracks.take(here), known)
        wanted += seconds[np.isin(truth, list(known))].sum()
        right += seconds[(found >= 0) & (found == truth)].sum()
        wrong += seconds[(found >= 0) & (found != truth)].sum()
    print(f"The same show: {right:.0f} s of {wanted:.0f} s recognised, and {wrong:.0f} s wrongly")

    mistaken = total = 0.0
    for old, new in ((series, other), (other, series)):
        found = recognised(new.tracks, known_people(old, np.ones(len(old.tracks), bool)))
        mistaken += new.tracks.seconds[found >= 0].sum()
        total += new.tracks.seconds.sum()
    print(f"Another show: {mistaken:.0f} s of {total:.0f} s taken for a known person")
