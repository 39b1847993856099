"""What a job has read of the project: what its Python said, and what the kernel saw opened."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..wire import Read

if TYPE_CHECKING:
    from ..workdir.pool import WorkingFolder


class Reads:
    def __init__(self, working_folder: WorkingFolder) -> None:
        self._working_folder = working_folder
        self._reads: set[tuple[Read, str]] | None = set()  # None once some may have been missed
        self._marked: set[tuple[Read, str]] | None = None

    def add(self, how: Read, path: str) -> None:
        if self._reads is not None:
            self._reads.add((how, path))

    def so_far(self) -> list[tuple[Read, str]] | None:
        seen = self._working_folder.take_reads()
        if seen is None:
            self._reads = None
        for how, path in seen or ():
            self.add(how, path)
        return None if self._reads is None else list(self._reads)

    def mark(self) -> None:
        """Remember what collecting the file read, which shapes every one of its tests."""
        reads = self.so_far()
        self._marked = None if reads is None else set(reads)

    def back_to_mark(self) -> None:
        """Forget what one forked test read, which does not shape the next."""
        self._reads = None if self._marked is None else set(self._marked)
