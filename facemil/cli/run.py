"""Find and name the cast of videos.

NAME.srt and NAME.txt (or .vtt, .html, ...) beside NAME.mp4 give the names. Running again into the
same folder does only what is missing.
"""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace

from facemil.cli import summary
from facemil.cli.bars import progress_bars

EXAMPLES = """\
facemil run season1/ -o out
facemil run film.mkv --subtitles film.srt --transcript script.txt -o out
facemil run film.mkv --gallery photos/ -o out
facemil run 'archive/**/*.mxf' -o out --jobs 8
"""
NOT_OPTIONS = ("execute", "version", "quiet", "json")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="a video, folder, pattern or CSV manifest")
    parser.add_argument("-o", "--out", required=True, help="the folder for the tables and the report")
    summary.add_arguments(parser)

    add = parser.add_argument_group("names").add_argument
    add("--subtitles", metavar="FILE", help="for one video, if they are not beside it or inside it")
    add("--transcript", metavar="FILE", help="for one video, likewise")
    add("--language", metavar="CODE", help="which subtitles to prefer, such as en")
    add("--encoding", metavar="NAME", help="of the subtitles and transcripts, such as cp1251")
    add("--aliases", metavar="FILE", help="the other names that characters go by")
    add("--gallery", metavar="FOLDER", help="photographs, as NAME.jpg or NAME/ANY.jpg")
    add("--corrections", metavar="FILE", help="corrections besides those in OUT/corrections.csv")

    add = parser.add_argument_group("method").add_argument
    add("--models", default="auto", metavar="auto|builtin|hub|FOLDER", help="the face models (default: auto)")
    add(
        "--method",
        default="default",
        choices=("default", "papers"),
        help="papers: as the two papers describe",
    )
    add("--threshold", type=float, metavar="DISTANCE", help="a cosine distance: larger gives fewer people")

    add = parser.add_argument_group("resources").add_argument
    add("--jobs", type=int, metavar="N", help="processes (default: one a video, up to the cores)")
    add("--threads", type=int, metavar="N", help="threads in each process (default: the cores that are left)")
    add("--scheduler", metavar="ADDRESS", help="read the videos on this Dask cluster")
    add(
        "--timeout",
        type=float,
        default=SUPPRESS,
        metavar="SECONDS",
        help="fail a video that stalls this long (300)",
    )


def execute(arguments: Namespace) -> int:
    from facemil.corpus import run

    options = {name: value for name, value in vars(arguments).items() if name not in NOT_OPTIONS}
    with progress_bars(shown=sys.stderr.isatty() and not arguments.quiet) as progress:
        result = run(**options, progress=progress)
    return summary.show(result, arguments)
