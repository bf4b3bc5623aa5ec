"""Inside a larger program, facemil prints nothing: errors_and_logging.py INPUT OUT

It logs to the logger "facemil", raises its own errors, and leaves threads, logging and seeds alone.
"""

import logging
import sys

import facemil
from facemil import errors

logging.basicConfig(level=logging.INFO, format="%(name)s: %(message)s")

try:
    result = facemil.run(sys.argv[1], sys.argv[2])
except errors.InputError as error:
    print("Ask the user again:", error)
except errors.VideoError as error:
    print("Nothing could be read:", error)
except errors.FacemilError as error:
    print("Stopped:", error)
else:
    for episode in result.episodes:  # one that fails among others raises nothing
        print(episode.id, episode.status, episode.message)
