"""`python -m benchmarks.screen_time OUT TRUTH`: each lead's screen time beside the truth.

OUT is a run on episodes from make_episodes.py, and TRUTH their truth folder. There a character who is
probed in a shot is in the picture for all of it.
"""

import csv
import sys
from bisect import bisect
from collections import Counter, defaultdict
from pathlib import Path

LEADS = 6


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def true_seconds(out, truth):
    edges = defaultdict(lambda: [0.0])
    for cut in read(truth / "cuts.csv"):
        edges[cut["episode"]].append((float(cut["start"]) + float(cut["end"])) / 2)
    for episode in read(out / "episodes.csv"):
        edges[episode["episode"]].append(float(episode["seconds"]))
    seen = {
        (probe["name"], probe["episode"], bisect(edges[probe["episode"]], float(probe["time"])))
        for probe in read(truth / "probes.csv")
        if probe["name"]
    }
    seconds = Counter()
    for name, episode, shot in sorted(seen):
        seconds[name] += edges[episode][shot] - edges[episode][shot - 1]
    return seconds


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    out, truth = map(Path, sys.argv[1:])
    found = Counter()
    for person in read(out / "cast.csv"):
        found[person["name"]] += float(person["seconds"])
    print("| Lead | True seconds | Found | Error |\n|---|---|---|---|")
    for name, seconds in true_seconds(out, truth).most_common(LEADS):
        print(f"| {name} | {seconds:.1f} | {found[name]:.1f} | {found[name] / seconds - 1:+.1%} |")
