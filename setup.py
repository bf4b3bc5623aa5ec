from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

loops = [
    Extension(".".join(path.with_suffix("").parts), [str(path)], extra_compile_args=["-O3"], language="c++")
    for path in sorted(Path("facemil").rglob("*.pyx"))
]
setup(ext_modules=cythonize(loops, build_dir="build", language_level=3))
