"""Decides where a cell's torch comes from: PyTorch's own index for its build, or else the default index."""

from __future__ import annotations

import logging
import platform
from collections.abc import Iterator
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from repromatrix.envs.index import IndexUnreachable, wheel_versions, without_credentials
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.stack import builds
from repromatrix.util import versions
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)

_PARTS_OF_A_RELEASE = 3


@dataclass(frozen=True)
class TorchOffer:
    """A torch that an index has."""

    version: str  # exact; with its build tag when it comes from PyTorch's own index
    index: str | None = None  # None for the default index

    @property
    def uv_options(self) -> list[str]:
        if not self.index:
            return []
        # Both indexes are the user's choice. PyTorch's holds old copies of common packages, which must not win.
        return ["--index", self.index, "--index-strategy", "unsafe-best-match"]


class TorchFinder:
    """Asks the indexes which torch a cell can have."""

    def __init__(self, uv: Uv, torch_index: str | None) -> None:
        self._uv = uv
        self._torch_index = torch_index
        self._why_unreachable: str | None = None  # remembered, so that the other cells fall back at once

    def offers(self, cell: Cell, python_version: str, python: str) -> Iterator[TorchOffer]:
        """Yield what would suit the cell, best first, and raise if nothing does.

        The default index is asked only when the caller wants more than the first offer.
        """
        torch = cell.declared["torch"]
        index = own_index(cell, self._torch_index)
        on_own_index = self.versions_on(index, minor_of(python_version))
        suitable = [version for version in on_own_index if _satisfies(version, torch)]
        if index and suitable:
            log.debug("%s: %s has torch %s", cell.id, without_credentials(index), suitable[-1])
            yield TorchOffer(str(suitable[-1]), index)

        obstacle = why_not_default_index(cell, torch)
        if obstacle is None and is_floating(torch):
            torch = self._uv.newest(requirement("torch", torch), python)
            obstacle = why_not_default_index(cell, torch)
        if obstacle is None:
            log.debug("%s: trying torch %s from the default index", cell.id, torch)
            yield TorchOffer(torch)
        elif not suitable:
            raise self._no_offer(cell, python_version, obstacle)

    def versions_on(self, index: str | None, python: str | None) -> list[Version]:
        """Return the versions of torch on one of PyTorch's indexes, oldest first. Empty if it cannot be reached."""
        if index is None or self._why_unreachable:
            return []
        try:
            return wheel_versions(index, "torch", python, platform.machine())
        except IndexUnreachable as error:
            log.debug("the torch index cannot be reached, and will not be asked again: %s", error)
            self._why_unreachable = str(error)
            return []

    def _no_offer(self, cell: Cell, python_version: str, obstacle: str) -> CellError | CellUnavailable:
        """Return the error for a torch that PyTorch's index lacks. `obstacle` rules out the default index."""
        if not own_index(cell, self._torch_index):
            return CellUnavailable(f"torch-index is none, and {obstacle}")
        if self._why_unreachable:
            return CellError(f"the torch index cannot be reached ({self._why_unreachable}), and {obstacle}")
        build = f"{builds.build_tag(cell)} build of torch {cell.declared['torch']} for Python {python_version}"
        return CellUnavailable(f"the torch index has no {build}, and {obstacle}")


def is_floating(version: str) -> bool:
    """Whether a new release can change what it means, as with "2.5", "latest" and "nightly"."""
    return len(versions.parts(version)) < _PARTS_OF_A_RELEASE


def own_index(cell: Cell, torch_index: str | None) -> str | None:
    """Return the URL of PyTorch's index for the cell's build."""
    tag = builds.build_tag(cell)
    if torch_index is None or tag is None:
        return None
    root = torch_index.rstrip("/")
    if _is_nightly(cell.get("torch") or ""):
        return f"{root}/nightly/{tag}"
    return f"{root}/{tag}"


def why_not_default_index(cell: Cell, torch: str) -> str | None:
    """Return why the default index's wheel cannot satisfy the cell.

    None also for a wheel that is too new to know of, since the observed stack is checked in any case.
    """
    if _is_nightly(torch):
        return "the default index has no nightlies"
    if cell.get("rocm"):
        return "the default index has no ROCm builds"
    wanted = cell.get("cuda")
    if not wanted or torch == "latest":
        return None
    offered = builds.default_index_cuda(torch)
    if offered and not versions.starts_with(offered, wanted):
        return f"the default index's torch {torch} is built for CUDA {offered}, not {wanted}"
    return None


def requirement(package: str, version: str) -> str:
    """Return the requirement for a declared version, which is met by any version that starts with its parts."""
    if version == "latest":
        return package
    is_only_numbers = version.replace(".", "").isdigit()
    if is_only_numbers:
        return f"{package}=={version}.*"
    return f"{package}=={version}"


def _is_nightly(torch: str) -> bool:
    return torch == "nightly" or ".dev" in torch


def _satisfies(offered: Version, torch: str) -> bool:
    if torch == "nightly":
        return offered.is_prerelease
    if torch == "latest":
        return not offered.is_prerelease
    if is_floating(torch):
        return not offered.is_prerelease and versions.starts_with(offered.public, torch)
    try:
        wanted = Version(torch)
    except InvalidVersion:
        return False
    return Version(offered.public) == Version(wanted.public)
