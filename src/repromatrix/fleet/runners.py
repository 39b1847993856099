"""Decides which of the `runners` takes each cell. It reads only their descriptions, never this host."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from repromatrix.errors import CellUnavailable
from repromatrix.incell.observed import LINUX, MACOS, WINDOWS
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Runner
from repromatrix.stack.demands import driver_meets, eligible_gpus, require_system
from repromatrix.stack.host import Gpu, Host, Vendor
from repromatrix.util.versions import parts

MOST_REFUSALS = 3  # named in one message
HOSTED = (
    Runner("github", labels=("ubuntu-latest",)),
    Runner("github-windows", labels=("windows-latest",), os=WINDOWS),
    Runner("github-macos", labels=("macos-latest",), os=MACOS),
)
AMD_CARD = re.compile(r"\b(gfx\w+|MI\d+\w*|RX ?\d+|AMD|Radeon|Instinct)\b", re.IGNORECASE)
ARCHITECTURE = re.compile(r"\b(gfx\w+|sm_\d+)")
OLDEST_NVIDIA_DRIVER = 100  # amdgpu's versions are far below
NEWEST_OF_BRANCH = ".9999"


def github_runners(runners: Sequence[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.labels] or list(HOSTED)


def slurm_runners(runners: Sequence[Runner]) -> list[Runner]:
    return [runner for runner in runners if runner.partition or runner.constraint or not runner.labels]


def runner_for(cell: Cell, runners: Sequence[Runner]) -> Runner:
    """Return the first runner that can take the cell, so that it meets the same host every night."""
    runners = _of_its_system(cell, runners)
    if not cell.gpus:
        without_gpus = [runner for runner in runners if not runner.gpus]
        return (without_gpus or runners)[0]

    refusals = []
    for runner in runners:
        if not runner.gpus:
            continue
        try:
            _require_fit(cell, runner)
        except CellUnavailable as refusal:
            refusals.append(str(refusal))
        else:
            return runner
    raise CellUnavailable(f"no runner can take it: {_summary(refusals)}")


def _of_its_system(cell: Cell, runners: Sequence[Runner]) -> list[Runner]:
    """A cell that names no system goes to Linux, if it can."""
    demand = cell.get("os")
    if not demand:
        return sorted(runners, key=lambda runner: runner.os != LINUX)
    suitable = [runner for runner in runners if runner.os == demand]
    if not suitable:
        raise CellUnavailable(f"no runner can take it: none of the `runners` has `os: {demand}`")
    return suitable


def _summary(refusals: list[str]) -> str:
    if not refusals:
        return "none of the `runners` has a GPU"
    shown = refusals[:MOST_REFUSALS]
    if len(refusals) > MOST_REFUSALS:
        shown.append(f"and {len(refusals) - MOST_REFUSALS} more")
    return "; ".join(shown)


def _require_fit(cell: Cell, runner: Runner) -> None:
    """Raise CellUnavailable unless a host as the runner describes it could run the cell."""
    require_system(cell, runner.os, runner.name)
    demand = cell.get("driver")
    driver = runner.driver
    if demand and not driver:
        raise CellUnavailable(f"needs driver {demand}, {runner.name} names none")
    if demand and driver and not driver_meets(driver, demand):
        raise CellUnavailable(f"needs driver {demand}, {runner.name} has {driver}")

    is_only_a_branch = driver is not None and len(parts(driver)) == 1
    if driver and is_only_a_branch:  # whether it is above CUDA's floor within that branch is for the host to check
        driver += NEWEST_OF_BRANCH
        if demand:
            cell = replace(cell, declared={**cell.declared, "driver": driver})
    gpus = [_described_gpu(runner)] * runner.gpus
    eligible_gpus(cell, Host(gpus, driver, runner=runner.name))


def _described_gpu(runner: Runner) -> Gpu:
    name = runner.gpu or "an unnamed GPU"
    architecture = ARCHITECTURE.search(name)
    has_amd_driver = runner.driver and parts(runner.driver)[0] < OLDEST_NVIDIA_DRIVER
    vendor = Vendor.AMD if AMD_CARD.search(name) or has_amd_driver else Vendor.NVIDIA
    return Gpu(vendor, uuid="", name=name, arch=architecture[0] if architecture else "")
