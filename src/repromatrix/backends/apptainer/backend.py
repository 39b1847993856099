"""Cells in Apptainer, which clusters allow where they forbid Docker."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Sequence

from repromatrix.backends import images
from repromatrix.backends.apptainer.images import ApptainerImages
from repromatrix.backends.apptainer.program import find_apptainer
from repromatrix.backends.apptainer.runtime import ApptainerRuntime
from repromatrix.backends.protocol import BackendContext, Runtime, Say
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.stack.host import Gpu
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)


class ApptainerBackend:
    runs_host_pythons = False

    def __init__(self, context: BackendContext) -> None:
        self._settings = context.settings
        self._images = ApptainerImages(context)

    def suits(self, cell: Cell) -> bool:
        return bool(cell.get("image"))

    def obstacle(self, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        try:
            find_apptainer()
            if not cell.get("image"):
                return None
            return self._images.obstacle(images.named_by(cell), images.build_arguments(cell))
        except (CellUnavailable, CellError) as error:
            return str(error)

    def has_python(self, version: str) -> bool:
        return self._images.has_base(minor_of(version))

    def prepare(self, cell: Cell, python_version: str | None, say: Say, held: contextlib.ExitStack) -> Runtime:
        if python_version is None:
            sif = self._images.for_cell(images.named_by(cell), images.build_arguments(cell), say, held)
        else:
            images.require_minor(python_version)
            sif = self._images.base(python_version, say, held)
        log.debug("[%s] runs in %s, whose digest is %s", cell.id, sif.path, sif.digest)
        return ApptainerRuntime(self._settings, sif.path, sif.digest)

    def clean(self) -> str | None:
        return None  # it leaves only scratch folders, which `leftovers` removes for every backend
