"""Decide which face each mentioned name belongs to.

1. Each mention points at the people around it: an address at those who speak before and after it, and
   "I'm Ann" at its speaker. A conditional logit for each kind of mention gives the probabilities.
2. A short form joins its full name, unless their mentions point at different clusters.
3. The mentions are added up over the corpus, into fitted log odds for each pair of a name and a cluster.
4. Names and clusters are matched one to one. So a name that is clearly one person's no longer counts for
   the friend who always stands beside them.

scripts/fit_mentions.py fits the weights.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from facemil._arrays import group_best
from facemil.cast.fitted import Features, weighted_sum
from facemil.dialogue import Dialogue
from facemil.naming.mentions import Kind, Mentions, find_mentions, looks_like_a_name
from facemil.naming.turns import Speakers, Weights, choose, find_speakers, fitted_weights
from facemil.tracks import Tracks


@dataclass(frozen=True)
class VoteParams:
    """Round values, chosen by the tables of scripts/fit_mentions.py unless they say otherwise."""

    min_probability: float = 0.8  # to give a name that was only heard: it may be a nickname, or a pet's
    min_listed_probability: float = 0.65  # to give a name that the user listed
    clip_lines: int = 100  # fewer lines than this are a clip, in which the person meant is often not seen
    min_clip_probability: float = 0.95  # to give any name in a clip
    min_candidate_probability: float = 0.1  # to show a name that is not given
    turn_lines: int = 6  # how far to look for the speaker before and after a line
    stray: float = 0.02  # the probability that a mention means a given person whom nothing points at
    independent_mentions: float = 10  # beyond so many, evidence grows as the root of their number
    burst_lines: int = 5  # mentions of one name that are so close together share their weight
    join_margin: float = 2.0  # log odds that may be lost by joining a short form with its full name
    min_shown_share: float = 0.3  # of the short form's mentions, for the full name to be the one shown
    max_log_odds: float = 4.0  # for a name that is never said: it may be a second name of somebody else
    doubt: float = 6.0  # a name that is addressed n times is wrong at least once in n + 6
    matching_rounds: int = 30
    min_bag_probability: float = 0.05  # that a person is meant, for their track to be in the bag
    examples: int = 3  # lines shown for a candidate


PARAMS = VoteParams()


class Pointers(NamedTuple):
    """One row for each mention and each cluster that is seen near it, in the order of the mentions."""

    mention: NDArray
    cluster: NDArray
    is_meant: NDArray  # the probability that the mention means this cluster, going by its context alone
    says_it: NDArray  # the probability that this cluster is the speaker
    track: NDArray  # the cluster's track that is nearest in time, among all tracks


class MentionBag(NamedTuple):
    """Some tracks, and the probability that at least one of them shows the person with this name."""

    name: int
    tracks: NDArray
    probability: float
    weight: float


class Candidate(NamedTuple):
    """A name that may be a cluster's, on evidence that is too thin to give it."""

    cluster: int
    name: str
    probability: float
    examples: list[tuple[int, int]]  # the episode's position and the line, of mentions that point at it


@dataclass(frozen=True, eq=False)
class MentionVote:
    """One row for each name and each cluster that it may belong to.

    The probabilities add up to at most 1, both for a name and for a cluster.
    """

    name: NDArray  # an index into `names`
    cluster: NDArray
    probability: NDArray
    is_given: NDArray  # whether the evidence is enough to call the cluster by this name
    mentions: Mentions
    pointers: Pointers

    @property
    def names(self) -> list[str]:
        return self.mentions.names

    @property
    def bags(self) -> list[MentionBag]:
        """For each mention of a name that is given: a bag of who may be meant, and one of who says it."""
        mentions, pointers = self.mentions, self.pointers
        edges = np.searchsorted(pointers.mention, np.arange(len(mentions.name) + 1))
        bags = []
        for mention in np.flatnonzero(np.isin(mentions.name, self.name[self.is_given])).tolist():
            own = slice(edges[mention], edges[mention + 1])
            name, kind = int(mentions.name[mention]), mentions.kind[mention]
            tracks, is_meant, says_it = pointers.track[own], pointers.is_meant[own], pointers.says_it[own]
            likely = is_meant >= PARAMS.min_bag_probability
            if kind != Kind.THIRD_PERSON and likely.any():
                bags.append(MentionBag(name, tracks[likely], float(is_meant[likely].sum()), 1.0))
            speaker = says_it > 0.5
            if kind != Kind.ONESELF and speaker.any():
                bags.append(MentionBag(name, tracks[speaker], 0.0, float(says_it[speaker].sum())))
        return bags

    def candidates(self, given: Collection[str]) -> list[Candidate]:
        """The likeliest cluster for each name that is not among `given`, with the likeliest first."""
        mentions, pointers = self.mentions, self.pointers
        pointed_name = mentions.name[pointers.mention]
        best = group_best(self.probability, self.name)
        best = best[self.probability[best] >= PARAMS.min_candidate_probability]
        found = []
        for pair in best[np.argsort(-self.probability[best], kind="stable")]:
            name, cluster = self.names[self.name[pair]], int(self.cluster[pair])
            if name in given:
                continue
            rows = np.flatnonzero(pointed_name == self.name[pair])
            rows = rows[pointers.cluster[rows] == cluster]
            clearest = rows[np.argsort(-pointers.is_meant[rows], kind="stable")[: PARAMS.examples]]
            examples = [(int(mentions.episode[m]), int(mentions.line[m])) for m in pointers.mention[clearest]]
            found.append(Candidate(cluster, name, float(self.probability[pair]), sorted(examples)))
        return found


def vote_by_mentions(
    episodes: Iterable[tuple[NDArray, Tracks, Dialogue]],
    labels: NDArray,
    characters: Mapping[str, str] | None = None,
    only_listed: bool = False,
    weights: Weights | None = None,
) -> MentionVote:
    """Find the probability that each cluster has each of the names that are said in the dialogue.

    Args:
        episodes: for each, the indices of its tracks among all, those tracks, and its lines.
        labels: (all tracks,) each track's cluster, or -1 for nobody.
        characters: the name for each label that the user knows, such as "Ann Lee" or "Mom"; "" for nobody.
        only_listed: whether `characters` is the whole cast, so that no other name may be given.
        weights: by default the fitted ones.
    """
    weights = weights or fitted_weights()
    episodes = list(episodes)
    mentions = find_mentions([dialogue for *_, dialogue in episodes], characters or {})
    speakers = (
        (index, find_speakers(tracks, dialogue, labels[index], weights))
        for index, tracks, dialogue in episodes
    )
    pointers, spoken = point(mentions, speakers, labels.max(initial=0) + 1, weights)
    mentions = join_short_forms(mentions, pointers)
    name, cluster, features = pair_features(mentions, pointers, spoken, only_listed)
    log_odds = weighted_sum(features, weights["pairs"])
    probability = match(name, cluster, log_odds, np.bincount(mentions.name))

    is_listed = mentions.is_listed[name]
    needed = np.where(is_listed, PARAMS.min_listed_probability, PARAMS.min_probability)
    is_clip = sum(len(dialogue) for *_, dialogue in episodes) < PARAMS.clip_lines
    is_given = probability >= (PARAMS.min_clip_probability if is_clip else needed)
    # A few mentions may all mislead in one way, such as a joke, which the model does not know of.
    addressed = np.bincount(mentions.name, _novelty(mentions) * (mentions.kind != Kind.THIRD_PERSON))
    probability = np.minimum(probability, 1 - 1 / (addressed[name] + PARAMS.doubt))
    # Names that the cast list lacks took part in the matching, so that their bearers get no other name.
    kept = is_listed | (not only_listed)
    return MentionVote(name[kept], cluster[kept], probability[kept], is_given[kept], mentions, pointers)


def point(
    mentions: Mentions, episodes: Iterable[tuple[NDArray, Speakers]], n_clusters: int, weights: Weights
) -> tuple[Pointers, NDArray]:
    """Find whom each mention may mean, given each episode's track indices and speakers.

    Also returns (n_clusters,), the number of lines that each cluster speaks.
    """
    nothing = np.zeros(0, np.int64)
    parts = [Pointers(nothing, nothing, nothing, nothing, nothing)]
    spoken = np.zeros(n_clusters)
    for episode, (index, speakers) in enumerate(episodes):
        spoken[speakers.people] += speakers.speaks.sum(axis=0)
        own = np.arange(*np.searchsorted(mentions.episode, [episode, episode + 1]))
        lines = mentions.line[own]
        features = mention_features(speakers, lines)
        is_meant = np.zeros((len(own), len(speakers.people)))
        for kind in Kind:
            of_kind = mentions.kind[own] == kind
            chosen = {name: values[of_kind] for name, values in features.items()}
            is_meant[of_kind] = choose(chosen, weights[kind.name])
        row, column = np.nonzero(speakers.track[lines] >= 0)
        says_it, track = speakers.speaks[lines[row], column], speakers.track[lines[row], column]
        parts.append(
            Pointers(own[row], speakers.people[column], is_meant[row, column], says_it, index[track])
        )
    return Pointers(*map(np.concatenate, zip(*parts, strict=True))), spoken


def mention_features(speakers: Speakers, lines: NDArray) -> Features:
    """(mentions, people): what tells whom the mentions in these lines mean."""
    speaks = speakers.speaks[lines]
    return {
        "bias": np.ones((len(lines), 1)),
        "speaks": np.log(speaks + 0.02),
        "listens": np.log(1.02 - speaks),
        "turn before": np.log(_other_speaker(speakers.speaks, lines, -1) + 0.05),
        "turn after": np.log(_other_speaker(speakers.speaks, lines, 1) + 0.05),
        "nearby": speakers.nearby[lines],
    }


def _other_speaker(speaks: NDArray, lines: NDArray, direction: int) -> NDArray:
    """(len(lines), people): the probability of being the first other speaker after each line, or before."""
    speaker = speaks[lines]
    found = np.zeros_like(speaker)
    turn_goes_on = np.ones((len(lines), 1))
    for step in range(1, PARAMS.turn_lines + 1):
        other = speaks[np.clip(lines + direction * step, 0, len(speaks) - 1)]
        found += turn_goes_on * other * (1 - speaker)
        turn_goes_on *= (speaker * other).sum(axis=1, keepdims=True)
    return found


def _support(mentions: Mentions, pointers: Pointers) -> NDArray:
    """For each pointer, the log odds that it adds to its name and cluster. Talk about someone adds none."""
    is_direct = mentions.kind[pointers.mention] != Kind.THIRD_PERSON
    return is_direct * np.log1p(pointers.is_meant / PARAMS.stray)


def _novelty(mentions: Mentions) -> NDArray:
    """(mentions,): the weight of each. One name that is called again and again tells little that is new."""
    is_about = mentions.kind == Kind.THIRD_PERSON
    group = (mentions.name * 2 + is_about) * (mentions.episode.max(initial=0) + 1) + mentions.episode
    keys = group * (mentions.line.max(initial=0) + PARAMS.burst_lines + 1) + mentions.line
    ordered = np.sort(keys)
    first = np.searchsorted(ordered, keys - PARAMS.burst_lines)
    stop = np.searchsorted(ordered, keys + PARAMS.burst_lines, "right")
    return 1 / (stop - first)


def join_short_forms(mentions: Mentions, pointers: Pointers) -> Mentions:
    """Give the mentions of a short form and of its full name one name, where the faces do not object."""
    if not mentions.short_forms or not len(pointers.mention):
        return mentions
    shape = len(mentions.names), pointers.cluster.max() + 1
    cells = mentions.name[pointers.mention], pointers.cluster
    support = csr_array((_support(mentions, pointers), cells), shape)
    short, full = np.array(mentions.short_forms).T
    best_alone = support.max(axis=1).toarray().ravel()
    best_joined = (support[short] + support[full]).max(axis=1).toarray().ravel()
    loss = best_alone[short] + best_alone[full] - best_joined
    count = np.bincount(mentions.name, minlength=len(mentions.names))
    # Of several full names, a short form takes the one that fits best and is said most.
    fit = np.where(loss <= PARAMS.join_margin, np.log1p(count[full]) - loss, -np.inf)

    joined = np.arange(len(count))
    for pair in group_best(fit, short):
        one, other = joined[short[pair]], joined[full[pair]]
        if np.isfinite(fit[pair]) and not mentions.is_listed[one]:
            is_a_person = best_alone[other] > 0 or looks_like_a_name(mentions.names[other])
            is_common = count[other] >= PARAMS.min_shown_share * count[one]
            is_shown = mentions.is_listed[other] or (is_a_person and is_common)
            joined[(joined == one) | (joined == other)] = other if is_shown else one
    return mentions._replace(name=joined[mentions.name], short_forms=[])


def pair_features(
    mentions: Mentions, pointers: Pointers, spoken: NDArray, only_listed: bool
) -> tuple[NDArray, NDArray, Features]:
    """Return each name and cluster that may go together, and the features of that pair.

    `spoken` is the number of lines of each cluster. A name that is only talked about may be that of a place
    or of somebody who never appears, so it takes part only if the cast list has it.
    """
    pairs, pair = np.unique(
        mentions.name[pointers.mention] * len(spoken) + pointers.cluster, return_inverse=True
    )
    name, cluster = np.divmod(pairs, len(spoken))
    is_about = mentions.kind == Kind.THIRD_PERSON
    novelty = _novelty(mentions)
    direct = np.bincount(mentions.name, novelty * ~is_about)[name]
    about = np.bincount(mentions.name, novelty * is_about)[name]
    direct_weight = 1 / np.sqrt(1 + direct / PARAMS.independent_mentions)
    about_weight = 1 / np.sqrt(1 + about / PARAMS.independent_mentions)
    # People seldom speak of themselves by name. That is set against how much they speak at all.
    not_the_speaker = np.bincount(
        pair, (novelty * is_about)[pointers.mention] * np.log1p(-0.9 * pointers.says_it)
    )
    by_chance = about * np.log1p(-0.9 * spoken[cluster] / max(spoken.sum(), 1))
    log_lines, log_mentions = np.log1p(spoken[cluster]), np.log1p(direct + about)
    is_in_cast = mentions.is_listed[name] & only_listed
    is_plausible = np.array([*map(looks_like_a_name, mentions.names)], bool) | mentions.is_listed

    features = {
        "bias": np.ones(len(name)),
        "pointed at": direct_weight
        * np.bincount(pair, novelty[pointers.mention] * _support(mentions, pointers)),
        "addressed": direct_weight * direct,
        # Somebody who is always there is near many mentions by chance.
        "exposure": direct_weight * direct * np.log1p((spoken[cluster] + 10) / (direct + 1)),
        "never addressed": direct == 0,
        "not the speaker": about_weight * (not_the_speaker - by_chance),
        "talked about": about / (about + 3),
        # A character is named about once for every seven lines that they speak, which is 2 on this scale.
        "out of proportion": np.hypot(1, log_lines - log_mentions - 2),
        "in the cast": is_in_cast * np.minimum(log_lines, 4),
        "not in the cast": ~is_in_cast & only_listed,
        "looks like a name": is_plausible[name] & ~is_in_cast,
    }
    kept = (direct > 0) | is_in_cast
    return name[kept], cluster[kept], {feature: values[kept] for feature, values in features.items()}


def match(name: NDArray, cluster: NDArray, log_odds: NDArray, count: NDArray) -> NDArray:
    """The probability of each pair, when each name and each cluster is in one pair at most.

    `count` is the number of mentions of each name. The method is belief propagation for matching
    (Williams and Lau 2014).
    """
    # A person may have two names, such as Ann and Dr. Lee. The one that is said less must then go to
    # nobody, and not to the next best cluster. So no name's best odds may be far above those of nobody.
    best = np.full(len(count), -np.inf)
    np.maximum.at(best, name, log_odds)
    limit = PARAMS.max_log_odds + 2 * np.log1p(count)
    odds = np.exp(log_odds - np.logaddexp(0, best - limit)[name])

    claims = odds
    for _ in range(PARAMS.matching_rounds):
        offers = odds / (1 + _sum_of_others(claims, name))
        claims = odds / (1 + _sum_of_others(offers, cluster))
    return claims / (1 + np.bincount(name, claims)[name])


def _sum_of_others(values: NDArray, groups: NDArray) -> NDArray:
    return np.bincount(groups, values)[groups] - values
