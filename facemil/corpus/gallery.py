"""Reference photographs: FOLDER/NAME.jpg, or any number in FOLDER/NAME/."""

import unicodedata
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from facemil.corpus.paths import files_under, printable
from facemil.errors import InputError

if TYPE_CHECKING:
    from facemil.method import Method

NOT_PHOTOGRAPHS = (".txt", ".md", ".csv", ".json", ".xmp", ".db", ".ini")


def read_gallery(folder: Path, method: "Method") -> tuple[dict[str, NDArray], list[str]]:
    """Each name's descriptors, and a note for each photograph that gave none."""
    import cv2

    from facemil.faces.align import describe_photo

    if not folder.is_dir():
        raise InputError(f"the gallery {folder} is not a folder")
    descriptors, notes = defaultdict(list), []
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
            descriptors[name].append(found)
    if not descriptors:
        raise InputError(f"the gallery {folder} has no photograph of a face: add NAME.jpg, or NAME/ANY.jpg")
    return {name: np.array(rows, np.float32) for name, rows in descriptors.items()}, notes
