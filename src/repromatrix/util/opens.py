"""Which files other processes use, by the kernel's own account. See inotify(7)."""

from __future__ import annotations

import contextlib
import ctypes
import logging
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

log = logging.getLogger(__name__)

_ATTRIB = 0x4  # as when it is linked under another name
_OPEN = 0x20
_MOVE_SELF = 0x800
_OVERFLOW = 0x4000
_ONE_SHOT = 0x80000000
_EVENT = struct.Struct("iIII")  # watch, mask, cookie, length of the name. A watch on a file gives no name.
_READ_BYTES = 64 * 1024


@contextlib.contextmanager
def noting_untouched(files: Iterable[Path]) -> Iterator[set[Path]]:
    """Yield a set which, after the block, holds the files that nothing opened, linked, moved or deleted meanwhile.

    A file that cannot be watched is never in it.
    """
    untouched: set[Path] = set()
    libc = ctypes.CDLL(None) if sys.platform == "linux" else None
    descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if libc else -1
    if libc is None or descriptor < 0:
        log.debug("inotify is not available, so every file counts as used")
        yield untouched
        return
    try:
        mask = ctypes.c_uint32(_OPEN | _ATTRIB | _MOVE_SELF | _ONE_SHOT)
        watches = {file: libc.inotify_add_watch(descriptor, os.fsencode(file), mask) for file in files}
        yield untouched
        events = list(_events(descriptor))
    finally:
        os.close(descriptor)
    if any(kind & _OVERFLOW for _, kind in events):
        log.debug("inotify lost events, so every file counts as used")
        return
    fired = {watch for watch, _ in events}
    untouched.update(file for file, watch in watches.items() if watch >= 0 and watch not in fired)


def _events(descriptor: int) -> Iterator[tuple[int, int]]:
    with contextlib.suppress(BlockingIOError):
        while data := os.read(descriptor, _READ_BYTES):
            for watch, kind, _, _ in _EVENT.iter_unpack(data):
                yield watch, kind
