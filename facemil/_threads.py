"""How many threads to use."""

import math
import os
from contextlib import suppress
from functools import cache
from numbers import Integral
from pathlib import Path

from facemil.errors import InputError

# For processes that are facemil's own: the command and its workers.
# Left alone, these libraries each start a thread for every core, beyond the run's budget, and spin.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_MOST_THREADS = 1024


def usable_cores() -> int:
    """How many cores this process may use, by its CPU affinity and by its container's quota."""
    # joblib.cpu_count does much the same, but importing it would add 0.1 s to every command.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _cpu_quota()))


@cache
def _cpu_quota(root: Path = Path("/")) -> float:
    """The smallest quota, in cores, of this process's Linux control groups and those above them."""
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return math.inf
    quota = math.inf
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # version 2
            mount, files = "sys/fs/cgroup", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "sys/fs/cgroup/cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # a container sees only some levels, and "max" is no quota
                text = " ".join((root / mount / level / file).read_text() for file in files)
                allowed, period = map(int, text.split())
                if allowed > 0:
                    quota = min(quota, allowed / period)
    return quota


def thread_count(n_threads: int | None) -> int:
    """`n_threads`, checked. None or -1 means OMP_NUM_THREADS, else every core that this process may use."""
    if n_threads is None or (isinstance(n_threads, Integral) and n_threads == -1):
        setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if setting.isdecimal() and int(setting):
            return min(int(setting), _MOST_THREADS)
        return usable_cores()
    if not isinstance(n_threads, Integral) or n_threads < 1:
        raise InputError(f"n_threads must be a positive integer, or None for every core, not {n_threads!r}")
    return min(int(n_threads), _MOST_THREADS)
