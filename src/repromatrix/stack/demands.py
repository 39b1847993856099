"""Whether this host can offer what a cell demands, and with which of its GPUs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.compare import gpu_matches
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.stack import builds
from repromatrix.stack.host import Gpu, Host
from repromatrix.util.text import listed
from repromatrix.util.versions import parts

_MAKERS = {"nvidia": "NVIDIA", "amd": "AMD"}


def gpu_vendor(cell: Cell) -> str | None:
    """The axis that names its build: cuda or rocm. None on a CPU cell, and on a GPU cell that takes either."""
    return next((vendor for vendor in builds.VENDOR_NAMES if cell.get(vendor)), None)


def default_gpus(host: Host) -> int:
    """For a cell that is this machine as it stands. A broken GPU counts, or it would go unnoticed."""
    return int(bool(host.gpus or host.broken))


def all_gpus(host: Host) -> int:
    """The most that one cell can be given."""
    whole = Counter(gpu.vendor for gpu in host.gpus if gpu.mig is None)
    return next(iter(whole.values()), default_gpus(host))


def driver_meets(driver: str, demand: str) -> bool:
    return parse_condition({"driver": demand}).holds({"driver": driver})


def eligible_gpus(cell: Cell, host: Host) -> list[Gpu]:
    """Any `cell.gpus` of these will do. They are all of one maker."""
    if not cell.gpus:
        return []
    makers = _makers(cell, host)
    refusals = []
    for maker in makers:
        if cards := [gpu for gpu in host.gpus if gpu.vendor == maker]:
            try:
                return _among(cards, cell, host)
            except CellUnavailable as refusal:
                refusals.append(refusal)
    if refusals:
        raise refusals[0]
    if host.broken and set(makers) & set(host.broken_vendors):
        if host.driver and not host.gpus:  # a cell that could not run here anyway is not spoilt by the fault
            _check_driver(cell, host, host.driver, host.broken_vendors[0])
        raise CellError(f"{host.broken}. To go on without GPUs, set CUDA_VISIBLE_DEVICES to nothing")
    kind = f"{_MAKERS[makers[0]]} GPU" if len(makers) == 1 else "GPU"
    wanted = f"{cell.gpus} {kind}s" if cell.gpus > 1 else f"{'an' if len(makers) == 1 else 'a'} {kind}"
    model = f" ({cell.get('gpu')})" if cell.get("gpu") else ""
    raise CellUnavailable(f"needs {wanted}{model}, {host.name} has {describe(host.gpus)}")


def visibility(gpus: Sequence[Gpu], *, in_container: bool) -> dict[str, str]:
    """Variables that show a process exactly these GPUs, whatever lists it would have inherited."""
    if not gpus:
        hidden = {"CUDA_VISIBLE_DEVICES": "", "ROCR_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
        return {**hidden, "NVIDIA_VISIBLE_DEVICES": "void"} if in_container else hidden
    if gpus[0].vendor == "nvidia":
        uuids = ",".join(gpu.uuid for gpu in gpus)
        # NVIDIA's images refuse to start on a driver older than their CUDA, though it may well run them.
        toolkit = {"NVIDIA_VISIBLE_DEVICES": uuids, "NVIDIA_DISABLE_REQUIRE": "true"}
        return {"CUDA_VISIBLE_DEVICES": uuids, **(toolkit if in_container else {})}
    every = ",".join(map(str, range(len(gpus))))  # HIP counts within what ROCr leaves; a container has no others
    chosen = ",".join(gpu.uuid if gpu.uuid.startswith("GPU-") else str(gpu.index) for gpu in gpus)
    return {
        "ROCR_VISIBLE_DEVICES": every if in_container else chosen,
        "HIP_VISIBLE_DEVICES": every,
        "CUDA_VISIBLE_DEVICES": every,
    }


def describe(gpus: Sequence[Gpu]) -> str:
    models = Counter(gpu.name if gpu.arch in gpu.name else f"{gpu.name} ({gpu.arch})" for gpu in gpus)
    return listed([name if count == 1 else f"{count} x {name}" for name, count in models.items()], limit=None) or "none"


def _makers(cell: Cell, host: Host) -> list[str]:
    model = cell.get("gpu") or ""
    named = {"amd" if choice.startswith("gfx") else "nvidia" if "sm_" in choice else "" for choice in model.split("|")}
    names_an_amd_card = named == {"amd"} or any(gpu.vendor == "amd" and _is_model(model, gpu) for gpu in host.gpus)
    if cell.get("rocm"):
        return ["amd"]
    if cell.get("cuda"):
        return ["amd"] if names_an_amd_card else ["nvidia"]  # CUDA on an AMD card, asked for by name, is ZLUDA
    if builds.installs_torch(cell) or named == {"nvidia"}:  # the default build of torch is for CUDA
        return ["nvidia"]
    return ["amd"] if named == {"amd"} else list(_MAKERS)


def _among(cards: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    maker, model = cards[0].vendor, cell.get("gpu")
    _check_driver(cell, host, cards[0].driver or host.driver, maker)
    if model:
        cards = _keep(cards, lambda gpu: _is_model(model, gpu), f"needs GPU {model}, {host.name} has {describe(cards)}")
    build = _installed_build(cell, maker)
    lacking = f"torch {cell.get('torch')} for {build} has no kernels for {describe(cards)}"
    if host.runner:
        lacking += f" ({host.runner})"
    cards = _keep(cards, lambda gpu: _has_kernels(cell, gpu), lacking)
    if cell.gpus > 1:
        only_one = f"needs {cell.gpus} GPUs, {host.name} has MIG instances, of which a process can use one"
        cards = _keep(cards, lambda gpu: gpu.mig is None, only_one)
    if len(cards) >= cell.gpus:
        return cards
    if host.broken and maker in host.broken_vendors:
        raise CellError(f"needs {cell.gpus} GPUs, and {host.broken}")
    fitting = " that it can use" if len(cards) < len(host.gpus) else ""
    raise CellUnavailable(f"needs {cell.gpus} GPUs, {host.name} has {len(cards)}{fitting}")


def _keep(cards: list[Gpu], fits: Callable[[Gpu], bool], refusal: str) -> list[Gpu]:
    kept = list(filter(fits, cards))
    if not kept:
        raise CellUnavailable(refusal)
    return kept


def _is_model(model: str, gpu: Gpu) -> bool:
    return gpu_matches(model, gpu.name, gpu.arch)


def _check_driver(cell: Cell, host: Host, driver: str | None, maker: str) -> None:
    demand = cell.get("driver")
    if demand and not (driver and driver_meets(driver, demand)):
        has = _as_precise_as(driver, demand) if driver else "one that gives no version"
        raise CellUnavailable(f"needs driver {demand}, {host.name} has {has}")
    cuda = _cuda_of(cell)
    floor = builds.driver_floor(cuda) if cuda and maker == "nvidia" and not _may_bring_libcuda(cell) else None
    if driver and floor and parts(driver) < parts(floor):
        if parts(driver)[0] != parts(floor)[0]:
            driver, floor = driver.partition(".")[0], floor.partition(".")[0]
        raise CellUnavailable(f"CUDA {cuda} needs driver {floor} or newer, {host.name} has {driver}")


def _as_precise_as(driver: str, demand: str) -> str:
    return driver if "." in demand else driver.partition(".")[0]


def _may_bring_libcuda(cell: Cell) -> bool:
    """With cuda-compat, a newer CUDA runs below its floor. The probe has the last word on such a cell."""
    own_libraries = any(cell.get(axis) for axis in ("env.LD_LIBRARY_PATH", "env.LD_PRELOAD", "interpreter", "modules"))
    return own_libraries or bool(cell.get("image") and cell.get("driver"))


def _cuda_of(cell: Cell) -> str | None:
    if cell.get("cuda") or not builds.installs_torch(cell):
        return builds.build_version(cell, "cuda")
    return builds.default_index_cuda(cell.declared["torch"])


def _installed_build(cell: Cell, maker: str) -> str:
    return f"CUDA {_cuda_of(cell)}" if maker == "nvidia" else f"ROCm {cell.get('rocm')}"


def _has_kernels(cell: Cell, gpu: Gpu) -> bool:
    if not builds.installs_torch(cell):
        return True
    if gpu.vendor == "nvidia":
        return builds.has_cuda_kernels(_cuda_of(cell) or "", gpu.arch)
    is_exempt = cell.get("cuda") or cell.get("env.HSA_OVERRIDE_GFX_VERSION") or not gpu.arch.startswith("gfx")
    return bool(is_exempt) or builds.has_rocm_kernels(cell.declared["torch"], gpu.arch)
