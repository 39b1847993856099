"""Decides where a cell's torch comes from: PyTorch's own index for its build, or else the default index."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from repromatrix.envs.index import IndexUnreachable, wheel_versions
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.stack import builds
from repromatrix.util import versions
from repromatrix.util.versions import minor_of


@dataclass(frozen=True)
class TorchSource:
    version: str  # exact; with its build tag when it comes from PyTorch's own index
    index: str | None = None

    @property
    def uv_options(self) -> list[str]:
        # Both indexes are the user's choice. PyTorch's holds old copies of common packages, which must not win.
        return ["--index", self.index, "--index-strategy", "unsafe-best-match"] if self.index else []


def is_floating(version: str) -> bool:
    return len(versions.parts(version)) < 3


def own_index(cell: Cell, torch_index: str | None) -> str | None:
    tag = builds.build_tag(cell)
    if torch_index is None or tag is None:
        return None
    torch = cell.get("torch") or ""
    channel = "/nightly" if torch == "nightly" or ".dev" in torch else ""
    return f"{torch_index.rstrip('/')}{channel}/{tag}"


def why_not_default_index(cell: Cell, torch: str) -> str | None:
    """None when its wheel satisfies the cell, or is too new to know of: what is observed is checked in any case."""
    if torch == "nightly" or ".dev" in torch:
        return "the default index has no nightlies"
    if cell.get("rocm"):
        return "the default index has no ROCm builds"
    wanted, offered = cell.get("cuda"), None if torch == "latest" else builds.default_index_cuda(torch)
    if wanted and offered and not versions.starts_with(offered, wanted):
        return f"the default index's torch {torch} is built for CUDA {offered}, not {wanted}"
    return None


class TorchSources:
    def __init__(self, uv: Uv, torch_index: str | None) -> None:
        self._uv = uv
        self._torch_index = torch_index
        self._unreachable: str | None = None  # asked once, so that the other cells fall back at once

    def candidates(self, cell: Cell, python_version: str, python: str) -> Iterator[TorchSource]:
        """Best first. Raises when there is none at all."""
        torch = cell.declared["torch"]
        index = own_index(cell, self._torch_index)
        offered = [one for one in self.offered(index, minor_of(python_version)) if _satisfies(one, torch)]
        if offered:
            yield TorchSource(str(offered[-1]), index)
        obstacle = why_not_default_index(cell, torch)
        if obstacle is None:
            exact = self._uv.newest(requirement("torch", torch), python) if is_floating(torch) else torch
            obstacle = why_not_default_index(cell, exact)
            if obstacle is None:
                yield TorchSource(exact)
        if obstacle and not offered:
            if index and self._unreachable:
                raise CellError(f"the torch index cannot be reached ({self._unreachable}), and {obstacle}")
            lack = f"the torch index has no {builds.build_tag(cell)} build of torch {torch} for Python {python_version}"
            raise CellUnavailable(f"{lack if index else 'torch-index is none'}, and {obstacle}")

    def offered(self, index: str | None, python: str | None) -> list[Version]:
        if index is None or self._unreachable:
            return []
        try:
            return wheel_versions(index, "torch", python, platform.machine())
        except IndexUnreachable as error:
            self._unreachable = str(error)
            return []


def requirement(package: str, version: str) -> str:
    """A declared version is met by any that starts with its parts."""
    if version == "latest":
        return package
    return f"{package}=={version}.*" if version.replace(".", "").isdigit() else f"{package}=={version}"


def _satisfies(offered: Version, torch: str) -> bool:
    if torch in ("latest", "nightly"):
        return offered.is_prerelease == (torch == "nightly")
    if is_floating(torch):
        return not offered.is_prerelease and versions.starts_with(offered.public, torch)
    try:
        return Version(offered.public) == Version(Version(torch).public)
    except InvalidVersion:
        return False
