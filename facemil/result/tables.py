"""Screen time, and a function for each table of a run. docs/outputs.md describes the columns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import owners
from facemil._spreadsheet import rounded
from facemil.cast.result import Cast
from facemil.result.episodes import Episode, all_shots, line_column, track_offsets
from facemil.result.intervals import merge_intervals, overlapping_pairs
from facemil.result.people import People, Spoken
from facemil.tracks import Tracks

# Columns of equal length, by name.
Table = dict[str, NDArray]


class ScreenTime(NamedTuple):
    """One value for each person seen or heard in an episode, and one for its unidentified faces."""

    episode: NDArray  # an index into the run's episodes
    row: NDArray  # of `People`
    face_seconds: NDArray
    shot_seconds: NDArray
    lines: NDArray
    speaking_seconds: NDArray


class TimeTogether(NamedTuple):
    """One value for each pair of people who are on screen at once in an episode."""

    episode: NDArray  # an index into the run's episodes
    row: NDArray  # of `People`; the lower of the two
    other: NDArray
    seconds: NDArray


def measure_screen_time(
    episodes: Sequence[Episode], tracks: Tracks, counted: NDArray, people: People, spoken: Spoken
) -> ScreenTime:
    """Add up each person's time and lines in each episode. `counted` masks the tracks that count."""
    episode_of_track = owners(track_offsets(episodes))
    was_read = np.flatnonzero([episode.footage is not None for episode in episodes])

    # A key stands for one person in one episode.
    row_count = len(people) + 1
    track_keys = (episode_of_track * row_count + people.of_track)[counted]
    counted_lines = np.isin(spoken.episode, was_read)
    line_keys = (spoken.episode * row_count + spoken.credited)[counted_lines]
    unidentified_keys = was_read * row_count + people.nobody
    keys = np.unique(np.concatenate([track_keys, line_keys, unidentified_keys]))

    def covered_seconds(key: NDArray, start: NDArray, end: NDArray) -> NDArray:
        merged = merge_intervals(key, start, end)
        return np.bincount(np.searchsorted(keys, merged.group), merged.seconds, len(keys))

    shots, shot_offsets = all_shots(episodes)
    shot_of_track = shot_offsets[episode_of_track] + tracks.shot
    shot_start, shot_end = shots[shot_of_track[counted]].T
    line_start = line_column(episodes, "start", float)[counted_lines]
    line_end = line_column(episodes, "end", float)[counted_lines]
    return ScreenTime(
        episode=keys // row_count,
        row=keys % row_count,
        face_seconds=covered_seconds(track_keys, tracks.start[counted], tracks.end[counted]),
        shot_seconds=covered_seconds(track_keys, shot_start, shot_end),
        lines=np.bincount(np.searchsorted(keys, line_keys), minlength=len(keys)),
        speaking_seconds=covered_seconds(line_keys, line_start, line_end),
    )


def measure_time_together(episodes: Sequence[Episode], tracks: Tracks, people: People) -> TimeTogether:
    """Add up the time for which both faces of each pair of people are in the picture, in each episode."""
    row_count = len(people) + 1
    is_identified = people.of_track != people.nobody
    keys = owners(track_offsets(episodes)) * row_count + people.of_track
    present = merge_intervals(keys[is_identified], tracks.start[is_identified], tracks.end[is_identified])
    episode, row = np.divmod(present.group, row_count)

    first, second, seconds = overlapping_pairs(episode, present.start, present.end)
    shape = (max(len(episodes), 1), row_count, row_count)
    lower, higher = np.sort([row[first], row[second]], axis=0)
    pair_keys = np.ravel_multi_index((episode[first], lower, higher), shape)
    pairs, pair_index = np.unique(pair_keys[seconds > 0], return_inverse=True)
    pair_episode, pair_row, pair_other = np.unravel_index(pairs, shape)
    return TimeTogether(pair_episode, pair_row, pair_other, np.bincount(pair_index, seconds[seconds > 0]))


def cast_table(tracks: Tracks, cast: Cast, people: People, screen_time: ScreenTime) -> Table:
    """cast.csv: a row for each person."""

    def sum_by_person(row: NDArray, values: NDArray | None = None) -> NDArray:
        return np.bincount(row, values, len(people) + 1)[: people.nobody]

    episode_count = max(len(tracks.episodes), 1)
    appearances = np.unique(people.of_track * episode_count + tracks.episode)
    track_seconds = sum_by_person(people.of_track, tracks.seconds)
    confident_seconds = sum_by_person(people.of_track, tracks.seconds * cast.confidence)
    return {
        "person": _person_column(people.ids),
        "name": people.names,
        "seconds": rounded(sum_by_person(screen_time.row, screen_time.face_seconds)),
        "tracks": sum_by_person(people.of_track),
        "episodes": sum_by_person(appearances // episode_count),
        "lines": sum_by_person(screen_time.row, screen_time.lines).astype(int),
        "confidence": rounded(confident_seconds / track_seconds.clip(1e-9)),
    }


def screen_time_table(episodes: Sequence[Episode], people: People, screen_time: ScreenTime) -> Table:
    """screen_time.csv: each episode's people by falling time, and then its unidentified faces."""
    is_unidentified = screen_time.row == people.nobody
    order = np.lexsort((-rounded(screen_time.face_seconds), is_unidentified, screen_time.episode))
    row = screen_time.row[order]
    return {
        "episode": _episode_ids(episodes)[screen_time.episode[order]],
        "person": _person_column(np.append(people.ids, -1)[row]),
        "name": np.append(people.names, "")[row],
        "face_seconds": rounded(screen_time.face_seconds[order]),
        "shot_seconds": rounded(screen_time.shot_seconds[order]),
        "lines": screen_time.lines[order],
        "speaking_seconds": rounded(screen_time.speaking_seconds[order]),
    }


def together_table(episodes: Sequence[Episode], people: People, together: TimeTogether) -> Table:
    """together.csv: each episode's pairs by falling time. The lower id of a pair comes first."""
    person, other = np.sort([people.ids[together.row], people.ids[together.other]], axis=0)
    seconds = rounded(together.seconds)
    order = np.lexsort((other, person, -seconds, together.episode))
    order = order[person[order] >= 0]  # a name with no person has no id
    return {
        "episode": _episode_ids(episodes)[together.episode[order]],
        "person": person[order],
        "other": other[order],
        "seconds": seconds[order],
    }


def tracks_table(episodes: Sequence[Episode], tracks: Tracks, cast: Cast) -> Table:
    """tracks.csv: a row for each track."""
    episode, number = _place_in_episode(episodes, track_offsets(episodes))
    return {
        "episode": episode,
        "track": number,
        "shot": tracks.shot,
        "start": rounded(tracks.start),
        "end": rounded(tracks.end),
        "person": _person_column(cast.labels),
        "name": cast.names,
        "confidence": rounded(cast.confidence),
    }


def shots_table(episodes: Sequence[Episode]) -> Table:
    """shots.csv: a row for each shot."""
    shots, offsets = all_shots(episodes)
    episode, number = _place_in_episode(episodes, offsets)
    return {"episode": episode, "shot": number, "start": rounded(shots[:, 0]), "end": rounded(shots[:, 1])}


def lines_table(episodes: Sequence[Episode], people: People, spoken: Spoken) -> Table:
    """lines.csv: a row for each line of dialogue."""
    return {
        "episode": _episode_ids(episodes)[spoken.episode],
        "start": rounded(line_column(episodes, "start", float)),
        "end": rounded(line_column(episodes, "end", float)),
        "speaker": line_column(episodes, "speaker", object),
        "scene": line_column(episodes, "scene", int),
        "text": line_column(episodes, "text", object),
        "person": _person_column(np.append(people.ids, -1)[spoken.credited]),
    }


def episodes_table(episodes: Sequence[Episode]) -> Table:
    """episodes.csv: a row for each video."""
    return {
        "episode": _episode_ids(episodes),
        "status": np.array([episode.status for episode in episodes], object),
        "seconds": rounded(np.array([episode.seconds for episode in episodes])),
        "message": np.array([episode.message for episode in episodes], object),
    }


def faces_table(tracks: Tracks) -> Table:
    """faces/EPISODE.csv: a row for each position of one episode's `tracks`."""
    x, y, width, height = np.rint(tracks.boxes.T).astype(int)
    return {
        "track": owners(tracks.face_offsets),
        "time": rounded(tracks.times),
        "x": x,
        "y": y,
        "width": width,
        "height": height,
    }


def _episode_ids(episodes: Sequence[Episode]) -> NDArray:
    return np.array([episode.id for episode in episodes], object)


def _place_in_episode(episodes: Sequence[Episode], offsets: NDArray) -> tuple[NDArray, NDArray]:
    """For rows that `offsets` divide among the episodes: each one's episode id, and its number from 0."""
    episode = owners(offsets)
    return _episode_ids(episodes)[episode], np.arange(len(episode)) - offsets[episode]


def _person_column(ids: NDArray) -> NDArray:
    """Person ids with None for nobody, so that nobody is never summed or joined as a person."""
    column = ids.astype(object)
    column[ids < 0] = None
    return column
