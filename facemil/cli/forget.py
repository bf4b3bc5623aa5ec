"""Remove episodes' faces from the store, the tables, the report and the exports.

The other episodes' people stay as they are. The videos themselves are not touched.
"""

from argparse import ArgumentParser, Namespace

from facemil.cli import summary

EXAMPLES = """\
facemil forget out e03
facemil forget out s1/e01 s1/e02
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder of a finished run")
    parser.add_argument(
        "episodes", nargs="+", metavar="EPISODE", help="an id, from this run or an earlier one"
    )
    summary.add_arguments(parser)


def execute(arguments: Namespace) -> int:
    from facemil.corpus import forget

    summary.show(forget(arguments.out, *arguments.episodes), arguments)
    return 0
