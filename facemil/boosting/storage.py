"""The file that `SSMILBoost.save` writes: a NumPy .npz file of plain arrays. Reading one runs no code.

It holds these arrays. Users keep such files, so their names and meanings never change.

header                    JSON with "format", "version", "parameters" and the roles of the "members"
classes                   the labels
validation                the validation loss after each round
origin                    what is subtracted from each feature; version 1 lacks it, and subtracts nothing
centre, scale, points     the Exemplars
ROLE.start, ROLE.features, ROLE.thresholds, ROLE.values, ROLE.losses      the Stumps of each member
"""

import io
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from facemil._files import atomic_write
from facemil.boosting.ensemble import SUMMARY, Committee, Exemplars
from facemil.boosting.stumps import Stumps
from facemil.errors import InputError, ModelError
from facemil.kernels.boosting import POSTERIORS

_FORMAT = "facemil.SSMILBoost"
_VERSION = 2

# What zipfile, NumPy and json raise on a damaged file.
_DAMAGE = BadZipFile, EOFError, LookupError, MemoryError, NotImplementedError, TypeError, ValueError


@dataclass(frozen=True, eq=False)
class SavedModel:
    """All that a fitted SSMILBoost knows."""

    parameters: dict[str, Any]  # of its constructor
    committee: Committee
    classes: NDArray
    validation_losses: NDArray


def write_model(path: str | PathLike[str], model: SavedModel) -> None:
    """Write `model` to `path`, which gets no extension added."""
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "parameters": model.parameters,
        "members": list(model.committee.members),
    }
    exemplars = model.committee.exemplars
    arrays = {
        "header": np.array(json.dumps(header, default=_json_value)),
        "classes": model.classes,
        "validation": model.validation_losses,
        "origin": model.committee.origin,
        "centre": exemplars.centre,
        "scale": exemplars.scale,
        "points": exemplars.points,
    }
    for role, stumps in model.committee.members.items():
        arrays[f"{role}.start"] = stumps.start
        arrays[f"{role}.features"] = stumps.features
        arrays[f"{role}.thresholds"] = stumps.thresholds
        arrays[f"{role}.values"] = stumps.values
        arrays[f"{role}.losses"] = stumps.losses
    write_arrays(path, arrays)


def write_arrays(path: str | PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Write a .npz file with no pickle, atomically: after a failure or a crash, an older file is whole.

    As with a plain write, a link is followed and an older file's permissions are kept.
    """
    target = checked_path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"a model must be saved as a file, and {path} is not one")
    for name, array in arrays.items():
        if np.asarray(array).dtype.hasobject:  # NumPy would pickle it
            raise InputError(f"the model cannot be saved: its {name} must be all strings or all numbers")
    with atomic_write(target) as file:
        if target.exists():
            os.fchmod(file.fileno(), target.stat().st_mode)
        np.savez(file, **arrays)


def checked_path(path: object) -> Path:
    """`path` as a Path. Raises InputError if it has another type."""
    if not isinstance(path, str | PathLike):
        raise InputError(f"path must be a string or a Path, not {type(path).__name__}")
    return Path(path)


def read_model(path: str | PathLike[str]) -> SavedModel:
    """What `write_model` wrote to `path`. Any other file raises ModelError."""
    content = io.BytesIO(checked_path(path).read_bytes())
    try:
        with NpzFile(content, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            if header["format"] != _FORMAT:
                raise ValueError("another format")
            if header["version"] not in range(1, _VERSION + 1):
                raise ModelError(
                    f"{path} has format version {header['version']}, not {_VERSION}: upgrade facemil"
                )
            committee = _read_committee(arrays, header["members"], header["version"])
            classes = arrays["classes"]
            n_columns = len(committee.first.start)
            if classes.shape != (max(n_columns, 2),):
                raise ValueError("the classes do not fit the stumps")
            return SavedModel(dict(header["parameters"]), committee, classes, arrays["validation"])
    except _DAMAGE as error:
        raise ModelError(f"{path} is damaged, or was not written by SSMILBoost.save") from error


def _json_value(value: object) -> Any:
    """A parameter of a type that JSON lacks. A NumPy number is kept; a generator as random_state is not."""
    return value.item() if isinstance(value, np.generic) else None


def _read_committee(arrays: NpzFile, roles: list[str], version: int) -> Committee:
    """Raises ValueError unless the arrays fit together."""
    if roles[0] not in POSTERIORS or not set(roles) <= {*POSTERIORS, SUMMARY}:
        raise ValueError("an unknown member")
    n_exemplars, n_features = arrays["points"].shape
    n_rounds, n_classes = arrays[f"{roles[0]}.features"].shape
    if not (n_features and n_rounds and n_classes):
        raise ValueError("an empty model")

    def read(name: str, dtype: type, *shape: int) -> NDArray:
        array: NDArray = arrays[name].astype(dtype, casting="equiv")
        if array.shape != shape or np.isnan(array).any():
            raise ValueError(f"{name} has the wrong shape, or holds NaN")
        return array

    members = {}
    for role in roles:
        stumps = Stumps(
            width=n_exemplars + (2 * n_features if role == SUMMARY else n_features),
            start=read(f"{role}.start", np.float32, n_classes),
            features=read(f"{role}.features", np.int64, n_rounds, n_classes),
            thresholds=read(f"{role}.thresholds", np.float32, n_rounds, n_classes),
            values=read(f"{role}.values", np.float32, n_rounds, n_classes, 2),
            losses=read(f"{role}.losses", np.float64, n_rounds + 1, n_classes),
        )
        if stumps.features.min() < 0 or stumps.features.max() >= stumps.width:
            raise ValueError("a stump reads a feature that does not exist")
        members[role] = stumps
    exemplars = Exemplars(
        centre=read("centre", np.float64, n_features),
        scale=read("scale", np.float64, n_features),
        points=read("points", np.float32, n_exemplars, n_features),
    )
    origin = read("origin", np.float64, n_features) if version > 1 else np.zeros(n_features)
    return Committee(origin, exemplars, members)
