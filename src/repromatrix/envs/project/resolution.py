"""The `resolution` axis: a project's direct dependencies, chosen anew at one end of their ranges."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, canonicalize_version
from packaging.version import Version

from repromatrix.envs.packages import requirements_for, site_folder
from repromatrix.envs.uv import Install, Uv
from repromatrix.matrix.axes.packages import LOWEST

_LOWER_BOUNDS = (">=", "~=")


@dataclass(frozen=True)
class DirectDependencies:
    strategy: str  # the axis's value
    requirements: Sequence[Requirement]
    limits: Sequence[str]  # what others require of these, which uv cannot see below a layer

    @property
    def names(self) -> set[str]:
        return {canonicalize_name(requirement.name) for requirement in self.requirements}

    def resolving(self, install: Install, uv: Uv) -> Install:
        """Return the install as it resolves these by the strategy."""
        options = ["--resolution=highest"]
        if self.strategy == LOWEST:
            options = ["--resolution=lowest-direct"]
            # A release from before the cell's Python has no wheel for it, and seldom compiles.
            for need in self.requirements:
                if not need.url and uv.has_wheel(f"{need.name}{need.specifier}", install.environment):
                    options.append(f"--only-binary={need.name}")
        return replace(
            install,
            # To uv, only what it is given itself is direct, not what a wheel requires.
            requirements=[*install.requirements, *map(str, self.requirements)],
            constraints=[*install.constraints, *self.limits],
            options=[*install.options, *options],
        )

    def warnings(self, chosen: Mapping[str, str]) -> list[str]:
        """Say what the axis leaves untested."""
        if not self.requirements:
            return [f"resolution {self.strategy} changes nothing: the project has no dependency that it may choose"]
        if self.strategy != LOWEST:
            return []
        warnings = []
        for need in self.requirements:
            version = chosen.get(canonicalize_name(need.name))
            bounds = [Version(bound.version) for bound in need.specifier if bound.operator in _LOWER_BOUNDS]
            if version and bounds and Version(version) > max(bounds):
                warnings.append(
                    f"the lower bound {need.name} {max(bounds)} was not tested: "
                    f"{version} is the lowest that suits this Python and the other packages"
                )
        return warnings


def direct_dependencies(
    strategy: str,
    dependencies: Sequence[str],
    python: str,
    *,
    fixed: Collection[str],
    base: Path,
    installs: Sequence[str],
) -> DirectDependencies:
    """`fixed` are packages that stay as they are. `base` is the environment below, and `installs` what it was asked."""
    direct = [need for need in requirements_for(python, dependencies) if canonicalize_name(need.name) not in fixed]
    names = {canonicalize_name(need.name) for need in direct}
    limits = set()
    for need in _required_by_others(names, base, installs, python):
        if canonicalize_name(need.name) in names and need.specifier:
            limits.add(f"{need.name}{need.specifier}")
    return DirectDependencies(strategy, direct, sorted(limits))


def _required_by_others(names: Collection[str], base: Path, installs: Sequence[str], python: str) -> set[Requirement]:
    """Return `installs`, and what the base's other packages require, with the extras that were asked of them."""
    requires = {}
    for distribution in importlib.metadata.distributions(path=[str(site_folder(base))]):
        name = canonicalize_name(distribution.name)
        if name not in names:
            requires[name] = distribution.requires or []

    required = set()
    to_follow = requirements_for(python, [*installs, *requires])
    while to_follow:
        need = to_follow.pop()
        if need not in required:
            required.add(need)
            to_follow += requirements_for(python, requires.get(canonicalize_name(need.name), []), list(need.extras))
    return required


def are_in_use(chosen: Mapping[str, str], observed: Mapping[str, str]) -> bool:
    """Whether the cell's own process has the versions that were chosen."""
    for name, version in chosen.items():
        if canonicalize_version(observed.get(name, "")) != canonicalize_version(version):
            return False
    return True
