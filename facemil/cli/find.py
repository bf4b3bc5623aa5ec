"""List the moments at which people are on screen together, or one is speaking.

Prints CSV with the columns episode, start and end. WHO is a name, or a person's number in cast.csv.
"""

import sys
from argparse import ArgumentParser, Namespace

EXAMPLES = """\
facemil find out --with Nora --with Otto       both faces are in the picture
facemil find out --with Nora --speaking Otto   Nora is in the picture while Otto speaks
facemil find out --with Nora --gap 20          her scenes
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder of a finished run")
    add_query_arguments(parser)


def add_query_arguments(parser: ArgumentParser) -> None:
    """The options that this command shares with `facemil export OUT clips`."""
    parser.add_argument(
        "--with",
        dest="people",
        action="append",
        default=[],
        metavar="WHO",
        help="this person is on screen; may be repeated",
    )
    parser.add_argument("--speaking", metavar="WHO", help="this person is speaking, in view or not")
    parser.add_argument(
        "--gap",
        type=float,
        default=0.0,
        metavar="SECONDS",
        help="join moments that are at most this far apart",
    )


def execute(arguments: Namespace) -> int:
    from facemil._spreadsheet import csv_bytes
    from facemil.corpus import load

    rows = load(arguments.out).find(*arguments.people, speaking=arguments.speaking, max_gap=arguments.gap)
    table = {column: [row[column] for row in rows] for column in ("episode", "start", "end")}
    sys.stdout.buffer.write(csv_bytes(table))
    return 0
