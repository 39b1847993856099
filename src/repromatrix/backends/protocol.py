"""What every backend offers."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from repromatrix.matrix.cells import Cell
from repromatrix.stack.host import Gpu

INCELL = Path(__file__).resolve().parent.parent / "incell"
ENTRY = INCELL / "entry.py"


@dataclass(frozen=True)
class Access:
    """What a process in a cell may reach, besides the `mounts` and `network` of the settings."""

    folders: Sequence[Path] = ()  # read-only, at the paths that they have on the host
    gpus: Sequence[Gpu] = ()


class Connection(Protocol):
    """The standard streams of a process in a cell."""

    def send(self, data: bytes) -> None: ...

    def lines(self) -> Iterator[bytes]:
        """Its output, until it ends."""

    def errors(self) -> str:
        """What it wrote to standard error."""

    def hang_up(self) -> None:
        """Closes its input, on which it ends. Any thread may call this, more than once."""

    def close(self) -> None:
        """Hangs up, and leaves nothing behind."""


class Runtime(Protocol):
    """A Python, in a backend, that is ready for one cell."""

    backend: str
    image: str | None  # its digest
    in_container: bool

    def start(self, role: str, access: Access) -> Connection:
        """Runs `entry.py ROLE`. Raises CellUnavailable if this backend turns out not to work here."""

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        """Runs `entry.py ARGUMENTS` on the user's terminal."""


class Backend(Protocol):
    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        """Why it cannot take the cell. Installs nothing."""

    def has_python(self, version: str) -> bool:
        """Without fetching anything."""

    def prepare(
        self, cell: Cell, python_version: str | None, say: Callable[[str], None], held: contextlib.ExitStack
    ) -> Runtime:
        """`python_version` is None for a cell that brings its own Python. `held` closes when the cell is done."""
