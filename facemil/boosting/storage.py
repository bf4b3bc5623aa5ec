"""A fitted model as a NumPy .npz file of plain arrays and a JSON header. Reading one runs no code."""

import io
import json
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from facemil.boosting.committee import SUMMARY, Committee
from facemil.boosting.exemplars import Exemplars
from facemil.boosting.stumps import Stumps
from facemil.errors import ModelError
from facemil.kernels.boosting import POSTERIORS

_FORMAT, _VERSION = "facemil.SSMILBoost", 1

_DAMAGE = BadZipFile, EOFError, LookupError, MemoryError, NotImplementedError, TypeError, ValueError

Saved = tuple[dict[str, Any], Committee, NDArray, NDArray]  # parameters, model, classes, validation losses


def write_model(path: str | PathLike[str], saved: Saved) -> None:
    parameters, committee, classes, validation = saved
    header = {
        "format": _FORMAT,
        "version": _VERSION,
        "parameters": parameters,
        "members": list(committee.members),
    }
    arrays = {
        "header": np.array(json.dumps(header, default=_plain)),
        "classes": classes,
        "validation": validation,
        "centre": committee.exemplars.centre,
        "scale": committee.exemplars.scale,
        "points": committee.exemplars.points,
    }
    for role, stumps in committee.members.items():
        arrays[f"{role}.start"] = stumps.start
        arrays[f"{role}.features"] = stumps.features
        arrays[f"{role}.thresholds"] = stumps.thresholds
        arrays[f"{role}.values"] = stumps.values
        arrays[f"{role}.losses"] = stumps.losses
    content = io.BytesIO()  # so that a failure leaves an older file whole
    np.savez(content, allow_pickle=False, **arrays)
    Path(path).write_bytes(content.getvalue())


def read_model(path: str | PathLike[str]) -> Saved:
    content = io.BytesIO(Path(path).read_bytes())
    try:
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].item())
            if header["format"] != _FORMAT:
                raise ValueError
            if header["version"] != _VERSION:
                raise ModelError(
                    f"{path} has format version {header['version']}, not {_VERSION}: upgrade facemil"
                )
            committee = _committee(arrays, header["members"])
            classes, columns = arrays["classes"], len(committee.first.start)
            if classes.shape != (max(columns, 2),):
                raise ValueError
            return dict(header["parameters"]), committee, classes, arrays["validation"]
    except _DAMAGE as error:
        raise ModelError(f"{path} is damaged, or was not written by SSMILBoost.save") from error


def _plain(value: object) -> Any:
    """A parameter that JSON lacks: a NumPy number, or a generator as random_state, which is not kept."""
    return value.item() if isinstance(value, np.generic) else None


def _committee(arrays: Any, roles: list[str]) -> Committee:
    """Raises ValueError unless the arrays fit together."""
    count, width = arrays["points"].shape
    rounds, classes = arrays[f"{roles[0]}.features"].shape
    if not (width and rounds and classes and roles[0] in POSTERIORS and set(roles) <= {*POSTERIORS, SUMMARY}):
        raise ValueError

    def read(name: str, dtype: type, *shape: int) -> NDArray:
        array = arrays[name].astype(dtype, casting="equiv")
        if array.shape != shape or np.isnan(array).any():
            raise ValueError
        return array

    members = {}
    for role in roles:
        members[role] = stumps = Stumps(
            count + width * (2 if role == SUMMARY else 1),
            read(f"{role}.start", np.float32, classes),
            read(f"{role}.features", np.int64, rounds, classes),
            read(f"{role}.thresholds", np.float32, rounds, classes),
            read(f"{role}.values", np.float32, rounds, classes, 2),
            read(f"{role}.losses", np.float64, rounds + 1, classes),
        )
        if not 0 <= stumps.features.min() <= stumps.features.max() < stumps.width:
            raise ValueError
    centre, scale = read("centre", np.float64, width), read("scale", np.float64, width)
    return Committee(Exemplars(centre, scale, read("points", np.float32, count, width)), members)
