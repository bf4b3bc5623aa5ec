"""Find and name the cast of videos.

NAME.srt and NAME.txt (or .vtt, .html, ...) beside NAME.mp4 give the names. Running again into the
same folder does only what is missing.
"""

import sys
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace

from facemil.cli import summary
from facemil.cli.bars import progress_bars

EXAMPLES = """\
facemil run season1/ -o out
facemil run season2/ -o out --add
facemil run film.mkv --subtitles film.srt --transcript script.txt -o out
facemil run film.mkv --gallery photos/ -o out
facemil run 'archive/**/*.mxf' -o out --jobs 8
"""
# The folder remembers these, and each has a --no- form that clears it.
REMEMBERED = (
    ("language", "CODE", "which subtitles to prefer, such as en"),
    ("aliases", "FILE", "the other names that characters go by"),
    ("characters", "FILE", "the characters' names, one on each line, or an aliases file"),
    ("gallery", "FOLDER", "photographs, as NAME.jpg or NAME/ANY.jpg, or another run's output folder"),
    ("corrections", "FILE", "corrections besides those in OUT/corrections.csv"),
)
NOT_OPTIONS = ("execute", "version", "quiet", "json")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="*", metavar="INPUT", help="a video, folder, pattern or CSV manifest")
    parser.add_argument("-o", "--out", required=True, help="the folder for the tables and the report")
    parser.add_argument(
        "--add", action="store_true", help="keep the episodes that OUT has; their videos are not needed"
    )
    summary.add_arguments(parser)

    add = parser.add_argument_group("names").add_argument
    add("--subtitles", metavar="FILE", help="for one video, if they are not beside it or inside it")
    add("--transcript", metavar="FILE", help="for one video, likewise")
    add("--encoding", metavar="NAME", help="of the subtitles and transcripts, such as cp1251")

    add = parser.add_argument_group(
        "names, remembered by OUT",
        "Later runs use these too. Clear one with its --no- form, as in --no-gallery.",
    ).add_argument
    for name, metavar, text in REMEMBERED:
        add(f"--{name}", metavar=metavar, help=text)
        add(f"--no-{name}", dest=name, action="store_const", const=False, help=SUPPRESS)
    add("--transcribe", action=BooleanOptionalAction, help="recognise speech where a video has no subtitles")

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
