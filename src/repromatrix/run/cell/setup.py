"""What a cell's processes start with: their variables, their limits and the folders that they may read."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from repromatrix.backends import variables
from repromatrix.backends.local import env_modules
from repromatrix.backends.protocol import Access
from repromatrix.incell.wire import JobDefaults, Setup
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.settings import Isolation, Settings
from repromatrix.matrix.variables import expand_variables
from repromatrix.run.cell.provision import Provisioned
from repromatrix.run.inputs import Inputs
from repromatrix.stack.demands import gpu_toolkit, visibility
from repromatrix.stack.host import Gpu, Vendor
from repromatrix.stack.host.visible import CUDA_LIST, HIP_LIST
from repromatrix.util.system import layout

DEFAULT_SHARE_OF_MEMORY = 0.75
RUNTIMES = {Vendor.NVIDIA: "cuda", Vendor.AMD: "rocm"}


def setup_for(
    inputs: Inputs,
    cell: Cell,
    provisioned: Provisioned,
    gpus: Sequence[Gpu],
    threads: int,
    left_out: Sequence[Path] = (),
) -> Setup:
    """Return the supervisor's first message. Variables travel in it, so no engine and no process list shows them."""
    environ = _environ(inputs.settings, cell, threads)
    own_variables = {name: environ[name] for name in cell.env}
    leased = device_lists(gpus, own_variables, renumbered=provisioned.runtime.renumbers_gpus)
    environ |= leased
    environ["REPROMATRIX_CELL"] = cell.id
    environ["REPROMATRIX_DEVICE"] = "cuda" if gpus else "cpu"

    jobs = JobDefaults(
        root=str(inputs.root),
        gpus=len(gpus),
        vendor=_gpu_runtime(cell, gpus),
        timeout=inputs.settings.timeout,
        memory=inputs.settings.memory or int(layout.memory_bytes() * DEFAULT_SHARE_OF_MEMORY),
        pytest_args=inputs.pytest_args,
        stops_at_failure=inputs.selection.stops_at_failure,
        artifacts=list(inputs.settings.artifacts),
        spare_pytest=[str(folder) for folder in provisioned.spare_pytest],
        checked_packages=["torch", *cell.packages],
        other_folders=[*map(str, _outside_project(inputs)), *(mount.inside for mount in inputs.settings.mounts)],
        chosen_variables=[name for name in layout.HOME_AND_TMP_VARIABLES if name in environ],
        compared_by=inputs.compared_by,
    )
    return Setup(
        site_folders=[str(folder) for folder in provisioned.site_folders],
        own_python=provisioned.own_python,
        environ=environ,
        unset=sorted(cell.unset - leased.keys()),  # without these lists, it would see other cells' GPUs
        fork=_needs_a_zygote(inputs),
        left_out=[str(folder) for folder in left_out],
        jobs=jobs,
    )


def _needs_a_zygote(inputs: Inputs) -> bool:
    if all(target.is_suite for target in inputs.targets):
        return inputs.settings.suite_isolation is Isolation.FORK
    return inputs.settings.repro_isolation is not Isolation.FRESH


def access_for(inputs: Inputs, provisioned: Provisioned, gpus: Sequence[Gpu]) -> Access:
    environments = [site.parents[2] for site in provisioned.site_folders]  # ENVIRONMENT/lib/pythonX.Y/site-packages
    folders = [
        inputs.root,
        *_outside_project(inputs),
        *environments,
        *provisioned.spare_pytest,
        *provisioned.repro_layers.values(),
    ]
    return Access(folders, gpus)


def _outside_project(inputs: Inputs) -> list[Path]:
    """Return the folders of repros that are not in the project."""
    folders = {target.path for target in inputs.targets if target.is_folder}
    for repro in inputs.repros:
        folders.add(repro.path.parent)
        folders.add(repro.path.resolve().parent)  # it may be a link
    return sorted(folder for folder in folders if not folder.is_relative_to(inputs.root))


def stack_variables(settings: Settings, cell: Cell) -> dict[str, str]:
    """Return the variables that are stored as part of the cell's stack. Any other in `passenv` may be a secret."""
    passed = variables.of_the_stack(variables.passed(settings.passenv, os.environ))
    return _without_unset(passed, cell) | _inherited(cell) | cell.env


def within_lease(leased: str, wanted: str) -> str:
    """Return a cell's own device list, counted within its lease. As in CUDA, it ends at an entry that names nothing."""
    devices = leased.split(",")
    chosen = []
    for entry in wanted.split(","):
        if not entry.strip().isdecimal() or int(entry) >= len(devices):
            break
        chosen.append(devices[int(entry)])
    return ",".join(chosen)


def _environ(settings: Settings, cell: Cell, threads: int) -> dict[str, str]:
    environ = variables.passed(settings.passenv, os.environ)
    for name, value in cell.env.items():
        environ[name] = expand_variables(value, os.environ)
    return environ | variables.thread_limits(threads, _inherited(cell) | environ)


def device_lists(gpus: Sequence[Gpu], own: Mapping[str, str], *, renumbered: bool) -> dict[str, str]:
    """Return the variables that show the cell its leased GPUs, and no others. `own` is the cell's `env`."""
    lists = visibility(gpus, in_container=renumbered)
    if not gpus:
        return lists
    for name in lists.keys() & own.keys():
        lists[name] = within_lease(lists[name], own[name])

    hip_list = own.get(HIP_LIST, own.get(CUDA_LIST))
    if gpus[0].vendor == Vendor.AMD and gpus[0].has_rocr and hip_list is not None:
        # HIP counts within ROCr's list, so it cannot leave the lease, and may read the cell's list in its own way.
        lists[HIP_LIST] = lists[CUDA_LIST] = hip_list
    return lists


def _inherited(cell: Cell) -> dict[str, str]:
    """Return the caller's variables that the cell keeps."""
    if not cell.python_source.is_on_host:
        return {}
    return _without_unset(env_modules.stack_variables(cell), cell)


def _without_unset(environ: dict[str, str], cell: Cell) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in cell.unset}


def _gpu_runtime(cell: Cell, gpus: Sequence[Gpu]) -> str | None:
    """Return "cuda" or "rocm": the one that the cell declares, or else its GPUs' own."""
    if declared := gpu_toolkit(cell):
        return declared
    return RUNTIMES[gpus[0].vendor] if gpus else None
