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

from facemil.corpus.corrections.file import CorrectionsFile
from facemil.corpus.paths import PathLike, absolute
from facemil.dialogue import read_aliases, read_characters
from facemil.errors import InputError
from facemil.faces.models import Models, choose_models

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
    def resolve(cls, remembered: Mapping[str, Any], **given: object) -> "Options":
        """Combine the `given` options with the `remembered` ones, and read their files."""
        stored = dict(remembered)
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
        return cls(stored)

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


def folders_models(
    choice: PathLike | Models, index: Mapping[str, Any], store: Path
) -> tuple[Models, dict[str, str]]:
    """The models for `choice`, and what the folder's index should keep of them.

    With "auto" they are those that the folder has: a change of network must not decode everything again.
    """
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
