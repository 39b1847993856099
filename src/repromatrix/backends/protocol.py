"""What every backend offers."""

from __future__ import annotations

import contextlib
import pkgutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from repromatrix.backends import BACKENDS, ONLY_ON_LINUX
from repromatrix.backends.impossible import ImpossibleBackend
from repromatrix.envs.cache import Cache
from repromatrix.envs.uv import Uv
from repromatrix.incell.observed import LINUX, THIS_SYSTEM
from repromatrix.incell.wire import Role
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.stack.host import Gpu

INCELL = Path(__file__).resolve().parent.parent / "incell"
ENTRY = INCELL / "entry.py"

Say = Callable[[str], None]  # shows the user one line of progress


@dataclass(frozen=True)
class BackendContext:
    """What a backend is made with."""

    settings: Settings
    root: Path  # where the matrix's relative paths start
    cache: Cache
    uv: Uv
    on_cluster: bool = False  # the cell will run on another host, which shares only files with this one
    offline: bool = False  # use what the cache remembers, without asking whether there is anything newer


@dataclass(frozen=True)
class Access:
    """What a process in a cell may reach, besides the `mounts` and `network` of the settings."""

    folders: Sequence[Path] = ()  # read-only, at the paths that they have on the host
    gpus: Sequence[Gpu] = ()


class Connection(Protocol):
    """The standard streams of a process in a cell."""

    def send(self, data: bytes) -> None:
        """Write to its input."""

    def lines(self) -> Iterator[bytes]:
        """Yield its output, until it ends."""

    def errors(self) -> str:
        """Return what it wrote to standard error."""

    def hang_up(self) -> None:
        """Close its input, which makes it end. Any thread may call this, more than once."""

    def close(self) -> None:
        """Hang up, and leave nothing behind."""


class Runtime(Protocol):
    """A Python, in a backend, that is ready for one cell."""

    image: str | None  # its digest
    host_python: str | None  # the cell's Python, if this host can also start it directly
    renumbers_gpus: bool  # the cell sees only the GPUs that it was given, numbered from 0

    def start(self, role: Role, access: Access) -> Connection:
        """Run `entry.py ROLE`. Raise CellUnavailable or BackendFailed if this backend turns out not to work here."""

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        """Run `entry.py ARGUMENTS` on the user's terminal, and return its exit status."""


class Backend(Protocol):
    """A place where cells run. Making one must be cheap, since every run makes them all."""

    runs_host_pythons: ClassVar[bool]  # it takes `interpreter` and `modules` cells, whatever `backend` says

    def __init__(self, context: BackendContext) -> None: ...

    def suits(self, cell: Cell) -> bool:
        """Whether `backend: auto` should consider it for this kind of cell."""

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        """Return why it cannot take the cell on this host. Install nothing."""

    def has_python(self, version: str) -> bool:
        """Whether it can offer this Python without fetching anything."""

    def prepare(self, cell: Cell, python_version: str | None, say: Say, held: contextlib.ExitStack) -> Runtime:
        """Fetch what the cell needs, and keep it until `held` closes.

        `python_version` is None for a cell that brings its own Python.
        """

    def clean(self) -> str | None:
        """Remove what killed runs left behind. Return what went, such as "2 abandoned containers"."""


def make_backends(context: BackendContext) -> dict[str, Backend]:
    """Return every registered backend by name, in the registry's order."""
    return {name: _make_backend(name, context) for name in BACKENDS}


def _make_backend(name: str, context: BackendContext) -> Backend:
    has_linux = THIS_SYSTEM == LINUX and Path("/proc/self").is_dir()
    if name in ONLY_ON_LINUX and not has_linux:
        return ImpossibleBackend(ONLY_ON_LINUX[name])
    backend: Backend = pkgutil.resolve_name(BACKENDS[name])(context)
    return backend
