"""Which builds of torch are known to exist. It is for planning offline and for explaining: an index has the last word.

A `toolkit` is the name of the axis that picks a GPU build: "cuda" or "rocm".
"""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TypedDict

import yaml

from repromatrix.incell.observed import LINUX, MACOS, THIS_SYSTEM, WINDOWS
from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.util.text import listed
from repromatrix.util.versions import parts, sort_key, starts_with

TOOLKIT_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}
OLDEST_PYTHON = (3, 8)  # that a cell can run

_OPEN_MINORS = 2  # the newest minors of the data may have had a patch since
_PARTS_OF_A_RELEASE = 3


class _Facts(TypedDict):
    """builds.yaml, which describes each key."""

    builds: dict[str, dict[str, list[str]]]
    cuda_kernels: dict[str, list[int]]
    rocm_kernels: dict[str, list[str]]
    driver_floors: dict[str, str]
    numpy_2_from: str
    any_setuptools_from: str
    newest_python_for_compile: dict[str, str]
    aarch64_cuda_from: str


class _Release(TypedDict):
    """An entry of releases.json."""

    pythons: list[str]
    cuda: str | None  # of its wheel on the default index


@cache
def _facts() -> _Facts:
    file = Path(__file__).with_name("builds.yaml")
    facts: _Facts = yaml.safe_load(file.read_text(encoding="utf-8"))
    return facts


@cache
def _releases() -> dict[str, _Release]:
    file = Path(__file__).with_name("releases.json")
    by_version: dict[str, _Release] = json.loads(file.read_bytes())
    return by_version


def releases() -> list[str]:
    """Return torch's releases, patches included, oldest first."""
    return sorted(_releases(), key=sort_key)


def pythons_for(torch: str) -> list[str] | None:
    """Return the minor versions of Python that this torch has wheels for, oldest first. None if unknown."""
    release = _closest_release(torch)
    if release is None:
        return None
    return list(release["pythons"])


def runnable_pythons(torch: str) -> list[str]:
    """Return those of them that a cell can run."""
    return [python for python in pythons_for(torch) or () if parts(python) >= OLDEST_PYTHON]


def python_for_compile(torch: str, python: str) -> str:
    """Return this minor of Python, or an older one if this torch's `torch.compile` refuses to run on it."""
    newest = _facts()["newest_python_for_compile"].get(_minor(torch), python)
    return min(python, newest, key=parts)


def default_index_cuda(torch: str) -> str | None:
    """Return the CUDA of the wheel that a plain `pip install` takes."""
    release = _closest_release(torch)
    if release is None:
        return None
    return release["cuda"]


def default_index_build(torch: str) -> str | None:
    """Return the build of that wheel on this host, as PyTorch's index would tag it. None if unknown."""
    if THIS_SYSTEM != LINUX:
        return "cpu"
    if platform.machine() == "aarch64" and _is_before(torch, _facts()["aarch64_cuda_from"]):
        return "cpu"
    cuda = default_index_cuda(torch)
    return _cuda_tag(cuda) if cuda else None


def builds_of(torch: str, toolkit: str) -> list[str] | None:
    """Return the versions of CUDA or ROCm that this torch was built for. None if unknown."""
    by_toolkit = _facts()["builds"].get(_minor(torch))
    if not by_toolkit:
        return None
    return list(by_toolkit[toolkit])


def has_build(torch: str, toolkit: str, version: str | None) -> bool:
    """Whether the data lists such a build, or no version is asked for."""
    if not version:
        return True
    offered = builds_of(torch, toolkit) or []
    return _newest_matching(version, offered) is not None


def has_build_for(cell: Cell, torch: str) -> bool:
    """Whether the data lists this release with the cell's CUDA or ROCm, if it declares one."""
    return all(has_build(torch, toolkit, cell.get(toolkit)) for toolkit in TOOLKIT_NAMES)


def undeclared_requirements(torch: str) -> list[str]:
    """Return what torch needs and does not require: numpy, and setuptools for torch.compile and C++ extensions."""
    numpy = "numpy<2" if _is_before(torch, _facts()["numpy_2_from"]) else "numpy"
    setuptools = "setuptools<70" if _is_before(torch, _facts()["any_setuptools_from"]) else "setuptools"
    return [numpy, setuptools]


def _is_before(torch: str, release: str) -> bool:
    numbers = parts(torch)
    return bool(numbers) and numbers < parts(release)


def driver_floor(cuda: str) -> str | None:
    """Return the oldest driver on which this CUDA starts.

    Between this and the driver that shipped with `cuda` most things work, and that is where some bugs live.
    """
    for version, floor in _facts()["driver_floors"].items():
        if starts_with(cuda, version):
            return floor
    return None


def installs_torch(cell: Cell) -> bool:
    """Whether we install the cell's torch. If not, it may be any build at all, such as one made from source."""
    return bool(cell.get("torch")) and cell.python_source is PythonSource.MANAGED


def why_no_build(cell: Cell) -> str | None:
    """Return why the torch that the cell asks for does not exist, as far as the data goes. None if it may."""
    if not installs_torch(cell):
        return None
    torch = cell.declared["torch"]
    if _was_never_released(torch):
        patches = listed(_patches(torch), limit=None)
        return f"there is no torch {torch}; {_minor(torch)} has {patches}"
    return _why_no_gpu_build(torch, cell) or _why_no_python_build(torch, cell.get("python"))


def why_none_for_system(cell: Cell, system: str) -> str | None:
    """Return why the cell's kind of build is not made for this operating system."""
    if system == MACOS and cell.gpus:
        return "macOS has neither CUDA nor ROCm, so only CPU cells run there"
    if system == WINDOWS and installs_torch(cell) and cell.get("rocm"):
        return "PyTorch's index has no ROCm build for Windows; give an `interpreter` that has AMD's"
    return None


def _why_no_gpu_build(torch: str, cell: Cell) -> str | None:
    for toolkit, name in TOOLKIT_NAMES.items():
        wanted = cell.get(toolkit)
        offered = builds_of(torch, toolkit)
        if wanted and offered and not _newest_matching(wanted, offered):
            return f"torch {torch} has no {name} {wanted} build; it has {listed(offered, limit=None)}"
    return None


def _why_no_python_build(torch: str, python: str | None) -> str | None:
    pythons = pythons_for(torch)
    if not python or not pythons or _minor(python) in pythons:
        return None
    offered = f"{pythons[0]} to {pythons[-1]}" if len(pythons) > 2 else listed(pythons)
    return f"torch {torch} has no Python {_minor(python)} build; it has {offered}"


def build_version(cell: Cell, toolkit: str) -> str | None:
    """Return the declared CUDA or ROCm as the index spells it: for torch 2.6, ROCm 6.2 is 6.2.4."""
    wanted = cell.get(toolkit)
    if not wanted:
        return None
    offered = builds_of(cell.get("torch") or "", toolkit) or []
    return _newest_matching(wanted, offered) or wanted


def build_tag(cell: Cell) -> str | None:
    """Return the cell's folder on PyTorch's index. None for a GPU cell that names no build."""
    cuda = build_version(cell, "cuda")
    if cuda:
        return _cuda_tag(cuda)
    rocm = build_version(cell, "rocm")
    if rocm:
        return f"rocm{rocm}"
    return None if cell.gpus else "cpu"


def _cuda_tag(cuda: str) -> str:
    major_and_minor = cuda.split(".")[:2]
    return "cu" + "".join(major_and_minor)


def has_cuda_kernels(cuda: str, arch: str) -> bool:
    """Whether a build for this CUDA runs on a card, such as sm_86. False only when the data says so."""
    compiled_for = _facts()["cuda_kernels"].get(cuda)
    numbers = parts(arch.removeprefix("sm_"))
    if compiled_for is None or not numbers:
        return True
    capability = numbers[0]
    if _major_of(capability) not in _known_majors():
        return True
    return any(_runs_on(compiled, capability) for compiled in compiled_for)


def has_rocm_kernels(torch: str, arch: str) -> bool:
    """Whether this torch's ROCm builds run on a card, such as gfx90a. False only when the data says so."""
    compiled_for = _facts()["rocm_kernels"].get(_minor(torch))
    return compiled_for is None or arch in compiled_for


def _runs_on(compiled: int, capability: int) -> bool:
    """Whether code for one compute capability runs on another, as it does on the later ones of its major."""
    return _major_of(compiled) == _major_of(capability) and compiled <= capability


def _major_of(capability: int) -> int:
    return capability // 10


def _known_majors() -> set[int]:
    majors: set[int] = set()
    for capabilities in _facts()["cuda_kernels"].values():
        majors.update(map(_major_of, capabilities))
    return majors


def _dotted(numbers: Sequence[int]) -> str:
    return ".".join(map(str, numbers))


def _minor(version: str) -> str:
    """Return "2.6" for "2.6rc1" or "2.6.0+cu124", and nothing for "latest"."""
    return _dotted(parts(version)[:2])


@cache
def _patches(torch: str) -> tuple[str, ...]:
    """Return the known releases of this torch's minor, oldest first."""
    minor = _minor(torch)
    return tuple(release for release in releases() if _minor(release) == minor)


def _closest_release(torch: str) -> _Release | None:
    """Return the release itself, or else the newest known patch of its minor."""
    if torch in _releases():
        return _releases()[torch]
    patches = _patches(torch)
    if not patches:
        return None
    return _releases()[patches[-1]]


@cache
def _was_never_released(torch: str) -> bool:
    numbers = parts(torch)
    if len(numbers) != _PARTS_OF_A_RELEASE or _dotted(numbers) in _releases():
        return False
    minors = list(dict.fromkeys(map(_minor, releases())))
    closed_minors = minors[:-_OPEN_MINORS]
    minor = _minor(torch)
    return minor in closed_minors and minor in _facts()["builds"]


def _newest_matching(wanted: str, offered: Sequence[str]) -> str | None:
    for build in reversed(offered):
        if starts_with(f"{build}.0", wanted):  # the index leaves out a closing zero, so its 6.2 is 6.2.0
            return build
    return None
