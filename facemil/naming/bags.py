"""The bags of Köstinger et al. 2011, section 3.2: speaking, silent, coexistent and scene."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_sums, offsets_of, ranges
from facemil.boosting.bags import Bags
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.naming.speaking import Sightings, sightings
from facemil.tracks import Tracks

SILENT_WEIGHT = 0.3  # many a speaker's lips hardly move
SILENT_PRESENCE = 0.1  # the chance that a character with no line is in a scene
UNHEARD = 0.7  # seconds of evidence that a face is anyone's in its scene, before any line

Dialogues = Dialogue | Mapping[str, Dialogue]


class WeakLabels(NamedTuple):
    """One episode's evidence, in lines of dialogue."""

    names: list[str]
    speaking: NDArray  # (tracks, names): seen to speak that name's lines
    against: NDArray  # (tracks, names): speaking another's, silent in that name's, or beside its speaker
    scene: NDArray  # (tracks,)
    priors: NDArray  # (scenes, names): the chance that the name is on screen in the scene
    likelihood: NDArray  # (tracks, names + 1): log, by the dialogue alone; the last is of a silent extra


def episodes_with(tracks: Tracks, dialogue: Dialogues) -> Iterator[tuple[NDArray, Dialogue]]:
    """The tracks and the dialogue of each episode that has both."""
    if isinstance(dialogue, Dialogue):
        if len(tracks.episodes) > 1:
            raise InputError(
                f"the tracks span {len(tracks.episodes)} episodes: give a Dialogue for each, by id"
            )
        dialogue = dict.fromkeys(tracks.episodes, dialogue)
    if not (isinstance(dialogue, Mapping) and all(isinstance(each, Dialogue) for each in dialogue.values())):
        raise InputError("dialogue must be what read_dialogue returns, or a mapping from episode ids to that")
    dialogue = {str(episode): lines for episode, lines in dialogue.items()}  # as from_arrays spells them
    if len(tracks) and (unknown := set(dialogue) - set(tracks.episodes)) and len(unknown) == len(dialogue):
        raise InputError(
            f"dialogue is for {sorted(unknown)[:3]}, but tracks are of {list(tracks.episodes[:3])}"
        )
    for episode, index in tracks.by_episode():
        if len(index) and episode in dialogue and dialogue[episode].names:
            yield index, dialogue[episode]


def weak_labels(tracks: Tracks, dialogue: Dialogue) -> WeakLabels:
    names, seen = dialogue.names, sightings(tracks, dialogue)
    speaker = np.searchsorted(np.array(names, object), dialogue.speaker)
    speaking, against = np.zeros((2, len(tracks), len(names)))
    np.add.at(speaking, (seen.track, speaker[seen.line]), seen.share * seen.speaks**2)
    # Whoever is there and does not speak is silent, or coexists with the speaker: the surer of the two.
    line_total = np.bincount(seen.line, seen.share * seen.speaks, len(dialogue))
    beside = np.minimum(line_total[seen.line] - seen.share * seen.speaks, 1)
    quiet = seen.share * (1 - seen.speaks) ** 2 * np.maximum(beside, SILENT_WEIGHT)
    np.add.at(against, (seen.track, speaker[seen.line]), quiet)
    against += speaking.sum(axis=1, keepdims=True) - speaking

    _, first, scene = np.unique(dialogue.scene, return_index=True, return_inverse=True)
    heard, lines = dialogue.visible & (dialogue.speaker != ""), np.zeros((len(first), len(names)))
    np.add.at(lines, (scene[heard], speaker[heard]), 1)
    rate = np.clip(np.minimum(line_total, 1).sum() / max(heard.sum(), 1), 0.05, 0.95)
    # A track belongs to the scene of the nearest line.
    edges = (np.maximum.accumulate(dialogue.end)[:-1] + dialogue.start[1:]) / 2
    nearest = np.searchsorted(edges, (tracks.start + tracks.end) / 2)
    priors = np.maximum(1 - (1 - rate) ** lines, SILENT_PRESENCE)

    likelihood = _likelihood(seen, speaker[seen.line], dialogue, priors[scene[nearest]])
    return WeakLabels(names, speaking, against, scene[nearest], priors, likelihood)


def _likelihood(seen: Sightings, speaker: NDArray, dialogue: Dialogue, present: NDArray) -> NDArray:
    """A face is the speaker's, or else that of anyone else in the scene, or of an extra."""
    present = np.column_stack([present, np.ones(len(present))])
    seconds = seen.share * (dialogue.end - dialogue.start)[seen.line]
    own, other = np.zeros((2, *present.shape))
    np.add.at(own, (seen.track, speaker), seconds * seen.speaks)
    np.add.at(other, (seen.track, speaker), seconds * (1 - seen.speaks))
    listening = other.sum(axis=1, keepdims=True) - other + UNHEARD
    return np.log(own + listening * present / present.sum(axis=1, keepdims=True))


def make_bags(tracks: Tracks, dialogue: Dialogues, *, scenes: bool = True) -> Bags:
    """Bags of the tracks' described faces, with a target and a weight for each name.

    The loss is linear in the target, so all that the lines say of one track is one bag. With `scenes`,
    each scene is an unlabelled bag of all its faces; without, the problem is plain MIL.
    """
    parts = [
        (index, weak_labels(tracks.take(index), lines)) for index, lines in episodes_with(tracks, dialogue)
    ]
    if not parts:
        raise InputError("no episode has both tracks and named lines")
    return bags_of(parts, tracks.features, tracks.offsets, scenes)


def bags_of(
    parts: list[tuple[NDArray, WeakLabels]], instances: NDArray, offsets: NDArray, scenes: bool = True
) -> Bags:
    """`parts` are each episode's tracks and cues, and track i has instances[offsets[i]:offsets[i + 1]]."""
    names = sorted({name for _, cues in parts for name in cues.names})
    members, sizes, priors = [], [], []
    targets: list[NDArray] = []
    weights: list[NDArray] = []

    def add(
        index: NDArray, bag: NDArray, target: NDArray, weight: NDArray, own: list[str], prior: bool
    ) -> None:
        order, used = np.argsort(bag, kind="stable"), np.unique(bag)
        members.append(ranges(offsets[index[order]], offsets[index[order] + 1])[0])
        sizes.append(group_sums(np.diff(offsets)[index], bag, len(target))[used])
        priors.append(np.full(len(used), prior))
        for tables, values in (targets, target), (weights, weight):
            tables.append(np.zeros((len(used), len(names)), np.float32))
            tables[-1][:, np.searchsorted(np.array(names, object), own)] = values[used]

    for index, cues in parts:
        weight = cues.speaking + cues.against
        told = np.flatnonzero(weight.any(axis=1))
        add(index[told], told, cues.speaking / np.maximum(weight, 1e-12), weight, cues.names, False)
        if scenes:
            add(index, cues.scene, cues.priors, np.ones_like(cues.priors), cues.names, True)
    columns = np.vstack(targets), np.vstack(weights), np.concatenate(priors)
    return Bags(instances, np.concatenate(members), offsets_of(np.concatenate(sizes)), *columns, names)
