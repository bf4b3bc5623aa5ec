"""What every kernel promises: any array, any thread, Ctrl-C, fork, and the right code for the CPU."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from facemil import kernels
from facemil._threads import thread_count, usable_cores
from facemil.errors import InputError


def example(name):
    """A kernel as a function of its main array, and such an array."""
    rng = np.random.default_rng(0)
    square, offsets = rng.random((200, 200)), np.arange(0, 201, 10)
    arguments, array = {
        "bag_gradients": ((offsets, np.arange(20) % 2), square[:, :3]),
        "best_stumps": ((rng.normal(size=200),), square),
        "canonical_similarities": ((), np.linalg.qr(square.reshape(40, 250, 4)).Q.transpose(0, 2, 1)),
        "edge_change_ratio": ((square > 0.99,), (square < 0.01) * 1.0),
        "floyd_warshall": ((), square),
        "min_min_distances": ((offsets,), square),
    }[name]
    return lambda array, **options: getattr(kernels, name)(array, *arguments, **options), array.copy()


NAMES = sorted(name for name in kernels.__all__ if "instruction_set" not in name)


def mapped(array, folder):
    np.save(folder / "array.npy", array)
    return np.load(folder / "array.npy", mmap_mode="r")


LAYOUTS = {
    "Fortran": lambda array, _: np.asfortranarray(array),
    "every other row": lambda array, _: np.repeat(array, 2, axis=0)[::2],
    "every other column": lambda array, _: np.repeat(array, 2, axis=-1)[..., ::2],
    "backwards": lambda array, _: array[::-1].copy()[::-1],
    "byte-swapped": lambda array, _: array.astype(array.dtype.newbyteorder()),
    "unaligned": lambda array, _: np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(
        array.shape
    ),
    "read-only map": mapped,
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", NAMES)
def test_the_layout_of_an_array_changes_nothing(name, dtype, tmp_path):
    kernel, array = example(name)
    array = array.astype(dtype)
    for layout, arrange in LAYOUTS.items():
        np.testing.assert_equal(kernel(arrange(array, tmp_path)), kernel(array), layout)


def test_rows_with_gaps_between_them_are_not_copied():
    features = np.ones((4000, 600), np.float32)[::2, :500]
    tracemalloc.start()
    kernels.min_min_distances(features, np.arange(0, 2001, 250))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 10


@pytest.mark.parametrize("name", NAMES)
def test_calls_from_several_threads_at_once(name):
    kernel, array = example(name)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda threads: kernel(array, n_threads=threads), [2, 3, 10**30, None]))
    np.testing.assert_equal(results, [kernel(array, n_threads=1)] * 4)


def run_every_kernel():
    return [kernel(array, n_threads=2) for kernel, array in map(example, NAMES)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.new_process
def test_a_forked_child_can_use_threads_again():
    expected = run_every_kernel()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_equal(run_every_kernel(), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


# Each takes seconds, and rows repeated by a stride of zero take no memory.
SLOW_CALLS = {
    "min_min_distances": (
        np.broadcast_to(np.ones(64, np.float32), (400_000, 64)),
        np.arange(0, 400_001, 400),
    ),
    "floyd_warshall": (np.broadcast_to(np.arange(5_000, dtype=np.float32), (5_000, 5_000)),),
    "canonical_similarities": (np.broadcast_to(np.eye(16, 64), (4_000, 16, 64)),),
}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", SLOW_CALLS)
def test_ctrl_c_stops_a_kernel(name, threads):
    """The signal comes from another thread, so this also shows that the GIL is released."""
    entered, left = threading.Event(), []

    def watch(_frame, event, function):
        if event.startswith("c_") and getattr(function, "__name__", "") == name:
            entered.set() if event == "c_call" else left.append(event)

    sender = threading.Thread(target=lambda: entered.wait(60) and os.kill(os.getpid(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(60)  # the sender then runs only once the kernel lets it
    sender.start()
    sys.setprofile(watch)
    try:
        with kernels.using_instruction_set("baseline"), pytest.raises(KeyboardInterrupt):
            getattr(kernels, name)(*SLOW_CALLS[name], n_threads=threads)
    finally:
        sys.setprofile(None)
        sys.setswitchinterval(interval)
        sender.join()
        signal.signal(signal.SIGINT, before)
    assert left == ["c_exception"]


def python(code, **environment):
    run = partial(subprocess.run, capture_output=True, text=True, timeout=120, check=False)
    return run([sys.executable, "-c", code], env=os.environ | environment)


@pytest.mark.new_process
def test_python_can_exit_while_a_daemon_thread_is_in_a_kernel():
    result = python(
        "import threading, time, numpy, facemil.kernels\n"
        "def work():\n"
        "    while True: facemil.kernels.floyd_warshall(numpy.ones((100, 100)))\n"
        "threading.Thread(target=work, daemon=True).start()\n"
        "time.sleep(0.05)"
    )
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.new_process
def test_the_environment_forces_an_instruction_set():
    code = "import facemil._native as native; print(native.instruction_set())"
    assert python(code, FACEMIL_INSTRUCTION_SET="Baseline").stdout == "baseline\n"
    assert (
        "FACEMIL_INSTRUCTION_SET must be one of baseline"
        in python(code, FACEMIL_INSTRUCTION_SET="mmx").stderr
    )


def test_forcing_an_instruction_set_ends_with_the_block():
    before = kernels.instruction_set()
    with kernels.using_instruction_set("baseline"):
        assert kernels.instruction_set() == "baseline"
    with pytest.raises(InputError, match="not 'mmx'"), kernels.using_instruction_set("mmx"):
        pass
    assert kernels.instruction_set() == before


@pytest.mark.new_process
def test_a_missing_core_says_how_to_build_it():
    result = python("import sys; sys.modules['facemil._core'] = None; import facemil._native")
    assert "pip install -e ." in result.stderr


@pytest.mark.parametrize(
    ("setting", "expected"), [("3", 3), ("3,1", 3), ("0", None), ("many", None), ("", None)]
)
def test_the_default_number_of_threads(monkeypatch, setting, expected):
    monkeypatch.setenv("OMP_NUM_THREADS", setting)
    assert thread_count(None) == thread_count(-1) == (expected or usable_cores())


@pytest.mark.parametrize("threads", [0, -2, 1.5, "2"])
@pytest.mark.parametrize("name", NAMES)
def test_refuses_a_bad_number_of_threads(name, threads):
    kernel, array = example(name)
    with pytest.raises(InputError, match="n_threads"):
        kernel(array, n_threads=threads)
