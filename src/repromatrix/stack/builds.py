"""Which builds of torch exist. What the data does not cover is tried, not refused."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.util.text import listed
from repromatrix.util.versions import parts, sort_key, starts_with

VENDOR_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}

OLDEST_PYTHON = (3, 8)  # that a cell can run
_OPEN_MINORS = 2  # the newest minors of the data may have had a patch since


@cache
def _facts() -> dict[str, Any]:
    facts: dict[str, Any] = yaml.safe_load(Path(__file__).with_name("builds.yaml").read_text(encoding="utf-8"))
    return facts


@cache
def _releases() -> dict[str, dict[str, Any]]:
    by_version: dict[str, dict[str, Any]] = json.loads(Path(__file__).with_name("releases.json").read_bytes())
    return by_version


def releases() -> list[str]:
    """Oldest first, patches too."""
    return sorted(_releases(), key=sort_key)


def pythons_for(torch: str) -> list[str] | None:
    """Minors, oldest first."""
    release = _release_like(torch)
    return list(_releases()[release]["pythons"]) if release else None


def default_index_cuda(torch: str) -> str | None:
    """The CUDA of the wheel that a plain `pip install` takes."""
    release = _release_like(torch)
    return _releases()[release]["cuda"] if release else None


def builds_of(torch: str, vendor: str) -> list[str] | None:
    """The versions of `vendor`, "cuda" or "rocm", that this torch was built for. None if unknown."""
    known = _facts()["builds"].get(_minor(torch))
    return list(known[vendor]) if known else None


def has_build(torch: str, vendor: str, version: str | None) -> bool:
    """True only when the data says so, or when no version is asked for."""
    return not version or bool(_pick(version, builds_of(torch, vendor) or []))


def numpy_requirement(torch: str) -> str:
    return "numpy<2" if () < parts(torch) < parts(_facts()["numpy_2_from"]) else "numpy"


def driver_floor(cuda: str) -> str | None:
    """Between this and the driver that shipped with `cuda` most things work, and that is where some bugs live."""
    return next((floor for version, floor in _facts()["driver_floors"].items() if starts_with(cuda, version)), None)


def installs_torch(cell: Cell) -> bool:
    """Otherwise its torch may be any build at all, from source for one."""
    return bool(cell.get("torch")) and cell.python_source is PythonSource.MANAGED


def why_no_build(cell: Cell) -> str | None:
    if not installs_torch(cell):
        return None
    torch, python = cell.declared["torch"], cell.get("python")
    if _was_never_released(torch):
        return f"there is no torch {torch}; {_minor(torch)} has {listed(_patches(torch), limit=None)}"
    for vendor, name in VENDOR_NAMES.items():
        wanted, offered = cell.get(vendor), builds_of(torch, vendor)
        if wanted and offered and not _pick(wanted, offered):
            return f"torch {torch} has no {name} {wanted} build; it has {listed(offered, limit=None)}"
    pythons = pythons_for(torch)
    if python and pythons and _minor(python) not in pythons:
        offer = f"{pythons[0]} to {pythons[-1]}" if len(pythons) > 2 else listed(pythons, limit=None)
        return f"torch {torch} has no Python {_minor(python)} build; it has {offer}"
    return None


def build_version(cell: Cell, vendor: str) -> str | None:
    """The declared CUDA or ROCm as the index spells it: for torch 2.6, ROCm 6.2 is 6.2.4."""
    wanted = cell.get(vendor)
    return wanted and (_pick(wanted, builds_of(cell.get("torch") or "", vendor) or []) or wanted)


def build_tag(cell: Cell) -> str | None:
    """The folder on PyTorch's index. None for a GPU cell that names no build."""
    if cuda := build_version(cell, "cuda"):
        return "cu" + "".join(cuda.split(".")[:2])
    if rocm := build_version(cell, "rocm"):
        return f"rocm{rocm}"
    return None if cell.gpus else "cpu"


def has_cuda_kernels(cuda: str, arch: str) -> bool:
    """False only when the data says so. Code for a capability also runs on the later ones of its major."""
    table = _facts()["cuda_kernels"]
    card = parts(arch.removeprefix("sm_"))
    known_majors = {capability // 10 for compiled in table.values() for capability in compiled}
    if cuda not in table or not card or card[0] // 10 not in known_majors:
        return True
    return any(capability // 10 == card[0] // 10 and capability <= card[0] for capability in table[cuda])


def has_rocm_kernels(torch: str, arch: str) -> bool:
    """False only when the data says so."""
    return arch in _facts()["rocm_kernels"].get(_minor(torch), [arch])


def _minor(version: str) -> str:
    return ".".join(map(str, parts(version)[:2]))


@cache
def _patches(torch: str) -> tuple[str, ...]:
    return tuple(release for release in releases() if _minor(release) == _minor(torch))


def _release_like(torch: str) -> str | None:
    """Itself, or else the newest known patch of its minor."""
    return torch if torch in _releases() else next(reversed(_patches(torch)), None)


@cache
def _was_never_released(torch: str) -> bool:
    closed = list(dict.fromkeys(map(_minor, releases())))[:-_OPEN_MINORS]
    numbers = ".".join(map(str, parts(torch)))
    is_described = _minor(torch) in closed and _minor(torch) in _facts()["builds"]
    return is_described and len(parts(torch)) == 3 and numbers not in _releases()


def _pick(wanted: str, offered: list[str]) -> str | None:
    """The newest build that meets it. The index leaves out a closing zero, so its 6.2 is 6.2.0."""
    return next((build for build in reversed(offered) if starts_with(f"{build}.0", wanted)), None)
