"""`python -m benchmarks.scale`: listing and naming synthetic tracks on one core.

Give the numbers of episodes, of 500 tracks each. By default they are 20 and 200.
"""

import sys
import time
import tracemalloc

import numpy as np
from threadpoolctl import threadpool_limits

import facemil
from benchmarks.runs import print_header
from facemil.dialogue import Dialogue
from facemil.metrics import clustering

TRACKS, LEADS, GUESTS, FACES = 500, 6, 6, 3  # of each episode, and the faces of each track


def episode(number, leads, random):
    """Two-shots of a speaker and a listener. The guests are in this episode alone."""
    faces = np.vstack([leads, random.normal(size=(GUESTS, 128))])
    ids = np.r_[np.arange(LEADS), LEADS + GUESTS * number + np.arange(GUESTS)]
    odds = np.r_[np.full(LEADS, 5.0), np.ones(GUESTS)]
    people = np.concatenate(
        [random.choice(len(ids), 2, False, odds / odds.sum()) for _ in range(TRACKS // 2)]
    )
    start = np.repeat(4.0 * np.arange(TRACKS // 2), 2)
    tracks = facemil.Tracks.from_arrays(
        np.repeat(faces[people], FACES, axis=0) + 0.6 * random.normal(size=(TRACKS * FACES, 128)),
        FACES * np.arange(TRACKS + 1),
        start=start,
        end=start + 4,
        episode=f"e{number}",
        face_offsets=8 * np.arange(TRACKS + 1),
        times=(start[:, None] + np.arange(8) / 2).ravel(),
        lips=np.tile(np.repeat([0.2, 0.04], 8), TRACKS // 2) * random.lognormal(0, 0.8, 8 * TRACKS),
    )
    names = [f"Character {index}" for index in ids[people[::2]]]
    return (
        tracks,
        Dialogue.from_arrays(start[::2], start[::2] + 3.5, names, scene=start[::2] // 100),
        ids[people],
    )


print_header("Tracks", "People", "Listing", "Naming", "NMI", "Named", "Memory beyond the input")
for count in map(int, sys.argv[1:] or (20, 200)):
    random = np.random.default_rng(0)
    leads = random.normal(size=(LEADS, 128))
    parts, dialogues, people = zip(*(episode(number, leads, random) for number in range(count)), strict=True)
    tracks, people = facemil.Tracks.concatenate(parts), np.concatenate(people)
    del parts
    with threadpool_limits(1):
        begun = time.process_time()
        cast = facemil.list_cast(tracks)
        listed = time.process_time()
        cast = facemil.name_tracks(
            tracks, dict(zip(tracks.episodes, dialogues, strict=True)), cast=cast, n_threads=1
        )
        named = time.process_time()
        # Tracing slows the work, so memory is measured in a second run.
        tracemalloc.start()
        facemil.name_tracks(tracks, dict(zip(tracks.episodes, dialogues, strict=True)), n_threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    right = np.mean(cast.names == [f"Character {index}" for index in people])
    print(
        f"| {len(tracks):,} | {len(set(people)):,} | {listed - begun:.1f} s | {named - listed:.1f} s "
        f"| {clustering(people, cast.labels).nmi:.4f} | {right:.4f} "
        f"| {peak / 2**20:.0f} MB |"
    )
