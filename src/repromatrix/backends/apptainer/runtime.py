"""Starting a cell in Apptainer, held as tightly as in Docker: none of the host's folders, variables or network."""

from __future__ import annotations

import csv
import io
import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from repromatrix.backends import containers
from repromatrix.backends.apptainer.program import find_apptainer, search_path
from repromatrix.backends.leftovers import APPTAINER_PREFIX, APPTAINER_TMPDIR_NAME
from repromatrix.backends.processes import ProcessConnection
from repromatrix.backends.protocol import Access, Connection
from repromatrix.incell.wire import Role
from repromatrix.matrix.settings import Mount, Settings
from repromatrix.stack.host import Vendor
from repromatrix.util.commands import log_command
from repromatrix.util.files import remove_tree

_GPU_OPTIONS = {Vendor.NVIDIA: "--nv", Vendor.AMD: "--rocm"}
_HOSTS_FILE = Path("/etc/hosts")
# What Apptainer itself may need. APPTAINER_BIND and its like would open the container up.
_INHERITED = ("HOME", "TMPDIR", "LD_LIBRARY_PATH", "XDG_RUNTIME_DIR", "APPTAINER_TMPDIR", "APPTAINER_CONFIGDIR")
# Runs its arguments, then removes the folder in $0. It outlives a `kill -9` of this process, on which the cell's input
# closes and the container ends.
_JANITOR = 'trap : HUP INT TERM; "$@"; code=$?; chmod -R u+rwX "$0"; rm -rf "$0"; exit $code'


@dataclass
class ApptainerRuntime:
    settings: Settings
    sif: Path
    image: str | None
    host_python: str | None = None
    renumbers_gpus: bool = False  # --nv and --rocm pass every GPU, so they are numbered as on the host

    def start(self, role: Role, access: Access) -> Connection:
        scratch = self._new_scratch()
        return _ApptainerConnection(self.command([role], access, scratch), scratch)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        command = self.command(arguments, access, self._new_scratch())
        log_command(command)
        return subprocess.call(command, env=_environ())

    def command(self, arguments: Sequence[str], access: Access, scratch: Path) -> list[str]:
        """Return the command that runs `entry.py ARGUMENTS` in a container, and then removes `scratch`."""
        janitor = ["/bin/sh", "-c", _JANITOR, str(scratch)]
        options = [*self._confinement_options(access, scratch), *self._mount_options(access, scratch)]
        apptainer = [find_apptainer(), "--silent", "exec", *options, str(self.sif)]
        return [*janitor, *apptainer, *containers.entry_command(arguments)]

    def _confinement_options(self, access: Access, scratch: Path) -> list[str]:
        options = ["--containall"]
        options += ["--no-mount", "home,cwd,hostfs,bind-paths"]  # `bind-paths` are the site's own, and writable
        options += ["--workdir", str(scratch)]  # without one, /tmp holds 64 MB
        options += ["--no-eval", "--pwd", "/"]
        if os.getuid() == 0:
            options.append("--no-privs")
        if not self.settings.network:
            options += ["--net", "--network", "none"]
        if access.gpus:
            options.append(_GPU_OPTIONS[access.gpus[0].vendor])
        return options

    def _mount_options(self, access: Access, scratch: Path) -> list[str]:
        mounts = containers.by_destination(
            [
                *containers.read_only_mounts(access),
                Mount(scratch / APPTAINER_TMPDIR_NAME, containers.TMPDIR, writable=True),
                Mount(scratch / _HOSTS_FILE.name, str(_HOSTS_FILE)),
                *self.settings.mounts,
            ]
        )
        options = []
        for inside in sorted(mounts):  # a folder before what lies in it
            options += ["--mount", _as_csv(mounts[inside])]
        return options

    def _new_scratch(self) -> Path:
        """Make the folder on the host that holds a container's writable folders and its /etc/hosts."""
        containers.require_mounts(self.settings)
        scratch = Path(tempfile.mkdtemp(prefix=APPTAINER_PREFIX))
        (scratch / APPTAINER_TMPDIR_NAME).mkdir()
        hosts_file = scratch / _HOSTS_FILE.name
        if self.settings.network and _HOSTS_FILE.is_file():
            shutil.copyfile(_HOSTS_FILE, hosts_file)
        else:  # torch.distributed looks both names up
            hosts_file.write_text(f"127.0.0.1 localhost {socket.gethostname()}\n", encoding="utf-8")
        return scratch


class _ApptainerConnection(ProcessConnection):
    def __init__(self, command: Sequence[str], scratch: Path) -> None:
        self._scratch = scratch
        super().__init__(command, _environ())

    def close(self) -> None:
        super().close()
        remove_tree(self._scratch)  # the janitor may have been killed with the container


def _environ() -> dict[str, str]:
    """Return Apptainer's own variables. It passes those that start with APPTAINERENV_ to the container."""
    environ = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    environ["PATH"] = search_path()
    for name, value in containers.VARIABLES.items():
        environ[f"APPTAINERENV_{name}"] = value
    return environ


def _as_csv(mount: Mount) -> str:
    """Return the value of a --mount option. Apptainer reads it as CSV, so a path may hold commas, colons and quotes."""
    fields = ["type=bind", f"source={mount.host}", f"destination={mount.inside}"]
    if not mount.writable:
        fields.append("ro")
    text = io.StringIO()
    csv.writer(text).writerow(fields)
    return text.getvalue().removesuffix("\r\n")
