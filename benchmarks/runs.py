"""What the benchmarks share: the evaluation data, timing, scoring against the truth, and tables."""

import os
import resource
import runpy
import subprocess
import sys
import time
from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import facemil

DATA = Path(os.environ.get("FACEMIL_EVAL_DATA", ""))  # the folder that holds data/ and tools/
NO_DATA = "" if "FACEMIL_EVAL_DATA" in os.environ else "FACEMIL_EVAL_DATA is not set"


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
    return Cost(time.perf_counter() - start, use.ru_utime + use.ru_stime, peak_megabytes(use))


def peak_megabytes(use: resource.struct_rusage | None = None) -> float:
    """Of this process, by default. macOS counts bytes, and Linux kilobytes."""
    use = use or resource.getrusage(resource.RUSAGE_SELF)
    return use.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))


def bare_decoding(path: Path) -> int:
    """Decode every frame on one thread, and count them."""
    import av  # or it would count in the other benchmarks' memory

    with av.open(path) as container:
        container.streams.video[0].codec_context.thread_count = 1
        return sum(1 for _ in container.decode(video=0))


def print_header(*titles: object) -> None:
    """Of a Markdown table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def evaluation_data() -> Path:
    """DATA, for a script, which ends here if there is none."""
    if NO_DATA:
        print(f"skipped: {NO_DATA}")
        sys.exit(0)
    return DATA


@cache
def scorer() -> dict:
    return runpy.run_path(str(evaluation_data() / "tools/score.py"))


class Run:
    """A finished run with its truth, to score other casts of the same tracks without decoding."""

    def __init__(self, out: Path, truth: Path) -> None:
        read, self.result = scorer()["read"], facemil.load(out)
        self.tracks, self.dialogues = self.result.tracks, self.result.dialogues
        points = read(truth / "probes.csv")
        self.probes = [point for point in points if point["person"]]
        self.props = [point for point in points if not point["person"]]
        rows = {(row["episode"], row["track"]): n for n, row in enumerate(read(out / "tracks.csv"))}
        self.shown, self.mistaken = (
            [
                match and rows[match["episode"], match["track"]]
                for match in scorer()["match_probes"](out, some)
            ]
            for some in (self.probes, self.props)
        )

        # Each track's truth is that of most of its probes. A prop has no person.
        votes = [Counter() for _ in range(len(self.tracks))]
        for point, track in zip(self.probes + self.props, self.shown + self.mistaken, strict=True):
            if track is not None:
                votes[track][point["person"], point["name"]] += 1
        self.probe_counts = np.array([each.total() for each in votes])
        truths = [each.most_common(1)[0][0] if each else ("", "") for each in votes]
        self.people, self.names = np.array(truths, object).T
        self.is_face = self.people != ""

    def score(self, cast: "facemil.Cast", wanted=lambda probe: True) -> dict[str, float]:
        """The scorer's figures for the `wanted` probes."""
        people = np.where(cast.labels < 0, "", cast.labels.astype(str))

        def row(track: int | None) -> dict | None:
            if track is None:
                return None
            return {"person": people[track], "name": cast.names[track], "confidence": cast.confidence[track]}

        probes = [probe for probe in self.probes if wanted(probe)]
        matches = [row(n) for probe, n in zip(self.probes, self.shown, strict=True) if wanted(probe)]
        mistaken = [row(track) for track in self.mistaken]
        figures = {"found": np.mean([match is not None for match in matches])}
        figures |= scorer()["cast_scores"](probes, matches) | scorer()["name_scores"](probes, matches)
        figures |= scorer()["confidence_scores"](probes + self.props, matches + mistaken)
        if mistaken:
            figures["props"] = np.mean([bool(each and (each["person"] or each["name"])) for each in mistaken])
        return figures
