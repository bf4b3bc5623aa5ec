"""Check and correct a run in the browser.

Prints the address of a web app that only this computer can reach, and serves it until Ctrl-C.
Every change is saved at once in OUT/corrections.csv.
"""

import logging
import signal
import threading
import webbrowser
from argparse import ArgumentParser, Namespace

EXAMPLES = """\
facemil review out
facemil review out --port 8765 --no-browser    for ssh -L 8765:127.0.0.1:8765
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("out", metavar="OUT", help="the folder of a finished run")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="the default is any free port")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def execute(arguments: Namespace) -> int:
    from facemil.review.server import Server

    with Server(arguments.out, arguments.port) as server:
        print(server.address, flush=True)
        logging.getLogger(__name__).info("changes are saved as you make them; press Ctrl-C to stop")
        if not arguments.no_browser:
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[server.launch_address], daemon=True).start()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` also brings the tables up to date
        server.run()
    return 0
