"""Who speaks each line, where no transcript says so.

Each line is a choice among the people of its episode, or somebody who is never seen. A conditional logit
makes that choice twice. The first pass goes by the picture: who is on screen, and whose lips move. The
second adds turn-taking: who speaks the lines around it, how the text joins them, and a diariser's labels.
scripts/fit_mentions.py fits the weights.
"""

# ruff: noqa: RUF001  (the punctuation of other scripts is meant)

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, group_sums, owners
from facemil.cast.constraints import overlaps
from facemil.cast.fitted import Features, weighted_sum
from facemil.cast.reliability import face_heights
from facemil.dialogue import Dialogue, is_voice_label
from facemil.tracks import Tracks

Weights = Mapping[str, Mapping[str, float]]  # for each model, the weight of each feature

WEIGHTS_FILE = Path(__file__).with_name("mention_weights.json")
SENTENCE_END = re.compile(r"""(?:[!?。！？♪]|(?<!\.)\.)["'”’»)\]]*$""")


@dataclass(frozen=True)
class TurnParams:
    """Round values that were not tuned. The fitted weights depend on them."""

    min_probability: float = 0.5  # for a line to be given to a person: more likely than not
    nearby_seconds: float = 20.0  # a person who is seen this close to a line may be in its scene
    fade_seconds: float = 7.0  # but counts for less and less over this time
    long_track_seconds: float = 5.0  # a longer track says no more about who is in the scene
    pause_seconds: float = 3.0  # after a pause this long, the line before tells little
    shift_seconds: float = 1.0  # by which lines are moved, to see how lips change by chance
    clarity_support: float = 30.0  # about so many well-measured lines are needed to tell that lips are clear
    max_people: int = 200  # of one episode, by screen time. It bounds the memory that a crowd takes


PARAMS = TurnParams()


class Speakers(NamedTuple):
    """What is known of one episode's people at each of its lines."""

    people: NDArray  # (people,): their labels
    speaks: NDArray  # (lines, people): the probability of being the speaker
    nearby: NDArray  # (lines, people): the log of the seconds on screen around the line
    track: NDArray  # (lines, people): the person's track that is nearest in time; -1 if none is nearby


@cache
def fitted_weights() -> Weights:
    return json.loads(WEIGHTS_FILE.read_text(encoding="utf-8"))


def speaking_tracks(
    tracks: Tracks, dialogue: Dialogue, labels: NDArray, weights: Weights | None = None
) -> NDArray:
    """(lines,): for each line of one episode, a track of the person who speaks it, or -1 when in doubt.

    The track is on screen during the line if the speaker is, and is otherwise the nearest in time.
    `labels` gives each track's person, or -1 for nobody. Names in `dialogue.speaker` are not used.
    """
    speakers = find_speakers(tracks, dialogue, labels, weights or fitted_weights())
    if not len(speakers.people):
        return np.full(len(dialogue), -1)
    best = np.arange(len(dialogue)), speakers.speaks.argmax(axis=1)
    return np.where(speakers.speaks[best] >= PARAMS.min_probability, speakers.track[best], -1)


def find_speakers(tracks: Tracks, dialogue: Dialogue, labels: NDArray, weights: Weights) -> Speakers:
    """Weigh each person as the speaker of each line. The arguments are those of `speaking_tracks`."""
    people, nearest_track, picture = picture_features(tracks, dialogue, labels)
    by_picture = choose(picture, weights["picture"])
    speaks = choose(picture | turn_features(by_picture, dialogue), weights["turns"])
    return Speakers(people, speaks, picture["nearby"], nearest_track)


def choose(features: Features, weights: Mapping[str, float]) -> NDArray:
    """(lines, people): a conditional logit's probabilities. What a row lacks of 1 is "none of them"."""
    odds = np.exp(np.minimum(weighted_sum(features, weights), 50))
    return odds / (1 + odds.sum(axis=1, keepdims=True))


def picture_features(
    tracks: Tracks, dialogue: Dialogue, labels: NDArray
) -> tuple[NDArray, NDArray, Features]:
    """Return the `people` and `track` of Speakers, and the first pass's features, each (lines, people)."""
    people, column = _columns(labels, tracks.seconds)
    shape = len(dialogue), len(people)

    # One row for each line and each track that is near it.
    reach = PARAMS.nearby_seconds
    track, line = overlaps(tracks.start, tracks.end, dialogue.start - reach, dialogue.end + reach)
    track, line = track[column[track] >= 0], line[column[track] >= 0]
    cell = line * len(people) + column[track]
    first_end = np.minimum(tracks.end[track], dialogue.end[line])
    overlap = first_end - np.maximum(tracks.start[track], dialogue.start[line])  # negative for a gap

    def table(values: NDArray, rows: NDArray | slice) -> NDArray:
        """Add up the values of these rows for each line and person."""
        return np.bincount(cell[rows], values, shape[0] * shape[1]).reshape(shape).astype(np.float32)

    nearest = group_best(overlap, cell)
    nearest_track = np.full(shape, -1, np.int32)
    nearest_track.flat[cell[nearest]] = track[nearest]
    closeness = np.exp(np.minimum(overlap, 0) / PARAMS.fade_seconds)
    nearby = table(closeness * np.minimum(tracks.seconds[track], PARAMS.long_track_seconds), slice(None))

    seen = overlap > 0
    track, start, end = track[seen], dialogue.start[line[seen]], dialogue.end[line[seen]]
    share = overlap[seen] / (end - start)
    on_screen = np.minimum(table(share, seen), 1)
    height = face_heights(tracks)[track] + 1
    tallest = np.ones(len(dialogue))
    np.maximum.at(tallest, line[seen], height)
    level, contrast, clarity = _lip_motion(tracks, track, start, end)
    features = {
        "bias": np.ones((1, 1), np.float32),
        "nearby": np.log(nearby + 0.01),
        "on screen": on_screen,
        "seen at all": np.sqrt(on_screen),
        "relative height": table(share * np.log(height / tallest[line[seen]]), seen),
        "lip level": table(np.sqrt(share) * level, seen),
    }
    # Where the lips are clear, they count for more and the camera for less.
    features["on screen, if clear"] = clarity * on_screen
    features["lip contrast, if clear"] = clarity * table(contrast, seen)
    return people, nearest_track, features


def _lip_motion(
    tracks: Tracks, track: NDArray, start: NDArray, end: NDArray
) -> tuple[NDArray, NDArray, float]:
    """Measure the lips of each `track` from `start` to `end`, on a log scale, in standard deviations.

    Returns the level of motion; its contrast with the rest of the same track, since some faces seem to move
    all the time; and the clarity of the whole episode. Clarity is 0 if lips change no more at the lines'
    own times than at shifted ones, and nears 1 if they start and stop with the lines.
    """
    is_measured = tracks.lips >= 0
    motion = tracks.lips[is_measured].astype(np.float64)
    if not motion.any() or not len(track):
        return np.zeros(len(track)), np.zeros(len(track)), 0.0
    motion = np.log(motion + 0.1 * motion.mean())
    motion = (motion - motion.mean()) / max(motion.std(), 0.1)
    totals = np.r_[0, np.cumsum(motion)]
    owner = owners(tracks.face_offsets)[is_measured]
    track_count = np.bincount(owner, minlength=len(tracks))[track]
    track_total = np.bincount(owner, motion, len(tracks))[track]
    # One sorted key for track and time lets a binary search find any stretch of any track.
    span = np.ptp(np.r_[tracks.times, start, end]) + 2 * PARAMS.shift_seconds
    keys = owner * span + tracks.times[is_measured]

    # There is a row for the lines' own times, and then one for each shift.
    shifts = PARAMS.shift_seconds * np.array([[0], [-1], [1]])
    first = np.searchsorted(keys, track * span + start + shifts)
    stop = np.searchsorted(keys, track * span + end + shifts)
    inside, total = stop - first, totals[stop] - totals[first]
    outside = track_count - inside
    difference = total / np.maximum(inside, 1) - (track_total - total) / np.maximum(outside, 1)
    support = inside / (inside + 2) * outside / (outside + 2)  # a few moments count for little

    change = (support * difference**2).sum(axis=1) / (support.sum(axis=1) + 1)
    explained = max(change[0] - change[1:].mean(), 0) / (change[0] + 1e-9)
    clarity = explained * support[0].sum() / (support[0].sum() + PARAMS.clarity_support)
    return total[0] / (inside[0] + 1), support[0] * difference[0], float(clarity)


def _columns(labels: NDArray, seconds: NDArray) -> tuple[NDArray, NDArray]:
    """The people who are seen most, and each track's place among them, or -1."""
    everyone, person = np.unique(labels, return_inverse=True)
    by_time = np.argsort(-np.bincount(person, seconds), kind="stable")
    kept = by_time[everyone[by_time] >= 0][: PARAMS.max_people]
    column = np.full(len(everyone), -1)
    column[kept] = np.arange(len(kept))
    return everyone[kept], column[person]


def turn_features(speaks: NDArray, dialogue: Dialogue) -> Features:
    """The second pass's own features, given the first pass's probabilities, (lines, people)."""
    features = {}
    for link, strength in _links(dialogue).items():
        # A link pulls both of its lines towards one speaker, or pushes them apart.
        neighbours = np.zeros_like(speaks)
        neighbours[1:] += strength[:, None] * speaks[:-1]
        neighbours[:-1] += strength[:, None] * speaks[1:]
        features[link] = neighbours
    features["voice"] = _voice_feature(speaks, dialogue)
    return features


def _links(dialogue: Dialogue) -> dict[str, NDArray]:
    """For each way in which a line may lead to the next, (lines - 1,) strengths from 0 to 1."""
    before, after = dialogue.text[:-1], dialogue.text[1:]
    is_dashed = dialogue.new_speaker[1:]
    is_unfinished = np.array([SENTENCE_END.search(text[-8:]) is None for text in before], bool)
    starts_small = np.array([text.lstrip(".… ")[:1].islower() for text in after], bool)
    is_question = np.array([text.endswith(("?", "？")) for text in before], bool)
    # Subtitles with no punctuation leave every line unfinished, which then means nothing.
    has_punctuation = (~is_unfinished).sum() > len(before) / 4
    runs_on = is_unfinished & has_punctuation & ~is_dashed
    pause = np.maximum(dialogue.start[1:] - dialogue.end[:-1], 0)
    closeness = np.exp(-pause / PARAMS.pause_seconds).astype(np.float32)
    return {
        "dash": is_dashed,
        "same sentence": closeness * (runs_on & starts_small),
        "unfinished": closeness * (runs_on & ~starts_small),
        "question": closeness * (is_question & ~is_dashed),
        "full stop": closeness * ~(is_dashed | runs_on | is_question),
    }


def _voice_feature(speaks: NDArray, dialogue: Dialogue) -> NDArray:
    """(lines, people): grows from 0 with a person's share of the other lines that have this voice label."""
    voices, voice = np.unique(dialogue.speaker, return_inverse=True)
    is_labelled = np.array([is_voice_label(label) for label in voices], bool)[voice]
    if not is_labelled.any():
        return np.zeros((1, 1), np.float32)
    others = group_sums(speaks, voice, len(voices))[voice] - speaks
    share = others / (others.sum(axis=1, keepdims=True) + 1)
    return is_labelled[:, None] * np.log1p(share / 0.1)
