"""The portable path's files, on macOS."""

from __future__ import annotations

import os

from .descriptors import append as append
from .descriptors import print_in_utf_8 as print_in_utf_8
from .descriptors import read_waiting as read_waiting
from .descriptors import stop_blocking as stop_blocking
from .files import JobFiles
from .files import answer_to as answer_to
from .files import wait_for as wait_for


class JobPipes(JobFiles):
    def __init__(self, folder: str) -> None:
        super().__init__(folder, os.pipe())
        stop_blocking(self._output)

    def read_output(self) -> bytes | None:
        return read_waiting(self._output)
