"""Choosing and fetching models, against a hub that the tests serve on loopback."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from facemil.errors import ModelError
from facemil.faces import yunet
from facemil.faces.models import choose_models

CONTENTS = b"some weights"
SHA256 = hashlib.sha256(CONTENTS).hexdigest()
# The hub's client reads its settings once, on import, so each case has a process of its own.
PROGRAM = f"""
import sys
from facemil.errors import ModelError
from facemil.faces import models, sface, weights, yunet
sface.FILE = yunet.FILE = weights.HubFile("owner/model", "model.onnx", "{SHA256}")
weights.ANSWER_SECONDS, weights.DOWNLOAD_SECONDS = map(float, sys.argv[2:])
try:
    print(models.choose_models(sys.argv[1]).name)
except ModelError as error:
    print(error)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests += 1
        known = self.path.endswith("/main/model.onnx")
        if known and self.command in self.server.ignores:
            self.server.closing.wait()
            return
        self.send_response(self.server.status if known else 404)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", SHA256)
        self.send_header("Content-Length", str(len(CONTENTS)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(self.server.contents)

    do_GET = do_HEAD

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.status, server.contents, server.ignores, server.requests = 200, CONTENTS, (), 0
        server.closing = threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def choose(hub, tmp_path):
    def run(choice, answer_seconds=30, download_seconds=30):
        settings = {
            name: value for name, value in os.environ.items() if not name.startswith(("HF_", "FACEMIL"))
        }
        settings |= {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_ETAG_TIMEOUT": "9999",
            "HF_HUB_DOWNLOAD_TIMEOUT": "9999",
            "no_proxy": "127.0.0.1",
        }
        command = [sys.executable, "-c", PROGRAM, choice, str(answer_seconds), str(download_seconds)]
        done = subprocess.run(
            command, env=settings, cwd=tmp_path, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip(), done.stderr.splitlines()

    return run


def test_a_download_is_silent_then_cached_and_mended_when_damaged(hub, choose, tmp_path):
    assert choose("auto") == ("yunet-sface", [])
    hub.requests = 0
    assert choose("auto") == ("yunet-sface", []) and hub.requests == 0
    (cached,) = tmp_path.rglob("snapshots/*/model.onnx")
    cached.resolve().unlink()
    cached.write_bytes(b"damaged")
    assert choose("hub") == ("yunet-sface", []) and cached.read_bytes() == CONTENTS


@pytest.mark.parametrize(("ignored", "limits"), [("HEAD", (0.3, 30)), ("GET", (30, 0.3))])
def test_auto_gives_up_on_a_silent_hub_in_one_line(hub, choose, ignored, limits):
    hub.ignores = [ignored]
    name, (line,) = choose("auto", *limits)
    assert name == "builtin" and "builtin" in line and "timed out" in line


def test_a_refusal_or_a_wrong_file_is_an_error_for_hub(hub, choose):
    hub.contents = CONTENTS.upper()
    assert "SHA-256" in choose("hub")[0]
    hub.status = 403
    assert "403" in choose("hub")[0]


def test_a_folder_must_hold_the_right_files(tmp_path, monkeypatch):
    with pytest.raises(ModelError, match="not a folder"):
        choose_models(tmp_path / "absent")
    monkeypatch.setenv("FACEMIL_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match=yunet.FILE.name):
        choose_models()
    (tmp_path / yunet.FILE.name).write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(ModelError, match="SHA-256"):
        choose_models()
    assert choose_models("builtin").name == "builtin"


def test_an_unknown_provider_is_refused():
    with pytest.raises(ModelError, match="CPUExecutionProvider"):
        choose_models("builtin", ["NoSuchProvider"])
