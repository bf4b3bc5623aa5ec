"""CPU time of each command and public function, on a folder of episodes and on its smallest episode alone.

A row whose time grows more than the video's length does is worth a look.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import facemil
from benchmarks.review import App
from benchmarks.runs import print_header, print_row, timed
from facemil import kernels, metrics
from facemil.export import FORMATS
from facemil.naming.timing import retime

LENGTH = "Seconds of video"


def linked(files, folder):
    folder.mkdir()
    for file in files:
        (folder / file.name).symlink_to(file.resolve())
    return folder


def dialogue_files(video):
    return video.with_suffix(".srt"), video.with_suffix(".txt")


def commands(videos, out, options):
    """The title and the words of each. The last of `videos` stands for one episode."""
    video = videos[-1]
    run = ["--jobs=1", "--threads=1", "--models", options.models]
    yield "run", ["run", *videos, "-o", out, *run]
    yield "run, again", ["run", *videos, "-o", out, *run]
    yield "find", ["find", out, "--with", "0"]
    yield "evaluate", ["evaluate", out, out / "tracks.csv"]
    yield "evaluate --plots", ["evaluate", out, out / "tracks.csv", "--plots"]
    for kind in FORMATS:
        if kind == "video":
            yield "export video, one episode", ["export", out, kind, "--episode", video.stem]
        elif kind == "clips":
            yield "export clips, one episode", ["export", out, kind, "--episode", video.stem, "--with", "0"]
        else:
            yield f"export {kind}", ["export", out, kind]
    yield "shots, one episode", ["shots", video]
    yield "align, one episode", ["align", *dialogue_files(video)]

    changed = shutil.copytree(out, out.with_name("changed"))
    yield "correct", ["correct", changed, "name", "0", "Ann"]
    yield "correct undo", ["correct", changed, "undo"]
    yield "forget", ["forget", changed, videos[0].stem]
    yield "run --add, the smallest episode", ["run", videos[0], "-o", changed, "--add", *run]
    if options.transcribe:
        heard = shutil.copytree(out, out.with_name("heard"))
        no_subtitles = linked(videos, out.with_name("no-subtitles"))
        yield "run --transcribe, the faces stored", ["run", no_subtitles, "-o", heard, "--transcribe", *run]


def functions(videos, out, options):
    """The title of each, and a call of it. The kernels and metrics are given the run's own tracks."""
    video, result = videos[-1], facemil.load(out)
    tracks, dialogues = result.tracks, result.dialogues
    (episode,) = (each for each in result.episodes if each.id == video.stem)
    cast, bags = facemil.list_cast(tracks), facemil.make_bags(tracks, dialogues)
    model = facemil.SSMILBoost(n_threads=1)
    yield "load", lambda: facemil.load(out)
    yield "Result.rows", lambda: [result.rows(table) for table in result.tables]
    yield "Result.find", lambda: result.find(0)
    yield "make_method", lambda: facemil.make_method(models=options.models)
    yield "extract_tracks, one episode", lambda: facemil.extract_tracks(video, models=options.models)
    yield "find_shots, one episode", lambda: facemil.find_shots(video)
    yield "read_dialogue, one episode", lambda: facemil.read_dialogue(*dialogue_files(video))
    yield "retime, one episode", lambda: retime(episode.dialogue, episode.footage.tracks)
    yield "list_cast", lambda: facemil.list_cast(tracks)
    yield "name_tracks", lambda: facemil.name_tracks(tracks, dialogues, cast=cast, n_threads=1)
    yield "make_bags", lambda: facemil.make_bags(tracks, dialogues)
    yield "SSMILBoost.fit", lambda: model.fit(bags)
    yield "SSMILBoost.predict", lambda: model.predict(bags)
    yield "export_result", lambda: facemil.export_result(out, "json")
    yield "correct", lambda: facemil.correct(out, "name", 0, "Ann")
    yield "forget", lambda: facemil.forget(out, video.stem)

    names, confidence = result.cast.names, result.cast.confidence
    yield "metrics.precision_recall", lambda: metrics.precision_recall(names, names, confidence)
    yield "metrics.confusion_matrix", lambda: metrics.confusion_matrix(names, names)
    yield "metrics.cue_table", lambda: metrics.cue_table(names, names, np.ones(len(names), bool))
    yield "metrics.clustering", lambda: metrics.clustering(names, cast.labels)
    distances = kernels.min_min_distances(tracks.features, tracks.offsets)
    yield "min_min_distances", lambda: kernels.min_min_distances(tracks.features, tracks.offsets, n_threads=1)
    yield "floyd_warshall", lambda: kernels.floyd_warshall(distances, n_threads=1)


def review_start(out):
    """The server's CPU time until the page and its people are there."""
    app = App(out)
    seconds = app.cpu_seconds()
    app.process.terminate()
    app.process.wait()
    return seconds


def costs(videos, out, options):
    for title, words in commands(videos, out, options):
        cost = timed(sys.executable, "-m", "facemil", *words, "-q", stdout=subprocess.DEVNULL)
        yield f"facemil {title}", cost.cpu
    yield "facemil review, to the first page", review_start(out)
    yield LENGTH, sum(episode.footage.seconds for episode in facemil.load(out).episodes)
    for title, function in functions(videos, out, options):
        start = time.process_time()
        function()
        yield title, time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    parser.add_argument("folder", type=Path, help="NAME.mp4, NAME.srt and NAME.txt for each episode")
    parser.add_argument("--models", default="builtin")
    parser.add_argument("--transcribe", action="store_true", help="time speech recognition too")
    options = parser.parse_args()
    videos = sorted(options.folder.glob("*.mp4"), key=lambda video: video.stat().st_size)
    columns = []
    for some in videos[:1], videos:
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            columns.append(dict(costs(some, Path(scratch, "out"), options)))
    small, large = columns
    print_header("", "One episode", "The folder", "Growth")
    for title in dict.fromkeys([LENGTH, *small]):
        growth = large[title] / small[title]
        print_row(title, f"{small[title]:.3f} s", f"{large[title]:.3f} s", f"{growth:.1f}x")
