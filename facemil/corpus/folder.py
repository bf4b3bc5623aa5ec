"""An output folder: one run at a time, whole files only, and never over a file that is someone else's."""

import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from xxhash import xxh3_128
from xxhash import xxh3_128_hexdigest as digest

from facemil._files import atomic_write
from facemil.errors import StoreError

STORE = "facemil-store"
FORMAT = 1
BLOCK_BYTES = 1 << 18

Content = bytes | Callable[[BinaryIO], object]  # or a function that fills a file


class Folder:
    """Holds the folder's lock within `with`. The system frees the lock of a process that is killed."""

    def __init__(self, out: str | os.PathLike[str]) -> None:
        self.out = Path(out)
        self.store = self.out / STORE

    def __enter__(self) -> "Folder":
        with ExitStack() as stack, _as_store_error(self.out):
            self.store.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((self.store / "lock").open("a"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(
                    f"another run is using {self.out}: wait for it, or choose another folder"
                ) from None
            self.index = read_index(self.out)
            for leftover in self.store.glob("*.partial"):
                leftover.unlink(missing_ok=True)
            self.record()
            self._release = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._release.close()

    def record(self, **values: Any) -> None:
        """Keep `values` in the store's index."""
        self.index |= values
        with replacing(self.store, self.store / "index.json") as file:
            file.write(json.dumps(self.index, indent=1).encode())

    def check(self, names: Iterable[str]) -> None:
        """Refuse now, and not after hours of decoding, if one of these files could not be replaced."""
        for name in names:
            if os.path.lexists(self.out / name) and not self._is_ours(name):
                raise StoreError(
                    f"{self.out / name} was not written by facemil, or has been edited since: "
                    "move it away, or choose another folder"
                )

    @contextmanager
    def writing(self, replaces: str | None = None) -> Iterator[Callable[[str, Content], None]]:
        """Gives `write(name, content)`. The files appear together at the end, or on an error not at all.

        Files of ours whose names start with `replaces` are removed unless they were written again.
        """
        digests: dict[str, str] = {}
        staged: dict[str, Path] = {}

        def write(name: str, content: Content) -> None:
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise StoreError(f"{name} is not inside {self.out}")
            if isinstance(content, bytes) and digest(content) == self._digest(name):
                digests[name] = digest(content)
                return
            self.check([name])
            staged[name] = temporary(self.store)
            with _durable(staged[name]) as file:
                file.write(content) if isinstance(content, bytes) else content(file)
            digests[name] = checksum(staged[name]).hex()

        try:
            with _as_store_error(self.out):
                yield write
                self._commit(digests, staged, replaces)
        finally:
            for path in staged.values():
                path.unlink(missing_ok=True)

    def _commit(self, digests: dict[str, str], staged: dict[str, Path], replaces: str | None) -> None:
        self.check(staged)
        written = self.index["written"]
        # Until the last file has moved, both the old and the new contents are ours.
        self.record(written=written | {name: [*written.get(name, []), digests[name]] for name in staged})
        for name, path in staged.items():
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            path.replace(self.out / name)
        stale = {name for name in written if replaces and name.startswith(replaces) and name not in digests}
        for name in stale:
            if self._is_ours(name):
                (self.out / name).unlink()
        kept = {name: values for name, values in written.items() if name not in stale}
        self.record(written=kept | {name: [value] for name, value in digests.items()})

    def _digest(self, name: str) -> str | None:
        path = self.out / name
        return checksum(path).hex() if path.is_file() and not path.is_symlink() else None

    def _is_ours(self, name: str) -> bool:
        return self._digest(name) in self.index["written"].get(name, ())


def read_index(out: Path) -> dict[str, Any]:
    """The store's format, its models, and the digests of the files that facemil has written."""
    path = out / STORE / "index.json"
    try:
        index = json.loads(path.read_bytes())
        if index["format"] > FORMAT:
            raise StoreError(f"{out} was written by a newer facemil: upgrade, or choose another folder")
        return index | {"written": dict(index["written"])}
    except FileNotFoundError:
        return {"format": FORMAT, "written": {}}
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path} is damaged: delete it and run again; no video is decoded again") from error


def written_files(out: Path) -> list[str]:
    with suppress(StoreError, OSError):
        return list(read_index(out)["written"])
    return []


def checksum(path: Path, length: int | None = None, each_block: Callable[[], object] = lambda: None) -> bytes:
    """Of a file's first `length` bytes, or of all."""
    state = xxh3_128()
    left = path.stat().st_size if length is None else length
    with path.open("rb", buffering=0) as file:
        while block := file.read(min(left, BLOCK_BYTES)):
            state.update(block)
            left -= len(block)
            each_block()
    return state.digest()


@contextmanager
def replacing(store: Path, target: Path) -> Iterator[BinaryIO]:
    """A file that becomes `target` once it is whole. Two processes may write the same one at once."""
    with _as_store_error(store.parent):
        target.parent.mkdir(exist_ok=True)
        with atomic_write(target, store) as file:
            yield file


def temporary(store: Path) -> Path:
    """A name for a file that the next run removes, should this one be killed."""
    return store / f"{os.urandom(8).hex()}.partial"


@contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _as_store_error(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot write to {out}: {error.strerror}; mend that and run again") from error
