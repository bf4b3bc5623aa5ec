import os
import subprocess
import sys

SCRIPT = """
import os, numpy
from facemil.faces.models import choose_models
choose_models("builtin").detector.detect(numpy.zeros((64, 64, 3), numpy.uint8))
assert "ORT_DISABLE_TELEMETRY" not in os.environ
"""


def test_onnxruntime_keeps_no_device_identifier(tmp_path):
    """Its telemetry, when on, starts by writing one in the user's cache."""
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    subprocess.run([sys.executable, "-c", SCRIPT], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
