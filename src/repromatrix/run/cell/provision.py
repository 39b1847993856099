"""Gets a cell ready on one backend: its Python, its environment and the layers above that."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from repromatrix.backends.protocol import Access, Runtime
from repromatrix.envs.layers import Layers
from repromatrix.envs.packages import installed_in, site_folder
from repromatrix.envs.spare_pytest import lend_pytest
from repromatrix.envs.torch_index import requirement
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.repros import analyse
from repromatrix.run.cell.link import Message, last_line, messages_from
from repromatrix.run.planner import Planner
from repromatrix.stack.builds import OLDEST_PYTHON
from repromatrix.util import versions
from repromatrix.util.versions import minor_of


@dataclass
class Provisioned:
    runtime: Runtime
    backend: str
    site_folders: list[Path] = field(default_factory=list)  # topmost first
    own_python: bool = False  # the runtime's Python sees only those, and none of its own packages
    lent: list[Path] = field(default_factory=list)
    why_no_pytest: str | None = None
    has_xdist: bool = True
    warnings: list[str] = field(default_factory=list)
    extras: dict[str, Path | CellError] = field(default_factory=dict)  # by repro: its inline dependencies


def provision(
    planner: Planner, cell: Cell, backend: str, held: contextlib.ExitStack, say: Callable[[str], None]
) -> Provisioned:
    """What it takes from the cache stays safe from eviction until `held` closes."""
    python_version = planner.python_for(cell, backend)
    ready = Provisioned(planner.backends[backend].prepare(cell, python_version, say, held), backend)
    survey = None if python_version else _survey(ready.runtime)
    if survey is None or _needs_our_torch(cell, survey):
        python_version = python_version or minor_of((survey or {})["python"])
        environment = held.enter_context(planner.environments.use(cell, python_version, say))
        ready.own_python, ready.warnings = True, [environment.warning] if environment.warning else []
        python, packages = str(environment.folder / "bin" / "python"), installed_in(environment.folder)
        base = [site_folder(environment.folder)]
        layers = Layers(
            planner.uv, held, minor_of(python_version), python, packages, list(cell.packages), environment.uv_options
        )
    else:
        base, layers = [], _over_existing(planner, cell, ready, survey, held)
    layers.add_projects(planner.project.installs.projects, say)
    ready.site_folders = layers.site_folders + base
    for repro in planner.project.repros:
        try:
            if extra := _inline_dependencies(repro.text, layers):
                ready.extras[repro.id] = extra
        except CellError as error:
            ready.extras[repro.id] = error
    return ready


def _needs_our_torch(cell: Cell, survey: Message) -> bool:
    is_a_base = cell.get("image") or (cell.modules and not cell.get("interpreter"))
    return bool(is_a_base and cell.get("torch") and "torch" not in survey["importable"])


def _survey(runtime: Runtime) -> Message:
    with contextlib.closing(runtime.start("survey", Access())) as connection:
        survey = next((message for message in messages_from(connection) if "importable" in message), None)
        errors = connection.errors()
    if survey is None:
        raise CellError(
            f"the cell has no working Python 3.8 or newer: {last_line(errors) or 'it gave no answer'}", errors
        )
    if versions.parts(survey["python"]) < OLDEST_PYTHON:
        raise CellError(f"a cell needs Python 3.8 or newer, and this one has {survey['python']}")
    return survey


def _over_existing(
    planner: Planner, cell: Cell, ready: Provisioned, survey: Message, held: contextlib.ExitStack
) -> Layers:
    packages: dict[str, str] = survey["packages"]
    python = ready.runtime.host_python
    layers = Layers(planner.uv_for(cell), held, minor_of(survey["python"]), python, packages, list(cell.packages))
    wanted = list(planner.project.installs.requirements)
    if cell.get("image") and "torch" not in survey["importable"]:  # with no torch, it is a base to install on
        layers.pinned = ()
        wanted += [requirement(name, version) for name, version in cell.packages.items()]
    if _unmet(wanted, packages):
        layers.add_requirements(wanted)
    ready.has_xdist = "xdist" in survey["importable"]
    if "pytest" not in survey["importable"] and any(repro.shape.has_tests for repro in planner.project.repros):
        try:
            ready.lent, ready.has_xdist = [held.enter_context(lend_pytest(planner.uv, survey["python"]))], True
        except (CellError, CellUnavailable) as error:
            ready.why_no_pytest = f"the cell has no pytest, and none could be lent: {error}"
    return layers


def _inline_dependencies(text: str, layers: Layers) -> Path | None:
    """A script's own pin of torch is passed over: the cell decides that."""
    try:
        wanted = [one for one in analyse.dependencies_of(text) if canonicalize_name(Requirement(one).name) != "torch"]
    except ValueError as error:
        raise CellError(
            f"its inline dependency block is not valid: {last_line(str(error).partition(chr(10))[0])}"
        ) from error
    if not _unmet(wanted, layers.packages):
        return None
    layer = layers.build(wanted)
    if "torch" in installed_in(layer):
        raise CellError("its dependencies need torch, and the cell has none")
    return layer


def _unmet(requirements: list[str], packages: dict[str, str]) -> bool:
    try:
        parsed = [Requirement(one) for one in requirements]
    except InvalidRequirement:
        return True  # uv knows more forms, such as a bare URL
    for one in parsed:
        installed = packages.get(canonicalize_name(one.name))
        if one.extras or one.url or installed is None or not one.specifier.contains(installed, prereleases=True):
            return True
    return False
