"""What this host offers. Nothing here opens a GPU."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repromatrix.incell.observed import THIS_SYSTEM, WINDOWS
from repromatrix.stack.host import amd, hipinfo, nvidia, rocminfo, visible
from repromatrix.stack.host.gpus import Gpu, Inventory, Vendor

__all__ = ["Gpu", "Host", "Vendor", "detect_host"]

log = logging.getLogger(__name__)

_CONFINING_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "KUBERNETES_SERVICE_HOST", "container")
_CONFINING_FILES = (".dockerenv", "run/.containerenv", ".singularity.d")


@dataclass(frozen=True)
class Host:
    gpus: list[Gpu] = field(default_factory=list)  # those that the caller was given
    driver: str | None = None
    warnings: list[str] = field(default_factory=list)
    broken: str | None = None  # a GPU is there, but its driver cannot use it
    broken_vendors: tuple[Vendor, ...] = tuple(Vendor)  # whose cells that concerns
    unseen: Mapping[Vendor, str] = field(default_factory=dict)  # why we cannot tell whether it has a vendor's GPUs
    hidden: Mapping[Vendor, Mapping[str, int]] = field(default_factory=dict)  # each vendor's `Inventory.hidden`
    runner: str | None = None  # set when this describes one of the `runners`, and not the host that we are on

    @property
    def name(self) -> str:
        return self.runner or "this host"


def detect_host(environ: Mapping[str, str] = os.environ, root: Path = Path("/")) -> Host:
    """Return the GPUs that a process with these variables may use. `root` holds sys/ and dev/."""
    confined = _is_confined(environ, root)
    all_nvidia = nvidia.detect(root, confined=confined)
    all_amd = _detect_amd(environ, root, confined=confined)
    log.debug("the drivers list %d NVIDIA and %d AMD GPUs", len(all_nvidia.gpus), len(all_amd.gpus))

    host = _combine(
        {
            Vendor.NVIDIA: visible.narrow_nvidia(all_nvidia, environ),
            Vendor.AMD: visible.narrow_amd(all_amd, environ, beside_nvidia=bool(all_nvidia.gpus)),
        }
    )
    for gpu in host.gpus:
        log.debug("GPU %d is visible: %s (%s), driver %s, %s", gpu.index, gpu.name, gpu.arch, gpu.driver, gpu.uuid)
    if host.broken:
        log.debug("a GPU is unusable: %s", host.broken)
    return host


def _detect_amd(environ: Mapping[str, str], root: Path, *, confined: bool) -> Inventory:
    if THIS_SYSTEM == WINDOWS:
        return hipinfo.detect(environ)
    is_wsl = (root / "dev/dxg").exists()
    return rocminfo.detect(root, environ) if is_wsl else amd.detect(root, confined=confined)


def _is_confined(environ: Mapping[str, str], root: Path) -> bool:
    """Whether we are in a container or a batch job, where a working GPU that we cannot reach is someone else's."""
    if any(environ.get(variable) for variable in _CONFINING_VARIABLES):
        return True
    return any((root / file).exists() for file in _CONFINING_FILES)


def _combine(inventories: Mapping[Vendor, Inventory]) -> Host:
    gpus = []
    warnings = []
    faults = {}
    unseen = {}
    for vendor, inventory in inventories.items():
        gpus += inventory.gpus
        warnings += inventory.warnings
        if inventory.broken:
            faults[vendor] = inventory.broken
        if inventory.unseen:
            unseen[vendor] = inventory.unseen
    return Host(
        gpus=gpus,
        driver=_main_driver(inventories.values()),
        warnings=warnings,
        broken="; ".join(faults.values()) or None,
        broken_vendors=tuple(faults),
        unseen=unseen,
        hidden={vendor: inventory.hidden for vendor, inventory in inventories.items() if inventory.hidden},
    )


def _main_driver(inventories: Collection[Inventory]) -> str | None:
    """Return the driver of the first vendor that has a working GPU, or else of the first that has a broken one."""
    for inventory in inventories:
        if inventory.gpus:
            return inventory.driver
    for inventory in inventories:
        if inventory.broken:
            return inventory.driver
    return None
