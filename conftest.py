"""Fixtures that tests/ and benchmarks/ share."""

import pytest

from facemil import kernels


@pytest.fixture(params=kernels.instruction_sets())
def instruction_set(request):
    """Runs a test once on each instruction set that this CPU has."""
    with kernels.using_instruction_set(request.param):
        yield request.param
