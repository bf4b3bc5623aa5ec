"""Print a video's shots as CSV: start,end in seconds.

The exit status is 1 if the video is damaged or cut short; the shots of what could be read are still printed.
"""

import argparse
import logging
import sys
from pathlib import Path

EXAMPLES = "facemil shots e01.mp4 > shots.csv"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("video", type=Path, metavar="VIDEO")


def execute(arguments: argparse.Namespace) -> int:
    from facemil._spreadsheet import csv_bytes
    from facemil.video.decode import open_video
    from facemil.video.shots import shot_times

    with open_video(arguments.video) as video:
        start, end = shot_times(video).T
    sys.stdout.buffer.write(csv_bytes({"start": start, "end": end}))
    if video.damage:
        logging.getLogger(__name__).warning("%s: %s", arguments.video.name, video.damage)
    return 1 if video.damage else 0
