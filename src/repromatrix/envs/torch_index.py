"""Decides where a cell's torch comes from: PyTorch's own index for its build, or else the default index."""

from __future__ import annotations

import logging
import platform
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from repromatrix.envs.index import IndexSilent, IndexUnreachable, Wheel, read_wheels, versions_of, without_credentials
from repromatrix.envs.uv import Uv
from repromatrix.errors import CellError, CellUnavailable
from repromatrix.incell.observed import LINUX, THIS_SYSTEM
from repromatrix.matrix.axes.system import name_of_system
from repromatrix.matrix.axes.torch import nightly_date, split_build
from repromatrix.matrix.cell import Cell
from repromatrix.stack import builds
from repromatrix.util import versions
from repromatrix.util.versions import minor_of

log = logging.getLogger(__name__)

_PARTS_OF_A_RELEASE = 3
_NIGHTLIES_TO_TRY = 3  # the newest may have no companions yet
_SILENCE_SECONDS = 60  # for so long an index that timed out is not asked, so that not every cell waits for it


@dataclass(frozen=True)
class TorchOffer:
    """A torch that an index has."""

    version: str  # exact; with its build tag when it comes from PyTorch's own index
    index: str | None = None  # None for the default index
    passed_over: str | None = field(default=None, compare=False)  # why PyTorch's own index made no offer

    @property
    def torch_indexes(self) -> list[str]:
        return [self.index] if self.index else []


class TorchFinder:
    """Asks the indexes which torch a cell can have. `offline` means that none is asked for better than is cached."""

    def __init__(self, uv: Uv, torch_index: str | None, *, offline: bool = False) -> None:
        self.offline = offline
        self._uv = uv
        self._torch_index = torch_index
        self._wheels: dict[tuple[str, str], list[Wheel]] = {}  # by index and package
        self._silent_until = 0.0

    def offers(self, cell: Cell, python_version: str, python: str) -> Iterator[TorchOffer]:
        """Yield what would suit the cell, best first, and raise if nothing does.

        The default index is asked only when the caller wants more than PyTorch's own has offered.
        """
        lack: CellError | CellUnavailable | None = None
        try:
            yield from self._own_offers(cell, minor_of(python_version))
        except (CellError, CellUnavailable) as error:
            lack = error

        torch = cell.declared["torch"]
        obstacle = why_not_default_index(cell, torch)
        if obstacle is None and is_floating(torch):
            torch = self._uv.newest(requirement("torch", torch), python)
            obstacle = why_not_default_index(cell, torch)
        if obstacle is None:
            log.debug("%s: trying torch %s from the default index", cell.id, torch)
            yield TorchOffer(torch, passed_over=str(lack) if lack else None)
        elif lack:
            raise type(lack)(f"{lack}, and {obstacle}")

    def _own_offers(self, cell: Cell, python: str) -> list[TorchOffer]:
        """Raise CellUnavailable if PyTorch's index has no such build, and CellError if it would not say."""
        torch = cell.declared["torch"]
        index = own_index(cell, self._torch_index)
        if self._torch_index is None:
            raise CellUnavailable("torch-index is none")
        if index is None:
            raise CellUnavailable("the cell names no `cuda` to ask the torch index for")
        try:
            offered = self.versions_on(index, "torch", python)
        except IndexUnreachable as error:
            raise CellError(index_trouble(error)) from error

        newest_first = [version for version in reversed(offered) if _satisfies(version, torch)]
        if not newest_first:
            build = f"{builds.build_tag(cell)} build of torch {torch} for Python {python}"
            raise CellUnavailable(f"the torch index has no {build}")
        log.debug("%s: %s has torch %s", cell.id, without_credentials(index), newest_first[0])
        to_try = _NIGHTLIES_TO_TRY if torch == "nightly" else 1
        return [TorchOffer(str(version), index) for version in newest_first[:to_try]]

    def pythons_of_newest(self, index: str, torch: str) -> list[str | None]:
        """Return the Python of each wheel of the newest version that `torch` stands for. Raises IndexUnreachable."""
        suitable = [wheel for wheel in self._wheels_on(index, "torch") if _satisfies(wheel.version, torch)]
        newest = max((wheel.version for wheel in suitable), default=None)
        return [wheel.python for wheel in suitable if wheel.version == newest]

    def versions_on(self, index: str, package: str, python: str | None) -> list[Version]:
        """Return a package's versions in one folder of PyTorch's index, oldest first. Raises IndexUnreachable."""
        # Every folder also lists the ancient pure wheels at the index's root, such as torchvision 0.2.0.
        own_wheels = [wheel for wheel in self._wheels_on(index, package) if wheel.version.local or not wheel.is_pure]
        return versions_of(own_wheels, python)

    def indexes_of(self, torch: str) -> list[str]:
        """Return the folders that may hold the companions of an installed torch, best first."""
        _, build = split_build(torch)
        if self._torch_index is None or build is None:
            return []
        releases = _folder(self._torch_index, build, is_nightly=False)
        if nightly_date(torch):  # a companion that keeps to torch's stable ABI needs no nightlies of its own
            return [_folder(self._torch_index, build, is_nightly=True), releases]
        return [releases]

    def _wheels_on(self, index: str, package: str) -> list[Wheel]:
        """An answer is kept for the run. Trouble is not, so the next cell asks again."""
        if (index, package) in self._wheels:
            return self._wheels[index, package]
        if time.monotonic() < self._silent_until:
            raise IndexSilent("timed out")
        try:
            wheels = read_wheels(index, package, platform.machine())
        except IndexSilent:
            self._silent_until = time.monotonic() + _SILENCE_SECONDS
            raise
        self._wheels[index, package] = wheels
        return wheels


def index_trouble(error: IndexUnreachable) -> str:
    return f"the torch index cannot be reached ({error}; check the proxy and firewall, or set `torch-index`)"


def is_floating(version: str) -> bool:
    """Whether a new release can change what it means, as with "2.5", "latest" and "nightly"."""
    return len(versions.parts(version)) < _PARTS_OF_A_RELEASE


def own_index(cell: Cell, torch_index: str | None) -> str | None:
    """Return the URL of PyTorch's index for the cell's build."""
    tag = builds.build_tag(cell)
    if torch_index is None or tag is None:
        return None
    return _folder(torch_index, tag, is_nightly=_is_nightly(cell.get("torch") or ""))


def _folder(torch_index: str, build: str, *, is_nightly: bool) -> str:
    root = torch_index.rstrip("/")
    return f"{root}/nightly/{build}" if is_nightly else f"{root}/{build}"


def why_not_default_index(cell: Cell, torch: str) -> str | None:
    """Return why the default index's wheel cannot satisfy the cell.

    None also for a wheel that is too new to know of, since the observed stack is checked in any case.
    """
    if _is_nightly(torch):
        return "the default index has no nightlies"
    if cell.get("rocm"):
        return "the default index has no ROCm builds"
    if cell.gpus and builds.default_index_build(torch) == "cpu":
        place = platform.machine() if THIS_SYSTEM == LINUX else name_of_system(THIS_SYSTEM)
        return f"the default index's torch {torch} has no CUDA on {place}"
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
