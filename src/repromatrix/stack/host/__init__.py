"""What this host offers. Nothing here opens a GPU."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from repromatrix.stack.host import amd, nvidia, visible
from repromatrix.stack.host.gpus import Gpu

__all__ = ["Gpu", "Host", "detect_host"]

_CONFINING_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "KUBERNETES_SERVICE_HOST", "container")
_CONFINING_FILES = (".dockerenv", "run/.containerenv", ".singularity.d")


@dataclass(frozen=True)
class Host:
    gpus: list[Gpu] = field(default_factory=list)  # those that the caller was given
    driver: str | None = None
    warnings: list[str] = field(default_factory=list)
    broken: str | None = None  # a GPU is there, but its driver cannot use it
    broken_vendors: tuple[str, ...] = ("nvidia", "amd")  # whose cells that concerns
    runner: str | None = None  # set when this describes one of the `runners`, and not the host that we are on

    @property
    def name(self) -> str:
        return self.runner or "this host"


def detect_host(environ: Mapping[str, str] = os.environ, root: Path = Path("/")) -> Host:
    """`root` holds sys/ and dev/."""
    confined = any(map(environ.get, _CONFINING_VARIABLES)) or any((root / file).exists() for file in _CONFINING_FILES)
    every_nvidia = nvidia.detect(root, confined=confined)
    sightings = {
        "nvidia": visible.narrow_nvidia(every_nvidia, environ),
        "amd": visible.narrow_amd(amd.detect(root, confined=confined), environ, beside_nvidia=bool(every_nvidia.gpus)),
    }
    faults = {vendor: seen.broken for vendor, seen in sightings.items() if seen.broken}
    present = [seen for seen in sightings.values() if seen.gpus] or [seen for seen in sightings.values() if seen.broken]
    return Host(
        gpus=[gpu for seen in sightings.values() for gpu in seen.gpus],
        driver=present[0].driver if present else None,
        warnings=[warning for seen in sightings.values() for warning in seen.warnings],
        broken="; ".join(faults.values()) or None,
        broken_vendors=tuple(faults),
    )
