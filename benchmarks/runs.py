"""What the whole-run benchmarks share: timing a command, and scoring a cast against the truth."""

import os
import runpy
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facemil


class Cost(NamedTuple):
    wall: float
    cpu: float  # with every child's
    megabytes: float  # of the largest process


def timed(*command, **options) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(command, **options)
    _, status, use = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    megabytes = use.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))
    return Cost(time.perf_counter() - start, use.ru_utime + use.ru_stime, megabytes)


def evaluation_data() -> Path:
    if "FACEMIL_EVAL_DATA" not in os.environ:
        print("skipped: FACEMIL_EVAL_DATA is not set")
        sys.exit(0)
    return Path(os.environ["FACEMIL_EVAL_DATA"])


@cache
def scorer() -> dict:
    return runpy.run_path(str(evaluation_data() / "tools/score.py"))


class Run:
    """A finished run with its truth, to score other casts of the same tracks without decoding."""

    def __init__(self, out: Path, truth: Path) -> None:
        read, self.result = scorer()["read"], facemil.load(out)
        self.tracks = self.result.tracks
        self.dialogues = {each.id: each.dialogue for each in self.result.episodes if each.dialogue}
        self.probes = [probe for probe in read(truth / "probes.csv") if probe["person"]]
        rows = {(row["episode"], row["track"]): n for n, row in enumerate(read(out / "tracks.csv"))}
        matches = scorer()["match_probes"](out, self.probes)
        self.shown = [match and rows[match["episode"], match["track"]] for match in matches]

    def score(self, cast: facemil.Cast) -> dict[str, float]:
        people = np.where(cast.labels < 0, "", cast.labels.astype(str))
        matches = [None if n is None else {"person": people[n], "name": cast.names[n]} for n in self.shown]
        return scorer()["cast_scores"](self.probes, matches) | scorer()["name_scores"](self.probes, matches)
