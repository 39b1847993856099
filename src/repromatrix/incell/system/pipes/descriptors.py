"""Reading and writing on Linux and macOS."""

from __future__ import annotations

import contextlib
import fcntl
import os

from .names import READ_BYTES

# Taken at import, because a repro may patch any of them while it runs.
_open = os.open
_write = os.write
_close = os.close
_flock = fcntl.flock


def append(path: str, data: bytes) -> None:
    """Write in one piece, whoever else is writing."""
    descriptor = _open(path, os.O_WRONLY | os.O_APPEND)
    try:
        _flock(descriptor, fcntl.LOCK_EX)
        unsent = memoryview(data)
        while unsent:
            unsent = unsent[_write(descriptor, unsent) :]
    finally:
        _close(descriptor)


def print_in_utf_8() -> None:
    """The cell's LANG sees to it."""


def stop_blocking(descriptor: int) -> None:
    os.set_blocking(descriptor, False)


def read_waiting(descriptor: int) -> bytes | None:
    """Return what a pipe holds: None if nothing yet, and no bytes once it has closed."""
    with contextlib.suppress(BlockingIOError):
        return os.read(descriptor, READ_BYTES)
    return None
