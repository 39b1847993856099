"""LockFileEx, and files that cannot be renamed while they are open."""

from __future__ import annotations

import contextlib
import msvcrt
import os
from collections.abc import Iterator
from pathlib import Path

import pywintypes
import win32con
import win32file
import winerror

_SHARED_WITH_ALL = win32file.FILE_SHARE_READ | win32file.FILE_SHARE_WRITE | win32file.FILE_SHARE_DELETE


def open_to_lock(path: Path, flags: int) -> int:
    """Open a file that others may remove meanwhile."""
    rights = win32file.GENERIC_WRITE if flags & os.O_WRONLY else win32file.GENERIC_READ
    how = win32file.CREATE_NEW if flags & os.O_CREAT else win32file.OPEN_EXISTING
    with _as_os_error():
        handle = win32file.CreateFileW(str(path), rights, _SHARED_WITH_ALL, None, how, 0, None)
    return msvcrt.open_osfhandle(handle.Detach(), 0)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    flags = win32con.LOCKFILE_FAIL_IMMEDIATELY | (0 if shared else win32con.LOCKFILE_EXCLUSIVE_LOCK)
    try:
        with _as_os_error():
            win32file.LockFileEx(msvcrt.get_osfhandle(descriptor), flags, 1, 0, _far_past_the_end())
    except OSError as error:
        if error.winerror != winerror.ERROR_LOCK_VIOLATION:
            raise
        return False
    return True


def unlock(descriptor: int) -> None:
    with contextlib.suppress(pywintypes.error):  # it was not locked
        win32file.UnlockFileEx(msvcrt.get_osfhandle(descriptor), 1, 0, _far_past_the_end())


def holding(path: Path) -> contextlib.AbstractContextManager[object]:
    """Make a file that `is_held` until the block ends."""
    return path.open("wb")


def is_held(path: Path) -> bool:
    try:
        path.rename(path)  # which is refused while it is open
    except OSError:
        return True
    return False


def _far_past_the_end() -> object:
    """Return the byte that stands for the file. A lock here would keep readers from any byte that it covers."""
    place = pywintypes.OVERLAPPED()
    place.OffsetHigh = 1
    return place


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except pywintypes.error as error:
        raise OSError(None, error.strerror, None, error.winerror) from None
