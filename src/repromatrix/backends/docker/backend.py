"""Cells in containers, on Docker or on Podman's Docker socket."""

from __future__ import annotations

import contextlib
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from repromatrix.backends import images, variables
from repromatrix.backends.docker import containers, gpu_passing
from repromatrix.backends.docker.tty import attach
from repromatrix.backends.protocol import ENTRY, INCELL, Access, BackendContext
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Settings
from repromatrix.stack.host import Gpu
from repromatrix.util.text import count
from repromatrix.util.versions import minor_of

if TYPE_CHECKING:
    from docker import DockerClient

PYTHON = ["/bin/sh", "-c", 'exec "$(command -v python3 || command -v python || echo python3)" "$@"', "sh"]
SCRATCH = "/run/repromatrix"
VARIABLES = {**variables.MINIMAL, "TMPDIR": SCRATCH, "PYTHONNOUSERSITE": "1"}
MARKER = "marker-"
SHARE_OF_MEMORY = 0.9
MOST_PROCESSES = 16384


@dataclass(frozen=True)
class Engine:
    client: DockerClient
    info: dict[str, Any]


def connect() -> Engine:
    try:
        import docker
    except ImportError as error:
        raise CellUnavailable("the Docker SDK is not installed") from error
    for name in ("docker", "urllib3"):  # nox prints every library's debug messages
        logging.getLogger(name).setLevel(logging.WARNING)
    try:
        client = docker.from_env(version="auto", max_pool_size=64)
        return Engine(client, client.info())
    except (docker.errors.DockerException, OSError) as error:
        denied = "Permission denied" in str(error)
        raise CellUnavailable(
            "this user may not use the Docker engine" if denied else "no Docker engine answers"
        ) from error


@contextlib.contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        raise CellError(f"Docker could not {doing}: {getattr(error, 'explanation', None) or error}") from error


def require_mounts(settings: Settings) -> None:
    for mount in settings.mounts:
        if not mount.host.exists():
            raise CellError(f"mounts: {mount.host} does not exist")


def remove_old_markers(cache_root: Path) -> None:
    """One exists only while a container starts, unless its run is killed just then."""
    for marker in cache_root.glob(f"{MARKER}*"):
        with contextlib.suppress(OSError):
            if time.time() - marker.stat().st_mtime > 60:
                marker.rmdir()


class DockerBackend:
    runs_host_pythons = False

    def __init__(self, context: BackendContext) -> None:
        self._settings = context.settings
        self._root = context.root
        self._cache = context.cache
        self._on_cluster = context.on_cluster
        self._lock = threading.RLock()
        self._engine: Engine | CellUnavailable | None = None
        self._failed_bases: dict[str, CellUnavailable | CellError] = {}
        self._base_lock = threading.Lock()

    def engine(self) -> Engine:
        with self._lock:
            if self._engine is None:
                try:
                    self._engine = connect()
                except CellUnavailable as error:
                    self._engine = error
            if isinstance(self._engine, CellUnavailable):
                raise self._engine
            return self._engine

    def images(self) -> images.Images:
        return images.Images(self.engine().client, self._root, self._settings.pull != "never", self._cache.cancelled)

    def suits(self, cell: Cell) -> bool:
        if self._on_cluster:  # a Docker image stays on the host that built it
            return False
        return not (cell.get("image") and images.is_for_apptainer(images.named_by(cell)))

    def clean(self) -> str | None:
        remove_old_markers(self._cache.root)
        try:
            removed = containers.remove_abandoned(self.engine().client)
        except CellUnavailable:
            return None
        return count(removed, "abandoned container") if removed else None

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        try:
            info = self.engine().info
            if gpus:
                gpu_passing.docker_options(list(gpus), info)
            if not cell.get("image"):
                return None
            with engine_errors("look for the image"):
                return self.images().obstacle(images.named_by(cell), images.build_arguments(cell))
        except (CellUnavailable, CellError) as error:
            return str(error)

    def has_python(self, version: str) -> bool:
        with contextlib.suppress(OSError):
            return self.images().find(images.base_tag(minor_of(version))) is not None
        return False

    def prepare(
        self, cell: Cell, python_version: str | None, say: Callable[[str], None], held: contextlib.ExitStack
    ) -> DockerRuntime:
        engine = self.engine()
        with engine_errors("prepare the image"):
            containers.remove_abandoned(engine.client)
            if python_version is None:
                image = self.images().for_cell(images.named_by(cell), images.build_arguments(cell), say)
            else:
                image = self.base(images.whole_minor(python_version), say)
        return DockerRuntime(engine, self._settings, self._cache.root, image)

    def base(self, minor: str, say: Callable[[str], None]) -> str:
        with self._base_lock:
            found = self.images().find(images.base_tag(minor))
            if found is None and minor not in self._failed_bases:
                try:
                    # Bootstrapping takes minutes, so it waits until Docker is asked for by name.
                    found = self.images().build_base(minor, say, from_debian=self._settings.backend != "auto")
                except (CellUnavailable, CellError) as error:
                    self._failed_bases[minor] = error
            if found is None:
                raise self._failed_bases[minor]
            return found


@dataclass
class DockerRuntime:
    engine: Engine
    settings: Settings
    cache_root: Path
    image: str | None
    host_python: str | None = None
    renumbers_gpus: bool = True

    def start(self, role: str, access: Access) -> containers.ContainerConnection:
        return self._start([role], access, tty=False)

    def interact(self, arguments: Sequence[str], access: Access) -> int:
        tty = os.isatty(0) and os.isatty(1)
        with contextlib.closing(self._start(arguments, access, tty=tty)) as connection, engine_errors("run the shell"):
            return attach(self.engine.client, connection, tty=tty)

    def _start(self, arguments: Sequence[str], access: Access, *, tty: bool) -> containers.ContainerConnection:
        from docker.errors import APIError

        require_mounts(self.settings)
        # An engine on another machine may well have the project's path, but it cannot have this new folder.
        marker_parent = self.cache_root if os.access(self.cache_root, os.W_OK) else None
        with (
            tempfile.TemporaryDirectory(dir=marker_parent, prefix=MARKER) as marker,
            engine_errors("start the cell"),
        ):
            options = self._options(arguments, access, Path(marker))
            try:
                return containers.ContainerConnection(self.engine.client, {**options, "tty": tty})
            except APIError as error:
                if Path(marker).name in str(error) or "source path does not exist" in str(error):
                    raise CellUnavailable("the Docker engine does not see this host's files") from error
                if "could not select device driver" in str(error) or "unresolvable CDI devices" in str(error):
                    raise CellUnavailable(f"the Docker engine cannot pass GPUs: {error.explanation}") from error
                raise

    def _options(self, arguments: Sequence[str], access: Access, marker: Path) -> dict[str, Any]:
        from docker.types import LogConfig, Mount

        info = self.engine.info
        rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
        shared = {str(folder): (folder, False) for folder in (INCELL, *access.folders)}
        shared |= {mount.inside: (mount.host, mount.writable) for mount in self.settings.mounts}
        shared["/run/repromatrix-marker"] = (marker, False)
        memory = int(info["MemTotal"] * SHARE_OF_MEMORY)
        host: dict[str, Any] = {
            "mounts": [
                Mount(inside, str(path), "bind", read_only=not writable) for inside, (path, writable) in shared.items()
            ],
            "tmpfs": {path: "exec,mode=1777" for path in (SCRATCH, "/tmp", "/var/tmp") if path not in shared},
            "read_only": True,
            "network_mode": None if self.settings.network else "none",
            "init": True,  # or an abort looks like a segfault
            "auto_remove": True,
            "shm_size": memory // 2,  # the default of 64 MB breaks a DataLoader
            "mem_limit": memory if info.get("MemoryLimit") else None,
            "pids_limit": MOST_PROCESSES if info.get("PidsLimit") else None,
            "cap_drop": ["ALL"],
            "cap_add": ["DAC_OVERRIDE"] if os.getuid() == 0 else None,  # root can read the project on the host too
            "security_opt": ["no-new-privileges", "label=disable"],
            "group_add": [] if rootless else [str(group) for group in os.getgroups()],
            "log_config": LogConfig(type="none"),
        }
        for name, value in gpu_passing.docker_options(list(access.gpus), info).items() if access.gpus else ():
            host[name] = [*(host.get(name) or ()), *value] if isinstance(value, list) else value
        environment = dict(VARIABLES)
        if not access.gpus:
            environment["NVIDIA_VISIBLE_DEVICES"] = "void"  # CUDA images preset "all"
        return {
            "image": self.image,
            "entrypoint": [*PYTHON, str(ENTRY), *arguments],
            "user": "0:0" if rootless else f"{os.getuid()}:{os.getgid()}",  # rootless: its root is the caller
            "environment": environment,
            "working_dir": "/",
            "host_config": self.engine.client.api.create_host_config(**host),
        }
