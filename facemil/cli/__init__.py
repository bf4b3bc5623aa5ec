"""Find who is on screen in a film or a series, and learn their names from the dialogue."""

import argparse
import atexit
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from facemil._threads import ONE_THREAD
from facemil.cli.summary import harmless
from facemil.errors import FacemilError

# Each command is a module here, with a docstring (its help), EXAMPLES, add_arguments(parser) and
# execute(arguments) -> exit status. Heavy imports go inside execute, so that help answers at once.
COMMANDS = ["run", "review", "correct", "forget", "find", "export", "evaluate", "align", "shots", "demo"]

EXAMPLES = """\
facemil demo                     render a sample episode and run on it
facemil run season1/ -o out      name the cast of a folder of episodes
facemil run --help               a command's own options
"""
UNUSABLE, INTERRUPTED, PIPE_CLOSED = 2, 130, 141  # the last two as a shell reports SIGINT and SIGPIPE


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(UNUSABLE, f"{self.prog}: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if "numpy" not in sys.modules:  # later is too late, and means that the process is someone else's
        os.environ.update(ONE_THREAD)
        atexit.register(gc.freeze)  # or Python would spend 0.1 s on collecting garbage as it exits
    log, handler = logging.getLogger("facemil"), _Messages()
    log.addHandler(handler)
    log.setLevel(logging.ERROR if arguments.quiet else logging.INFO)
    try:
        status = _dispatch(parser, arguments)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes again as it exits, and would complain there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except KeyboardInterrupt:
        log.error("interrupted")
        return INTERRUPTED
    except FacemilError as error:
        log.error("%s", error)
    except OSError as error:
        log.error("%s", f"{error.filename}: {error.strerror}" if error.filename else error)
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    return UNUSABLE


def build_parser() -> Parser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = Parser(prog="facemil", description=__doc__, epilog=_epilog(EXAMPLES), formatter_class=layout)
    parser.add_argument("--version", action="store_true", help="print the version and the instruction set")
    parser.set_defaults(execute=None, quiet=False)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"facemil.cli.{name}")
        command = commands.add_parser(
            name,
            help=(module.__doc__ or "").partition("\n")[0],
            description=module.__doc__,
            epilog=_epilog(module.EXAMPLES),
            formatter_class=layout,
        )
        module.add_arguments(command)
        command.add_argument("-q", "--quiet", action="store_true", help="print no messages but errors")
        command.set_defaults(execute=module.execute)
    return parser


def _dispatch(parser: Parser, arguments: argparse.Namespace) -> int:
    if arguments.version:
        import facemil

        print(f"facemil {facemil.__version__} ({facemil.kernels.instruction_set()})")
        return 0
    if arguments.execute is None:
        parser.print_help(sys.stderr)
        return UNUSABLE
    return arguments.execute(arguments)


def _epilog(examples: str) -> str:
    return "examples:\n" + "".join(f"  {line}\n" for line in examples.splitlines())


class _Messages(logging.Handler):
    """One line a record. Standard error is looked up each time, since progress bars redirect it."""

    last = ""

    def emit(self, record: logging.LogRecord) -> None:
        if (message := harmless(record.getMessage())) != self.last:  # a file may be read twice
            print("facemil:", message, file=sys.stderr)
        self.last = message
