"""Faces whose names are known: from photographs, or from the people that a folder remembers.

Photographs are FOLDER/NAME.jpg, or any number in FOLDER/NAME/.
"""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from facemil.corpus.corrections.apply import EditedCast
from facemil.corpus.episodes import leave_out
from facemil.corpus.paths import files_under, printable
from facemil.corpus.sightings import track_embeddings
from facemil.corpus.store import load_footage
from facemil.errors import InputError, StoreError
from facemil.result import Episode

if TYPE_CHECKING:
    from facemil.method import Method

NOT_PHOTOGRAPHS = (".txt", ".md", ".csv", ".json", ".xmp", ".db", ".ini")
MAX_TRACKS = 20  # of one person, the longest first: enough for their usual poses, and quick to compare
MIN_TRACKS = 3  # fewer are often strays that the user took out of somebody, whom they would then claim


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


def faces_of_people(store: Path, cast: EditedCast, among: NDArray, space: str) -> dict[str, NDArray]:
    """For each name in a folder's `cast`, the embeddings of some of its tracks.

    `among` is a mask of the sightings to choose from. Footage that is gone, or whose embeddings are not in
    the `space` with this name, is passed over.
    """
    sightings, names = cast.sightings, cast.names()
    candidates = np.flatnonzero(among & (names != "") & (sightings.track >= 0))
    tracks_of = defaultdict(list)
    for sighting in candidates[np.argsort(-sightings.seconds[candidates], kind="stable")].tolist():
        tracks_of[names[sighting]].append(sighting)
    chosen = np.array(
        [each for own in tracks_of.values() if len(own) >= MIN_TRACKS for each in own[:MAX_TRACKS]], int
    )

    embeddings = defaultdict(list)
    for number in np.unique(sightings.video[chosen]):
        video = sightings.videos[number]
        try:
            whole = load_footage(store, video.footage_file, video.episode)
        except StoreError:
            continue
        footage = leave_out(Episode(video.episode, None, "ok", "", whole, None), video.skips).footage
        if footage and footage.tracks.space.name == space:
            here = chosen[sightings.video[chosen] == number]
            for name, row in zip(
                names[here], track_embeddings(footage.tracks, sightings.track[here]), strict=True
            ):
                embeddings[name].append(row)
    return {name: np.array(rows, np.float32) for name, rows in embeddings.items()}
