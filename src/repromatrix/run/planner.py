"""Decides which cells can run on this host, and in which backend. It installs nothing."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TypeVar

from repromatrix.backends import AUTO
from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import Backend
from repromatrix.envs import torch_index
from repromatrix.envs.base import TORCH_BYTES
from repromatrix.envs.pythons import RUNNING, installed_python, may_download
from repromatrix.errors import BackendFailed, CellError, CellUnavailable
from repromatrix.incell.observed import THIS_SYSTEM
from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.matrix.settings import Settings
from repromatrix.matrix.variables import expand_variables
from repromatrix.results.records import Absence, CellRecord, Status
from repromatrix.run.published import PublishedBuilds
from repromatrix.run.tools import Tools
from repromatrix.stack import builds
from repromatrix.stack.demands import eligible_gpus, gpu_toolkit, require_system
from repromatrix.stack.host import Gpu, Host, Vendor, detect_host
from repromatrix.stack.torch_vendor import is_in_doubt, torch_vendor
from repromatrix.util import versions

log = logging.getLogger(__name__)

SMALL_ENVIRONMENT_BYTES = 50 * 2**20  # pytest, numpy and the like

Started = TypeVar("Started")


@dataclass(frozen=True)
class Placement:
    """A cell in one backend."""

    backend_name: str
    backend: Backend
    python_version: str | None  # None for a cell that brings its own Python
    is_cached: bool  # its environment need not be installed
    better_python: str | None = None  # to use if it can be fetched, because torch.compile refuses `python_version`


@dataclass(frozen=True)
class Route:
    """How a cell can run here."""

    placements: list[Placement]  # to try in this order
    passed_over: str | None = None  # why `auto` cannot take its first choice
    gpus: list[Gpu] = field(default_factory=list)  # any `cell.gpus` of these will do
    warnings: list[str] = field(default_factory=list)  # about those GPUs

    def on_first_that_works(self, start: Callable[[Placement, str], Started]) -> Started:
        """Call `start` with each placement in turn, since some faults show only on starting.

        It also gets the line that tells the user which backend is used, and why.
        """
        passed_over = self.passed_over
        *preferred, last = self.placements
        for placement in preferred:
            try:
                return start(placement, _announcement(placement, passed_over))
            except (CellUnavailable, BackendFailed) as error:
                log.debug("backend %s did not start: %s", placement.backend_name, error)
                passed_over = str(error)
        try:
            return start(last, _announcement(last, passed_over))
        except BackendFailed as error:
            advice = "`-v` shows what was run, and `--backend` chooses another place to run it"
            raise CellError(f"{error}. {advice}", error.log) from error


def _announcement(placement: Placement, passed_over: str | None) -> str:
    if passed_over:
        return f"backend {placement.backend_name}, because {passed_over}"
    return f"backend {placement.backend_name}"


class Planner:
    def __init__(self, settings: Settings, tools: Tools, *, offline: bool = False) -> None:
        """`offline` means that PyTorch's index is not asked which builds exist."""
        self.published = PublishedBuilds(settings.torch_index, tools, may_ask=not offline)
        self._settings = settings
        self._backends = tools.backends
        self._environments = tools.environments
        self._may_download_python = may_download(tools.uv)
        # Both take a process or a call to an engine, and most cells ask the same question.
        self._host_has_python = cache(lambda version: installed_python(version, tools.uv) is not None)
        self._backend_has_python = cache(lambda name, version: self._backends[name].has_python(version))

    @cached_property
    def host(self) -> Host:
        return detect_host()

    def record(self, cell: Cell) -> CellRecord:
        """Return what the table says of a selected cell until it has run."""
        try:
            route = self.route(cell)
        except (CellUnavailable, CellError) as error:
            log.debug("[%s] cannot run here: %s", cell.id, error)
            return CellRecord.of(cell, Status.after(error), str(error))
        for placement in route.placements:
            python = placement.python_version or f"from its {cell.python_source.name.lower()}"
            log.debug("[%s] can run in %s, with Python %s", cell.id, placement.backend_name, python)
        if route.passed_over:
            log.debug("[%s] passed over the first backend: %s", cell.id, route.passed_over)
        return CellRecord.of(cell, Status.NOT_RUN, Absence.PENDING)

    def route(self, cell: Cell) -> Route:
        """Raise CellUnavailable if the cell cannot run here, or CellError if its GPU is here but unusable."""
        if no_build := self.published.why_no_build(cell):
            raise CellUnavailable(no_build)
        require_system(cell, THIS_SYSTEM)
        _require_a_recent_python(cell)
        gpus = self.gpus_for(cell)
        _require_variables(cell)
        self._require_an_index(cell)

        placements = []
        reasons: list[str | None] = []
        for name in self.backends_for(cell):
            try:
                placements.append(self._place_if_possible(cell, name, gpus[: cell.gpus]))
                reasons.append(None)
            except CellUnavailable as obstacle:
                reasons.append(str(obstacle))
        if not placements:
            # An image's first backend is the usual one. For any other cell, the last needs the least.
            raise CellUnavailable(reasons[0] if cell.get("image") else reasons[-1])
        warnings = self.host.warnings if gpus else []
        return Route(placements, passed_over=reasons[0], gpus=gpus, warnings=warnings)

    def gpus_for(self, cell: Cell) -> list[Gpu]:
        """Return the GPUs that meet the cell's demands. A CPU cell does not even look at the host."""
        if not cell.gpus:
            return []
        return eligible_gpus(cell, self.host, self._torch_vendor(cell))

    def _torch_vendor(self, cell: Cell) -> Vendor | None:
        """Ask the cell's own Python whose GPUs its torch is for, unless the cell or the host says."""
        if not cell.python_source.is_on_host or gpu_toolkit(cell) or not is_in_doubt(self.host):
            return None
        backend = self._backends[self.backends_for(cell)[0]]
        with contextlib.ExitStack() as held:
            python = backend.prepare(cell, None, log.debug, held).host_python
        if python is None:
            return None
        environ = {**os.environ, **env_modules.stack_variables(cell)}
        for name, value in cell.env.items():
            environ[name] = expand_variables(value, os.environ)
        return torch_vendor(python, environ)

    def backends_for(self, cell: Cell) -> list[str]:
        """Return the names of the backends to consider, best first."""
        chosen = self._settings.backend
        if cell.python_source.is_on_host:
            able = [name for name, backend in self._backends.items() if backend.runs_host_pythons]
            return [chosen] if chosen in able else able
        if chosen == AUTO:
            return [name for name, backend in self._backends.items() if backend.suits(cell)]
        return [chosen]

    def place(self, cell: Cell, backend_name: str) -> Placement:
        python_version = self._python_for(cell, backend_name)
        is_cached = python_version is None or self._environments.is_cached(cell, python_version)
        better_python = None
        if python_version and not is_cached:
            better_python = self._python_to_fetch(cell, python_version)
        return Placement(backend_name, self._backends[backend_name], python_version, is_cached, better_python)

    def is_cached(self, cell: Cell) -> bool:
        """Whether the cell can run here without installing its environment."""
        try:
            route = self.route(cell)
        except (CellUnavailable, CellError):
            return False
        return any(placement.is_cached for placement in route.placements)

    def disk_needed(self, cells: Sequence[Cell]) -> int:
        """Estimate the bytes that runnable cells will add to the cache. Those that share a torch share its files."""
        by_environment = {}  # one cell stands for all that ask for the same
        for cell in cells:
            if cell.python_source is PythonSource.MANAGED:
                by_environment[self._environments.request_key(cell, cell.get("python") or RUNNING)] = cell
        uncached = [cell for cell in by_environment.values() if not self.is_cached(cell)]
        torches = set()
        for cell in uncached:
            if cell.get("torch"):
                torches.add((cell.get("torch"), cell.get("python"), builds.build_tag(cell)))
        return len(torches) * TORCH_BYTES + len(uncached) * SMALL_ENVIRONMENT_BYTES

    def _require_an_index(self, cell: Cell) -> None:
        if self._settings.torch_index is not None or not builds.installs_torch(cell):
            return
        if obstacle := torch_index.why_not_default_index(cell, cell.declared["torch"]):
            raise CellUnavailable(f"torch-index is none, and {obstacle}")

    def _place_if_possible(self, cell: Cell, backend_name: str, gpus: Sequence[Gpu]) -> Placement:
        if obstacle := self._backends[backend_name].obstacle(cell, gpus):
            raise CellUnavailable(obstacle)
        placement = self.place(cell, backend_name)
        python = placement.python_version
        # Environments are built on the host, whichever backend runs them.
        if python and not self._may_download_python and not self._host_has_python(python):
            raise CellUnavailable(f"needs Python {python}, which this host lacks and uv may not download")
        return placement

    def _python_for(self, cell: Cell, backend_name: str) -> str | None:
        """Return the declared Python, or else the best one that is installed. None if the cell brings its own."""
        if cell.python_source is not PythonSource.MANAGED:
            return None
        if cell.get("python"):
            return cell.get("python")
        by_our_data = self._best_python(cell, _pythons_in_our_data(cell), backend_name)
        if self._environments.is_cached(cell, by_our_data):
            return by_our_data
        on_index = self.published.pythons(cell)  # our data has the default index's, and a build may have fewer
        return self._best_python(cell, on_index, backend_name) if on_index else by_our_data

    def _best_python(self, cell: Cell, supported: Sequence[str], backend_name: str) -> str:
        """Prefer one that is installed, then one that torch.compile runs on, then the running one, then the newest."""

        def merit(minor: str) -> tuple[bool, bool, tuple[int, ...]]:
            can_compile = builds.python_for_compile(cell.get("torch") or "", minor) == minor
            return can_compile, minor == RUNNING, versions.parts(minor)

        admitted = [minor for minor in supported if minor in cell.admitted_pythons]
        candidates = sorted(admitted or supported, key=merit, reverse=True)
        for minor in candidates:
            if self._backend_has_python(backend_name, minor) and self._host_has_python(minor):
                return minor
        return next(filter(self._host_has_python, candidates), candidates[0])

    def _python_to_fetch(self, cell: Cell, chosen: str) -> str | None:
        """Return a Python for torch.compile, if the one that we chose is not one, and uv may download another."""
        if cell.get("python") or not self._may_download_python:
            return None
        suitable = builds.python_for_compile(cell.get("torch") or "", chosen)
        if cell.admitted_pythons and suitable not in cell.admitted_pythons:
            return None
        return None if suitable == chosen else suitable


def _require_a_recent_python(cell: Cell) -> None:
    python = cell.get("python")
    if python and versions.parts(python) < builds.OLDEST_PYTHON:
        raise CellUnavailable(f"a cell needs Python 3.8 or newer, and this one asks for {python}")


def _require_variables(cell: Cell) -> None:
    """Raise CellUnavailable if the cell uses a `${VAR}` that is not set."""
    for value in cell.declared.values():
        expand_variables(value, os.environ)


def _pythons_in_our_data(cell: Cell) -> list[str]:
    torch = cell.get("torch")
    if torch in versions.MOVING:
        torch = builds.releases()[-1]
    supported = builds.pythons_for(torch) if torch else None
    return supported or [RUNNING]
