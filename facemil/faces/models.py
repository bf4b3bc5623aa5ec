"""Choosing a detector and a descriptor that go together."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from facemil.errors import InputError, ModelError
from facemil.faces import sface, yunet
from facemil.faces.mtcnn import MTCNN
from facemil.faces.protocols import Descriptor, Detector
from facemil.faces.resnet import ResNet29
from facemil.faces.runtime import checked_providers

log = logging.getLogger(__name__)

FALLBACK_NOTE = (
    "These results come from the builtin face models, which are less accurate, because the better pair "
    "could not be downloaded: {}. To change that, run again with --models hub, or with --models FOLDER on "
    "a machine with no network. The videos are then read again."
)


@dataclass(frozen=True)
class Models:
    """A detector and a descriptor. `name` is "yunet-sface" or "builtin".

    It holds no weights, so it pickles small. Each process loads them once, when it first needs them.
    """

    name: str
    detector: Detector
    descriptor: Descriptor
    fallback_note: str = ""  # for the user, if "auto" had to take the builtin models


def choose_models(choice: str | os.PathLike[str] = "auto", providers: Sequence[str] | None = None) -> Models:
    """Choose a detector and a descriptor, and download their files if need be.

    Parameters
    ----------
    choice
        "hub" is YuNet and SFace from the model hub, and a folder is the same two files in that folder.
        "builtin" is MTCNN and ResNet-29, which are installed with facemil.
        "auto" is what FACEMIL_MODELS says, else "hub" if it is cached or answers, else "builtin".
    providers
        onnxruntime's execution providers. None is the CPU.

    Raises ModelError if the files are missing, damaged or out of reach.
    """
    if not isinstance(choice, str | os.PathLike):
        raise InputError(f"models must be auto, hub, builtin or a folder, not {type(choice).__name__}")
    providers = checked_providers(providers)
    if choice == "auto":
        choice = os.environ.get("FACEMIL_MODELS") or "auto"
    if choice == "builtin":
        return Models("builtin", MTCNN(providers), ResNet29(providers))
    if choice not in ("auto", "hub"):
        folder = Path(choice).expanduser().absolute()
        if not folder.is_dir():
            raise ModelError(f"models must be auto, hub, builtin or a folder, and {choice} is not a folder")
        return _yunet_and_sface(folder, providers)
    try:
        return _yunet_and_sface(None, providers)
    except ModelError as error:
        if choice == "hub":
            raise ModelError(f"{error}; without the hub, choose the builtin models or a folder") from error
        log.warning("Using the builtin face models: %s", error)
        return replace(choose_models("builtin", providers), fallback_note=FALLBACK_NOTE.format(error))


def _yunet_and_sface(folder: Path | None, providers: tuple[str, ...]) -> Models:
    for file in (yunet.FILE, sface.FILE):
        file.find(folder)  # fail now, and not later in a worker
    return Models("yunet-sface", yunet.YuNet(folder, providers), sface.SFace(folder, providers))
