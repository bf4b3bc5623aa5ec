"""The package's imports run one way, and heavy libraries stay where they belong."""

import ast
import subprocess
import sys
from pathlib import Path

import facemil

PACKAGE = Path(facemil.__file__).parent
LAYERS = (
    "__main__",
    "cli",
    "review",
    "demo",
    "evaluation",
    "corpus",
    "export",
    "result",
    "method",
    "naming",
    "cast",
    "video",
    "faces",
    "dialogue",
    "boosting",
)
HOMES = {"av": "video", "onnxruntime": "faces"}


def imports():
    """(the importing layer, the module imported) for every import in the package."""
    for file in PACKAGE.rglob("*.py"):
        if file != PACKAGE / "__init__.py":
            layer = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
            for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                    yield from ((layer, (prefix + name.name).split(".")) for name in node.names)


def depth(layer):
    return LAYERS.index(layer) if layer in LAYERS else len(LAYERS)


def test_imports_run_down_the_layers():
    ours = [(layer, path[1]) for layer, path in imports() if path[0] == "facemil" and len(path) > 1]
    assert ours and not {pair for pair in ours if depth(pair[1]) < depth(pair[0])}


def test_each_heavy_library_has_one_home():
    assert {(path[0], layer) for layer, path in imports() if path[0] in HOMES} == set(HOMES.items())


def test_importing_the_package_is_light_and_silent():
    script = "import sys, facemil; assert not {'cv2', 'av', 'onnxruntime', 'sklearn'} & set(sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout + done.stderr == b""


def test_every_public_name_loads():
    assert all(getattr(facemil, name) for name in dir(facemil))
