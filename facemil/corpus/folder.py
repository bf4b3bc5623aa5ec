"""An output folder: one writer at a time, changes that are all or nothing, and never over a user's file.

Every command changes a folder in the same way:

1. It takes the lock. The system frees the lock of a process that is killed.
2. It writes the new files under temporary names in the store. A kill now changes nothing.
3. It writes journal.json, which lists the renames to make. From this moment the change counts as made.
4. It renames the files, and removes the journal. After a kill, the next command to take the lock does so.

index.json holds the store's format, the folder's options, and a checksum of each file that facemil wrote.
"""

import errno
import fcntl
import json
import logging
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from xxhash import xxh3_128
from xxhash import xxh3_128_hexdigest as digest

from facemil._files import atomic_write
from facemil.errors import StoreError

log = logging.getLogger(__name__)

STORE = "facemil-store"
FORMAT = 2
INDEX_FILES = ("index.json", "index-copy.json")  # either one is enough
JOURNAL = "journal.json"
LATEST = "latest.npy"
LOCK_WAIT_SECONDS = 5.0  # long enough for another command's correction, but not for a run
BLOCK_BYTES = 1 << 18

Content = bytes | Callable[[BinaryIO], object]  # or a function that fills a file


class Move(NamedTuple):
    """One step of the journal."""

    target: str  # a path within the output folder
    temporary: str | None  # the name in the store of its new contents; None removes it
    expected: str | None  # the checksum of the file that it replaces, "" for no file, or None for any


class Folder:
    """Holds the lock of the folder `out` within `with`."""

    def __init__(self, out: str | os.PathLike[str], *, wait: bool = True) -> None:
        self.out = Path(out)
        self.store = self.out / STORE
        self._wait_seconds = LOCK_WAIT_SECONDS if wait else 0.0

    def __enter__(self) -> "Folder":
        with ExitStack() as stack, _as_store_error(self.out):
            self._make_private_store()
            self._lock(stack.enter_context((self.store / "lock").open("a")))
            _restrict(self.store / "lock", self.store)
            read_index(self.out)  # refuses a newer format, before its journal is touched
            self._finish_journal()
            self.index = read_index(self.out)
            for leftover in self.store.glob("*.partial"):
                leftover.unlink(missing_ok=True)
            self._release = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._release.close()

    def check(self, names: Iterable[str]) -> None:
        """Refuse now, and not after hours of decoding, if one of these files could not be replaced."""
        for name in names:
            if not os.path.lexists(self.out / name) or self.is_ours(name):
                continue
            if not (self.index.get("was_lost") and self.digest_of(name)):
                raise StoreError(
                    f"{self.out / name} was not written by facemil, or has been edited since: "
                    "move it away, or choose another folder"
                )
            self._adopt(name)

    @contextmanager
    def writing(self, replaces: str | tuple[str, ...] = ()) -> Iterator["Change"]:
        """Gives `write(name, content)`. The files appear together at the end, or on an error not at all.

        Files of ours whose names start with `replaces` are removed, unless they were written again.
        """
        change = Change(self)
        with _as_store_error(self.out):
            try:
                yield change
                change.remove_outputs(replaces)
                self._write_journal(change)
            finally:
                if not (self.store / JOURNAL).exists():
                    change.discard()
            self._finish_journal()
        self.index = change.index

    def digest_of(self, name: str) -> str:
        """The checksum of a plain file in the folder, or "" if there is none."""
        path = self.out / name
        return checksum(path).hex() if path.is_file() and not path.is_symlink() else ""

    def is_ours(self, name: str) -> bool:
        return self.digest_of(name) in self.index["written"].get(name, ())

    def _make_private_store(self) -> None:
        """Faces are personal data. Only a folder that is shared with a group (setgid) opens them to it."""
        self.out.mkdir(parents=True, exist_ok=True)
        self.store.mkdir(0o700, exist_ok=True)
        mode = 0o2770 if self.out.stat().st_mode & stat.S_ISGID else 0o700
        if stat.S_IMODE(self.store.stat().st_mode) != mode:
            with suppress(OSError):  # it is another member's, or the file system has no modes
                if mode & stat.S_ISGID:
                    os.chown(self.store, -1, self.out.stat().st_gid)
                self.store.chmod(mode)
            for path in self.store.rglob("*"):
                _restrict(path, self.store)

    def _lock(self, file: IO[str]) -> None:
        deadline = time.monotonic() + self._wait_seconds
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    message = f"another run is using {self.out}: wait for it, or choose another folder"
                    raise StoreError(message) from None
                time.sleep(0.01)
            except OSError as error:
                if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL):
                    raise
                raise StoreError(
                    f"the file system of {self.out} cannot lock files (flock: {error.strerror}): "
                    "mount it with locking, or choose a folder on another disk"
                ) from error

    def _adopt(self, name: str) -> None:
        """With the index lost, nobody knows whether a file was edited. So it is copied, and then replaced."""
        with _as_store_error(self.out):
            copy = Path(tempfile.mkdtemp(prefix="set-aside-", dir=self.store), Path(name).name)
            shutil.copyfile(self.out / name, copy)
        log.warning("the folder's index was lost, so the old %s is kept as %s", name, copy)
        self.index["written"][name] = [self.digest_of(name)]

    def _write_journal(self, change: "Change") -> None:
        is_stored = all((self.store / name).exists() for name in INDEX_FILES)
        if not is_stored or change.index != read_index(self.out):
            for name in INDEX_FILES:
                change.write_in_store(name, json.dumps(change.index, indent=1).encode())
        if change.moves:
            with replacing(self.store, self.store / JOURNAL) as file:
                file.write(json.dumps(change.moves).encode())
            _sync_folder(self.store)

    def _finish_journal(self) -> None:
        """Make the journal's moves. Any of them may have been made before."""
        journal = self.store / JOURNAL
        if not journal.exists():
            return
        try:
            moves = [Move(*move) for move in json.loads(journal.read_bytes())]
        except (ValueError, TypeError):
            raise StoreError(f"{journal} is damaged: delete it, and run again") from None
        for move in moves:
            self._move(move)
        for folder in {(self.out / move.target).parent for move in moves}:
            _sync_folder(folder)
        journal.unlink()

    def _move(self, move: Move) -> None:
        target = _inside(self.out, move.target)
        found = checksum(target).hex() if target.is_file() and move.expected is not None else ""
        if found and found != move.expected:  # it has been moved already, or the user has saved it since
            return
        if move.temporary is None and target.is_dir() and target.is_relative_to(self.store):
            shutil.rmtree(target)
        elif move.temporary is None:
            target.unlink(missing_ok=True)
            for folder in Path(move.target).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (self.out / folder).rmdir()
        elif (temporary := _inside(self.store, move.temporary)).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            _put_in_place(temporary, target.resolve())


class Change:
    """The files of one change to a folder, held under temporary names until all are written."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._outputs: set[str] = set()
        self.moves: list[Move] = []
        self.changes_tables = False
        self.index = folder.index | {"written": dict(folder.index["written"])}  # as it will be afterwards

    def __call__(self, name: str, content: Content) -> None:
        """Write an output, such as a table."""
        _inside(self._folder.out, name)
        self._outputs.add(name)
        present = self._folder.digest_of(name)
        if isinstance(content, bytes) and digest(content) == present:
            self.index["written"][name] = [present]
            return
        self._folder.check([name])
        self.changes_tables |= name.endswith(".csv")
        staged = self._stage(name, content, present)
        self.index["written"][name] = [checksum(staged).hex()]

    def write_in_store(self, name: str, content: bytes) -> None:
        _restrict(self._stage(f"{STORE}/{name}", content, None), self._folder.store)

    def write_users_file(self, name: str, content: bytes, before: bytes | None) -> None:
        """Write a file that the user edits too. `before` is what it held when it was read."""
        staged = self._stage(name, content, "" if before is None else digest(before))
        if before is not None:
            shutil.copymode(self._folder.out / name, staged)

    def remove_from_store(self, path: Path) -> None:
        self.moves.append(Move(str(path.relative_to(self._folder.out)), None, None))

    def remove_outputs(self, prefixes: str | tuple[str, ...]) -> list[str]:
        """Remove our files whose names start with `prefixes`, unless this change wrote them. Returns them."""
        removed = []
        for name in list(self.index["written"]):
            if name.startswith(prefixes) and name not in self._outputs:
                if self._folder.is_ours(name):
                    self.moves.append(Move(name, None, self._folder.digest_of(name)))
                    removed.append(name)
                elif os.path.lexists(self._folder.out / name):
                    log.warning("%s is out of date, but stays because it was edited", self._folder.out / name)
                del self.index["written"][name]
        return removed

    def discard(self) -> None:
        for move in self.moves:
            if move.temporary:
                (self._folder.store / move.temporary).unlink(missing_ok=True)

    def _stage(self, target: str, content: Content, expected: str | None) -> Path:
        path = temporary(self._folder.store)
        self.moves.append(Move(target, path.name, expected))
        with path.open("xb") as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                content(file)
            file.flush()
            os.fsync(file.fileno())
        return path


def read_index(out: Path) -> dict[str, Any]:
    """The folder's index, from whichever copy is whole. A newer format is refused."""
    for name in INDEX_FILES:
        try:
            index = json.loads((out / STORE / name).read_bytes())
            if index["format"] > FORMAT:
                raise StoreError(f"{out} was written by a newer facemil: upgrade, or choose another folder")
            return index | {"written": dict(index["written"])}
        except PermissionError:
            raise StoreError(f"{out / STORE} is private: ask its owner to share it with a group") from None
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            continue
    return {"format": FORMAT, "written": {}, "was_lost": (out / STORE / LATEST).exists()}


def written_files(out: Path) -> list[str]:
    """The files that facemil has written in `out`, as paths within it."""
    with suppress(StoreError, OSError):
        return list(read_index(out)["written"])
    return []


def checksum(path: Path, length: int | None = None, after_block: Callable[[], object] | None = None) -> bytes:
    """The hash of a file's first `length` bytes, or of all."""
    state = xxh3_128()
    left = path.stat().st_size if length is None else length
    with path.open("rb", buffering=0) as file:
        while block := file.read(min(left, BLOCK_BYTES)):
            state.update(block)
            left -= len(block)
            if after_block:
                after_block()
    return state.digest()


@contextmanager
def replacing(store: Path, target: Path) -> Iterator[BinaryIO]:
    """A file in the store that becomes `target` once it is whole. It needs no lock."""
    with _as_store_error(store.parent):
        if not target.parent.exists():
            target.parent.mkdir(exist_ok=True)
            _restrict(target.parent, store)
        with atomic_write(target, store) as file:
            _restrict(Path(file.name), store)
            yield file


def temporary(store: Path) -> Path:
    """A name for a file that the next command removes, should this one be killed."""
    return store / f"{os.urandom(8).hex()}.partial"


def _put_in_place(staged: Path, target: Path) -> None:
    """Replace `target` in one step, even where a link has led to another disk."""
    try:
        staged.replace(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        beside_target = target.with_name(staged.name)  # after a kill, the next try overwrites it
        shutil.copy(staged, beside_target)
        with beside_target.open("rb") as file:
            os.fsync(file.fileno())
        beside_target.replace(target)
        _sync_folder(target.parent)
        staged.unlink()


def _restrict(path: Path, store: Path) -> None:
    """Open a file or folder of the store to those who may open the store, and to nobody else."""
    mode = stat.S_IMODE(store.stat().st_mode) & 0o2770
    if not path.is_symlink():
        with suppress(OSError):
            if mode & stat.S_ISGID:
                os.chown(path, -1, store.stat().st_gid)
            path.chmod(mode if path.is_dir() else mode & 0o660)


def _inside(folder: Path, name: str) -> Path:
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise StoreError(f"{name} is not inside {folder}")
    return folder / name


def _sync_folder(folder: Path) -> None:
    """Make the renames in a folder outlast a power cut, where the file system allows."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _as_store_error(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot write to {out}: {error.strerror}; mend that and run again") from error
