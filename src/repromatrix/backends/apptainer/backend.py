"""Cells in Apptainer, held as tightly as in Docker: none of the host's folders, variables or network."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends import images
from repromatrix.backends.apptainer.sif import Sifs, program, search_path
from repromatrix.backends.docker.backend import PYTHON, SCRATCH, VARIABLES, DockerBackend, require_mounts
from repromatrix.backends.leftovers import APPTAINER_PREFIX
from repromatrix.backends.local.backend import ProcessConnection
from repromatrix.backends.protocol import ENTRY, INCELL, Access, BackendContext
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.stack.host import Gpu
from repromatrix.util.files import remove_tree
from repromatrix.util.versions import minor_of

GPU_OPTIONS = {"nvidia": "--nv", "amd": "--rocm"}
# What Apptainer itself may need. APPTAINER_BIND and its like would open the container up.
FOR_APPTAINER = ("HOME", "TMPDIR", "LD_LIBRARY_PATH", "XDG_RUNTIME_DIR", "APPTAINER_TMPDIR", "APPTAINER_CONFIGDIR")
# Outlives a `kill -9` of ours, on which the cell's input closes and the container ends, to remove the folder in $0.
JANITOR = 'trap : HUP INT TERM; "$@"; code=$?; chmod -R u+rwX "$0"; rm -rf "$0"; exit $code'


class ApptainerBackend:
    runs_host_pythons = False

    def __init__(self, context: BackendContext) -> None:
        self.sifs = Sifs(context.settings, context.root, context.cache, DockerBackend(context))
        self.sifs.trusts_cache = context.offline
        self._settings = context.settings

    def suits(self, cell: Cell) -> bool:
        return bool(cell.get("image"))

    def clean(self) -> str | None:
        return None

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        try:
            program()
            return (
                self.sifs.obstacle(images.named_by(cell), images.build_arguments(cell)) if cell.get("image") else None
            )
        except (CellUnavailable, CellError) as error:
            return str(error)

    def has_python(self, version: str) -> bool:
        return self.sifs.has_base(minor_of(version))

    def prepare(
        self, cell: Cell, python_version: str | None, say: Callable[[str], None], held: contextlib.ExitStack
    ) -> ApptainerRuntime:
        if python_version is None:
            sif = self.sifs.for_cell(images.named_by(cell), images.build_arguments(cell), held, say)
        else:
            sif = self.sifs.base(images.whole_minor(python_version), held, say)
        return ApptainerRuntime(self._settings, sif.path, sif.digest)


class ApptainerConnection(ProcessConnection):
    def __init__(self, command: Sequence[str], scratch: Path) -> None:
        self._scratch = scratch
        super().__init__(command, _environ())

    def close(self) -> None:
        super().close()
        remove_tree(self._scratch)


@dataclass
class ApptainerRuntime:
    settings: Settings
    sif: Path
    image: str | None
    host_python: str | None = None
    renumbers_gpus: bool = False  # --nv and --rocm pass every GPU, so they are numbered as on the host

    def start(self, role: str, access: Access) -> ApptainerConnection:
        scratch = self._new_scratch()
        return ApptainerConnection(self.command([role], access, scratch), scratch)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        return subprocess.call(self.command(arguments, access, self._new_scratch()), env=_environ())

    def command(self, arguments: Sequence[str], access: Access, scratch: Path) -> list[str]:
        shared = {str(folder): (folder, False) for folder in (INCELL, *access.folders)}
        shared |= {SCRATCH: (scratch / "run", True), "/etc/hosts": (scratch / "hosts", False)}
        shared |= {mount.inside: (mount.host, mount.writable) for mount in self.settings.mounts}
        # Without a workdir, /tmp holds 64 MB. `bind-paths` are the site's own, and writable.
        options = ["--containall", "--no-mount", "home,cwd,hostfs,bind-paths", "--workdir", str(scratch)]
        options += ["--no-eval", "--pwd", "/"] + ["--no-privs"] * (os.getuid() == 0)
        options += [] if self.settings.network else ["--net", "--network", "none"]
        options += [GPU_OPTIONS[gpu.vendor] for gpu in access.gpus[:1]]
        for inside, (path, writable) in sorted(shared.items()):  # a folder before what lies in it
            options += ["--mount", _mount(path, inside, writable)]
        inner = [*PYTHON, str(ENTRY), *arguments]
        return ["/bin/sh", "-c", JANITOR, str(scratch), program(), "--silent", "exec", *options, str(self.sif), *inner]

    def _new_scratch(self) -> Path:
        require_mounts(self.settings)
        scratch = Path(tempfile.mkdtemp(prefix=APPTAINER_PREFIX))
        (scratch / "run").mkdir()
        if self.settings.network and Path("/etc/hosts").is_file():
            shutil.copyfile("/etc/hosts", scratch / "hosts")
        else:  # torch.distributed looks both names up
            (scratch / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n", encoding="utf-8")
        return scratch


def _environ() -> dict[str, str]:
    kept = {name: os.environ[name] for name in FOR_APPTAINER if name in os.environ}
    return {**kept, "PATH": search_path(), **{f"APPTAINERENV_{name}": value for name, value in VARIABLES.items()}}


def _mount(path: Path, inside: str, writable: bool) -> str:
    """Apptainer reads it as CSV, so a path may hold commas, colons and quotes."""
    text = io.StringIO()
    csv.writer(text).writerow(["type=bind", f"source={path}", f"destination={inside}", *["ro"] * (not writable)])
    return text.getvalue().removesuffix("\r\n")
