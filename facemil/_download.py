"""Downloading model files from the Hugging Face hub: pinned to a commit, checked, and with no token.

Two troubles are told apart. With no network, no connection opens, and the download fails within seconds.
A slow hub does accept the connection, and gets retries that go on from where the last one stopped.

The hub's client gives the address, the connection and the cache folder, so its settings apply. Its own
download function is not used: it retries for long when there is no network, and it reads 10 MB at a time,
so on a poor line it shows no progress and cannot resume.
"""

import hashlib
import logging
import os
import queue
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, BinaryIO

from facemil._files import atomic_write
from facemil.errors import ModelError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DownloadParams:
    """Chosen by hand. No limit applies to a download's total time."""

    connect_seconds: float = 5  # with no connection by then, there is no network
    stall_seconds: float = 20  # an attempt ends after this long with no data, or HF_HUB_DOWNLOAD_TIMEOUT
    retry_waits: tuple[float, ...] = (1, 2, 4)  # seconds before each retry, while none brings new data
    progress_seconds: float = 3  # between lines of progress in the log


PARAMS = DownloadParams()
WORTH_A_RETRY = (408, 429, 500, 502, 503, 504)  # HTTP statuses of a busy server


class _Refused(Exception):
    """The hub answered with this HTTP status, and not with the file."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP status {status}")
        self.status = status


def download(repository: str, revision: str, checksums: Mapping[str, str]) -> Path:
    """The folder in the hub's cache that holds a repository's files. Those that it lacks are downloaded.

    `revision` is a commit, and `checksums` gives the SHA-256 of each file by its name. With all of them in
    the cache, the network is not used. Raises ModelError, with the cause, if a file cannot be had.
    """
    from huggingface_hub import constants

    snapshots = Path(constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}", "snapshots")
    pinned = snapshots / revision
    missing = _missing_files(pinned, checksums)
    if not missing:
        return pinned
    # Another commit may hold the same files.
    for folder in snapshots.glob("*"):
        if folder != pinned and not _missing_files(folder, checksums):
            return folder
    try:
        for name in missing:
            _download_file(repository, revision, name, checksums[name], pinned / name)
    except Exception as error:  # the client raises its HTTP library's errors, which vary by version
        raise ModelError(f"cannot get {repository} from the model hub ({_reason(error)})") from error
    return pinned


def check_file(path: Path, sha256: str) -> None:
    """Raise ModelError unless the file can be read and has this SHA-256."""
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ModelError(f"cannot read the model file {path}: {error.strerror}") from error
    if found != sha256:
        raise ModelError(f"{path} is damaged or another version (wrong SHA-256): fetch it again")


def _missing_files(folder: Path, checksums: Mapping[str, str]) -> list[str]:
    missing = []
    for name, sha256 in checksums.items():
        try:
            check_file(folder / name, sha256)
        except ModelError:
            missing.append(name)
    return missing


def _download_file(repository: str, revision: str, name: str, sha256: str, path: Path) -> None:
    from huggingface_hub import hf_hub_url

    url = hf_hub_url(repository, name, revision=revision)
    _check_connection(url)
    log.info("Downloading %s from the model hub", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        try:
            _fetch_with_retries(url, file, name)
        except _Refused as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            # A mirror may keep only the main branch. The checksum still decides.
            _fetch_with_retries(hf_hub_url(repository, name), file, name)
        file.flush()
        if _missing_files(path.parent, {Path(file.name).name: sha256}):
            raise ModelError(f"the {name} that it sent has the wrong SHA-256")


def _check_connection(url: str) -> None:
    """Return as soon as a request can be sent to the hub, without waiting for its answer; else raise.

    This needs a thread, because no socket's timeout covers the lookup of a name.
    """
    from huggingface_hub import constants, get_session

    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("HF_HUB_OFFLINE is set")
    session = get_session()
    outcome: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def trace(event: str, details: dict[str, Any]) -> None:
        # A CONNECT request has only reached a proxy.
        if event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            outcome.put(None)

    def ask() -> None:
        try:
            session.head(
                url, timeout=PARAMS.stall_seconds, follow_redirects=False, extensions={"trace": trace}
            )
            outcome.put(None)
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=ask, daemon=True).start()
    try:
        error = outcome.get(timeout=PARAMS.connect_seconds)
    except queue.Empty:
        raise TimeoutError(f"no connection within {PARAMS.connect_seconds:g} s") from None
    if error is not None:
        raise error


def _fetch_with_retries(url: str, file: BinaryIO, name: str) -> None:
    """Write the whole file. It gives up only after several attempts in a row that get no further."""
    waits = list(PARAMS.retry_waits)
    most_bytes = 0
    while True:
        try:
            return _fetch_rest(url, file, name)
        except OSError:  # from the disk: the HTTP library has errors of its own
            raise
        except Exception as error:
            if file.tell() > most_bytes:
                most_bytes = file.tell()
                waits = list(PARAMS.retry_waits)
            is_final = isinstance(error, _Refused) and error.status not in WORTH_A_RETRY
            if is_final or not waits:
                raise
            log.info("The model hub is slow (%s): trying again", _reason(error))
            time.sleep(waits.pop(0))


def _fetch_rest(url: str, file: BinaryIO, name: str) -> None:
    """One attempt to append what `file` still lacks."""
    from huggingface_hub import constants, get_session

    has_own_timeout = "HF_HUB_DOWNLOAD_TIMEOUT" in os.environ
    stall_seconds = constants.HF_HUB_DOWNLOAD_TIMEOUT if has_own_timeout else PARAMS.stall_seconds
    headers = {"Accept-Encoding": "identity"}  # a range counts the bytes of the file itself
    if file.tell():
        headers["Range"] = f"bytes={file.tell()}-"
    with get_session().stream("GET", url, headers=headers, timeout=stall_seconds) as response:
        if response.status_code == HTTPStatus.OK:  # the whole file, whatever range was asked for
            file.seek(0)
            file.truncate()
        elif response.status_code != HTTPStatus.PARTIAL_CONTENT:
            raise _Refused(response.status_code)
        length = response.headers.get("Content-Length")
        total = f" of {(file.tell() + int(length)) / 1e6:.1f}" if length else ""
        last_report = time.monotonic()
        for chunk in response.iter_bytes():
            file.write(chunk)
            if time.monotonic() - last_report >= PARAMS.progress_seconds:
                log.info("Downloading %s: %.1f%s MB", name, file.tell() / 1e6, total)
                last_report = time.monotonic()


def _reason(error: Exception) -> str:
    """The error in a few words."""
    first_line = str(error).strip().partition("\n")[0]
    return first_line[:160].rstrip(".") or type(error).__name__
