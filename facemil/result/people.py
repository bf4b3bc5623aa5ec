"""The people that the tables list, and whose each track and each line of dialogue is.

A `Cast` gives a person id and a name for each track. Here a person is a *row* of `People`, and so of
cast.csv. The row after the last, `People.nobody`, stands for an unidentified face or an unknown speaker.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import group_best, owners
from facemil.cast.result import Candidate, Cast
from facemil.dialogue import is_voice_label
from facemil.result.episodes import Episode, line_column, line_offsets, track_offsets
from facemil.result.intervals import merge_intervals
from facemil.tracks import Tracks


@dataclass(frozen=True, eq=False)
class People:
    """By falling screen time: each person of a cast, and each name given to faces that have no person."""

    ids: NDArray  # (people,) int64; -1 for a name alone
    names: NDArray  # (people,) object: the name that the person carries for longest, or ""
    of_track: NDArray  # (tracks,) int64: each track's row, or `nobody`

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def nobody(self) -> int:
        """The row that stands for no person."""
        return len(self.ids)

    def label(self, row: int) -> str:
        """What to call a person: their name, or else "Person 12"."""
        return self.names[row] or f"Person {self.ids[row]}"

    def key(self, row: int) -> str:
        """What identifies a person from one correction to the next, as their row does not."""
        return str(self.ids[row]) if self.ids[row] >= 0 else f"named {self.names[row]}"

    def tracks_of(self, row: int) -> NDArray:
        """The indices of a person's tracks."""
        return np.flatnonzero(self.of_track == row)


class Spoken(NamedTuple):
    """One value for each line of dialogue, episode after episode."""

    episode: NDArray  # an index into the run's episodes
    credited: NDArray  # the row of its speaker: the person whom the dialogue names, or else the one seen
    seen: NDArray  # the row of the person who is seen to speak it, going by lips and turn-taking


def folded(name: str) -> str:
    """Return a `name` in a form that ignores case, spacing and how its letters are encoded."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _number_names(names: NDArray) -> tuple[NDArray, NDArray]:
    """The distinct names in order, with "" first, and each one's place. `np.unique` is slow on objects."""
    distinct = sorted({"", *names.tolist()})
    place = {name: index for index, name in enumerate(distinct)}
    return np.array(distinct, object), np.fromiter(map(place.get, names.tolist()), np.int64, len(names))


def find_people(tracks: Tracks, cast: Cast) -> People:
    """List the people of a `cast`, which has one value for each of the `tracks`."""
    spellings, name_index = _number_names(cast.names)  # 0 is no name

    # A track's key is its person's id. With a name and no person, it is a number above every id.
    first_name_key = cast.labels.max(initial=0) + 1
    track_key = np.where(cast.labels >= 0, cast.labels, first_name_key + name_index)
    is_identified = (cast.labels >= 0) | (name_index > 0)
    keys, key_index = np.unique(track_key[is_identified], return_inverse=True)
    ids = np.where(keys < first_name_key, keys, -1)

    seconds = _face_seconds(tracks, is_identified, key_index)
    ranking = np.argsort(-seconds.round(3), kind="stable")
    row_of_key = np.argsort(ranking)
    of_track = np.full(len(tracks), len(keys))
    of_track[is_identified] = row_of_key[key_index]

    longest_name = _longest_name(of_track, name_index, tracks.seconds, len(keys))
    return People(ids[ranking], spellings[longest_name], of_track)


def _face_seconds(tracks: Tracks, chosen: NDArray, person: NDArray) -> NDArray:
    """Each person's time on screen, given the person of each chosen track. Overlaps count once."""
    episode_count = max(len(tracks.episodes), 1)
    person_in_episode = person * episode_count + tracks.episode[chosen]
    merged = merge_intervals(person_in_episode, tracks.start[chosen], tracks.end[chosen])
    return np.bincount(merged.group // episode_count, merged.seconds)


def _longest_name(row: NDArray, name_index: NDArray, seconds: NDArray, people: int) -> NDArray:
    """(people,): the index of the name that each person's tracks carry for longest, or 0 for none."""
    has_name = name_index > 0
    name_count = name_index.max(initial=0) + 1
    pairs, pair_of_track = np.unique((row * name_count + name_index)[has_name], return_inverse=True)
    pair_row, pair_name = np.divmod(pairs, name_count)
    pair_seconds = np.bincount(pair_of_track, seconds[has_name])

    best = group_best(pair_seconds, pair_row)
    longest = np.zeros(people, np.int64)
    longest[pair_row[best]] = pair_name[best]
    return longest


def group_candidates(cast: Cast, people: People) -> dict[int, list[Candidate]]:
    """Return the cast's candidates by row, the likeliest first, less those that corrections settle."""
    taken = set(people.names)
    by_row: dict[int, dict[str, Candidate]] = {}
    for candidate in sorted(cast.candidates, key=lambda each: -each.probability):
        row = int(people.of_track[candidate.track])
        if row != people.nobody and not people.names[row] and candidate.name not in taken:
            by_row.setdefault(row, {}).setdefault(candidate.name, candidate)  # merged people may share one
    return {row: list(by_name.values()) for row, by_name in by_row.items()}


def find_spoken(episodes: Sequence[Episode], cast: Cast, people: People) -> Spoken:
    """Give each line of the `episodes` to one of the `people` of a `cast`, or to nobody."""
    track_of_line = _speaking_tracks(episodes, cast)
    seen = np.append(people.of_track, people.nobody)[track_of_line]  # track -1 takes the appended value

    spellings, spelling_of_line = _number_names(line_column(episodes, "speaker", object))
    names = ["" if is_voice_label(spelling) else folded(spelling) for spelling in spellings]
    speaker_names, speaker_of_spelling = _number_names(np.array(names, object))
    speaker_numbers = {name: number for number, name in enumerate(speaker_names)}
    speaker_of_line = speaker_of_spelling[spelling_of_line]
    is_named = speaker_of_line > 0
    row_of_speaker = _match_speakers(people, speaker_numbers, speaker_of_line[is_named], seen[is_named])
    credited = np.where(is_named, row_of_speaker[speaker_of_line], seen)
    return Spoken(owners(line_offsets(episodes)), credited, seen)


def _speaking_tracks(episodes: Sequence[Episode], cast: Cast) -> NDArray:
    """(lines,): the track of the run that is seen to speak each line, or -1."""
    parts = [np.zeros(0, np.int64)]
    for episode, first_track in zip(episodes, track_offsets(episodes), strict=False):
        if episode.dialogue:
            track = cast.speakers.get(episode.id)
            if track is None:  # as with the papers' method, or a store of format 1
                track = episode.speaking_tracks
            parts.append(np.where(track < 0, -1, first_track + track))
    return np.concatenate(parts)


def _match_speakers(
    people: People, speaker_numbers: dict[str, int], speaker_of_line: NDArray, seen: NDArray
) -> NDArray:
    """(speakers,): the person with that name and the most screen time, or else one who was renamed."""
    row_of_speaker = np.full(len(speaker_numbers), people.nobody)
    renamed = []
    for row in np.flatnonzero(people.names != "")[::-1]:
        name = folded(people.names[row])
        if name in speaker_numbers:
            row_of_speaker[speaker_numbers[name]] = row
        else:
            renamed.append(row)

    for row in np.intersect1d(renamed, seen).astype(int):
        speaker = np.bincount(speaker_of_line[seen == row]).argmax()
        seen_for_speaker = seen[(speaker_of_line == speaker) & (seen != people.nobody)]
        # The match must be mutual, or a silent extra would take the lines of whoever speaks nearby.
        is_mutual = np.mean(seen_for_speaker == row) > 0.5
        if is_mutual and row_of_speaker[speaker] == people.nobody:
            row_of_speaker[speaker] = row
    return row_of_speaker
