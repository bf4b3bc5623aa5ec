"""Bags for boosting, from the sightings of speakers.

The default namer has a bag for each line. `make_bags` and the papers' method have those of Köstinger et al.
2011, section 3.2: speaking, silent, coexistent and scene.
"""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, offsets_of, ranges
from facemil.boosting.bags import Bags
from facemil.cast.listing import checked_hints
from facemil.errors import InputError
from facemil.naming.speaking import Dialogues, SpokenEpisode, SpokenEpisodes, spoken_episodes
from facemil.tracks import Tracks


@dataclass(frozen=True)
class BagParams:
    """The paper leaves these open. They were set by hand."""

    silent_weight: float = 0.3  # of a silent face as evidence: many a speaker's lips hardly move
    silent_presence: float = 0.1  # the probability that a character with no line is in a scene
    max_target: float = 0.95  # of a line's bag


PARAMS = BagParams()


class LabelledBags(NamedTuple):
    """Bags that say "one of these tracks has this name". The first three have a row for each member."""

    bag: NDArray  # rising, from 0
    track: NDArray
    name: NDArray
    target: NDArray  # (bags,): the probability that the bag is right
    weight: NDArray  # (bags,)


def name_numbers(some_names: Iterable[str], names: list[str]) -> NDArray:
    """Each name's place in the sorted `names`, or -1 for ""."""
    return np.array([bisect(names, name) - 1 for name in some_names], np.int64)


def line_bags(episodes: SpokenEpisodes, names: list[str], is_tried: NDArray) -> list[LabelledBags]:
    """For each episode that names its speakers, a bag for each line during which a face is on screen.

    `is_tried` says of each track whether it can be named. If the speaker cannot, the bag's target is low.
    """
    return [_line_bags(episode, names, is_tried[episode.index]) for episode in episodes.named()]


def _line_bags(episode: SpokenEpisode, names: list[str], is_tried: NDArray) -> LabelledBags:
    seen, speaker = episode.named_sightings()
    lines, bag = np.unique(seen.line, return_inverse=True)
    speaker_is_seen = np.bincount(bag, seen.speaks * is_tried[seen.track], len(lines))
    order = np.argsort(bag, kind="stable")
    return LabelledBags(
        bag=bag[order],
        track=episode.index[seen.track[order]],
        name=name_numbers(episode.dialogue.names, names)[speaker[order]],
        target=np.minimum(speaker_is_seen, PARAMS.max_target),
        weight=np.ones(len(lines)),
    )


@dataclass(frozen=True, eq=False)
class WeakLabels:
    """What one episode's dialogue says of its tracks. Evidence is counted in lines."""

    index: NDArray  # (tracks,): among all the tracks
    names: list[str]
    speaking: NDArray  # (tracks, names): seen to speak that name's lines
    against: NDArray  # (tracks, names): speaking another's lines, or silent during that name's
    scene: NDArray  # (tracks,)
    priors: NDArray  # (scenes, names): the probability that the name is on screen in the scene


def make_bags(tracks: Tracks, dialogue: Dialogues, *, scenes: bool = True) -> Bags:
    """Bags of the tracks' embeddings, with a target and a weight for each name, for `SSMILBoost`.

    dialogue: one episode's, or a mapping from episode ids.
    scenes: whether each scene is an unlabelled bag of all its faces. Without, the problem is plain MIL.

    The loss is linear in the target, so all that the lines say of one track is one bag.
    """
    checked_hints(tracks, None)
    labels = [weak_labels(episode) for episode in spoken_episodes(tracks, dialogue).named()]
    if not labels:
        raise InputError("no episode has both tracks and named lines")
    return bags_of(labels, tracks.features, tracks.offsets, scenes)


def weak_labels(episode: SpokenEpisode) -> WeakLabels:
    """The weak labels of an episode whose dialogue names speakers."""
    tracks, dialogue, names = episode.tracks, episode.dialogue, episode.dialogue.names
    seen, speaker = episode.named_sightings()
    speaking = np.zeros((len(tracks), len(names)))
    lips_move = seen.lips >= 0  # as in the paper, a label needs more than being in the picture
    np.add.at(speaking, (seen.track, speaker), lips_move * seen.share * seen.speaks**2)

    # A face that does not speak is silent, or coexists with the speaker. The surer of the two counts.
    speaker_is_seen = np.bincount(seen.line, seen.share * seen.speaks, len(dialogue))
    another_speaks = np.minimum(speaker_is_seen[seen.line] - seen.share * seen.speaks, 1)
    silence = seen.share * (1 - seen.speaks) ** 2 * np.maximum(another_speaks, PARAMS.silent_weight)
    against = speaking.sum(axis=1, keepdims=True) - speaking
    np.add.at(against, (seen.track, speaker), silence)

    # The prior is 1 - (1 - r)^k for a name with k lines, where r is the share of lines seen spoken.
    scenes, scene_of_line = np.unique(dialogue.scene, return_inverse=True)
    counted = dialogue.visible & dialogue.is_named
    line_counts = np.zeros((len(scenes), len(names)))
    name_of_line = np.searchsorted(np.array(names, object), dialogue.speaker[counted])
    np.add.at(line_counts, (scene_of_line[counted], name_of_line), 1)
    seen_share = np.clip(np.minimum(speaker_is_seen, 1).sum() / max(counted.sum(), 1), 0.05, 0.95)
    priors = np.maximum(1 - (1 - seen_share) ** line_counts, PARAMS.silent_presence)

    # A track belongs to the scene of the nearest line.
    between_lines = (np.maximum.accumulate(dialogue.end)[:-1] + dialogue.start[1:]) / 2
    nearest_line = np.searchsorted(between_lines, (tracks.start + tracks.end) / 2)
    return WeakLabels(episode.index, names, speaking, against, scene_of_line[nearest_line], priors)


class _SomeBags(NamedTuple):
    members: NDArray
    sizes: NDArray
    targets: NDArray
    weights: NDArray
    is_unlabelled: NDArray


def bags_of(episodes: list[WeakLabels], instances: NDArray, offsets: NDArray, scenes: bool = True) -> Bags:
    """The bags of some episodes. Track i has the rows instances[offsets[i]:offsets[i + 1]]."""
    names = sorted({name for labels in episodes for name in labels.names})
    parts = []
    for labels in episodes:
        is_name = np.array(labels.names, object)[:, None] == np.array(names, object)
        to_all_names = is_name.astype(np.float32)

        weights = labels.speaking + labels.against
        targets = labels.speaking / np.maximum(weights, 1e-12)
        told = np.flatnonzero(weights.any(axis=1))
        tables = targets @ to_all_names, weights @ to_all_names
        parts.append(_some_bags(labels.index[told], told, offsets, *tables, is_unlabelled=False))
        if scenes:
            tables = labels.priors @ to_all_names, np.ones_like(labels.priors) @ to_all_names
            parts.append(_some_bags(labels.index, labels.scene, offsets, *tables, is_unlabelled=True))
    bags = _SomeBags(*map(np.concatenate, zip(*parts, strict=True)))
    bag_offsets = offsets_of(bags.sizes)
    return Bags(instances, bags.members, bag_offsets, bags.targets, bags.weights, bags.is_unlabelled, names)


def _some_bags(
    tracks: NDArray, bag: NDArray, offsets: NDArray, targets: NDArray, weights: NDArray, is_unlabelled: bool
) -> _SomeBags:
    """Put each of the `tracks` in its `bag`, which is a row of `targets` and `weights`. Empty bags go."""
    used = np.unique(bag)
    in_bag_order = tracks[np.argsort(bag, kind="stable")]
    members, _ = ranges(offsets[in_bag_order], offsets[in_bag_order + 1])
    sizes = group_sums(offsets[tracks + 1] - offsets[tracks], bag, len(targets))[used]
    return _SomeBags(members, sizes, targets[used], weights[used], np.full(len(used), is_unlabelled))
