"""Which cells can run on this host, and in what. Installs nothing."""

from __future__ import annotations

import copy
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TypeVar

from repromatrix.backends import images
from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import BackendContext, make_backends
from repromatrix.envs import torch_index
from repromatrix.envs.base import TORCH_BYTES, Environments
from repromatrix.envs.cache import Cache, cache_folder
from repromatrix.envs.pythons import RUNNING, may_download
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.results.records import Absence, CellRecord
from repromatrix.run.inputs import Project
from repromatrix.stack import builds
from repromatrix.stack.demands import eligible_gpus
from repromatrix.stack.host import Gpu, Host, detect_host
from repromatrix.util import versions

SMALL_ENVIRONMENT_BYTES = 50 * 2**20
Started = TypeVar("Started")


@dataclass(frozen=True)
class Route:
    """How a cell can run here."""

    gpus: list[Gpu]  # any `cell.gpus` of these
    backends: list[str]  # to try in this order
    passed_over: str | None  # why `auto` cannot take its first choice

    def on_first_that_works(self, start: Callable[[str, str], Started]) -> Started:
        """`start` gets a backend's name and a clause that says why that one. Some faults show only on starting."""
        passed_over = self.passed_over
        for backend in self.backends:
            try:
                return start(backend, f", because {passed_over}" if passed_over else "")
            except CellUnavailable as error:
                passed_over = str(error)
        raise CellUnavailable(passed_over)


class Planner:
    def __init__(self, project: Project, cancelled: threading.Event | None = None) -> None:
        self.project = project
        self.settings = project.matrix.settings
        self.cache = Cache(cache_folder(self.settings), cancelled or threading.Event())
        self.uv = Uv(self.cache)
        self.environments = Environments(self.uv, self.settings, project.installs.requirements)
        self.backends = make_backends(BackendContext(self.settings, project.matrix.root, self.cache, self.uv))
        self._has_python = cache(lambda backend, version: self.backends[backend].has_python(version))

    @cached_property
    def host(self) -> Host:
        return detect_host()

    def route(self, cell: Cell) -> Route:
        """Raises CellUnavailable, or CellError when a GPU is there but unusable."""
        if no_build := builds.why_no_build(cell):
            raise CellUnavailable(no_build)
        gpus = self.gpus_for(cell)
        for value in cell.declared.values():
            expand_variables(value, os.environ)
        without_own_index = builds.installs_torch(cell) and self.settings.torch_index is None
        if without_own_index and (obstacle := torch_index.why_not_default_index(cell, cell.declared["torch"])):
            raise CellUnavailable(f"torch-index is none, and {obstacle}")
        obstacles = {name: self._obstacle(name, cell, gpus[: cell.gpus]) for name in self._backends_for(cell)}
        usable = [name for name, obstacle in obstacles.items() if obstacle is None]
        first = next(iter(obstacles.values()))
        if not usable:
            raise CellUnavailable(list(obstacles.values())[0 if cell.get("image") else -1] or "")
        return Route(gpus, usable, first)

    def gpus_for(self, cell: Cell) -> list[Gpu]:
        return eligible_gpus(cell, self.host) if cell.gpus else []

    def automatic_backends(self, cell: Cell) -> Sequence[str]:
        if not cell.get("image"):
            return ["docker", "local"]
        is_for_apptainer = images.is_for_apptainer(images.named_by(cell))
        return ["apptainer"] if is_for_apptainer else ["docker", "apptainer"]

    def uv_for(self, cell: Cell) -> Uv:
        """A module's Python may not even start without its variables, and what is compiled with them is its own."""
        if not cell.modules:
            return self.uv
        loaded, uv = env_modules.load(cell), copy.copy(self.uv)
        uv.environ = {**self.uv.environ, **{k: v for k, v in loaded.variables.items() if k != "PYTHONPATH"}}
        uv.index_identity = " ".join([self.uv.index_identity, *loaded.names])
        return uv

    def record(self, cell: Cell, *, selected: bool = True) -> CellRecord:
        """What the table says of the cell until it has run."""
        status, reason = "not-run", Absence.PENDING if selected else Absence.NOT_SELECTED
        try:
            if selected:
                self.route(cell)
        except (CellUnavailable, CellError) as error:
            status, reason = "error" if isinstance(error, CellError) else "not-run", str(error)
        return CellRecord.of(cell, status, reason)

    def python_for(self, cell: Cell, backend: str) -> str | None:
        """None for a cell that brings its own."""
        if brings_python(cell):
            return None
        if cell.get("python"):
            return cell.get("python")
        torch = cell.get("torch")
        like = builds.releases()[-1] if torch in ("latest", "nightly") else torch
        supported = (builds.pythons_for(like) if like else None) or [RUNNING]
        ranked = sorted(supported, key=lambda minor: (minor == RUNNING, versions.parts(minor)), reverse=True)
        at_hand = (minor for minor in ranked if self._has_python(backend, minor) and self._has_python("local", minor))
        return next(at_hand, ranked[0])

    def is_cached(self, cell: Cell) -> bool:
        return any(self._is_cached_for(cell, backend) for backend in self.route(cell).backends)

    def disk_needed(self, cells: Sequence[Cell]) -> int:
        """An estimate, for runnable cells. Environments that share a torch share its files."""
        missing = [cell for cell in cells if not brings_python(cell) and not self.is_cached(cell)]
        torches = {
            (cell.get("torch"), cell.get("python"), builds.build_tag(cell)) for cell in missing if cell.get("torch")
        }
        requests = {self.environments.request_key(cell, cell.get("python") or RUNNING) for cell in missing}
        return len(torches) * TORCH_BYTES + len(requests) * SMALL_ENVIRONMENT_BYTES

    def _is_cached_for(self, cell: Cell, backend: str) -> bool:
        python = self.python_for(cell, backend)
        return python is None or self.environments.is_cached(cell, python)

    def _backends_for(self, cell: Cell) -> Sequence[str]:
        if cell.get("interpreter") or cell.modules:
            return ["local"]
        return self.automatic_backends(cell) if self.settings.backend == "auto" else [self.settings.backend]

    def _obstacle(self, backend: str, cell: Cell, gpus: Sequence[Gpu]) -> str | None:
        obstacle = self.backends[backend].obstacle(cell, gpus)
        python = None if obstacle else self.python_for(cell, backend)
        if python and not may_download(self.uv) and not self._has_python("local", python):
            return f"needs Python {python}, which this host lacks and uv may not download"
        return obstacle


def brings_python(cell: Cell) -> bool:
    return bool(cell.get("interpreter") or cell.get("image") or cell.modules)
