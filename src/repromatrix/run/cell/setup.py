"""What surrounds a cell's processes: their variables, the folders that they see, and what is masked afterwards."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from repromatrix.backends import variables
from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import INCELL, Access
from repromatrix.envs.cache import cache_folder
from repromatrix.envs.uv import INDEX_VARIABLES
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.variables import expand_variables
from repromatrix.results.masking import Mask
from repromatrix.run.cell.link import Message
from repromatrix.run.cell.provision import Provisioned
from repromatrix.run.inputs import Project
from repromatrix.stack.demands import gpu_vendor, visibility
from repromatrix.stack.host import Gpu
from repromatrix.util.text import URL_CREDENTIALS

SHARE_OF_MEMORY = 0.75
RUNTIMES = {"nvidia": "cuda", "amd": "rocm"}


def setup_for(project: Project, cell: Cell, ready: Provisioned, gpus: Sequence[Gpu], threads: int) -> Message:
    """The supervisor's first message. Variables travel in it, so no engine and no process list shows them."""
    settings = project.matrix.settings
    environ = variables.passed(settings.passenv, os.environ)
    environ |= {name: expand_variables(value, os.environ) for name, value in cell.env.items()}
    environ |= variables.thread_limits(threads, {**inherited(cell), **environ})
    for name, leased in visibility(gpus, in_container=ready.runtime.renumbers_gpus).items():
        environ[name] = _within(leased, environ[name]) if name in cell.env and gpus else leased
    environ |= {"REPROMATRIX_CELL": cell.id, "REPROMATRIX_DEVICE": "cuda" if gpus else "cpu"}
    return {
        "site_folders": list(map(str, ready.site_folders)),
        "own_python": ready.own_python,
        "environ": environ,
        "unset": sorted(cell.unset),
        "fork": settings.isolation != "fresh",
        "jobs": {
            "root": str(project.matrix.root),
            "gpus": len(gpus),
            "vendor": gpu_vendor(cell) or (RUNTIMES[gpus[0].vendor] if gpus else None),
            "timeout": settings.timeout,
            "memory": memory_limit(settings.memory),
            "pytest_args": list(settings.pytest_args),
            "spare_pytest": list(map(str, ready.lent)),
            "has_project": bool(project.installs.projects),
            "has_tests": any(repro.shape.has_tests for repro in project.repros) and not ready.why_no_pytest,
            "lazy_parts": sorted({part for repro in project.repros for part in repro.lazy_parts}),
            "keep_tmpdir": "TMPDIR" in environ,
        },
    }


def memory_limit(setting: int | None) -> int:
    return setting or int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * SHARE_OF_MEMORY)


def inherited(cell: Cell) -> dict[str, str]:
    """The caller's variables that the cell keeps."""
    kept = env_modules.stack_variables(cell) if cell.get("interpreter") or cell.modules else {}
    return {name: value for name, value in kept.items() if name not in cell.unset}


def recorded(project: Project, cell: Cell) -> dict[str, str]:
    """The variables that are part of the cell's stack. Any other in `passenv` may be a secret."""
    passed = variables.of_the_stack(variables.passed(project.matrix.settings.passenv, os.environ))
    return {**{name: value for name, value in passed.items() if name not in cell.unset}, **inherited(cell), **cell.env}


def access_for(project: Project, ready: Provisioned, gpus: Sequence[Gpu]) -> Access:
    root = project.matrix.root
    beside_repros = {folder for repro in project.repros for folder in (repro.path.parent, repro.path.resolve().parent)}
    folders = [root, *sorted(folder for folder in beside_repros if not folder.is_relative_to(root))]
    folders += [site.parents[2] for site in ready.site_folders]
    folders += [*ready.lent, *(extra for extra in ready.extras.values() if isinstance(extra, Path))]
    return Access(folders, gpus)


def mask_for(
    project: Project, cell: Cell | None = None, sites: Sequence[Path] = (), prefixes: Sequence[str] = ()
) -> Mask:
    settings = project.matrix.settings
    secrets = dict.fromkeys(variables.passed(settings.passenv, os.environ).values(), "***")
    for url in (settings.torch_index, *map(os.environ.get, INDEX_VARIABLES)):
        secrets |= {login.rpartition(":")[2]: "***" for login in URL_CREDENTIALS.findall(url or "")}
    declared = list(cell.declared.values()) if cell else []
    for name in re.findall(r"\$\{(\w+)\}", " ".join(declared)):
        secrets.setdefault(os.environ.get(name, ""), f"${{{name}}}")
    folders = {str(mount.host): "<mount>" for mount in settings.mounts}
    folders |= {str(repro.path.parent): "<repros>" for repro in project.repros if repro.id.startswith("..")}
    folders |= {prefix: "<python>" for prefix in prefixes if prefix != "/usr"}
    folders |= {str(site): "<site-packages>" for site in sites}
    folders |= {str(cache_folder(settings)): "<cache>", str(INCELL): "<repromatrix>", str(project.matrix.root): ""}
    return Mask(secrets, folders)


def _within(leased: str, wanted: str) -> str:
    """A cell's own device list counts within its lease. As in CUDA, it ends at the first entry that names nothing."""
    devices, chosen = leased.split(","), []
    for entry in wanted.split(","):
        if not entry.strip().isdecimal() or int(entry) >= len(devices):
            break
        chosen.append(devices[int(entry)])
    return ",".join(chosen)
