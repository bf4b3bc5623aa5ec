"""Downloading, against a hub that the tests serve on loopback."""

import hashlib
import logging
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants

from facemil import _download
from facemil.errors import ModelError

CONTENTS = bytes(range(200))
COMMIT = "a" * 40


class Hub(BaseHTTPRequestHandler):
    """Each GET takes the next of `server.answers`: a status, or the name of a way to be slow."""

    def do_HEAD(self):
        self.server.requests.append((self.command, self.path, self.headers))
        self.server.closing.wait()

    def do_GET(self):
        self.server.requests.append((self.command, self.path, self.headers))
        answer = self.server.answers.pop(0) if self.server.answers else "whole"
        if answer == "silence":
            self.server.closing.wait()
            return
        resumes = "Range" in self.headers and answer != "from the start"
        body = self.server.contents[int(self.headers["Range"][6:-1]) if resumes else 0 :]
        self.send_response(answer if isinstance(answer, int) else 206 if resumes else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if answer == "trickle":
            for first in range(0, len(body), 5):
                self.wfile.write(body[first : first + 5])
                self.server.closing.wait(0.02)
        else:
            self.wfile.write(body[:20] if answer in ("stall", "drop") else body)
        if answer == "stall":
            self.server.closing.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.contents, server.answers, server.requests, server.closing = CONTENTS, [], [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.delenv("HF_HUB_DOWNLOAD_TIMEOUT", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        quick = _download.DownloadParams(30, stall_seconds=0.5, retry_waits=(0, 0), progress_seconds=0.1)
        monkeypatch.setattr(_download, "PARAMS", quick)
        yield server
        server.closing.set()
        server.shutdown()


def download():
    folder = _download.download("owner/model", COMMIT, {"model.onnx": hashlib.sha256(CONTENTS).hexdigest()})
    return folder / "model.onnx"


def gets(hub):
    return [(path, headers) for command, path, headers in hub.requests if command == "GET"]


def test_the_pinned_file_is_asked_for_once_with_no_token(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert download().read_bytes() == download().read_bytes() == CONTENTS
    assert [path for path, _ in gets(hub)] == [f"/owner/model/resolve/{COMMIT}/model.onnx"]
    assert not any("Authorization" in headers for _, _, headers in hub.requests)


def test_the_same_file_under_another_commit_is_used(hub, tmp_path):
    cached = tmp_path / "models--owner--model" / "snapshots" / ("b" * 40) / "model.onnx"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(CONTENTS)
    assert download() == cached and not hub.requests


def test_a_damaged_file_is_downloaded_again(hub):
    download().write_bytes(b"damaged")
    assert download().read_bytes() == CONTENTS


@pytest.mark.parametrize("answers", [["silence", 503], [429], ["stall"], ["drop", "from the start"], [404]])
def test_a_slow_or_busy_hub_gets_retries(hub, answers):
    hub.answers = answers.copy()
    assert download().read_bytes() == CONTENTS


def test_retries_go_on_while_they_get_further(hub):
    hub.answers = ["drop"] * 5
    assert download().read_bytes() == CONTENTS
    assert gets(hub)[-1][1]["Range"] == "bytes=100-"


def test_a_trickle_has_no_time_limit_and_shows_progress(hub, caplog):
    caplog.set_level(logging.INFO, "facemil")
    hub.answers = ["trickle"]
    assert download().read_bytes() == CONTENTS
    assert "Downloading model.onnx: 0.0 of 0.0 MB" in caplog.messages


@pytest.mark.parametrize(
    ("answers", "cause"), [(["silence"] * 3, "timed out"), ([403], "403"), ([], "SHA-256")]
)
def test_a_failure_names_its_cause_and_leaves_no_file(hub, tmp_path, answers, cause):
    hub.answers, hub.contents = answers, b"a page that asks you to log in"
    with pytest.raises(ModelError, match=cause):
        download()
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.parametrize("lookup_hangs", [False, True])
def test_no_network_gets_no_retry(hub, monkeypatch, lookup_hangs):
    lookups = []

    def look_up(*arguments):
        lookups.append(arguments)
        if lookup_hangs:
            hub.closing.wait()
        raise socket.gaierror("unknown name")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(_download, "PARAMS", replace(_download.PARAMS, connect_seconds=1))
    with pytest.raises(ModelError, match="no connection" if lookup_hangs else "unknown name"):
        download()
    assert len(lookups) == 1
