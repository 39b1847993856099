"""flock and lockf."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

_READABLE_BY_ALL = 0o644


def open_to_lock(path: Path, flags: int) -> int:
    """Open a file that others may remove meanwhile, in a folder where anyone may have put a link or a pipe."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, _READABLE_BY_ALL)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


@contextlib.contextmanager
def holding(path: Path) -> Iterator[None]:
    """Make a file that `is_held` until the block ends."""
    draft = path.with_name(".locking")
    with draft.open("wb") as file:
        # The file gets its real name only once it is locked. Without locks, it is never taken for abandoned.
        with contextlib.suppress(OSError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.rename(path)
        yield


def is_held(path: Path) -> bool:
    try:
        with path.open("r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:  # its owner holds the lock, or has just removed it
        return True
    return False
