"""Files that a live process could change through a memory map, which the kernel does not report."""

from __future__ import annotations

import fcntl
import signal
from collections.abc import Iterable

from .inotify import Inotify

MOST_BYTES = 1024 * 1024  # of one file, which is compared after every test


class WritableFiles:
    """The contents of those of some files that are open for writing."""

    def __init__(self, events: Inotify, absolute_paths: Iterable[str]) -> None:
        self._events = events
        self._contents: dict[str, bytes] = {}
        for path in absolute_paths:
            if self._is_open_for_writing(path):
                self._contents[path] = self._read(path)

    def are_unchanged(self) -> bool:
        for path, contents in self._contents.items():
            if len(contents) > MOST_BYTES or self._read(path) != contents:
                return False
        return True

    def _is_open_for_writing(self, path: str) -> bool:
        """Ask for a read lease, which the kernel refuses while the file is open or mapped for writing."""
        with open(self._events.open_unnoticed(path), "rb", buffering=0) as file:
            try:
                # A writer that arrives meanwhile sends the holder a signal. The default one would end this process.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except OSError:
                return True
        return False

    def _read(self, path: str) -> bytes:
        with open(self._events.open_unnoticed(path), "rb") as file:
            return file.read(MOST_BYTES + 1)
