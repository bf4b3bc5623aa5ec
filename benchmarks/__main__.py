"""`python -m benchmarks`: times the kernels beside their rivals and prints the table of ratios."""

import argparse
import os
import sys
from pathlib import Path

import pytest

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"], "1")
HELD_TO_AVX2 = {
    "FACEMIL_INSTRUCTION_SET": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "NUMBA_CPU_FEATURES": "",
    "NUMBA_CPU_NAME": "haswell",
    "OPENBLAS_CORETYPE": "Haswell",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
}

parser = argparse.ArgumentParser(
    prog="python -m benchmarks",
    description=__doc__,
    epilog="Other options go to pytest: `--sizes small,paper,large` (default: paper), `-k floyd`, "
    "`--benchmark-timer=time.process_time` on a busy machine.",
)
parser.add_argument("--avx2", action="store_true", help="hold facemil and its rivals to AVX2")
arguments, rest = parser.parse_known_args()

# The libraries read these as they load. The first two, where someone has set them, can halve NumPy's speed.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ |= ONE_THREAD | (HELD_TO_AVX2 if arguments.avx2 else {})
sys.exit(pytest.main([str(Path(__file__).parent), "-q", "--benchmark-quiet", *rest]))
