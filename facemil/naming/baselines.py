"""The speaking cue's own labels, and the baselines of Köstinger et al. 2011, section 3.3."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from facemil import kernels
from facemil.naming.appearance import Scores, labelled_cues, naming_features
from facemil.naming.speaking import Dialogues, spoken_episodes
from facemil.tracks import Tracks


def cue_names(tracks: Tracks, dialogue: Dialogues) -> NDArray:
    """For each track, the name whose bag is positive for it, or "": what Table 1 measures."""
    names = np.full(len(tracks), "", object)
    for cues in labelled_cues(tracks, dialogue):
        track, name = np.nonzero(cues.speaking)
        names[cues.index[track]] = np.array(cues.names, object)[name]
    return names


def nearest_track(tracks: Tracks, dialogue: Dialogues, n_threads: int | None = None) -> Scores:
    """Eq. 18, negated: the min-min distance to the nearest track that the cue gives each name."""
    scores, cued = _blank(tracks, dialogue), cue_names(tracks, dialogue)
    if (cued != "").any():
        tracks = replace(tracks, features=naming_features(tracks))
        known = tracks.take(cued != "")
        distances = kernels.min_min_distances(
            tracks.features, tracks.offsets, known.features, known.offsets, n_threads=n_threads
        )
        for name, column in zip(scores.names, scores.values.T, strict=True):
            column[:] = -distances[:, cued[cued != ""] == name].min(axis=1, initial=np.inf)
    return scores


def most_frequent(tracks: Tracks, dialogue: Dialogues, n_threads: int | None = None) -> Scores:
    """Each name's share of the episode's lines."""
    scores = _blank(tracks, dialogue)
    for episode in spoken_episodes(tracks, dialogue).named():
        shares = [np.mean(episode.dialogue.speaker == name) for name in scores.names]
        scores.values[episode.index] = [share or -np.inf for share in shares]
    return scores


def subtitles_only(tracks: Tracks, dialogue: Dialogues, n_threads: int | None = None) -> Scores:
    """The seconds for which each name speaks during a track. The most frequent name settles ties."""
    scores = most_frequent(tracks, dialogue)
    scores.values[:] *= 1e-3
    for episode in spoken_episodes(tracks, dialogue).named():
        lines = episode.dialogue
        seen, _ = episode.named_sightings()
        name = np.searchsorted(np.array(scores.names, object), lines.speaker[seen.line])
        seconds = seen.share * (lines.end - lines.start)[seen.line]
        np.add.at(scores.values, (episode.index[seen.track], name), seconds)
    return scores


def _blank(tracks: Tracks, dialogue: Dialogues) -> Scores:
    episodes = spoken_episodes(tracks, dialogue)
    names = sorted({name for episode in episodes for name in episode.dialogue.names})
    return Scores(names, np.full((len(tracks), len(names)), -np.inf))
