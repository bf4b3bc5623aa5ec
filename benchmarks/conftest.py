"""Sizes, the `race` fixture and the table of ratios.

A benchmark is a test with a parameter `size` and one for the contender. It calls `race`, and asserts on
what comes back. Contenders with the same description of the work are compared with the one named "facemil".
"""

from collections import defaultdict

import pytest

from facemil import kernels

SIZES = ("small", "paper", "large")
TIMES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    parser.addoption("--sizes", default="paper", help=f"which of {','.join(SIZES)} to time")


def pytest_collection_modifyitems(config, items):
    wanted = config.getoption("--sizes", "paper").split(",")
    if not set(wanted) <= set(SIZES):
        raise pytest.UsageError(f"--sizes takes any of {','.join(SIZES)}")

    def size(item):
        return item.callspec.params.get("size") if hasattr(item, "callspec") else None

    items[:] = [item for item in items if size(item) in (None, *wanted)]


@pytest.fixture
def race(benchmark, pytestconfig):
    """race(work, contender, function, rounds=None) times `function()` and returns its result.

    Without `rounds` it is repeated for about a second, and at least five times. The least time counts.
    """

    def run(work, contender, function, rounds=None):
        benchmark.group = work
        result = benchmark.pedantic(function, rounds=rounds) if rounds else benchmark(function)
        if benchmark.stats:
            pytestconfig.stash.setdefault(TIMES, defaultdict(dict))[work][contender] = benchmark.stats["min"]
        return result

    return run


def duration(seconds):
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def pytest_terminal_summary(terminalreporter, config):
    write = terminalreporter.write_line
    if TIMES not in config.stash:
        return
    write(f"\nOne thread unless said otherwise; facemil on {kernels.instruction_set()}.\n")
    write("| Work | facemil | Against | Its time | Ratio |\n|---|---|---|---|---|")
    for work, times in config.stash[TIMES].items():
        ours = times.get("facemil")
        for contender, seconds in times.items():
            if ours and contender != "facemil":
                # More threads of our own are shown as the gain over one.
                ratio = ours / seconds if contender.startswith("facemil") else seconds / ours
                write(f"| {work} | {duration(ours)} | {contender} | {duration(seconds)} | {ratio:.2f}x |")
