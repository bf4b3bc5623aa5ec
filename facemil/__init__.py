"""Find who is on screen in a film or a series, and learn their names from the dialogue."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from facemil.boosting.bags import Bags as Bags
    from facemil.boosting.estimator import SSMILBoost as SSMILBoost
    from facemil.cast.listing import list_cast as list_cast
    from facemil.cast.result import Cast as Cast
    from facemil.cast.result import Hints as Hints
    from facemil.corpus import export_result as export_result
    from facemil.corpus import load as load
    from facemil.corpus import run as run
    from facemil.dialogue import Dialogue as Dialogue
    from facemil.dialogue import read_dialogue as read_dialogue
    from facemil.errors import FacemilError as FacemilError
    from facemil.method import Method as Method
    from facemil.method import extract_tracks as extract_tracks
    from facemil.method import make_method as make_method
    from facemil.naming.cues import make_bags as make_bags
    from facemil.naming.names import name_tracks as name_tracks
    from facemil.tracks import Space as Space
    from facemil.tracks import Tracks as Tracks
    from facemil.video.shots import find_shots as find_shots

__version__ = "0.1.0"

# Names load on first use, so that importing the package costs nothing.
_HOMES = {
    "Bags": "boosting.bags",
    "SSMILBoost": "boosting.estimator",
    "list_cast": "cast.listing",
    "Cast": "cast.result",
    "Hints": "cast.result",
    "export_result": "corpus",
    "load": "corpus",
    "run": "corpus",
    "Dialogue": "dialogue",
    "read_dialogue": "dialogue",
    "FacemilError": "errors",
    "Method": "method",
    "extract_tracks": "method",
    "make_method": "method",
    "make_bags": "naming.cues",
    "name_tracks": "naming.names",
    "Space": "tracks",
    "Tracks": "tracks",
    "find_shots": "video.shots",
}
_MODULES = ("corpus", "errors", "kernels", "metrics")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"facemil.{name}")
    if name in _HOMES:
        return getattr(import_module(f"facemil.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'facemil' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_MODULES]
