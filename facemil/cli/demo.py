"""Render a short sample episode, run on it, and point to the report.

The faces are from the ORL Database of Faces, by AT&T Laboratories Cambridge.
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from facemil.cli import summary
from facemil.cli.bars import progress_bars

log = logging.getLogger(__name__)

EXAMPLES = """\
facemil demo
facemil demo -o sample --models builtin
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--out", default="facemil-demo", help="the folder to fill (default: %(default)s)"
    )
    parser.add_argument("--models", default="auto", help="the face models, as for run (default: auto)")
    summary.add_arguments(parser)


def execute(arguments: Namespace) -> int:
    from facemil.corpus import run
    from facemil.corpus.folder import Folder
    from facemil.demo import render_episode

    log.info("rendering a sample episode; its faces are by AT&T Laboratories Cambridge")
    with TemporaryDirectory() as studio:
        video = render_episode(studio).video.name
        # Through the folder's ledger, so that none of the user's own files is replaced.
        with Folder(arguments.out) as folder, folder.writing() as write:
            for path in sorted(Path(studio).iterdir()):
                write(f"episodes/{path.name}", path.read_bytes())
    with progress_bars(shown=sys.stderr.isatty() and not arguments.quiet) as progress:
        result = run(
            [folder.out / "episodes" / video], folder.out, models=arguments.models, progress=progress
        )
    return summary.show(result, arguments)
