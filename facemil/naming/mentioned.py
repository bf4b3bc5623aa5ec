"""What the namer takes from the names that people say, where the subtitles name no speakers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best
from facemil.cast.result import Candidate, Cast, Hints
from facemil.naming.bags import LabelledBags, name_numbers
from facemil.naming.speaking import SpokenEpisodes

MIN_TRANSCRIBED_LINES = 1.0  # seen spoken by a cluster, for a transcript to name it and mentions not to


class Mentioned(NamedTuple):
    names: NDArray  # (tracks,): the name that the mentions give to each track's cluster, or ""
    probability: dict[str, float]  # of each name that they give
    bags: list[tuple[str, NDArray, float, float]]  # a name, tracks, a target and a weight
    candidates: tuple[Candidate, ...]


def mentioned_names(episodes: SpokenEpisodes, cast: Cast, hints: Hints) -> Mentioned:
    """The vote of the mentions, for the clusters and the names that nothing better is known of."""
    unnamed = [episode for episode in episodes if not episode.dialogue.names]
    if not unnamed or cast.labels.max() < 0:
        return Mentioned(np.full(len(cast.labels), "", object), {}, [], ())
    from facemil.naming.mention_vote import vote_by_mentions  # it loads SciPy

    known_names = {*cast.names, *(name for each in episodes for name in each.dialogue.names)} - {""}
    labels = {name: name for name in sorted(known_names)} | dict(hints.aliases) | dict(hints.characters or {})
    parts = [(episode.index, episode.tracks, episode.dialogue) for episode in unnamed]
    vote = vote_by_mentions(parts, cast.labels, labels, only_listed=hints.characters is not None)

    is_open = ~_is_known(episodes, cast)
    name_of_cluster = np.full(len(is_open) + 1, "", object)  # the last is for the label -1
    probability = {}
    for pair in np.flatnonzero(vote.is_given & is_open[vote.cluster]):
        name = vote.names[vote.name[pair]]
        if name not in known_names:
            name_of_cluster[vote.cluster[pair]] = name
            probability[name] = float(vote.probability[pair])
    bags = [
        (vote.names[bag.name], bag.tracks, bag.probability, bag.weight)
        for bag in vote.bags
        if vote.names[bag.name] in probability
    ]

    surest = group_best(cast.confidence, cast.labels)
    surest_track = dict(zip(cast.labels[surest].tolist(), surest.tolist(), strict=True))
    candidates = tuple(
        Candidate(surest_track[cluster], name, chance, tuple((unnamed[e].id, line) for e, line in lines))
        for cluster, name, chance, lines in vote.candidates(known_names | probability.keys())
        if is_open[cluster] and not name_of_cluster[cluster]
    )
    return Mentioned(name_of_cluster[cast.labels], probability, bags, candidates)


def _is_known(episodes: SpokenEpisodes, cast: Cast) -> NDArray:
    """(clusters,) bool: those that have a name already, or that speak where a transcript names them."""
    lines = np.where(cast.names != "", np.inf, 0)
    for episode in episodes.named():
        seen, _ = episode.named_sightings()
        np.add.at(lines, episode.index[seen.track], seen.weight * seen.speaks)
    return np.bincount(cast.labels + 1, lines)[1:] >= MIN_TRANSCRIBED_LINES


def mention_bags(mentioned: Mentioned, names: list[str]) -> LabelledBags:
    """The bags of the mentions, with each name as its place in `names`."""
    bag_names, tracks, targets, weights = zip(*mentioned.bags, strict=True) if mentioned.bags else [()] * 4
    sizes = np.array([len(members) for members in tracks], np.int64)
    return LabelledBags(
        bag=np.arange(len(sizes)).repeat(sizes),
        track=np.concatenate([np.zeros(0, np.int64), *tracks]),
        name=name_numbers(bag_names, names).repeat(sizes),
        target=np.array(targets, float),
        weight=np.array(weights, float),
    )
