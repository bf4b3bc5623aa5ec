"""Name, merge, split, ignore or confirm people and tracks, or leave out a stretch of time.

The correction is added to OUT/corrections.csv, where later runs find it, and the tables are made
again. Nobody else changes, and no video is read. WHO is a person's id or name in cast.csv, or
EPISODE:TRACK in tracks.csv.
"""

from argparse import ArgumentParser, Namespace

from facemil.cli import summary

EXAMPLES = """\
facemil correct out name 3 'Ann Lee'     person 3 is Ann Lee
facemil correct out name e01:17 Bo       track 17 of e01 is Bo
facemil correct out merge 3 8            these are one person
facemil correct out split e01:4 e02:9    these tracks show two people
facemil correct out ignore 12            a poster, not a person
facemil correct out confirm 'Ann Lee'    her tracks stay hers in every later run
facemil correct out skip '*' 0 1:30      leave out every episode's titles
facemil correct out undo                 take back the latest correction
facemil correct out                      apply the file after editing it
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder of a finished run")
    parser.add_argument(
        "words",
        nargs="*",
        metavar="ACTION",
        help="name, merge, split, ignore, confirm, skip or undo, as below",
    )
    summary.add_arguments(parser)


def execute(arguments: Namespace) -> int:
    from facemil.corpus import correct

    return summary.show(correct(arguments.out, *arguments.words), arguments)
