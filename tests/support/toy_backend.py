"""A whole backend in one file, as an example. It runs cells on this Python, with the variable IN_TOY set."""

import contextlib
import subprocess
import sys
from collections.abc import Sequence
from typing import ClassVar

from repromatrix.backends import variables
from repromatrix.backends.processes import ProcessConnection
from repromatrix.backends.protocol import ENTRY, Access, BackendContext, Connection, Runtime, Say
from repromatrix.incell.wire import Role
from repromatrix.matrix.cell import Cell
from repromatrix.stack.host import Gpu

LOCATION = "support.toy_backend:ToyBackend"  # what BACKENDS holds for it
ENVIRON = {**variables.MINIMAL, "IN_TOY": "1"}


class ToyBackend:
    runs_host_pythons: ClassVar[bool] = True

    def __init__(self, context: BackendContext) -> None:
        pass

    def suits(self, cell: Cell) -> bool:
        return False  # it is used only when asked for by name

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        if cell.get("interpreter") != sys.executable:
            return "the toy backend has only one Python"
        return None

    def has_python(self, version: str) -> bool:
        return False

    def prepare(self, cell: Cell, python_version: str | None, say: Say, held: contextlib.ExitStack) -> Runtime:
        return ToyRuntime()

    def clean(self) -> str | None:
        return "3 broken toys"


class ToyRuntime:
    image: str | None = None
    host_python: str | None = sys.executable
    renumbers_gpus = False

    def start(self, role: Role, access: Access) -> Connection:
        return ProcessConnection([sys.executable, str(ENTRY), role], ENVIRON)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        return subprocess.call([sys.executable, str(ENTRY), *arguments], env=ENVIRON)
