"""What a build has done so far, whichever builder does it."""

from __future__ import annotations

import threading

from repromatrix.backends.protocol import Say
from repromatrix.errors import Cancelled
from repromatrix.util.text import COLOUR_CODE, last_line, plain

_LINE_WIDTH = 160


class BuildLog:
    """Adding to it raises Cancelled once the run is interrupted."""

    def __init__(self, say: Say, cancelled: threading.Event) -> None:
        self._say = say
        self._cancelled = cancelled
        self._pieces: list[str] = []
        self._step = ""
        self._announced: set[str] = set()
        self.last_output = ""  # one line, of the latest step

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def latest(self) -> str:
        return self.last_output or self._step

    def start_step(self, name: str) -> None:
        self._add(f"{name}\n")
        self._step = _short(name)
        self.last_output = ""

    def announce(self, name: str) -> None:
        """Show the user a step that is not in the engine's cache, if it is one like "[2/5] RUN make"."""
        does_work = any(word in ("RUN", "COPY", "ADD") for word in name.split())
        if does_work and name not in self._announced:
            self._announced.add(name)
            self._say(_short(name))

    def add_output(self, text: str) -> None:
        self._add(text)
        if line := last_line(COLOUR_CODE.sub("", text).replace("\r", "\n")):
            self.last_output = _short(line)

    def _add(self, text: str) -> None:
        if self._cancelled.is_set():
            raise Cancelled
        self._pieces.append(text)


def _short(text: str) -> str:
    return plain(" ".join(text.split()), _LINE_WIDTH)
