"""Hand-made conversations: who is in the picture during each line, and whose lips move."""

import numpy as np

import facemil

SECONDS = 2.0  # of each line
FACES = np.random.default_rng(1).normal(size=(4, 64))


def conversation(lines, lips=True, **columns):
    """Tracks, a Dialogue and each track's person, from rows of (text, speaker, people on screen)."""
    people, starts, motion = [], [], []
    for number, (_, speaker, shown) in enumerate(lines):
        people += shown
        starts += [number * SECONDS] * len(shown)
        motion += [0.3 if person == speaker else 0.05 for person in shown]
    start, moments = np.array(starts, float), np.arange(0.1, SECONDS, 0.2)
    tracks = facemil.Tracks.from_arrays(
        FACES[people] + np.random.default_rng(0).normal(0, 0.3, (len(people), FACES.shape[1])),
        np.arange(len(people) + 1),
        start=start,
        end=start + SECONDS,
        face_offsets=np.arange(len(people) + 1) * len(moments),
        times=(start[:, None] + moments).ravel(),
        lips=np.repeat(motion, len(moments)) * (1 if lips else np.nan),
    )
    times = np.arange(len(lines)) * SECONDS
    columns = {"speaker": "", "text": [text for text, *_ in lines]} | columns
    return tracks, facemil.Dialogue.from_arrays(times, times + SECONDS, **columns), np.array(people, int)
