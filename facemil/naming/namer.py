"""The default namer: SSMIL boosting (Köstinger et al. 2011) names each track.

1. `evidence.py` describes each pair of a track and a name, and gives it a prior probability.
2. Boosting learns from this run which pairs are right. Its instances are the pairs. Each line of dialogue is
   a labelled bag: one of the faces on screen is the speaker. Each pair is an unlabelled bag with its prior.
3. A fitted model turns the boosted score and the track's own lines into a probability.
4. A track takes its likeliest name if that is likely enough. The tracks of one name become one person.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, offsets_of
from facemil.boosting.bags import Bags
from facemil.boosting.rounds import boost
from facemil.cast import listing
from facemil.cast.clustering import link_tracks
from facemil.cast.constraints import Constraints
from facemil.cast.fitted import WEIGHTS, Features, weighted_sum
from facemil.cast.reliability import face_probability, is_described
from facemil.cast.result import Cast, Hints
from facemil.cast.similarity import PairScorer
from facemil.errors import InputError
from facemil.naming import evidence
from facemil.naming.bags import LabelledBags, line_bags, name_numbers
from facemil.naming.evidence import Block, Faces, Lines
from facemil.naming.mentioned import mention_bags, mentioned_names
from facemil.naming.speaking import (
    Dialogues,
    SpokenEpisode,
    SpokenEpisodes,
    fits_the_picture,
    speakers,
    spoken_episodes,
)
from facemil.naming.turns import speaking_tracks
from facemil.tracks import Tracks


@dataclass(frozen=True)
class NamerParams:
    """The namer's numbers. `scripts/fit_weights.py` scores them on the sets that it leaves out."""

    min_face: float = 0.3  # the probability of being a face that a track needs to be tried
    min_prior: float = 0.001  # for a pair to be an instance, unless the track is seen in the name's line
    rounds: int = 200
    learning_rate: float = 0.5
    max_training_tracks: int = 5000  # boosting learns from some of the episodes of a larger corpus
    max_log_odds: float = 10.0  # of a boosted score, either way
    min_confidence: float = 0.65  # for a name to be given: a wrong name is worse than none
    sure_confidence: float = 0.9  # for a name to stand against the rest of the track's cluster
    other_person_log_odds: float = -4.0  # below which one name in two episodes is two people's


PARAMS = NamerParams()
NO_FIT = "its dialogue fits the faces and lips no better than chance, at any shift, so it gave no names"
MEAN_FEATURES = ("mean log odds", "mean face log odds", "subcluster's mean log odds")
CLOSEST_FEATURES = ("closest log odds", "subcluster's closest log odds")

Namer = Callable[[Tracks, SpokenEpisodes, Cast, Hints, int | None], Cast]


class Pairs(NamedTuple):
    """One row for each track and each name that is tried for it, and one for "no name", which is -1."""

    track: NDArray
    name: NDArray
    prior: NDArray
    instances: NDArray  # (pairs that have a name, features): what boosting sees
    features: Features  # those that the confidence adds to the boosted score


def name_people(
    tracks: Tracks, episodes: SpokenEpisodes, cast: Cast, hints: Hints, n_threads: int | None
) -> Cast:
    """The default namer for `name_tracks`. Names correct the cast too: they join and part its people."""
    mentioned = mentioned_names(episodes, cast, hints)
    given = np.where(cast.names != "", cast.names, mentioned.names)
    names = sorted({*given, *(name for each in episodes for name in each.dialogue.names)} - {""})
    cast = replace(cast, candidates=mentioned.candidates)
    faces = known_faces(tracks, cast, hints, name_numbers(given, names))
    if not names or not faces.face_probability.any():
        return cast
    pairs = describe_pairs(faces, first_votes(faces, episodes, names), len(names))
    bags = [*line_bags(episodes, names, faces.face_probability > 0), mention_bags(mentioned, names)]
    probability = probabilities(pairs, boosted_scores(pairs, bags, tracks, n_threads))
    named = _named_cast(faces, pairs, probability, names, cast)

    # A face can be no surer of a mentioned name than the mentions are.
    caps = [mentioned.probability.get(name, 1.0) for name in named.names]
    confidence = np.minimum(named.confidence, caps, dtype=np.float32)
    return replace(named, confidence=confidence, candidates=mentioned.candidates)


def name_tracks(
    tracks: Tracks,
    dialogue: Dialogues,
    *,
    cast: Cast | None = None,
    hints: Hints | None = None,
    characters: Iterable[str] | Mapping[str, str] | None = None,
    namer: Namer = name_people,
    n_threads: int | None = None,
) -> Cast:
    """Name the tracks from the dialogue.

    dialogue: one episode's, or a mapping from episode ids that may leave some out.
    cast: by default that of `list_cast`. Names that it already has stand.
    hints: what you already know, as for `list_cast`.
    characters: the names to look for, where the subtitles name no speakers.
    namer: the method, such as `facemil.naming.by_track.TrackNamer()`.
    n_threads: for boosting. None is every core.

    Returns a `Cast` with a person, a name and a confidence for each track.
    """
    hints = listing.checked_hints(tracks, hints)
    if characters is not None:
        hints = replace(hints, characters=_as_labels(characters))
    if not callable(namer):
        raise InputError(f"namer must be a function, not {type(namer).__name__}")
    if cast is None:
        cast = listing.list_cast(tracks, hints=hints)
    if not isinstance(cast, Cast) or len(cast.labels) != len(tracks):
        raise InputError(f"cast must be what list_cast returns for these {len(tracks)} tracks")
    episodes = spoken_episodes(tracks, dialogue)
    notes = {episode.id: NO_FIT for episode in episodes.named() if not fits_the_picture(episode)}
    usable = SpokenEpisodes(episode for episode in episodes if episode.id not in notes)
    named = namer(tracks, usable, cast, hints, n_threads)

    seen_speaking = {each.id: _speakers(each, named.labels) for each in usable}
    unseen = {each.id: np.full(len(each.dialogue), -1) for each in episodes}
    return replace(named, speakers=unseen | seen_speaking, notes=notes)


def _as_labels(characters: Iterable[str] | Mapping[str, str]) -> Mapping[str, str]:
    if isinstance(characters, Mapping):
        return characters
    listed = list(characters) if isinstance(characters, Iterable) else [None]
    if isinstance(characters, str) or not all(isinstance(name, str) for name in listed):
        raise InputError("characters must be a list of names, or a mapping from labels to names")
    return {name: name for name in listed}


def _speakers(episode: SpokenEpisode, labels: NDArray) -> NDArray:
    """(lines,): a track of each line's speaker, or -1. Turn-taking helps where the line has no name."""
    by_lips = speakers(episode.tracks, episode.dialogue, episode.seen)
    if episode.dialogue.is_named.all():
        return by_lips
    by_turns = speaking_tracks(episode.tracks, episode.dialogue, labels[episode.index])
    return np.where(episode.dialogue.is_named, by_lips, by_turns)


def known_faces(tracks: Tracks, cast: Cast, hints: Hints, given_name: NDArray) -> Faces:
    """What is known before naming. A track that must stay nobody's has no probability of being a face."""
    face_chance = face_probability(tracks) * is_described(tracks)
    face_chance[cast.names != ""] = 1
    # A clear face with no person was set aside on purpose. A doubtful one may still find its name.
    is_set_aside = (cast.labels < 0) & listing.is_clear_face(tracks, face_chance)
    is_set_aside[np.array(hints.ignored, np.int64)] = True
    face_chance[is_set_aside | (face_chance < PARAMS.min_face)] = 0
    return Faces(
        tracks, PairScorer.of(tracks), Constraints.of(tracks, hints), cast.labels, face_chance, given_name
    )


def first_votes(faces: Faces, episodes: SpokenEpisodes, names: list[str]) -> list[Block]:
    """The blocks of every episode, with dialogue or without, after the first vote."""
    named = {episode.id: episode for episode in episodes.named()}
    nothing = np.zeros(0, np.int64)
    blocks = []
    for id, index in faces.tracks.by_episode():
        speaking, lines = nothing, Lines(nothing, nothing, nothing, nothing)
        if id in named:
            seen, speaker = named[id].named_sightings()
            speaking = name_numbers(named[id].dialogue.names, names)
            spoken = seen.weight * seen.speaks
            lines = Lines(index[seen.track], speaking[speaker], spoken, seen.weight - spoken)
        blocks += evidence.first_votes(faces, index[faces.face_probability[index] > 0], speaking, lines)
    return evidence.carried_to_silent_episodes(faces, blocks, len(names))


def describe_pairs(faces: Faces, blocks: list[Block], name_count: int) -> Pairs:
    """Step 1: the pairs of all blocks."""
    blocks = evidence.after_passes(faces, blocks, name_count, evidence.PARAMS.passes - 1)
    parts = [_block_pairs(*each) for each in evidence.next_pass(faces, blocks, name_count)]
    return Pairs(
        track=np.concatenate([part.track for part in parts]),
        name=np.concatenate([part.name for part in parts]),
        prior=np.concatenate([part.prior for part in parts]),
        instances=np.concatenate([part.instances for part in parts]),
        features={key: np.concatenate([part.features[key] for part in parts]) for key in parts[0].features},
    )


def _block_pairs(block: Block, features: Features) -> Pairs:
    is_tried = block.probability >= PARAMS.min_prior
    is_tried[:, : len(block.speakers)] |= block.spoken + block.silent > 0
    is_tried[:, -1] = True
    row, column = np.nonzero(is_tried)
    is_name = column < len(block.names)

    # The bags' labels come from the track's own lines, so boosting must not see those.
    tables = [
        *(features[key] for key in MEAN_FEATURES + CLOSEST_FEATURES),
        *(_lead(features[key]) for key in MEAN_FEATURES + CLOSEST_FEATURES),
        *(features[key] - features[f"no name, {key}"][:, -1:] for key in CLOSEST_FEATURES),
        features["on screen together"],
        features["subcluster's on screen together"],
        features["silent in the episode"],
        np.broadcast_to(features["no name, reliability"][:, -1:], is_tried.shape),
    ]
    own = ("own lines", "no name", "no name, reliability", "no name, log face probability")
    return Pairs(
        track=block.index[row],
        name=np.r_[block.names, -1][column],
        prior=block.probability[row, column],
        instances=np.column_stack([table[row[is_name], column[is_name]] for table in tables]),
        features={key: features[key][row, column] for key in own},
    )


def _lead(table: NDArray) -> NDArray:
    """(n, names + 1): by how much each name is ahead of the best other name, for the same track."""
    of_names = table[:, :-1]
    lowest = np.full((len(table), 2), -evidence.PARAMS.max_log_odds, np.float32)
    second, best = np.sort(np.hstack([of_names, lowest]), axis=1)[:, -2:].T
    return table - np.where(table == best[:, None], second[:, None], best[:, None])


def boosted_scores(
    pairs: Pairs, labelled: list[LabelledBags], tracks: Tracks, n_threads: int | None
) -> NDArray:
    """Step 2: each pair's log odds by one classifier for all names, or 0 for "no name"."""
    has_name = pairs.name >= 0
    scores = np.zeros(len(has_name), np.float32)
    if not has_name.any():
        return scores
    track, name, prior = pairs.track[has_name], pairs.name[has_name], pairs.prior[has_name]
    episode = tracks.episode[track]
    training = np.flatnonzero(np.isin(episode, _training_episodes(tracks, episode, labelled)))
    stop = name.max() + 1
    keys = track[training] * stop + name[training]
    training, keys = training[np.argsort(keys)], np.sort(keys)

    # First come the unlabelled bags, of one pair each.
    count = len(training)
    members, sizes = [np.arange(count)], [np.ones(count, np.int64)]
    targets, weights = [prior[training]], [np.ones(count)]
    for bags in labelled:
        wanted = bags.track * stop + bags.name
        row = np.searchsorted(keys, wanted).clip(max=count - 1)
        is_instance = (keys[row] == wanted) & (bags.name < stop)
        used, bag_sizes = np.unique(bags.bag[is_instance], return_counts=True)
        members.append(row[is_instance])
        sizes.append(bag_sizes)
        targets.append(bags.target[used])
        weights.append(bags.weight[used])

    offsets = offsets_of(np.concatenate(sizes))
    all_bags = Bags(
        pairs.instances[training],
        np.concatenate(members),
        offsets,
        np.concatenate(targets).clip(0, 1),
        np.concatenate(weights),
        priors=np.arange(len(offsets) - 1) < count,
    )
    stumps = boost(
        all_bags,
        n_estimators=PARAMS.rounds,
        posterior="noisy_or",  # "at least one of these"
        learning_rate=PARAMS.learning_rate,
        n_threads=n_threads,
    )
    log_odds = 2 * stumps.scores(pairs.instances, n_threads=n_threads)[:, 0]  # Eq. 7
    scores[has_name] = log_odds.clip(-PARAMS.max_log_odds, PARAMS.max_log_odds)
    return scores


def _training_episodes(tracks: Tracks, episode_of_pair: NDArray, labelled: list[LabelledBags]) -> NDArray:
    """Evenly spaced episodes with `max_training_tracks` in all, from those that have bags if any do."""
    episodes = np.unique(episode_of_pair)
    with_bags = np.intersect1d(episodes, np.concatenate([tracks.episode[bags.track] for bags in labelled]))
    if len(tracks) > PARAMS.max_training_tracks and len(with_bags):
        episodes = with_bags
    track_count = np.isin(tracks.episode, episodes).sum()
    return episodes[:: 1 + track_count // PARAMS.max_training_tracks]


def probabilities(pairs: Pairs, scores: NDArray) -> NDArray:
    """Step 3: the probability of each pair. Those of one track add up to 1."""
    odds = np.exp(weighted_sum(pairs.features | {"boosted log odds": scores}, WEIGHTS["confidence"]))
    return odds / np.bincount(pairs.track, odds)[pairs.track]


def _named_cast(faces: Faces, pairs: Pairs, probability: NDArray, names: list[str], cast: Cast) -> Cast:
    """Step 4. `cast` has the clusters, and the names that must stand."""
    name = np.full(len(cast.labels), -1)
    confidence = np.zeros(len(cast.labels))
    best = group_best(probability, pairs.track)
    name[pairs.track[best]] = pairs.name[best]
    confidence[pairs.track[best]] = probability[best]
    is_unsure = (name >= 0) & (confidence < PARAMS.min_confidence)
    name[is_unsure] = -1
    is_listener = _is_listener(name, cast.labels, faces.constraints.co_occurring)
    name[is_listener & (confidence < PARAMS.sure_confidence)] = -1

    has_cluster = cast.labels >= 0
    is_hinted = has_cluster & np.isin(cast.labels, cast.labels[faces.constraints.hinted()])
    deciding = _deciding_tracks(cast.labels, is_hinted, name, confidence)
    name, confidence = name[deciding], confidence[deciding]
    was_named = cast.names != ""
    name[was_named] = faces.given_name[was_named]
    confidence[was_named] = cast.confidence[was_named]

    # Each track's place in the order of precedence: given names, then hinted people, then confidence.
    precedence = np.argsort(np.lexsort((confidence, is_hinted, was_named)))
    name[_loses_name(name, precedence, cast.labels, faces.constraints) & ~was_named] = -1
    is_named = name >= 0

    people = cast.labels.copy()
    people[is_named] = people.max() + 1 + _people_of_names(faces, name)[is_named]
    # An unsure track in a mostly named cluster may or may not be that person, but is nobody new.
    _, cluster = np.unique(cast.labels, return_inverse=True)
    named_share = np.bincount(cluster, is_named) / np.bincount(cluster)
    people[is_unsure & ~is_named & ~is_hinted & (named_share[cluster] > 0.5)] = -1
    confidence = np.where(is_named, confidence, cast.confidence * (people >= 0))
    return Cast.ranked(people, np.array([*names, ""], object)[name], confidence, faces.tracks.seconds)


def _is_listener(name: NDArray, clusters: NDArray, co_occurring: NDArray) -> NDArray:
    """(n,) bool: the tracks that seem to have the name of someone they listen to.

    A listener is on screen during the speaker's lines too. So the name is doubtful where the track's cluster
    has it less often than it has no name, and less often than it is seen beside someone of that name.
    """
    own, other = np.vstack([co_occurring, co_occurring[:, ::-1]]).T
    is_another = clusters[own] != clusters[other]
    beside = Counter(zip(clusters[own[is_another]].tolist(), name[other[is_another]].tolist(), strict=True))
    keys = list(zip(clusters.tolist(), name.tolist(), strict=True))
    having = Counter(keys)
    doubtful = {key for key, count in having.items() if count < min(having[key[0], -1], beside[key])}
    return np.array([key in doubtful for key in keys], bool) & (clusters >= 0)


def _deciding_tracks(clusters: NDArray, is_hinted: NDArray, name: NDArray, confidence: NDArray) -> NDArray:
    """(n,): the track whose name each track takes. A hinted cluster stays whole, under its surest name."""
    deciding = np.arange(len(clusters))
    hinted = np.flatnonzero(is_hinted)
    _, cluster = np.unique(clusters[hinted], return_inverse=True)
    name_confidence = np.where(name >= 0, confidence, 0)
    surest = hinted[group_best(name_confidence[hinted], cluster)]
    deciding[hinted] = surest[cluster]
    return deciding


def _loses_name(name: NDArray, precedence: NDArray, clusters: NDArray, constraints: Constraints) -> NDArray:
    """(n,) bool: the tracks that cannot be the same person as a track of their name that takes precedence."""

    def weaker(track_pairs: NDArray) -> NDArray:
        first, second = track_pairs.T
        share_a_name = (name[first] == name[second]) & (name[first] >= 0)
        return np.where(precedence[first] < precedence[second], first, second)[share_a_name]

    loses = np.zeros(len(name), bool)
    loses[weaker(constraints.cannot_link)] = True
    loses |= np.isin(clusters, clusters[loses & (clusters >= 0)])

    # Two tracks of one cluster are on screen together only in a mirror or a split screen.
    first, second = clusters[constraints.co_occurring].T
    is_mirror = (first == second) & (first >= 0)
    loses[weaker(constraints.co_occurring[~is_mirror])] = True
    return loses


def _people_of_names(faces: Faces, name: NDArray) -> NDArray:
    """(n,): a person for each named track. A "Nurse" in another episode, with another face, is another."""
    # A role is a name in an episode. The tracks with no name are all in the first, whose key is -1.
    episode_count = len(faces.tracks.episodes)
    key_of_track = np.where(name >= 0, name * episode_count + faces.tracks.episode, -1)
    keys, role = np.unique(key_of_track, return_inverse=True)
    roles = faces.scorer.pooled(role, len(keys))
    person_of_role = np.arange(len(keys))
    # A name that a hint or a mention gave is one person's.
    is_given = np.isin(keys // episode_count, faces.given_name)
    for rows in np.split(np.arange(len(keys)), np.flatnonzero(np.diff(keys // episode_count)) + 1):
        if len(rows) > 1 and is_given[rows[0]]:
            person_of_role[rows] = rows[0]
        elif len(rows) > 1:
            log_odds = roles[rows].log_odds(roles[rows]) - PARAMS.other_person_log_odds
            person_of_role[rows] = rows[link_tracks(log_odds, np.zeros_like(log_odds), roles.weights[rows])]
    return person_of_role[role]
