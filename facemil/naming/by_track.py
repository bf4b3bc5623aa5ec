"""The namer of the 2011 paper: each track takes the name that scores best, or is refused one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from facemil._arrays import group_sums
from facemil.cast.constraints import Constraints
from facemil.cast.listing import gallery_matches
from facemil.cast.result import Cast, Hints
from facemil.naming.appearance import NameModel, Scores, ssmil
from facemil.naming.baselines import cue_names
from facemil.naming.speaking import Dialogues, spoken_episodes
from facemil.tracks import Tracks

Scorer = Callable[[Tracks, Dialogues, int | None], Scores]


def score_tracks(
    scorer: Scorer | NameModel, tracks: Tracks, dialogue: Dialogues, n_threads: int | None
) -> Scores:
    """The scorer's scores. A track of an episode with dialogue can only be one of its speakers."""
    dialogue = spoken_episodes(tracks, dialogue)
    if isinstance(scorer, NameModel):
        scores = scorer.scores(tracks, n_threads)
    elif (cue_names(tracks, dialogue) != "").any():
        scores = scorer(tracks, dialogue, n_threads)
    else:
        return Scores([], np.zeros((len(tracks), 0)))
    for episode in dialogue.named():
        is_silent = ~np.isin(scores.names, episode.dialogue.names)
        scores.values[np.ix_(episode.index, is_silent)] = -np.inf
    return scores


@dataclass(frozen=True)
class TrackNamer:
    """A namer for `name_tracks`. Tracks with one name are one person; the rest stay in their groups.

    `scorer` is `ssmil`, one of the baselines, or a fitted `NameModel`. A track whose best score leads by
    less than `least` gets no name. The confidence in a name is lead / (1 + lead).
    """

    scorer: Scorer | NameModel = ssmil
    least: float = 0.5

    def __call__(
        self, tracks: Tracks, dialogue: Dialogues, cast: Cast, hints: Hints, n_threads: int | None
    ) -> Cast:
        if not len(tracks):
            return cast
        scores = score_tracks(self.scorer, tracks, dialogue, n_threads)
        constraints = Constraints.of(tracks, hints)
        # Tracks that are said to be one person are scored as one.
        sums = group_sums(scores.values, constraints.must_link, len(tracks))[constraints.must_link]
        means = sums / np.bincount(constraints.must_link)[constraints.must_link, None]
        names, lead = Scores(scores.names, means).best(self.least)
        if hints.gallery:
            # As in the nearest-track baseline, a photograph names the tracks that are close to it.
            best, log_odds = gallery_matches(tracks, constraints.must_link, hints.gallery.values())
            is_matched = log_odds[constraints.must_link] > 0
            photographed = np.array(list(hints.gallery), object)[best[constraints.must_link]]
            names[is_matched] = photographed[is_matched]
            lead[is_matched] = np.exp(log_odds[constraints.must_link][is_matched].clip(max=10))
        # What the cast already says of a track stands.
        stands = (cast.names != "") | (cast.labels < 0)
        names[stands] = cast.names[stands]
        lead[stands] = np.inf
        for pair in constraints.cannot_link:
            if names[pair[0]] == names[pair[1]]:
                weaker = min(pair, key=lambda track: (stands[track], lead[track]))
                names[constraints.must_link == weaker] = ""
        named = names != ""
        name_numbers = np.unique(names, return_inverse=True)[1]
        groups = np.where(named, len(tracks) + name_numbers, cast.labels)
        confidence = np.where(named & ~stands, 1 - 1 / (1 + np.abs(lead)), cast.confidence)
        return Cast.ranked(groups, names, confidence, tracks.seconds)
