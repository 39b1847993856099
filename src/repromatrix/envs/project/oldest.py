"""`torch: oldest`: the first release that the project admits, and that has a build for the cell.

It goes by our list of releases, not by an index or this host's Pythons, so that every host gives a cell the same torch.
"""

from __future__ import annotations

import logging
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from repromatrix.envs.installs import Installs, LocalProject
from repromatrix.envs.packages import requirements_for
from repromatrix.envs.project.metadata import Metadata, is_compiled_against_torch, read_metadata
from repromatrix.envs.pythons import RUNNING, find_python
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, InputError
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.library import admits_python, read_library
from repromatrix.stack import builds
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)


class _Bounds(NamedTuple):
    """What one project, or the rest of `install`, requires."""

    requirements: list[str]
    extras: list[str]
    pythons: SpecifierSet

    def on_torch(self, python: str) -> list[SpecifierSet]:
        applying = requirements_for(python, self.requirements, self.extras)
        return [need.specifier for need in applying if canonicalize_name(need.name) == "torch"]


class OldestTorch:
    def __init__(self, installs: Installs, uv: Uv) -> None:
        self._bounds = [_bounds_of(project, uv) for project in installs.projects]
        self._bounds.append(_Bounds(installs.requirements, [], SpecifierSet()))
        self._admitted = self._admitted_pairs()

    def settle(self, cell: Cell) -> Cell:
        """Return the cell with a release in place of the word. It keeps its id."""
        with_python = [(torch, python) for torch, python in self._admitted if self._suits_python(cell, python)]
        with_build = [(torch, python) for torch, python in with_python if builds.has_build_for(cell, torch)]
        # If none fits, the planner says what the nearest lacks, and the other cells still run.
        pairs = with_build or with_python or self._admitted
        oldest, _ = pairs[0]
        pythons = tuple(python for torch, python in pairs if torch == oldest)
        log.debug("[%s] the oldest torch is %s", cell.id, oldest)
        return replace(cell, declared={**cell.declared, "torch": oldest}, admitted_pythons=pythons)

    def _admitted_pairs(self) -> list[tuple[str, str]]:
        """Return each release that is admitted with each Python that it has wheels for, oldest first."""
        pairs = []
        for torch in builds.releases():
            pairs += [(torch, python) for python in builds.runnable_pythons(torch)]
        pythons_in_use = {python for _, python in pairs}
        required = {python: self._required_on(python) for python in pythons_in_use}
        if not any(required.values()):
            raise InputError(
                "torch: oldest needs a requirement on torch, and none was found in the project or in 'install'. "
                "Add one, such as torch>=2.1, or write a version."
            )

        admitted = []
        for torch, python in pairs:
            if required[python] and all(torch in specifier for specifier in required[python]):
                admitted.append((torch, python))
        if not admitted:
            raise InputError("torch: oldest finds no known release that the project admits. Write a version.")
        return admitted

    def _required_on(self, python: str) -> list[SpecifierSet]:
        return [specifier for bounds in self._bounds for specifier in bounds.on_torch(python)]

    def _suits_python(self, cell: Cell, python: str) -> bool:
        if declared := cell.get("python"):
            return minor_of(declared) == python
        return all(admits_python(bounds.pythons, python) for bounds in self._bounds)


def _bounds_of(project: LocalProject, uv: Uv) -> _Bounds:
    """Take what the project's files spell out, or else ask its build."""
    if project.path.is_dir():
        library = read_library(project.path)
        is_spelt_out = library.torch and not project.extras
        if is_spelt_out or is_compiled_against_torch(project.path):  # which cannot be built before it has a torch
            return _Bounds([str(need) for need in library.torch], [], library.pythons)
    try:
        metadata = _built_metadata(project, uv)
    except CellError as error:
        raise InputError(f"torch: oldest needs the project's requirements, and {error}") from error
    return _Bounds(metadata.dependencies, project.extra_names, SpecifierSet(metadata.pythons))


def _built_metadata(project: LocalProject, uv: Uv) -> Metadata:
    if project.path.suffix == ".whl":
        return read_metadata(project.path)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = project.path
        if source.is_dir():
            source = folder / "source" / source.name
            project.copy_to(source)
        command = ["build", "--wheel", "--python", find_python(RUNNING, uv)]
        uv.run(f"build {source.name}", *command, "--out-dir", folder, source)
        return read_metadata(next(folder.glob("*.whl")))
