"""The folder that holds a cell's throwaway files."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from typing import BinaryIO


@contextlib.contextmanager
def scratch_folder() -> Iterator[str]:
    """Make a folder that is locked while this process lives, so that `clean` can tell when it was abandoned."""
    scratch = tempfile.mkdtemp(prefix="cell-")
    try:
        with open(os.path.join(scratch, ".locking"), "wb") as lock_file:
            _lock(scratch, lock_file)
            yield scratch
    finally:
        _remove(scratch)


def _lock(scratch: str, lock_file: BinaryIO) -> None:
    """Lock the file, and only then give it the name that `clean` looks for."""
    # On a file system without locks the file keeps its first name, and the folder is never taken for abandoned.
    with contextlib.suppress(OSError):
        fcntl.lockf(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # forks do not inherit this kind of lock
        os.rename(lock_file.name, os.path.join(scratch, f".repromatrix-{os.uname().nodename}"))


def _remove(scratch: str) -> None:
    for folder, _, _ in os.walk(scratch):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)  # nothing can be removed from a read-only folder
    shutil.rmtree(scratch, ignore_errors=True)
