"""Print who says each line of the subtitles as CSV: start,end,speaker,scene,text.

Subtitles that name their speakers need no transcript. The speaker is empty where it is not known, or where
several speak at once.
"""

import argparse
import logging
import sys
from pathlib import Path

EXAMPLES = """\
facemil align e01.srt e01.txt > lines.csv
facemil align e01.mkv e01.html --language en --aliases aliases.csv
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subtitles", type=Path, metavar="SUBTITLES", help="or a video with a text track")
    parser.add_argument(
        "transcripts", type=Path, metavar="TRANSCRIPT", nargs="*", help="or several, in order"
    )
    parser.add_argument("--aliases", type=Path, metavar="FILE", help="a CSV file of alias,name")
    parser.add_argument("--encoding", metavar="NAME", help="of the text files (default: detected)")
    parser.add_argument("--language", metavar="CODE", help="of the text track to take from a video")


def execute(arguments: argparse.Namespace) -> int:
    from facemil._spreadsheet import csv_bytes
    from facemil.dialogue import SUBTITLE_SUFFIXES, read_dialogue
    from facemil.errors import DialogueError

    subtitles = arguments.subtitles
    if subtitles.suffix.lower() not in SUBTITLE_SUFFIXES:
        from facemil.video import VIDEO_SUFFIXES
        from facemil.video.text_track import embedded_cues

        if subtitles.suffix.lower() in VIDEO_SUFFIXES:
            subtitles = embedded_cues(subtitles, arguments.language)
        if subtitles is None:
            raise DialogueError(f"{arguments.subtitles} has no subtitle track: give a subtitle file")
    lines = read_dialogue(
        subtitles, arguments.transcripts, encoding=arguments.encoding, aliases=arguments.aliases
    )
    if not arguments.transcripts and not any(lines.speaker):
        raise DialogueError(f"{arguments.subtitles} does not say who speaks its lines: give a transcript too")
    columns = ("start", "end", "speaker", "scene", "text")
    sys.stdout.buffer.write(csv_bytes({column: getattr(lines, column) for column in columns}))
    if lines.note:
        logging.getLogger(__name__).warning("%s", lines.note)
    return 0
