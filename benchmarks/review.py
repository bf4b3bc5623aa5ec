"""`python -m benchmarks.review [OUT]`: how soon the review app opens and answers, with 200 episodes.

OUT is a folder to use, which this changes; without it, one of 100,000 made-up tracks is built. Times are
those of the clock, over HTTP, beside the CPU time that the server used meanwhile (on Linux).
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from urllib.request import Request, urlopen

from benchmarks.corrections import make_folder
from benchmarks.runs import print_header, print_row
from facemil.review.server import IDLE_SECONDS

ROUNDS = 8


class App:
    def __init__(self, out):
        self.costs = defaultdict(list)
        self.process = None
        with self.timing("Start the command, and get the page with its people"):
            command = [sys.executable, "-m", "facemil", "review", str(out), "--no-browser", "-q"]
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            address = self.process.stdout.readline().strip()
            self.root, self.token = address.split("?")
            urlopen(address).read()
            self.people = self.call("people")["people"]

    def cpu_seconds(self):
        stat = Path(f"/proc/{self.process.pid}/stat") if self.process else None
        if not stat or not stat.exists():
            return 0.0
        user, system = stat.read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @contextmanager
    def timing(self, title):
        clock, cpu = time.perf_counter(), self.cpu_seconds()
        yield
        self.costs[title].append((time.perf_counter() - clock, self.cpu_seconds() - cpu))

    def call(self, path, query="", body=None):
        data = None if body is None else json.dumps(body).encode()
        request = Request(
            f"{self.root}api/{path}?{self.token}&{query}", data, {"Content-Type": "application/json"}
        )
        return json.load(urlopen(request))

    def change(self, title, path, **body):
        version = self.call("version")["version"]
        with self.timing(title):
            self.call(path, body=body | {"version": version})


def measure(out):
    app = App(out)
    try:
        with app.timing("The first question"):
            app.call("questions", body={"marks": []})
        for number in range(ROUNDS):
            person = app.people[number]
            app.change(
                "Name a person", "edit", action="name", tracks=[person["track"]], name=f"Name {number}"
            )
            with app.timing("The next question, after an action"):
                app.call("questions", body={"marks": []})
            app.change("Confirm a track", "edit", action="confirm track", tracks=[person["track"]])
            with app.timing("A person's page, after an action"):
                tracks = [face["track"] for face in app.call("person", f"key={person['key']}")["faces"]]
            app.change("Move 50 tracks", "edit", action="move", tracks=tracks[:50], name=f"Other {number}")
            with app.timing("The page of people, after an action"):
                app.call("people")
            app.change("Undo", "undo")
        for number in range(ROUNDS):
            time.sleep(IDLE_SECONDS + 0.35 * number)
            track = app.people[number]["track"]
            app.change(
                "Name a person while the tables are written",
                "edit",
                action="name",
                tracks=[track],
                name=f"Late {number}",
            )
    finally:
        app.process.terminate()
        app.process.wait()

    print_header("Step", "Median", "Longest", "Median CPU time")
    for title, costs in app.costs.items():
        clock, cpu = zip(*costs, strict=True)
        print_row(title, *(f"{seconds:.2f} s" for seconds in (median(clock), max(clock), median(cpu))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1] if len(sys.argv) > 1 else make_folder(Path(scratch)))
