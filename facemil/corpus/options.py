"""The options that a folder remembers from one run to the next.

Each is given as a value, left as None to keep what the folder has, or cleared with False. A remembered
file is read again by each run. If it is gone, what it held when it was last read is used.
"""

import logging
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from numpy.typing import NDArray

from facemil.corpus.corrections.file import FILE, CorrectionsFile
from facemil.corpus.folder import STORE
from facemil.corpus.gallery import faces_of_people, read_photographs
from facemil.corpus.paths import PathLike, absolute
from facemil.corpus.state import State, read_state
from facemil.dialogue import read_aliases, read_characters
from facemil.errors import InputError
from facemil.faces.models import Models, choose_models
from facemil.faces.protocols import Descriptor, Detector
from facemil.method import Method, make_method

log = logging.getLogger(__name__)

PathOption = PathLike | Literal[False] | None
READERS: dict[str, Callable[[Path], Mapping[str, str]]] = {
    "aliases": read_aliases,
    "characters": read_characters,
}


@dataclass(frozen=True)
class Options:
    """The options in force for one run."""

    stored: dict[str, Any]  # as the folder's index keeps them. One that is not set is missing

    @classmethod
    def resolve(cls, index: Mapping[str, Any], state: State, **given: object) -> "Options":
        """Combine the `given` options with those in the folder's `index`, and read their files."""
        of_format_1 = {"corrections": str(state.run.corrections)} if state.run.corrections else {}
        stored = dict(index.get("options", of_format_1))
        for name, value in given.items():
            if value is False:
                stored.pop(name, None)
                stored.pop(f"{name}_read", None)
            elif value is not None:
                stored[name] = _checked(name, value)
            elif name in stored:
                log.info(
                    "using the folder's --%s%s", name, "" if stored[name] is True else f" {stored[name]}"
                )
        for name, read in READERS.items():
            if name not in stored:
                continue
            if given[name] is not None or Path(stored[name]).is_file():
                stored[f"{name}_read"] = dict(read(Path(stored[name])))
            else:
                log.info("%s is gone, so what it held is used", stored[name])
        if given["corrections"]:
            CorrectionsFile.read(Path(stored["corrections"]))
        options = cls(stored)
        CorrectionsFile(state.out / FILE).reread().with_extra(options.path("corrections"))  # a bad row raises
        return options

    @property
    def language(self) -> str | None:
        return self.stored.get("language")

    @property
    def transcribe(self) -> bool:
        return "transcribe" in self.stored

    @property
    def aliases(self) -> Mapping[str, str]:
        return self.stored.get("aliases_read", {})

    @property
    def characters(self) -> Mapping[str, str] | None:
        return self.stored.get("characters_read")

    def path(self, name: Literal["gallery", "corrections"]) -> Path | None:
        return Path(self.stored[name]) if name in self.stored else None


def _checked(name: str, value: Any) -> str | bool:
    if name == "transcribe":
        if value is not True:
            raise InputError(f"transcribe must be True, False or None, not {value!r}")
        return value
    if name == "language":
        if not isinstance(value, str):
            raise InputError(f"language must be a code such as 'en', not {value!r}")
        return value
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, or False to clear it, not {type(value).__name__}")
    return str(absolute(value))


def folders_method(
    method: str | Method,
    models: PathLike | Models,
    detector: Detector | None,
    descriptor: Descriptor | None,
    index: Mapping[str, Any],
    store: Path,
) -> tuple[Method, dict[str, str]]:
    """The parts that these options of `run` stand for, and what the folder's index should keep of them."""
    if not isinstance(method, str):
        return method, {}
    record: dict[str, str] = {}
    if method == "default" and not (detector and descriptor):
        models, record = _folders_models(models, index, store)
    return make_method(method, models, detector=detector, descriptor=descriptor), record


def _folders_models(
    choice: PathLike | Models, index: Mapping[str, Any], store: Path
) -> tuple[Models, dict[str, str]]:
    """With "auto", those that the folder has: a change of network must not decode everything again."""
    if isinstance(choice, Models):
        return choice, {}
    note = ""
    if choice == "auto":
        # A first run that was stopped has not made its models the folder's, but its work should be used.
        has_footage = any(store.glob("footage/*"))
        known = index if "models" in index or not has_footage else index.get("first_run", {})
        choice = known.get("models") or os.environ.get("FACEMIL_MODELS") or "auto"
        note = known.get("models_note", "")
    models = choose_models(choice)
    if models.name == "builtin":
        place = "builtin"
    else:
        place = "hub" if choice in ("auto", "hub") else str(absolute(choice))
    return models, {"models": place, "models_note": models.fallback_note or note}


def folders_gallery(
    folder: Path | None, given: PathOption, state: State, method: Method, notes: list[str]
) -> Mapping[str, NDArray]:
    """The embeddings of each name in the gallery. What the user should know is added to `notes`."""
    if given is False:
        return {}
    if folder is None or (given is None and not folder.is_dir()):
        faces = state.run.gallery  # from a folder that is gone, or from a format-1 store, which kept no path
        if faces and isinstance(method, Method) and state.run.space != method.space.name:
            notes.append(
                "the folder's gallery was read with other models, and is not used: give --gallery again"
            )
            return {}
        return faces
    if not (folder / STORE).is_dir():
        faces, problems = read_photographs(folder, method)
        notes += problems
        return faces
    if folder.resolve() == state.out.resolve():
        raise InputError(f"{folder} remembers its own people: give another run's folder as the gallery")
    other = read_state(folder)
    space = method.space.name if isinstance(method, Method) else other.run.space
    if other.run.space != space:
        raise InputError(
            f"the gallery {folder} was made with other models ({other.run.space}): give the same --models"
        )
    names = other.cast.names()
    name_of = dict(zip(other.cast.person[names != ""].tolist(), names[names != ""].tolist(), strict=True))
    people = faces_of_people(folder / STORE, other.cast, names != "", space)
    faces = {name_of[person]: embeddings for person, embeddings in people.items()}
    if not faces:
        raise InputError(f"the gallery {folder} has no named person: name its people first")
    return faces
