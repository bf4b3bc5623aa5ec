"""Face tracks from an open file, or from frames that you decode yourself: frames_and_files.py VIDEO"""

import sys
from pathlib import Path

import av

import facemil

video = Path(sys.argv[1])

with video.open("rb") as file:
    print("From a file:", len(facemil.extract_tracks(file)), "tracks")

with av.open(video) as container:
    frames = ((frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0))
    print("From frames:", len(facemil.extract_tracks(frames)), "tracks")
