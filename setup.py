"""Builds the C++ core and the Cython loops. Everything else is in pyproject.toml."""

import os
import platform
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pybind11
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# -O3 is forced because some Pythons pass -O2, at which the vector loops are several times slower.
FLAGS = ["-std=c++17", "-O3", "-g0", "-pthread", "-fvisibility=hidden", "-Wall", "-Wextra"]
VECTOR_FLAGS = ["-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math"]
# csrc/dispatch.cpp asks the CPU for the same features.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mavx512vnni"]
INSTRUCTION_SETS = {"baseline": []}
if platform.machine() == "x86_64":
    INSTRUCTION_SETS |= {"avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}
if sys.platform == "darwin":
    # A universal Python would pass one CPU's flags to the other's compiler.
    os.environ.setdefault("ARCHFLAGS", f"-arch {platform.machine()}")


def variants(source):
    """Each (name, flags) with which a source of the core is compiled."""
    if source.parent.name == "simd":
        return [
            (name, [*VECTOR_FLAGS, f"-DFACEMIL_TARGET={name}", *flags])
            for name, flags in INSTRUCTION_SETS.items()
        ]
    if source.parent.name == "bindings":
        return [("common", ["-O1", f"-isystem{pybind11.get_include()}"])]
    return [("common", [])]


def is_current(target, listing):
    """Whether an object is newer than this file and than each file that the compiler last read for it."""
    if not (target.exists() and listing.exists()):
        return False
    inputs = map(Path, [__file__, *listing.read_text().partition(":")[2].replace("\\\n", " ").split()])
    return all(path.exists() and path.stat().st_mtime < target.stat().st_mtime for path in inputs)


class Build(build_ext):
    """Compiles the core a file at a time, in parallel, and csrc/simd/ once for each instruction set."""

    def finalize_options(self):
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extension(self, extension):
        if extension.name == "facemil._core":
            jobs = [(path, *variant) for path in map(Path, extension.sources) for variant in variants(path)]
            with ThreadPoolExecutor(self.parallel) as pool:
                objects = list(pool.map(lambda job: self.compile_object(*job), jobs))
            link = {"extra_objects": objects, "depends": objects, "extra_link_args": ["-pthread"]}
            extension = Extension(extension.name, [], language="c++", **link)
            extension._needs_stub = extension._links_to_dynamic = False
        super().build_extension(extension)

    def compile_object(self, source, name, flags):
        folder = str(Path(self.build_temp, name))
        target = Path(self.compiler.object_filenames([str(source)], output_dir=folder)[0])
        if self.force or not is_current(target, target.with_suffix(".d")):
            flags = [*FLAGS, *flags, "-MMD"]
            self.compiler.compile([str(source)], folder, include_dirs=["csrc"], extra_postargs=flags)
        return str(target)


core = Extension("facemil._core", sorted(map(str, Path("csrc").rglob("*.cpp"))), language="c++")
loops = [
    Extension(
        ".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=["-O3", "-g0"], language="c++"
    )
    for path in sorted(Path("facemil").rglob("*.pyx"))
]
setup(
    ext_modules=[core, *cythonize(loops, build_dir="build", language_level=3)],
    cmdclass={"build_ext": Build},
)
