"""How many threads to use."""

import os
from numbers import Integral

from facemil.errors import InputError

# For processes that are facemil's own: the command and its workers.
# Left alone, these libraries each start a thread for every core, beyond the run's budget, and spin.
ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)
_MOST_THREADS = 1024


def usable_cores() -> int:
    """How many cores this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def thread_count(n_threads: int | None) -> int:
    """`n_threads`, checked. None or -1 means OMP_NUM_THREADS, else every core that this process may use."""
    if n_threads is None or n_threads == -1:
        setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if setting.isdecimal() and int(setting):
            return min(int(setting), _MOST_THREADS)
        return usable_cores()
    if not isinstance(n_threads, Integral) or n_threads < 1:
        raise InputError(f"n_threads must be a positive integer, or None for every core, not {n_threads!r}")
    return min(int(n_threads), _MOST_THREADS)
