"""The compiled core, and the instruction set that it uses."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from facemil.errors import InputError

try:
    import facemil._core as core
except ModuleNotFoundError as error:
    raise ImportError(
        f"facemil's compiled core is not built beside {__file__}: "
        "run `pip install -e .` in the checkout, or leave the checkout to use an installed copy"
    ) from error

_NAMES = ("baseline", "avx2", "avx512")
_VARIABLE = "FACEMIL_INSTRUCTION_SET"


def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this CPU runs, narrowest first."""
    return _NAMES[: core.widest_instruction_set() + 1]


def instruction_set() -> str:
    """The instruction set in use: the widest, unless FACEMIL_INSTRUCTION_SET names another."""
    return _NAMES[core.instruction_set()]


def _use(name: str, argument: str) -> None:
    if not isinstance(name, str) or name not in instruction_sets():
        raise InputError(
            f"{argument} must be one of {', '.join(instruction_sets())} on this CPU, not {name!r}"
        )
    core.use_instruction_set(_NAMES.index(name))


@contextmanager
def using_instruction_set(name: str) -> Iterator[None]:
    """Force an instruction set on the whole process, for tests and benchmarks."""
    before = core.instruction_set()
    _use(name, "the instruction set")
    try:
        yield
    finally:
        core.use_instruction_set(before)


if forced := os.environ.get(_VARIABLE, "").strip().lower():
    _use(forced, _VARIABLE)
