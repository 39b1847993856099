"""Cells as plain processes of this host. It is not a sandbox."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import site
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from repromatrix.backends import variables
from repromatrix.backends.local import env_modules
from repromatrix.backends.processes import ProcessConnection
from repromatrix.backends.protocol import ENTRY, Access, BackendContext, Connection, Runtime, Say
from repromatrix.envs.packages import python_in
from repromatrix.envs.pythons import find_python, installed_python
from repromatrix.errors import CellUnavailable
from repromatrix.incell.wire import Role
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.stack.host import Gpu
from repromatrix.util.commands import log_command
from repromatrix.util.system import layout

log = logging.getLogger(__name__)


class LocalBackend:
    runs_host_pythons = True

    def __init__(self, context: BackendContext) -> None:
        self._uv = context.uv
        self._root = context.root

    def suits(self, cell: Cell) -> bool:
        return not cell.get("image")

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        if cell.get("image"):
            return "an `image` needs a container, and the backend is local"
        if cell.python_source.is_on_host:
            try:
                self._find_interpreter(cell)
            except CellUnavailable as error:
                return str(error)
        return None

    def has_python(self, version: str) -> bool:
        return installed_python(version, self._uv) is not None

    def prepare(self, cell: Cell, python_version: str | None, say: Say, held: contextlib.ExitStack) -> Runtime:
        environ = {**layout.system_variables(), **variables.MINIMAL}
        if python_version:
            python = find_python(python_version, self._uv)
            environ["PYTHONNOUSERSITE"] = "1"
        else:
            stack_variables = env_modules.stack_variables(cell)
            python = _behind_any_shim(self._find_interpreter(cell), stack_variables)
            # A cell has a HOME of its own, and must still find what `pip install --user` installed.
            environ["PYTHONUSERBASE"] = site.getuserbase()
            environ.update(stack_variables)
        log.debug("[%s] runs on %s", cell.id, python)
        return LocalRuntime(python, environ)

    def clean(self) -> str | None:
        return None  # it leaves only scratch folders, which `leftovers` removes for every backend

    def _find_interpreter(self, cell: Cell) -> str:
        """Return the Python of an `interpreter` or `modules` cell: a name on PATH, a file, or an environment's."""
        declared = cell.get("interpreter") or "python3"
        expanded = expand_variables(declared, os.environ)
        search_path = env_modules.stack_variables(cell).get("PATH")

        python = None
        if Path(expanded).name == expanded:
            python = shutil.which(expanded, path=search_path)
        if python is None:
            python = _python_at(self._root / Path(expanded).expanduser())
        if python is None:
            raise CellUnavailable(f"this host has no interpreter {declared}")
        # Links are not resolved, because a virtual environment's Python is one.
        return os.path.abspath(python)  # noqa: PTH100


class LocalRuntime:
    image: str | None = None
    renumbers_gpus = False

    def __init__(self, python: str, environ: Mapping[str, str]) -> None:
        self.host_python: str | None = python
        self._entry_command = [python, str(ENTRY)]
        self._environ = environ

    def start(self, role: Role, access: Access) -> Connection:
        return ProcessConnection([*self._entry_command, role], self._environ)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        command = [*self._entry_command, *arguments]
        log_command(command)
        return subprocess.call(command, env=self._environ)


def _python_at(path: Path) -> str | None:
    """Return the executable at `path`, or that of the environment whose folder it is."""
    if os.path.isdir(path):  # noqa: PTH112  # Path.is_dir raises on a folder that we may not read
        path = python_in(path)
    return shutil.which(str(path))


def _behind_any_shim(interpreter: str, stack_variables: Mapping[str, str]) -> str:
    """Return the Python that a shim of pyenv or asdf stands for, or else the interpreter itself.

    A shim chooses by the caller's folder and variables, which a cell does not have.
    """
    if Path(interpreter).parent.name != "shims":
        return interpreter
    command = [interpreter, "-c", "import sys; print(sys.executable)"]
    log_command(command)
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **stack_variables})
    return done.stdout.strip() or interpreter
