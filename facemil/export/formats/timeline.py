"""Each episode as an OpenTimelineIO timeline, with a track of clips for each person in it."""

from collections.abc import Iterator, Sequence

import numpy as np
from opentimelineio import core, schema
from opentimelineio.opentime import RationalTime, TimeRange

from facemil.export.formats import File
from facemil.result import Result
from facemil.result.screen_time import merge_spans
from facemil.tracks import Footage


def files(result: Result, numbers: Sequence[int]) -> Iterator[File]:
    for number in numbers:
        episode = result.episodes[number]
        if episode.footage:
            timeline = _timeline(result, number, episode.footage)
            yield f"{episode.id}.otio", core.serialize_json_to_string(timeline).encode()


def _timeline(result: Result, number: int, footage: Footage) -> schema.Timeline:
    episode, people, rate = result.episodes[number], result.people, footage.rate[0] / footage.rate[1]

    def span(first: float, stop: float) -> TimeRange:
        return TimeRange(RationalTime(first, rate), RationalTime(stop - first, rate))

    def media() -> core.MediaReference:
        whole = span(0, round(footage.seconds * rate))
        if episode.video is None:
            return schema.MissingReference(available_range=whole)
        return schema.ExternalReference(episode.video.absolute().as_uri(), whole)

    of_track = people.of_track[result.offsets[number] : result.offsets[number + 1]]
    # Merged as whole frames, so that no rounding can make two clips overlap.
    start, end = np.rint(footage.tracks.start * rate), np.rint(footage.tracks.end * rate)
    shown = (of_track < len(people)) & (end > start)
    who, start, end = merge_spans(of_track[shown], start[shown], end[shown])

    timeline = schema.Timeline(episode.id, global_start_time=RationalTime(0, rate))
    for person in np.unique(who).tolist():
        track, reached = schema.Track(people.label(person)), 0.0
        if people.ids[person] >= 0:
            track.metadata["facemil"] = {"person": int(people.ids[person])}
        for first, stop in zip(start[who == person].tolist(), end[who == person].tolist(), strict=True):
            if first > reached:
                track.append(schema.Gap(source_range=span(0, first - reached)))
            track.append(schema.Clip(track.name, media(), span(first, stop)))
            reached = stop
        timeline.tracks.append(track)
    return timeline
