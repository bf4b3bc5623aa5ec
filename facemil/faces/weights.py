"""Finding the networks' weights: in a folder, on the model hub or in an installed package."""

import hashlib
import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from facemil.errors import ModelError

log = logging.getLogger(__name__)

ANSWER_SECONDS = 3.0
DOWNLOAD_SECONDS = 300.0


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str

    def read(self, folder: Path | None) -> bytes:
        """The checked contents: from `folder`, or with None from the hub's cache or the hub."""
        if folder is not None:
            return _read_checked(folder / self.name, self.sha256)
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, self.name)
        if isinstance(cached, str):
            try:
                return _read_checked(Path(cached), self.sha256)
            except ModelError as error:
                log.info("%s", error)
        return _read_checked(self._download(again=isinstance(cached, str)), self.sha256)

    def _download(self, *, again: bool) -> Path:
        from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
        from huggingface_hub.utils import tqdm

        # One quick question first: the download itself retries, and waits as long as HF_HUB_* allows.
        ask = partial(get_hf_file_metadata, hf_hub_url(self.repository, self.name), timeout=ANSWER_SECONDS)
        silent: Any = partial(_without_bar, tqdm)
        fetch = partial(hf_hub_download, self.repository, self.name, force_download=again, tqdm_class=silent)
        try:
            _within(ANSWER_SECONDS, ask)
            log.info("Downloading %s from the model hub", self.name)
            return Path(_within(DOWNLOAD_SECONDS, fetch))
        except Exception as error:  # the client raises its HTTP library's errors, which vary by version
            reason = str(error).strip().partition("\n")[0][:80].rstrip(".") or type(error).__name__
            raise ModelError(f"cannot get {self.repository} from the model hub ({reason})") from error


@dataclass(frozen=True)
class PackageFile:
    package: str
    path: str
    sha256: str

    def read(self) -> bytes:
        """The checked contents. The package is never imported: one needs TensorFlow, one pkg_resources."""
        spec = find_spec(self.package)
        if spec is None or spec.origin is None:
            raise ModelError(f"the builtin models need the package {self.package}: reinstall facemil")
        return _read_checked(Path(spec.origin).parent / self.path, self.sha256)


def _read_checked(path: Path, sha256: str) -> bytes:
    try:
        contents = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model file {path}: {error.strerror}") from error
    if hashlib.sha256(contents).hexdigest() != sha256:
        raise ModelError(f"{path} is damaged or another version (wrong SHA-256): fetch it again")
    return contents


def _without_bar(bar: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return bar(*arguments, disable=True)


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """The call's result, or TimeoutError. No socket timeout covers a name lookup or a trickle of bytes."""
    outcome: queue.SimpleQueue[tuple[Any, Exception | None]] = queue.SimpleQueue()

    def attempt() -> None:
        try:
            outcome.put((call(), None))
        except Exception as error:
            outcome.put((None, error))

    threading.Thread(target=attempt, daemon=True).start()
    try:
        result, error = outcome.get(timeout=seconds)
    except queue.Empty:
        raise TimeoutError(f"timed out after {seconds:g} s") from None
    if error is not None:
        raise error
    return result
