"""Each episode as an OpenTimelineIO timeline, with a track of clips for each person in it."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from opentimelineio import core, schema
from opentimelineio.opentime import RationalTime, TimeRange

from facemil.errors import VideoError
from facemil.result import Episode, Result
from facemil.result.intervals import merge_intervals
from facemil.tracks import Footage
from facemil.video.excerpts import start_time_code

log = logging.getLogger(__name__)


def files(result: Result, episode_numbers: Sequence[int]) -> Iterator[tuple[str, bytes]]:
    """Yield the name and the content of EPISODE.otio, for each of these episodes that was read."""
    for number in episode_numbers:
        episode = result.episodes[number]
        if episode.footage:
            timeline = _timeline(result, number, episode.footage)
            yield f"{episode.id}.otio", core.serialize_json_to_string(timeline).encode()


def _timeline(result: Result, number: int, footage: Footage) -> schema.Timeline:
    episode, people = result.episodes[number], result.people
    rate = footage.rate[0] / footage.rate[1]
    origin, origin_seconds = _origin(episode, rate)

    def frame_number(seconds: ArrayLike) -> NDArray:
        return origin + np.rint(np.subtract(seconds, origin_seconds) * rate).clip(0)

    whole_video = _frames(origin, float(frame_number(footage.seconds)), rate)

    # Intervals are merged as whole frames, so that no rounding can make two clips overlap.
    first_frame = frame_number(footage.tracks.start)
    end_frame = frame_number(footage.tracks.end)
    rows = people.of_track[result.offsets[number] : result.offsets[number + 1]]
    is_shown = (rows != people.nobody) & (end_frame > first_frame)
    clips = merge_intervals(rows[is_shown], first_frame[is_shown], end_frame[is_shown])

    timeline = schema.Timeline(episode.id, global_start_time=RationalTime(origin, rate))
    for row in np.unique(clips.group).tolist():
        track = schema.Track(people.label(row))
        if people.ids[row] >= 0:
            track.metadata["facemil"] = {"person": int(people.ids[row])}
        own = clips.group == row
        position = origin
        for first, end in zip(clips.start[own].tolist(), clips.end[own].tolist(), strict=True):
            if first > position:
                track.append(schema.Gap(source_range=_frames(0, first - position, rate)))
            media = _media(episode.video, whole_video)
            track.append(schema.Clip(track.name, media, _frames(first, end, rate)))
            position = end
        timeline.tracks.append(track)
    return timeline


def _origin(episode: Episode, rate: float) -> tuple[float, float]:
    """The number that an editor gives the video's first frame, by its time code, and that frame's time."""
    try:
        time_code = start_time_code(episode.existing_video())
        if time_code is not None:
            return RationalTime.from_timecode(time_code.label, rate).value, time_code.seconds
    except (VideoError, ValueError) as error:
        log.warning(
            "%s.otio starts at 00:00:00:00, since its time code cannot be read: %s", episode.id, error
        )
    return 0.0, 0.0


def _frames(first: float, end: float, rate: float) -> TimeRange:
    return TimeRange(RationalTime(first, rate), RationalTime(end - first, rate))


def _media(video: Path | None, whole_video: TimeRange) -> core.MediaReference:
    if video is None:
        return schema.MissingReference(available_range=whole_video)
    return schema.ExternalReference(video.absolute().as_uri(), whole_video)
