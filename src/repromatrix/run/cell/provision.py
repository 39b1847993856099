"""Gets a cell ready in one backend: its Python, its environment and the layers above that."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import Access, Runtime, Say
from repromatrix.envs.base import Environments
from repromatrix.envs.companions import NoCompanion
from repromatrix.envs.layers import Layers
from repromatrix.envs.packages import installed_in, python_in, site_folder
from repromatrix.envs.pythons import find_python
from repromatrix.envs.spare_pytest import lend_pytest
from repromatrix.envs.torch_index import requirement
from repromatrix.envs.uv import Uv
from repromatrix.errors import BackendFailed, CellError, CellUnavailable
from repromatrix.incell.wire import Role, Survey
from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.repros.header import dependencies_of
from repromatrix.run.cell.link import messages_from
from repromatrix.run.inputs import Inputs
from repromatrix.run.planner import Placement
from repromatrix.stack.builds import OLDEST_PYTHON
from repromatrix.util import versions
from repromatrix.util.text import last_line

log = logging.getLogger(__name__)


@dataclass
class Provisioned:
    """A cell that is ready to start."""

    runtime: Runtime
    backend_name: str
    site_folders: list[Path] = field(default_factory=list)  # topmost first
    own_python: bool = False  # the runtime's Python sees only those folders, and none of its own packages
    spare_pytest: list[Path] = field(default_factory=list)  # for a Python that has no pytest
    why_no_pytest: str | None = None
    has_xdist: bool = True
    warnings: list[str] = field(default_factory=list)
    projects: list[str] = field(default_factory=list)  # the name and version of each that `install` built
    resolved: dict[str, str] = field(default_factory=dict)  # the versions that the `resolution` axis chose
    # By repro: the layer that holds its inline dependencies, or why they could not be installed.
    repro_layers: dict[str, Path] = field(default_factory=dict)
    repro_errors: dict[str, CellError] = field(default_factory=dict)


class Provisioner:
    def __init__(self, inputs: Inputs, environments: Environments, uv: Uv) -> None:
        self._inputs = inputs
        self._environments = environments
        self._uv = uv

    def provision(self, cell: Cell, placement: Placement, resources: contextlib.ExitStack, say: Say) -> Provisioned:
        """Install what the cell lacks. What it takes from the cache is safe from eviction until `resources` closes."""
        runtime, python_version = self._prepare(cell, placement, resources, say)
        provisioned = Provisioned(runtime, placement.backend_name)

        if python_version:
            layers = self._use_our_environment(cell, python_version, provisioned, resources, say)
        else:
            survey = _survey(runtime)
            if _needs_our_torch(cell, survey):
                log.debug("[%s] its Python has no torch, so it gets an environment of ours", cell.id)
                layers = self._use_our_environment(
                    cell, versions.minor_of(survey["python"]), provisioned, resources, say
                )
            else:
                layers = self._build_on_existing(cell, survey, provisioned, resources)
                self._supply_pytest(survey, provisioned, resources)

        installs = self._inputs.installs_for(cell)
        if cell.get("resolution") and not (installs.projects and provisioned.own_python):
            raise CellError("'resolution' needs a project in 'install', and an environment that repromatrix builds")
        layers.add_projects(installs, say, resolution=cell.get("resolution"))
        provisioned.resolved = layers.resolved
        provisioned.projects = layers.projects
        provisioned.site_folders = [*layers.site_folders, *provisioned.site_folders]
        self._add_inline_dependencies(layers, provisioned)
        provisioned.warnings += dict.fromkeys(layers.warnings)
        return provisioned

    def _prepare(
        self, cell: Cell, placement: Placement, resources: contextlib.ExitStack, say: Say
    ) -> tuple[Runtime, str | None]:
        """Return the backend's runtime, and the version of Python to install for."""
        if better := placement.better_python:
            try:
                find_python(better, self._uv)
                return placement.backend.prepare(cell, better, say, resources), better
            except CellUnavailable as error:
                say(f"using Python {placement.python_version}, which this torch.compile refuses: {error}")
        return placement.backend.prepare(cell, placement.python_version, say, resources), placement.python_version

    def _use_our_environment(
        self, cell: Cell, python_version: str, provisioned: Provisioned, resources: contextlib.ExitStack, say: Say
    ) -> Layers:
        environment = resources.enter_context(self._environments.use(cell, python_version, say))
        provisioned.own_python = True
        provisioned.site_folders = [site_folder(environment.folder)]
        provisioned.warnings += environment.warnings
        layers = Layers(
            self._uv,
            self._environments.finder,
            resources,
            python_version=versions.minor_of(python_version),
            python=str(python_in(environment.folder)),
            packages=installed_in(environment.folder),
            pinned=list(cell.packages),
            torch_indexes=environment.torch_indexes,
            wheels_only=self._inputs.settings.wheels_only,
        )
        if layers.wheels_only:
            pins = [requirement(name, version) for name, version in cell.packages.items()]
            wanted = [*self._inputs.installs_for(cell).requirements, *pins]
            if not _are_met(wanted, layers.packages):
                say("installing its packages")
                layers.replace_packages(cell.packages, wanted)
        return layers

    def _build_on_existing(
        self, cell: Cell, survey: Survey, provisioned: Provisioned, resources: contextlib.ExitStack
    ) -> Layers:
        """Lay the `install` setting's requirements over an environment that someone else built."""
        wanted = list(self._inputs.installs_for(cell).requirements)
        pinned = list(cell.packages)
        is_bare_image = cell.python_source is PythonSource.IMAGE and "torch" not in survey["importable"]
        if is_bare_image:  # its `packages` are to be installed, not merely checked
            wanted += [requirement(name, version) for name, version in cell.packages.items()]
            pinned = []

        layers = Layers(
            self._uv_for(cell),
            self._environments.finder,
            resources,
            python_version=versions.minor_of(survey["python"]),
            python=provisioned.runtime.host_python,
            packages=survey["packages"],
            pinned=pinned,
            wheels_only=self._inputs.settings.wheels_only,
        )
        if not _are_met(wanted, survey["packages"]):
            log.debug("[%s] its Python lacks some of its requirements, so they go in a layer", cell.id)
            layers.add_requirements(wanted)
        return layers

    def _uv_for(self, cell: Cell) -> Uv:
        if not cell.modules:
            return self._uv
        loaded = env_modules.load(cell)
        return self._uv.with_modules(loaded.names, loaded.variables)

    def _supply_pytest(self, survey: Survey, provisioned: Provisioned, resources: contextlib.ExitStack) -> None:
        provisioned.has_xdist = "xdist" in survey["importable"]
        if "pytest" in survey["importable"]:
            return
        log.debug("the cell's Python has no pytest, so a copy is added to its path")
        try:
            provisioned.spare_pytest = [resources.enter_context(lend_pytest(self._uv, survey["python"]))]
        except (CellError, CellUnavailable) as error:
            provisioned.why_no_pytest = f"the cell has no pytest, and none could be lent: {error}"
        else:
            provisioned.has_xdist = True

    def _add_inline_dependencies(self, layers: Layers, provisioned: Provisioned) -> None:
        """A repro whose dependencies cannot be installed is an error of its own, and the cell goes on."""
        for repro in self._inputs.repros:
            try:
                wanted = _inline_requirements(repro.text)
                if not _are_met(wanted, layers.packages):
                    provisioned.repro_layers[repro.id] = _layer_without_torch(wanted, layers)
            except CellError as error:
                provisioned.repro_errors[repro.id] = error
            except NoCompanion as error:
                provisioned.repro_errors[repro.id] = CellError(str(error))


def _survey(runtime: Runtime) -> Survey:
    """Ask a Python that we did not build what it holds."""
    with contextlib.closing(runtime.start(Role.SURVEY, Access())) as connection:
        for message in messages_from(connection):
            if "importable" in message:
                survey = cast(Survey, message)
                break
        else:
            errors = connection.errors()
            cause = last_line(errors) or "it gave no answer"
            raise BackendFailed(f"the cell did not start, or has no working Python 3.8 or newer: {cause}", errors)
    if versions.parts(survey["python"]) < OLDEST_PYTHON:
        raise CellError(f"a cell needs Python 3.8 or newer, and this one has {survey['python']}")
    return survey


def _needs_our_torch(cell: Cell, survey: Survey) -> bool:
    """Whether an image or a module gives only a Python to install on. An interpreter is always taken as it is."""
    if cell.python_source is PythonSource.INTERPRETER or not cell.get("torch"):
        return False
    return "torch" not in survey["importable"]


def _inline_requirements(source: str) -> list[str]:
    """Return a script's own dependencies, without torch: the cell decides that."""
    try:
        return [text for text in dependencies_of(source) if canonicalize_name(Requirement(text).name) != "torch"]
    except ValueError as error:
        first_line = str(error).partition("\n")[0].strip()
        raise CellError(f"its inline dependency block is not valid: {first_line}") from error


def _layer_without_torch(requirements: Sequence[str], layers: Layers) -> Path:
    layer = layers.build(requirements)
    if "torch" in installed_in(layer):
        raise CellError("its dependencies need torch, and the cell has none")
    return layer


def _are_met(requirements: Sequence[str], packages: Mapping[str, str]) -> bool:
    """Whether the installed packages plainly meet the requirements, so that uv need not be asked."""
    for text in requirements:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:  # uv knows more forms, such as a bare URL
            return False
        installed = packages.get(canonicalize_name(wanted.name))
        if installed is None or wanted.extras or wanted.url:
            return False
        if not wanted.specifier.contains(installed, prereleases=True):
            return False
    return True
