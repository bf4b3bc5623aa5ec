"""How a corrections file points at a face: by time and place, which outlast track and person numbers."""

from facemil.tracks import Tracks

CORRECTION_COLUMNS = (
    *("action", "episode", "time", "x", "y", "name", "until"),
    *("other_episode", "other_time", "other_x", "other_y"),
)


def anchor(tracks: Tracks, track: int) -> tuple[str, float, int, int]:
    """The episode, the time and the centre of the face at the middle of a track."""
    middle = (tracks.face_offsets[track] + tracks.face_offsets[track + 1] - 1) // 2
    x, y, width, height = tracks.boxes[middle].tolist()
    time = round(float(tracks.times[middle]), 3)
    return tracks.episodes[tracks.episode[track]], time, round(x + width / 2), round(y + height / 2)
