"""Where a video's CPU time goes, beside bare decoding, and the memory of a whole run."""

import argparse
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from benchmarks.runs import bare_decoding, print_header, print_row, timed
from facemil import make_method
from facemil.video import decode, extract, shots, tracker

spent = Counter()


def clocked(stage, function):
    def call(*arguments):
        start = time.process_time()
        result = function(*arguments)
        spent[stage] += time.process_time() - start
        return result

    return call


def clocked_items(stage, function):
    def items(*arguments):
        step = clocked(stage, next)
        iterator = iter(function(*arguments))
        while (item := step(iterator, None)) is not None:
            yield item

    return items


STAGES = {
    "Decode": (decode.StreamDecoder, "__iter__", clocked_items),
    "Shots": (shots.ShotMarker, "__iter__", clocked_items),
    "Detect": (tracker, "detect_faces", clocked),
    "Follow, lips": (tracker.Pose, "follow", clocked),
    "Describe": (extract, "describe", clocked),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stages", description=__doc__)
    parser.add_argument("videos", nargs="+", type=Path)
    parser.add_argument("--models", default="auto")
    arguments = parser.parse_args()
    method = make_method(models=arguments.models)
    print_header("Video", "Bare decoding", "Analysis", *STAGES, "Rest", "Memory")
    for video in arguments.videos:
        with tempfile.TemporaryDirectory() as out:
            command = sys.executable, "-m", "facemil", "run", video, "-q", "--models", arguments.models
            run = timed(*command, "--jobs=1", "--threads=1", "-o", f"{out}/out")
        spent.clear()
        clocked("bare", bare_decoding)(video)
        with ExitStack() as stack:
            for stage, (owner, name, wrap) in STAGES.items():
                stack.enter_context(patch.object(owner, name, wrap(stage, getattr(owner, name))))
            footage = clocked("all", lambda path: method.analyse(path, episode="e"))(video)
        spent["Shots"] -= spent["Decode"]
        shares = [spent[stage] / spent["all"] for stage in STAGES]
        print_row(
            f"{footage.height}p, {footage.seconds:.0f} s",
            *(f"{spent[part]:.1f} s" for part in ("bare", "all")),
            *(f"{share:.0%}" for share in [*shares, 1 - sum(shares)]),
            f"{run.megabytes:.0f} MB",
        )
