"""`python -m benchmarks.corpus`: two processes against one, a rerun, and memory over 200 episodes."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from facemil.demo import render_episode

COMMAND = """
import resource, sys
from facemil.cli import main
status = main(sys.argv[1:])
for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN):
    use = resource.getrusage(who)
    print(use.ru_utime + use.ru_stime, use.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10)))
sys.exit(status)
"""


class Cost(NamedTuple):
    wall: float
    main_cpu: float
    main_megabytes: float
    worker_cpu: float
    worker_megabytes: float


def copies(video: Path, folder: Path, count: int) -> Path:
    """Each MP4 gets an unused box of its own, or the store would read only the first."""
    folder.mkdir()
    for number in range(count):
        box = (12).to_bytes(4) + b"free" + number.to_bytes(4)
        (folder / f"e{number}.mp4").write_bytes(video.read_bytes() + box)
        for suffix in (".srt", ".txt"):
            shutil.copy(video.with_suffix(suffix), folder / f"e{number}{suffix}")
    return folder


def run(folder: Path, out: Path, jobs: int, models: str) -> Cost:
    words = ["run", folder, "-o", out, f"--jobs={jobs}", "--threads=1", f"--models={models}", "-q"]
    start = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", COMMAND, *words], text=True)
    return Cost(time.perf_counter() - start, *map(float, printed.split()))


def processes(scratch: Path, video: Path, models: str) -> None:
    folder = copies(video, scratch / "eight", 8)
    one, two, again = (run(folder, scratch / f"jobs{jobs}", jobs, models) for jobs in (1, 2, 2))
    assert (scratch / "jobs1/tracks.csv").read_bytes() == (scratch / "jobs2/tracks.csv").read_bytes()
    assert again.worker_cpu < 0.05
    print("| Eight episodes | Wall time | Main process's CPU | Workers' CPU |\n|---|---|---|---|")
    for name, cost in (("One process", one), ("Two processes", two), ("Again, unchanged", again)):
        print(f"| {name} | {cost.wall:.2f} s | {cost.main_cpu:.2f} s | {cost.worker_cpu:.2f} s |")
    print(f"\nTwo processes are {one.wall / two.wall:.2f} times as fast as one.\n")


def memory(scratch: Path, models: str) -> None:
    video = render_episode(scratch / "short", seconds=7.5).video
    print("| Episodes of 7.5 s | Worker's peak | Main process's peak |\n|---|---|---|")
    for count in (20, 200):
        cost = run(copies(video, scratch / f"short{count}", count), scratch / f"out{count}", 1, models)
        print(f"| {count} | {cost.worker_megabytes:.0f} MB | {cost.main_megabytes:.0f} MB |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.corpus", description=__doc__)
    parser.add_argument("--only", choices=("processes", "memory"))
    parser.add_argument(
        "--video", type=Path, help="an MP4 with .srt and .txt (default: five rendered minutes)"
    )
    parser.add_argument("--models", default="builtin")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.only != "memory":
            video = arguments.video or render_episode(Path(name) / "long", seconds=300).video
            processes(Path(name), video, arguments.models)
        if arguments.only != "processes":
            memory(Path(name), arguments.models)
