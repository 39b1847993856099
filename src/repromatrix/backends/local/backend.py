"""Cells as plain processes of this host. It is not a sandbox."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends import variables
from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import ENTRY, Access, BackendContext
from repromatrix.envs.pythons import find_python, installed_python
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.stack.host import Gpu


class ProcessConnection:
    def __init__(self, command: Sequence[str], environ: Mapping[str, str]) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            # In a session of its own: Ctrl-C must reach only us, or it would pass for the repro's crash.
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                env=environ,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            self._errors.close()
            raise CellError(f"could not start {command[0]}: {error.strerror}") from error

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(data)
        self._process.stdin.flush()

    def lines(self) -> Iterator[bytes]:
        assert self._process.stdout
        yield from self._process.stdout

    def errors(self) -> str:
        return os.pread(self._errors.fileno(), 1 << 16, 0).decode("utf-8", "replace")

    def hang_up(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        if self._process.returncode is None:
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._process, self._errors:  # leaving them closes their files
            pass


@dataclass
class LocalRuntime:
    python: str
    environ: dict[str, str]
    image: str | None = None
    renumbers_gpus: bool = False

    def __post_init__(self) -> None:
        self.host_python: str | None = self.python

    def start(self, role: str, access: Access) -> ProcessConnection:
        return ProcessConnection([self.python, str(ENTRY), role], self.environ)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        return subprocess.call([self.python, str(ENTRY), *arguments], env=self.environ)


class LocalBackend:
    runs_host_pythons = True

    def __init__(self, context: BackendContext) -> None:
        self._uv = context.uv
        self._root = context.root

    def suits(self, cell: Cell) -> bool:
        return not cell.get("image")

    def clean(self) -> str | None:
        return None

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        if cell.get("image"):
            return "an `image` needs a container, and the backend is local"
        try:
            self.interpreter(cell)
        except CellUnavailable as error:
            return str(error)
        return None

    def has_python(self, version: str) -> bool:
        return installed_python(version, self._uv) is not None

    def prepare(
        self, cell: Cell, python_version: str | None, say: Callable[[str], None], held: contextlib.ExitStack
    ) -> LocalRuntime:
        environ = {"PATH": variables.SYSTEM_PATH, **variables.MINIMAL}
        if os.environ.get("TMPDIR"):
            environ["TMPDIR"] = os.environ["TMPDIR"]
        if python_version:
            return LocalRuntime(find_python(python_version, self._uv), {**environ, "PYTHONNOUSERSITE": "1"})
        environ["PYTHONUSERBASE"] = os.environ.get("PYTHONUSERBASE") or str(Path.home() / ".local")
        interpreter = self.interpreter(cell)
        assert interpreter
        stack = env_modules.stack_variables(cell)
        return LocalRuntime(_behind_any_shim(interpreter, stack), {**environ, **stack})

    def interpreter(self, cell: Cell) -> str | None:
        """Never resolved through links: a virtual environment's Python is one."""
        declared = cell.get("interpreter") or ("python3" if cell.modules else None)
        if declared is None:
            return None
        written = expand_variables(declared, os.environ)
        path = self._root / Path(written).expanduser()
        search_path = env_modules.stack_variables(cell).get("PATH")
        on_path = shutil.which(written, path=search_path) if "/" not in written else None
        found = on_path or shutil.which(path / "bin" / "python" if os.path.isdir(path) else path)  # noqa: PTH112
        if found is None:
            raise CellUnavailable(f"this host has no interpreter {declared}")
        return os.path.abspath(found)  # noqa: PTH100


def _behind_any_shim(interpreter: str, stack: Mapping[str, str]) -> str:
    """pyenv's and asdf's shims choose a Python by the caller's folder and variables, which a cell does not have."""
    if Path(interpreter).parent.name != "shims":
        return interpreter
    command = [interpreter, "-c", "import sys; print(sys.executable)"]
    done = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **stack})
    return done.stdout.strip() or interpreter
