"""The `resolution` axis: a project's direct dependencies, chosen anew at one end of their ranges."""

from __future__ import annotations

import importlib.metadata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, canonicalize_version

from repromatrix.envs.packages import requirements_for
from repromatrix.envs.uv import Install
from repromatrix.matrix.axes.resolution import LOWEST


@dataclass(frozen=True)
class Resolution:
    end: str  # the axis's value
    direct: Sequence[Requirement]
    limits: Sequence[str]  # what others require of these, which uv cannot see below a layer

    @property
    def names(self) -> set[str]:
        return {canonicalize_name(requirement.name) for requirement in self.direct}

    def attempts(self, install: Install) -> list[Install]:
        """Return the install as it resolves to this end, in the ways to try it, best first."""
        strategy = "lowest-direct" if self.end == LOWEST else "highest"
        resolving = replace(
            install,
            # To uv, only what it is given itself is direct, not what a wheel requires.
            requirements=[*install.requirements, *map(str, self.direct)],
            constraints=[*install.constraints, *self.limits],
            options=[*install.options, f"--resolution={strategy}"],
        )
        if self.end != LOWEST:
            return [resolving]
        # A release from before the cell's Python has no wheel for it, and seldom compiles.
        wheels_only = [f"--only-binary={name}" for name in sorted(self.names)]
        return [replace(resolving, options=[*resolving.options, *wheels_only]), resolving]


def plan_resolution(
    end: str, dependencies: Sequence[str], python: str, *, fixed: Collection[str], site: Path, installs: Sequence[str]
) -> Resolution:
    """`fixed` are packages that stay as they are. `site` is the environment below, and `installs` what it was asked."""
    direct = [need for need in requirements_for(python, dependencies) if canonicalize_name(need.name) not in fixed]
    names = {canonicalize_name(need.name) for need in direct}

    of_others = list(installs)
    for distribution in importlib.metadata.distributions(path=[str(site)]):
        if canonicalize_name(distribution.name) not in names:
            of_others += distribution.requires or ()
    limits = set()
    for need in requirements_for(python, of_others):
        if canonicalize_name(need.name) in names and need.specifier:
            limits.add(f"{need.name}{need.specifier}")
    return Resolution(end, direct, sorted(limits))


def are_in_use(chosen: Mapping[str, str], observed: Mapping[str, str]) -> bool:
    """Whether the cell's own process has the versions that were chosen."""
    for name, version in chosen.items():
        if canonicalize_version(observed.get(name, "")) != canonicalize_version(version):
            return False
    return True
