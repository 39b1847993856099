"""Cells in containers, on Docker or on Podman's Docker socket."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence

from repromatrix.backends import images
from repromatrix.backends.docker import connection, gpu_passing
from repromatrix.backends.docker.daemon import Daemon, docker_errors
from repromatrix.backends.docker.images import DockerImages
from repromatrix.backends.docker.runtime import DockerRuntime, remove_old_markers
from repromatrix.backends.protocol import BackendContext, Runtime, Say
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.stack.host import Gpu
from repromatrix.util.text import count
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)


class DockerBackend:
    runs_host_pythons = False

    def __init__(self, context: BackendContext) -> None:
        self._context = context
        self._daemon = Daemon()
        self._images = DockerImages(self._daemon, context)

    def suits(self, cell: Cell) -> bool:
        if self._context.on_cluster:  # a Docker image stays on the host that built it
            return False
        if cell.get("image"):
            return not images.is_for_apptainer(images.named_by(cell))
        return True

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        try:
            self._daemon.require()
            gpu_passing.docker_options(gpus, self._daemon.info)  # it raises if the GPUs cannot be passed
            if not cell.get("image"):
                return None
            with docker_errors("look for the image"):
                return self._images.obstacle(images.named_by(cell), images.build_arguments(cell))
        except (CellUnavailable, CellError) as error:
            return str(error)

    def has_python(self, version: str) -> bool:
        return self._images.has_base(minor_of(version))

    def prepare(self, cell: Cell, python_version: str | None, say: Say, held: contextlib.ExitStack) -> Runtime:
        self._daemon.require()
        with docker_errors("prepare the image"):
            connection.remove_abandoned(self._daemon.client)
            if python_version is None:
                image_id = self._images.for_cell(images.named_by(cell), images.build_arguments(cell), say)
            else:
                images.require_minor(python_version)
                image_id = self._images.base(python_version, say)
        log.debug("[%s] runs in the image %s", cell.id, image_id)
        return DockerRuntime(self._daemon, self._context.settings, self._context.cache.root, image_id)

    def clean(self) -> str | None:
        remove_old_markers(self._context.cache.root)
        if not self._daemon.answers():
            return None
        removed = connection.remove_abandoned(self._daemon.client)
        if not removed:
            return None
        return count(removed, "abandoned container")
