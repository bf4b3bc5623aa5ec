"""Writing a file so that nobody ever reads half of it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: Path, temporary_folder: Path | None = None) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` when the block ends without an error.

    After an error, `path` is as it was. Several processes may write the same path at once: the last wins.
    The temporary file is `*.partial` in `temporary_folder`, which must be on the same file system as
    `path`. By default it lies beside `path`.
    """
    temporary = (temporary_folder or path.parent) / f"{os.urandom(8).hex()}.partial"
    try:
        with temporary.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
