"""Starting a cell's containers, with none of the host's folders, variables or network but those that it is given."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repromatrix.backends import containers
from repromatrix.backends.docker import gpu_passing
from repromatrix.backends.docker.connection import ContainerConnection
from repromatrix.backends.docker.daemon import Daemon, docker_errors, is_rootless
from repromatrix.backends.docker.tty import attach, is_interactive
from repromatrix.backends.protocol import Access, Connection
from repromatrix.errors import CellUnavailable
from repromatrix.incell.wire import Role
from repromatrix.matrix.settings import Mount, Settings

if TYPE_CHECKING:
    from docker.errors import APIError

log = logging.getLogger(__name__)

_MARKER_PREFIX = "marker-"
_MARKER_INSIDE = "/run/repromatrix-marker"
_MARKER_LIFETIME_SECONDS = 60
_WRITABLE_FOLDERS = (containers.TMPDIR, "/tmp", "/var/tmp")
_SHARE_OF_MEMORY = 0.9
_MAX_PROCESSES = 16384


@dataclass
class DockerRuntime:
    daemon: Daemon
    settings: Settings
    cache_root: Path
    image: str | None
    host_python: str | None = None
    renumbers_gpus: bool = True

    def start(self, role: Role, access: Access) -> Connection:
        return self._start([role], access, tty=False)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        tty = is_interactive()
        connection = self._start(arguments, access, tty=tty)
        with contextlib.closing(connection), docker_errors("run the shell"):
            return attach(self.daemon.client, connection, tty=tty)

    def _start(self, arguments: Sequence[str], access: Access, *, tty: bool) -> ContainerConnection:
        from docker.errors import APIError

        containers.require_mounts(self.settings)
        with docker_errors("start the cell"), _marker_folder(self.cache_root) as marker:
            options = {
                "image": self.image,
                "entrypoint": containers.entry_command(arguments),
                "user": self._user(),
                "environment": containers.VARIABLES | gpu_passing.toolkit_variables(access.gpus),
                "working_dir": "/",
                "host_config": self._host_config(access, marker),
                "tty": tty,
            }
            try:
                return ContainerConnection(self.daemon.client, options)
            except APIError as error:
                if obstacle := _obstacle_behind(error, marker):
                    raise CellUnavailable(obstacle) from error
                raise

    def _user(self) -> str:
        if is_rootless(self.daemon.info):
            return "0:0"  # root in the container is the caller on the host
        return f"{os.getuid()}:{os.getgid()}"

    def _host_config(self, access: Access, marker: Path) -> Mapping[str, Any]:
        from docker.types import LogConfig

        mounts = [*containers.read_only_mounts(access), *self.settings.mounts, Mount(marker, _MARKER_INSIDE)]
        config = {
            **_file_system(containers.by_destination(mounts)),
            **self._limits(),
            **self._privileges(),
            "network_mode": None if self.settings.network else "none",
            "init": True,  # or an abort looks like a segfault
            "auto_remove": True,
            "log_config": LogConfig(type="none"),
        }
        # Each of these is a list, and the GPUs' groups join the caller's.
        for name, values in gpu_passing.docker_options(access.gpus, self.daemon.info).items():
            config[name] = [*config.get(name, ()), *values]
        host_config = self.daemon.client.api.create_host_config(**config)
        return {**host_config, "Annotations": gpu_passing.oci_annotations(access.gpus, self.daemon.info)}

    def _limits(self) -> dict[str, Any]:
        info = self.daemon.info
        memory = int(info["MemTotal"] * _SHARE_OF_MEMORY)
        limits = {"shm_size": memory // 2}  # the default of 64 MB breaks a DataLoader
        # The daemon says which limits its kernel can enforce.
        if info.get("MemoryLimit"):
            limits["mem_limit"] = memory
        if info.get("PidsLimit"):
            limits["pids_limit"] = _MAX_PROCESSES
        return limits

    def _privileges(self) -> dict[str, Any]:
        privileges = {"cap_drop": ["ALL"], "security_opt": ["no-new-privileges", "label=disable"]}
        if os.getuid() == 0:
            privileges["cap_add"] = ["DAC_OVERRIDE"]  # root can read the project on the host too
        if not is_rootless(self.daemon.info):
            privileges["group_add"] = [str(group) for group in os.getgroups()]
        return privileges


def _file_system(mounts: Mapping[str, Mount]) -> dict[str, Any]:
    """Return the options for a read-only image, with these mounts and a few empty folders to write to."""
    from docker import types

    binds = []
    for inside, mount in mounts.items():
        log.debug("mounting %s at %s, %s", mount.host, inside, "writable" if mount.writable else "read-only")
        binds.append(types.Mount(inside, str(mount.host), type="bind", read_only=not mount.writable))
    tmpfs = {folder: "exec,mode=1777" for folder in _WRITABLE_FOLDERS if folder not in mounts}
    return {"read_only": True, "mounts": binds, "tmpfs": tmpfs}


def _obstacle_behind(error: APIError, marker: Path) -> str | None:
    """Return why this daemon can run no such cell, if that is what its refusal to start one means."""
    message = str(error)
    if marker.name in message or "source path does not exist" in message:
        return "the Docker engine does not see this host's files"
    if "could not select device driver" in message or "unresolvable CDI devices" in message:
        return f"the Docker engine cannot pass GPUs: {error.explanation}"
    return None


@contextlib.contextmanager
def _marker_folder(cache_root: Path) -> Iterator[Path]:
    """Make an empty folder to mount, as proof that the daemon sees this host's files.

    A daemon on another machine may well have the project's path, but it cannot have this new folder.
    """
    parent = cache_root if os.access(cache_root, os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=parent, prefix=_MARKER_PREFIX) as marker:
        yield Path(marker)


def remove_old_markers(cache_root: Path) -> None:
    """Remove the marker folders of runs that were killed just as a container started."""
    for marker in cache_root.glob(f"{_MARKER_PREFIX}*"):
        with contextlib.suppress(OSError):
            age = time.time() - marker.stat().st_mtime
            if age > _MARKER_LIFETIME_SECONDS:
                marker.rmdir()
