"""Which face on screen speaks each line. Every namer starts from this, and it is worked out once for a run.

A *sighting* is a track that is on screen during a line. A fitted model gives each sighting a score, mostly
from its lips. The sightings of one moment then compete with each other, and with "the speaker is not seen".
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, group_sums, owners, unit
from facemil.cast.constraints import overlaps
from facemil.cast.fitted import WEIGHTS, Features, Weights, weighted_sum
from facemil.cast.reliability import face_heights, face_probability, reliability
from facemil.cast.similarity import track_embeddings
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.tracks import Tracks


@dataclass(frozen=True)
class SpeakingParams:
    """The numbers around the fitted model. They were set by hand; `benchmarks/stability.py` checks them."""

    lips_prior_count: float = 2  # measurements of middling motion that each sighting is taken to have
    full_line_seconds: float = 3.0  # of a line, beyond which it is no better evidence
    # The test against chance. A return is a change of speaker to somebody who has spoken before.
    shifted_copies: int = 40
    min_returns: int = 8  # with fewer, right dialogue may fit no better than its copies, so there is no test
    fit_for_each_root_return: float = (
        0.65  # standard deviations that a fit needs, times the root of the returns
    )
    max_needed_fit: float = 4.0  # standard deviations
    plain_likeness: float = 0.3  # between the faces seen at one speaker's lines, which needs no test


PARAMS = SpeakingParams()


class Sightings(NamedTuple):
    """One row for each track that is on screen during each line, in the order of the tracks."""

    track: NDArray
    line: NDArray
    share: NDArray  # of the line, for which the track is there
    weight: NDArray  # 0 to 1: how much the sighting counts as evidence
    lips: NDArray  # -0.5 to 0.5: the rank of its lip motion within the episode; 0 if not measured
    speaks: NDArray  # the probability that this is the speaker


@dataclass(frozen=True, eq=False)
class SpokenEpisode:
    """An episode that has both tracks and dialogue."""

    id: str
    index: NDArray  # of its tracks, among all
    tracks: Tracks  # those tracks
    dialogue: Dialogue
    seen: Sightings

    def named_sightings(self) -> tuple[Sightings, NDArray]:
        """The sightings at lines that name their speaker, and that name's place in `dialogue.names`."""
        is_named = self.dialogue.is_named[self.seen.line]
        seen = Sightings(*(column[is_named] for column in self.seen))
        place = {name: number for number, name in enumerate(self.dialogue.names)}
        speaker_of_line = np.array([place.get(speaker, -1) for speaker in self.dialogue.speaker], np.int64)
        return seen, speaker_of_line[seen.line]


class SpokenEpisodes(tuple[SpokenEpisode, ...]):
    """What `spoken_episodes` returns. It may be passed on in place of the dialogue."""

    def named(self) -> list[SpokenEpisode]:
        """The episodes whose dialogue names speakers."""
        return [episode for episode in self if episode.dialogue.names]


Dialogues = Dialogue | Mapping[str, Dialogue] | SpokenEpisodes


def spoken_episodes(tracks: Tracks, dialogue: Dialogues) -> SpokenEpisodes:
    """Each episode that has tracks and lines, with its sightings.

    `dialogue` is one episode's, or a mapping from episode ids that may leave some out.
    """
    if isinstance(dialogue, SpokenEpisodes):
        return dialogue
    by_id = _by_episode_id(tracks, dialogue)
    episodes = []
    for id, index in tracks.by_episode():
        if len(index) and by_id.get(id):
            own = tracks.take(index)
            episodes.append(SpokenEpisode(id, index, own, by_id[id], sightings(own, by_id[id])))
    return SpokenEpisodes(episodes)


def _by_episode_id(tracks: Tracks, dialogue: Dialogues) -> dict[str, Dialogue]:
    if isinstance(dialogue, Dialogue):
        if len(tracks.episodes) > 1:
            count = len(tracks.episodes)
            raise InputError(f"the tracks span {count} episodes: give a Dialogue for each, by id")
        return dict.fromkeys(tracks.episodes, dialogue)
    if not (isinstance(dialogue, Mapping) and all(isinstance(each, Dialogue) for each in dialogue.values())):
        raise InputError("dialogue must be what read_dialogue returns, or a mapping from episode ids to that")
    by_id = {str(id): lines for id, lines in dialogue.items()}  # as `Tracks.from_arrays` spells them
    if len(tracks) and by_id and by_id.keys().isdisjoint(tracks.episodes):
        raise InputError(f"dialogue is for {sorted(by_id)[:3]}, but tracks are of {[*tracks.episodes[:3]]}")
    return by_id


def sightings(tracks: Tracks, dialogue: Dialogue) -> Sightings:
    """The sightings of one episode. Lines that are spoken off screen have none."""
    contest = Contest.of(tracks, dialogue)
    seconds = np.minimum(contest.seconds, PARAMS.full_line_seconds)
    return Sightings(
        track=contest.track,
        line=contest.line,
        share=contest.features["share of the line"],
        weight=np.sqrt(contest.features["share of the line"] * seconds / PARAMS.full_line_seconds),
        lips=contest.features["lips"],
        speaks=contest.probabilities(WEIGHTS["speaking"]),
    )


class Contest(NamedTuple):
    """The sightings of one episode, before the weights are applied. The first five have a row for each."""

    track: NDArray
    line: NDArray
    seconds: NDArray
    face_probability: NDArray
    features: Features
    rivals: NDArray  # (2, pairs): sightings of one line that share some time. Each is its own rival too
    shared: NDArray  # (pairs,): that time, as a share of the first's

    @classmethod
    def of(cls, tracks: Tracks, dialogue: Dialogue) -> "Contest":
        track, line = overlaps(tracks.start, tracks.end, dialogue.start, dialogue.end)
        start = np.maximum(tracks.start[track], dialogue.start[line])
        end = np.minimum(tracks.end[track], dialogue.end[line])
        useful = dialogue.visible[line] & (end > start)
        track, line, start, end = track[useful], line[useful], start[useful], end[useful]

        rivals = np.array(overlaps(start, end, start, end))
        first, second = rivals = rivals[:, line[rivals[0]] == line[rivals[1]]]
        shared_seconds = np.minimum(end[first], end[second]) - np.maximum(start[first], start[second])
        height = face_heights(tracks)[track] + 1
        tallest_rival = np.ones(len(track))
        np.maximum.at(tallest_rival, first, height[second])
        features = {
            "constant": np.ones(len(track)),
            "lips": _lip_ranks(tracks, track, start, end),
            "share of the line": (end - start) / (dialogue.end - dialogue.start)[line],
            # The camera favours the speaker, who is large in the picture and faces it.
            "log relative height": np.log(height / tallest_rival),
            "reliability": reliability(tracks)[track],
        }
        of_faces = face_probability(tracks)[track]
        return cls(
            track, line, end - start, of_faces, features, rivals, shared_seconds / (end - start)[first]
        )

    def probabilities(self, weights: Weights) -> NDArray:
        """For each sighting, the probability that it is the speaker. An unseen speaker has odds of 1."""
        odds = self.face_probability * np.exp(weighted_sum(self.features, weights))
        first, second = self.rivals
        return odds / (1 + np.bincount(first, self.shared * odds[second], len(odds)))


def _lip_ranks(tracks: Tracks, track: NDArray, start: NDArray, end: NDArray) -> NDArray:
    """The mean rank of the lip motion in some stretches of some tracks. Ranks make its unit irrelevant."""
    is_measured = ~np.isnan(tracks.lips)
    _, level, counts = np.unique(tracks.lips[is_measured], return_inverse=True, return_counts=True)
    middle_ranks = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1) - 0.5
    running_total = np.r_[0, np.cumsum(middle_ranks[level])]

    # One sorted key for track and time lets a binary search find any stretch of any track.
    span = 1 + np.ptp(np.r_[0, tracks.start, tracks.end, tracks.times])
    keys = (owners(tracks.face_offsets) * span + tracks.times)[is_measured]
    first = np.searchsorted(keys, track * span + start, "right")
    stop = np.searchsorted(keys, track * span + end, "right")
    return (running_total[stop] - running_total[first]) / (stop - first + PARAMS.lips_prior_count)


def speakers(tracks: Tracks, dialogue: Dialogue, seen: Sightings | None = None) -> NDArray:
    """(lines,): for each line of one episode, the track whose lips are seen to speak it, or -1."""
    seen = seen or sightings(tracks, dialogue)
    rows = np.flatnonzero((seen.speaks > 0.5) & (seen.lips >= 0))
    best = rows[group_best((seen.speaks * seen.share)[rows], seen.line[rows])]
    found = np.full(len(dialogue), -1)
    found[seen.line[best]] = seen.track[best]
    return found


def fits_the_picture(episode: SpokenEpisode) -> bool:
    """Whether an episode's named lines may be its own, or fit its picture no better than chance.

    With the right dialogue, the lines of one speaker fall on one face. That likeness is compared with what
    it is when the speakers are shifted along the lines, which keeps the way that they take turns.
    """
    seen, speaker = episode.named_sightings()
    lines, line = np.unique(seen.line, return_inverse=True)
    speaker_of_line = np.zeros(len(lines), np.int64)
    speaker_of_line[line] = speaker
    returns = np.count_nonzero(np.diff(speaker_of_line)) + 1 - len(np.unique(speaker))
    if returns < PARAMS.min_returns:
        return True

    faces = track_embeddings(episode.tracks)
    faces = unit(faces - faces.mean(axis=0)) * reliability(episode.tracks)[:, None]
    evidence = (seen.speaks * seen.weight).astype(np.float32)
    face_of_line = group_sums(faces[seen.track] * evidence[:, None], line, len(lines))
    face_of_line -= face_of_line.mean(axis=0)
    is_speaker = (speaker_of_line == np.unique(speaker)[:, None]).astype(np.float32)

    likeness = _likeness(is_speaker, face_of_line)
    lengths = np.linalg.norm(face_of_line, axis=1, keepdims=True)
    # Speakers who take strict turns fit their shifted copies just as well.
    if likeness >= PARAMS.plain_likeness * _likeness(is_speaker, lengths):
        return True
    shifts = np.unique(np.linspace(2, len(lines) - 2, PARAMS.shifted_copies).astype(int))
    by_chance = [_likeness(np.roll(is_speaker, shift, axis=1), face_of_line) for shift in shifts]
    needed = min(PARAMS.fit_for_each_root_return * np.sqrt(returns), PARAMS.max_needed_fit)
    return bool(likeness >= np.mean(by_chance) + needed * np.std(by_chance))


def _likeness(is_speaker: NDArray, face_of_line: NDArray) -> float:
    """The dot products of the (lines, d) faces, summed over the pairs of lines that have one speaker.

    `is_speaker` is (speakers, lines). A pair counts less if its speaker has many lines.
    """
    all_pairs = np.square(is_speaker @ face_of_line).sum(axis=1)
    with_itself = is_speaker @ np.einsum("ij,ij->i", face_of_line, face_of_line)
    return float(np.sum((all_pairs - with_itself) / np.sqrt(is_speaker.sum(axis=1))))
