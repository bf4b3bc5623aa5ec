"""One video on two cores against one, and a model of a two-hour film like it on more cores.

The model plays the scheduler's own plan with the times measured here. It assumes that cores do not slow each
other down, and that the work after reading takes as long as it does for this video.
"""

import argparse
import heapq
import os
import sys
import tempfile
import time
from pathlib import Path

import facemil
from benchmarks.runs import print_header, print_row, timed
from facemil.corpus.folder import checksum
from facemil.video.extract import read_parts
from facemil.video.parts import PARAMS, Span, plan

FILM_SECONDS = 7200
SAMPLED_JOINS = 8


def run_on(cores, video, out, models):
    """The cost of `facemil run` with its default options, on the first `cores` cores, and its tables."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    command = sys.executable, "-m", "facemil", "run", video, "-q", "--models", models, "-o", out
    cost = timed(*command, preexec_fn=lambda: os.sched_setaffinity(0, allowed))
    return cost, {path.name: path.read_bytes() for path in out.rglob("*.csv")}


def cpu_seconds(function):
    start = time.process_time()
    result = function()
    return time.process_time() - start, result


def reading_costs(video, method):
    """The video's length, the CPU time of reading it whole, and the time that each join adds to that."""
    stages = method.detector, method.descriptor, method.tracker

    def read(spans):
        return [part for span in spans for part in read_parts(video, *stages, span, 60, episode="e")]

    read([Span(0, 1)])  # loads the networks
    whole, parts = cpu_seconds(lambda: read([Span()]))
    seconds = parts[-1].footage.seconds
    spans = plan([], 0, SAMPLED_JOINS + 1, seconds)
    assert len(spans) > 1, f"give a video of at least {2 * PARAMS.min_span_seconds:g} s"
    in_spans, _ = cpu_seconds(lambda: read(spans))
    return seconds, whole, (in_spans - whole) / (len(spans) - 1)


def worker_start(models):
    script = (
        "import sys, numpy, facemil, facemil.corpus.worker, facemil.video.extract;"
        "method = facemil.make_method(models=sys.argv[1]);"
        "method.analyse([(0, numpy.zeros((360, 640, 3), 'uint8'))], episode='e')"
    )
    return timed(sys.executable, "-c", script, models).cpu


def film_reading(cores, per_second, per_join, start):
    """Seconds until the last span is read. Each free worker takes the next one."""
    free_at = [start if number else 0 for number in range(cores)]  # the first has started, to make the plan
    for span in plan([], 0, cores, FILM_SECONDS):
        cost = (min(span.stop, FILM_SECONDS) - span.start) * per_second + (per_join if span.start else 0)
        heapq.heapreplace(free_at, free_at[0] + cost)
    return max(free_at)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cores", description=__doc__)
    parser.add_argument("video", type=Path)
    parser.add_argument("--models", default="auto")
    arguments = parser.parse_args()
    video, models = arguments.video, arguments.models

    seconds, whole, per_join = reading_costs(video, facemil.make_method(models=models))
    hashing, _ = cpu_seconds(lambda: checksum(video, None))
    start = worker_start(models)
    with tempfile.TemporaryDirectory() as folder:
        one, tables = run_on(1, video, Path(folder, "1"), models)
        two, same_tables = run_on(2, video, Path(folder, "2"), models)
    assert tables == same_tables
    rest = max(one.cpu - whole - hashing, start)

    print(f"{video.name}, {seconds:.0f} s. The tables are the same.\n")
    print_header("Cores", "Wall time", "CPU time", "Against one core")
    for cores, cost in ((1, one), (2, two)):
        print_row(cores, f"{cost.wall:.1f} s", f"{cost.cpu:.1f} s", f"{one.wall / cost.wall:.2f}x")
    print()
    print_header("Reading", "Each join", "Hashing", "A worker's start", "All that is not shared")
    print_row(*(f"{value:.2f} s" for value in (whole, per_join, hashing, start, rest + hashing)))
    print(f"\nA model, for a film of {FILM_SECONDS / 3600:g} hours:\n")
    print_header("Cores", "Wall time", "Against one core")
    serial = rest + hashing * FILM_SECONDS / seconds
    walls = {
        cores: serial + film_reading(cores, whole / seconds, per_join, start) for cores in (1, 2, 16, 64)
    }
    for cores, wall in walls.items():
        print_row(cores, f"{wall:.0f} s", f"{walls[1] / wall:.1f}x")
