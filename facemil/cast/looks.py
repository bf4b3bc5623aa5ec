from numpy.typing import NDArray

from facemil.tracks import Tracks


def track_quality(tracks: Tracks) -> NDArray:
    return tracks.best_quality
