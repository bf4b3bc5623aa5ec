"""Person ids and episode ids, remembered from one run to the next."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import offsets_of
from facemil.corpus.store import load_record, save_record
from facemil.errors import StoreError
from facemil.result.anchors import anchor, tracks_at
from facemil.tracks import Tracks


class Memory:
    """Who was where in each video that the folder has seen, including those that this run leaves out."""

    def __init__(self, store: Path) -> None:
        self.path = store / "people.npy"
        self.next_id = 0
        self.fingerprints: dict[str, str] = {}  # of the video that each episode id last stood for
        self.sightings: dict[str, NDArray] = {}  # for each video, rows of time, x, y and person
        if self.path.exists():
            try:
                facts, arrays = load_record(self.path)
            except StoreError:
                raise StoreError(
                    f"{self.path} is damaged: delete it, and people are numbered afresh"
                ) from None
            self.next_id, self.fingerprints = facts["next_id"], facts["fingerprints"]
            parts = np.split(arrays["sightings"], arrays["offsets"][1:])
            self.sightings = dict(zip(facts["videos"], parts, strict=False))

    def number(
        self, labels: NDArray, episodes: Mapping[str, Tracks], fingerprints: Mapping[str, str]
    ) -> NDArray:
        """Lasting ids for the `labels` of the episodes' tracks, which are then remembered."""
        if not episodes:
            return labels
        copies: Counter[str] = Counter()
        videos = {}
        for episode, tracks in episodes.items():
            copies[fingerprints[episode]] += 1
            videos[f"{fingerprints[episode]} {copies[fingerprints[episode]]}"] = tracks
        before = [self._recall(video, tracks) for video, tracks in videos.items()]
        seconds = np.concatenate([tracks.seconds for tracks in videos.values()])
        ids = stable_ids(labels, np.concatenate(before), seconds, self.next_id)
        parts = np.split(ids, offsets_of([len(each) for each in before])[1:-1])
        for (video, tracks), old, new in zip(videos.items(), before, parts, strict=True):
            places = np.reshape([anchor(tracks, track)[1:] for track in range(len(tracks))], (-1, 3))
            self.sightings[video] = np.column_stack([places, np.where(new < 0, old, new)])
        self.next_id = max(self.next_id, int(ids.max(initial=-1)) + 1)
        self.fingerprints |= fingerprints
        return ids

    def save(self) -> None:
        facts = {"next_id": self.next_id, "fingerprints": self.fingerprints, "videos": list(self.sightings)}
        arrays = {
            "sightings": np.concatenate([np.zeros((0, 4)), *self.sightings.values()]),
            "offsets": offsets_of([len(each) for each in self.sightings.values()]),
        }
        save_record(self.path.parent, self.path, facts, arrays)

    def _recall(self, video: str, tracks: Tracks) -> NDArray:
        sightings = self.sightings.get(video, np.zeros((0, 4)))
        people = np.full(len(tracks) + 1, -1)  # the last takes the sightings that match no track
        people[tracks_at(tracks, sightings[:, :3])] = sightings[:, 3]
        return people[:-1]


def stable_ids(labels: NDArray, before: NDArray, seconds: NDArray, next_id: int) -> NDArray:
    """Each track's id. A person inherits the id that most of their screen time had `before` (-1: none).

    When a person splits, the larger part keeps the id. New people are numbered from `next_id`.
    """
    both = (labels >= 0) & (before >= 0)
    pairs, pair = np.unique(np.column_stack([labels, before])[both], axis=0, return_inverse=True)
    ids = np.full(labels.max(initial=-1) + 2, -1)  # the last is for label -1
    taken = set()
    for label, old in pairs[np.argsort(-np.bincount(pair.ravel(), seconds[both]), kind="stable")].tolist():
        if ids[label] < 0 and old not in taken:
            ids[label] = old
            taken.add(old)
    newcomers = np.setdiff1d(labels[labels >= 0], np.flatnonzero(ids >= 0))
    ids[newcomers] = next_id + np.arange(len(newcomers))
    return ids[labels]
