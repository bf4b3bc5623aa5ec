"""`python -m benchmarks.outputs`: the time to make a corpus's tables and report, and the report's size."""

import time
from pathlib import Path

import numpy as np

from facemil import Cast, Dialogue, Tracks
from facemil.export import write_outputs
from facemil.result import Episode, Result
from facemil.tracks import Footage

TRACKS, POSITIONS = 500, 17  # in an episode, and in a track
PORTRAIT_BYTES = 3500
NAMES = np.array([*(f"Lead {number}" for number in range(10)), ""], object)


def episode(name, random):
    """22 minutes, with two faces in each shot and a line for each face."""
    cuts = np.linspace(0, 1320, TRACKS // 2 + 1)
    shot = np.arange(TRACKS) // 2
    start, end = cuts[shot], cuts[shot + 1]
    tracks = Tracks.from_arrays(
        np.ones((TRACKS, 2)),
        np.arange(TRACKS + 1),
        start=start,
        end=end,
        shot=shot,
        episode=name,
        face_offsets=np.arange(TRACKS + 1) * POSITIONS,
        times=np.linspace(start, end, POSITIONS).T.ravel(),
        boxes=random.uniform(20, 700, (TRACKS * POSITIONS, 4)),
        lips=random.random(TRACKS * POSITIONS),
    )
    portraits = np.zeros(TRACKS * PORTRAIT_BYTES, np.uint8), np.arange(TRACKS + 1) * PORTRAIT_BYTES
    footage = Footage(tracks, np.column_stack([cuts[:-1], cuts[1:]]), *portraits, 1280, 720, (25, 1))
    lines = Dialogue.from_arrays(start, end, random.choice(NAMES, TRACKS), text="A line of the usual length.")
    return Episode(name, None, "ok", "", footage, lines)


def corpus(count):
    """Ten leads have four tracks in five, and each episode has about ten extras of its own."""
    random = np.random.default_rng(0)
    episodes = tuple(episode(f"e{number}", random) for number in range(count))
    tracks = Tracks.concatenate([each.footage.tracks for each in episodes])
    labels = random.integers(10, size=len(tracks)) + (random.random(len(tracks)) < 0.2) * 10 * (
        tracks.episode + 1
    )
    cast = Cast(labels, NAMES[labels.clip(max=10)], random.beta(9, 1, len(tracks)))
    return Result(episodes, tracks, cast, (), Path())


if __name__ == "__main__":
    print("| Episodes | Tracks | CPU time for every file | report.html |\n|---|---|---|---|")
    for count in (8, 200):
        result, files, start = corpus(count), {}, time.process_time()
        write_outputs(result, files.__setitem__)
        seconds, megabytes = time.process_time() - start, len(files["report.html"]) / 1e6
        assert files["tracks.csv"].count(b"\n") == len(result.tracks) + 1
        print(f"| {count} | {len(result.tracks):,} | {seconds:.2f} s | {megabytes:.1f} MB |")
