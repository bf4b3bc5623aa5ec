"""Follow a run, stop it, and resume it: progress_and_cancel.py VIDEO OUT"""

import sys
import threading

import facemil
from facemil.errors import Cancelled

stop = threading.Event()  # a button in your program would set it

try:
    facemil.run(sys.argv[1], sys.argv[2], progress=lambda news: stop.set(), cancel=stop.is_set)
except Cancelled as reason:
    print(reason)


def show(news):
    print(f"{news.episode}: {news.seconds:.0f} s read, {news.finished} of {news.episodes} episodes done")


facemil.run(sys.argv[1], sys.argv[2], progress=show)
