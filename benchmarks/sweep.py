"""CPU time of each command and public function, on a ten-second sample and on a folder of episodes."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

import facemil
from benchmarks.runs import timed
from facemil.demo import render_episode
from facemil.naming.timing import retime


def commands(folder, out, models):
    video = min(folder.glob("*.mp4"))
    run = ["run", folder, "-o", out, "--jobs=1", "--threads=1", "--models", models]
    yield "run", run
    yield "run, again", run
    yield "correct", ["correct", out, "name", "0", "Ann"]
    yield "shots, one episode", ["shots", video]
    yield "align, one episode", ["align", video.with_suffix(".srt"), video.with_suffix(".txt")]
    yield "evaluate", ["evaluate", out, out / "tracks.csv"]
    for kind in "parquet", "json", "vtt", "otio":
        yield f"export {kind}", ["export", out, kind]
    yield "export video, one episode", ["export", out, "video", "--episode", video.stem]


def functions(folder, out, models):
    video, result = min(folder.glob("*.mp4")), facemil.load(out)
    tracks, first = result.tracks, result.episodes[0]
    dialogues = {episode.id: episode.dialogue for episode in result.episodes}
    cast, bags = facemil.list_cast(tracks), facemil.make_bags(tracks, dialogues)
    model = facemil.SSMILBoost(n_threads=1)
    yield "load", lambda: facemil.load(out)
    yield "extract_tracks, one episode", lambda: facemil.extract_tracks(video, models=models)
    yield (
        "read_dialogue, one episode",
        lambda: facemil.read_dialogue(*map(video.with_suffix, (".srt", ".txt"))),
    )
    yield "retime, one episode", lambda: retime(first.dialogue, first.footage.tracks)
    yield "list_cast", lambda: facemil.list_cast(tracks)
    yield "name_tracks", lambda: facemil.name_tracks(tracks, dialogues, cast=cast, n_threads=1)
    yield "make_bags", lambda: facemil.make_bags(tracks, dialogues)
    yield "SSMILBoost.fit", lambda: model.fit(bags)
    yield "SSMILBoost.predict", lambda: model.predict(bags)


def costs(*given):
    for title, words in commands(*given):
        yield (
            f"facemil {title}",
            timed(sys.executable, "-m", "facemil", *words, "-q", stdout=subprocess.DEVNULL).cpu,
        )
    for title, function in functions(*given):
        start = time.process_time()
        function()
        yield title, time.process_time() - start


parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
parser.add_argument("folder", type=Path, help="NAME.mp4, NAME.srt and NAME.txt for each episode")
parser.add_argument("--models", default="builtin")
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
    sample = render_episode(Path(scratch, "sample"), seconds=10).video.parent
    small, large = (
        dict(costs(folder, Path(scratch, f"out{number}"), arguments.models))
        for number, folder in enumerate([sample, arguments.folder])
    )
print("| | Sample | Folder |\n|---|---|---|")
for title in small:
    print(f"| {title} | {small[title]:.3f} s | {large[title]:.3f} s |")
