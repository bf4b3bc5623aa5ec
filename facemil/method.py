"""A method is the set of parts that the one pipeline runs with."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from facemil.cast.listing import Grouping, agglomerate, list_cast
from facemil.cast.result import Cast, Hints
from facemil.dialogue import Dialogue
from facemil.errors import InputError
from facemil.faces.models import Models, choose_models
from facemil.faces.protocols import Descriptor, Detector
from facemil.naming.namer import Namer, name_people, name_tracks
from facemil.tracks import Footage, Space, Tracks

if TYPE_CHECKING:
    from facemil.video.decode import VideoSource
    from facemil.video.extract import Progress
    from facemil.video.tracklet import Tracker

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    """The parts that a run uses. Swap one with `dataclasses.replace`.

    The detector, the descriptor and the tracker turn a video into tracks. The grouping sorts the tracks
    into people, and the namer names them. A method pickles small, so that it can be sent to workers.
    """

    name: str
    detector: Detector
    descriptor: Descriptor
    tracker: "Tracker"
    grouping: Grouping = agglomerate
    namer: Namer = name_people

    @property
    def space(self) -> Space:
        return self.descriptor.space

    @property
    def key(self) -> str:
        """All that a video's footage depends on, besides the video."""
        return f"{self.detector.name} {self.space.name} {self.tracker.name}"

    def analyse(
        self, source: "VideoSource", *, episode: str, threads: int = 1, progress: "Progress | None" = None
    ) -> Footage:
        """Decode a video once. `progress` gets the seconds done and declared, and may raise to cancel."""
        from facemil.video.extract import analyse

        parts = self.detector, self.descriptor, self.tracker
        return analyse(source, *parts, episode=episode, threads=threads, progress=progress)

    def identify(
        self,
        tracks: Tracks,
        dialogues: Mapping[str, Dialogue],
        *,
        threshold: float | None = None,
        hints: Hints | None = None,
        characters: Mapping[str, str] | None = None,
        aliases: Mapping[str, str] | None = None,
        n_threads: int | None = None,
    ) -> Cast:
        """Who each track shows, and what they are called. `dialogues` are by episode, and may be few."""
        hints = replace(hints or Hints(), characters=characters, aliases=aliases or {})
        cast = list_cast(
            tracks, threshold=threshold, hints=hints, grouping=self.grouping, n_threads=n_threads
        )
        return name_tracks(tracks, dialogues, cast=cast, hints=hints, namer=self.namer, n_threads=n_threads)


def make_method(
    name: str = "default",
    models: str | os.PathLike[str] | Models = "auto",
    *,
    detector: Detector | None = None,
    descriptor: Descriptor | None = None,
) -> Method:
    """The parts of a named method.

    name: "default", or "papers" for the two published systems.
    models: "auto", "hub", "builtin", a folder of model files, or what `choose_models` returns.
    detector, descriptor: your own, in place of those of `models`.
    """
    from facemil.video.tracker import PatchTracker

    check_parts(name, detector, descriptor)
    if name == "papers":
        return _papers(detector, descriptor)
    if name != "default":
        raise InputError(f"method must be default or papers, not {name!r}")
    if detector is None or descriptor is None:
        chosen = models if isinstance(models, Models) else choose_models(models)
        detector, descriptor = detector or chosen.detector, descriptor or chosen.descriptor
    return Method(name, detector, descriptor, PatchTracker())


def check_parts(method: str | Method, detector: Detector | None, descriptor: Descriptor | None) -> None:
    """Raise InputError unless these are a method and, if given, a detector and a descriptor."""
    if not isinstance(method, str) and not hasattr(method, "identify"):
        raise InputError(f"method must be default, papers or a Method, not {type(method).__name__}")
    for name, part, function in ("detector", detector, "detect"), ("descriptor", descriptor, "describe"):
        if part is not None and not hasattr(part, function):
            raise InputError(f"a {name} needs a method {function}: see facemil.faces.protocols")
    if (detector or descriptor) and not isinstance(method, str):
        raise InputError("a Method has its own detector and descriptor: give them to make_method")


def _papers(detector: Detector | None, descriptor: Descriptor | None) -> Method:
    """Arandjelović and Cipolla 2006 for who is there, and Köstinger et al. 2011 for their names."""
    from facemil.cast.anisotropic import ManifoldGrouping
    from facemil.faces.pixels import Pixels
    from facemil.faces.viola_jones import ViolaJones
    from facemil.naming.by_track import TrackNamer
    from facemil.video.kalman import KalmanTracker

    parts = detector or ViolaJones(), descriptor or Pixels(), KalmanTracker()
    return Method("papers", *parts, ManifoldGrouping(), TrackNamer())


def extract_tracks(
    video: "VideoSource",
    *,
    models: str | os.PathLike[str] | Models = "auto",
    method: str | Method = "default",
    detector: Detector | None = None,
    descriptor: Descriptor | None = None,
    episode: str | None = None,
    threads: int = 1,
    progress: "Progress | None" = None,
) -> Tracks:
    """Decode one video, and return its face tracks.

    video: a path, a binary file, or an iterable of (seconds, (height, width, 3) uint8 RGB array).
    models, method, detector, descriptor: as in `make_method`. `method` may also be a `Method`.
    episode: the id to give the tracks. By default it is the file's stem.
    threads: how many to decode and describe on.
    progress: is given the seconds done and the seconds declared. It may raise to stop the work.
    """
    check_parts(method, detector, descriptor)
    if isinstance(method, str):
        method = make_method(method, models, detector=detector, descriptor=descriptor)
    episode = episode or (Path(video).stem if isinstance(video, str | os.PathLike) else "episode")
    footage = method.analyse(video, episode=episode, threads=threads, progress=progress)
    if footage.damage:
        log.warning("%s is only partly read: %s", episode, footage.damage)
    return footage.tracks
