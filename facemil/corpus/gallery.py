"""Faces whose names are known: from photographs, or from the people that a folder remembers.

Photographs are FOLDER/NAME.jpg, or any number in FOLDER/NAME/.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from facemil._arrays import unit
from facemil.cast.result import Cast
from facemil.cast.similarity import track_embeddings
from facemil.corpus.corrections.apply import EditedCast
from facemil.corpus.episodes import leave_out
from facemil.corpus.paths import files_under, printable
from facemil.corpus.store import load_footage
from facemil.errors import InputError, StoreError
from facemil.result import Episode
from facemil.tracks import Tracks

if TYPE_CHECKING:
    from facemil.method import Method

NOT_PHOTOGRAPHS = (".txt", ".md", ".csv", ".json", ".xmp", ".db", ".ini")
MAX_TRACKS = 20  # of one person, the longest first: enough for their usual poses, and quick to compare
MIN_TRACKS = 3  # fewer are often strays that the user took out of somebody, whom they would then claim
MAX_RATIO = 0.6  # a usual strict value. `python -m benchmarks.recall` shows what it finds and mistakes


def read_photographs(folder: Path, method: "Method") -> tuple[dict[str, NDArray], list[str]]:
    """Each name's embeddings, and a note for each photograph that gave none."""
    import cv2

    from facemil.faces.align import describe_photo

    if not folder.is_dir():
        raise InputError(f"the gallery {folder} is not a folder")
    embeddings, notes = defaultdict(list), []
    for path in files_under(folder):
        if path.suffix.lower() in NOT_PHOTOGRAPHS:
            continue
        name = path.stem if path.parent == folder else path.relative_to(folder).parts[0]
        name = " ".join(unicodedata.normalize("NFC", printable(name)).replace("_", " ").split())
        picture = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR) if path.stat().st_size else None
        if picture is None:
            notes.append(f"{path} was not used: save it as JPEG or PNG")
        elif (found := describe_photo(picture[..., ::-1].copy(), method.detector, method.descriptor)) is None:
            notes.append(f"{path} was not used: no face was found in it")
        else:
            embeddings[name].append(found)
    if not embeddings:
        raise InputError(f"the gallery {folder} has no photograph of a face: add NAME.jpg, or NAME/ANY.jpg")
    return {name: np.array(rows, np.float32) for name, rows in embeddings.items()}, notes


def faces_of_people(store: Path, cast: EditedCast, among: NDArray, space: str) -> dict[int, NDArray]:
    """For each person of a folder's `cast` who has enough tracks, the embeddings of the longest.

    `among` is a mask of the remembered tracks to choose from. Footage that is gone, or whose embeddings
    are not in the `space` with this name, is passed over.
    """
    remembered = cast.remembered
    people = np.where(among & (remembered.track >= 0) & ~cast.ignored(), cast.person, -1)
    longest = _longest_tracks(people, remembered.seconds)
    chosen = np.array([each for own in longest.values() if len(own) >= MIN_TRACKS for each in own], int)

    embeddings = defaultdict(list)
    for number in np.unique(remembered.video[chosen]):
        video = remembered.videos[number]
        try:
            whole = load_footage(store, video.footage_file, video.episode)
        except StoreError:
            continue
        footage = leave_out(Episode(video.episode, None, "ok", "", whole, None), video.skips).footage
        if footage and footage.tracks.space.name == space:
            here = chosen[remembered.video[chosen] == number]
            rows = track_embeddings(footage.tracks.take(remembered.track[here]))
            for person, row in zip(people[here].tolist(), rows, strict=True):
                embeddings[person].append(row)
    return {person: np.array(rows, np.float32) for person, rows in embeddings.items()}


def recognise(proposal: Cast, tracks: Tracks, known: Mapping[int, NDArray]) -> dict[int, int]:
    """Which of the `known` people each proposed cluster is, where their faces leave little doubt.

    The videos may be of another show, so being the nearest is not enough. A match must be much nearer than
    any other person is to that cluster, and than any other cluster is to that person: Lowe's ratio test.
    """
    clusters = _longest_tracks(proposal.labels, tracks.seconds)
    if not (clusters and known):
        return {}
    new = unit(np.array([track_embeddings(tracks.take(own)).mean(axis=0) for own in clusters.values()]))
    old = unit(np.array([faces.mean(axis=0) for faces in known.values()]))
    distances = 1 - new @ old.T
    is_rival = np.array([len(own) >= MIN_TRACKS for own in clusters.values()])  # and no mere fragment
    cluster_ids, people = list(clusters), {}
    for column, person in enumerate(known):
        row = int(distances[:, column].argmin())
        other_people = np.delete(distances[row], column)
        other_clusters = np.delete(distances[:, column], row)[np.delete(is_rival, row)]
        runner_up = np.concatenate([other_people, other_clusters]).min(initial=tracks.space.threshold or 1)
        if distances[row, column] < MAX_RATIO * runner_up:
            people[cluster_ids[row]] = person
    return people


def _longest_tracks(people: NDArray, seconds: NDArray) -> dict[int, list[int]]:
    """The indices of each person's longest tracks. -1 is nobody."""
    tracks_of: dict[int, list[int]] = defaultdict(list)
    order = np.argsort(-seconds, kind="stable")
    for track, person in zip(order.tolist(), people[order].tolist(), strict=True):
        if person >= 0 and len(tracks_of[person]) < MAX_TRACKS:
            tracks_of[person].append(track)
    return tracks_of
