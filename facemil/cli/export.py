"""Copy a finished run into another tool's format, under OUT/exports/.

parquet    every table, with declared types        (pip install 'facemil[parquet]')
json       one document, down to the face boxes
vtt        subtitles with each line's speaker
on-screen  subtitles that say who is on screen
otio       a timeline with a track for each person (pip install 'facemil[otio]')
video      the video with boxes and names drawn on (pip install 'facemil[video]')
clips      a video file for each moment that `facemil find` gives
"""

from argparse import ArgumentParser, Namespace

from facemil.cli.find import add_query_arguments
from facemil.cli.summary import harmless

EXAMPLES = """\
facemil export out parquet
facemil export out video --episode e01
facemil export out clips --with Nora --speaking Nora
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder of a finished run")
    parser.add_argument("format", metavar="FORMAT", help="one of the above")
    parser.add_argument(
        "--episode", action="append", default=[], metavar="ID", help="only this one; may be repeated"
    )
    parser.add_argument("--font", metavar="FILE", help="a TrueType or OpenType font for names in the video")
    add_query_arguments(parser)


def execute(arguments: Namespace) -> int:
    from facemil.corpus import export_result

    paths = export_result(
        arguments.out,
        arguments.format,
        episodes=arguments.episode,
        font=arguments.font,
        people=arguments.people,
        speaking=arguments.speaking,
        max_gap=arguments.gap,
    )
    if not arguments.quiet:
        print(*(harmless(str(path)) for path in paths), sep="\n")
    return 0
