"""Whether this host can offer what a cell demands, and with which of its GPUs."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from repromatrix.errors import CellError, CellUnavailable
from repromatrix.matrix.axes.gpus import gpu_matches
from repromatrix.matrix.axes.system import name_of_system
from repromatrix.matrix.cell import Cell, PythonSource
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.stack import builds
from repromatrix.stack.host import Gpu, Host, Vendor
from repromatrix.util.system import layout
from repromatrix.util.text import count, listed
from repromatrix.util.versions import parts

_WANT_OF_ANY_GPU = re.compile(r"needs (?:an|\d+) (?P<vendor>\w+) GPUs?(?: \(.*\))?, (?P<host>.+) has none")


def gpu_toolkit(cell: Cell) -> str | None:
    """Return the axis that names the cell's build: "cuda" or "rocm". None on a CPU cell, or if either will do."""
    for toolkit in builds.TOOLKIT_NAMES:
        if cell.get(toolkit):
            return toolkit
    return None


def all_gpus(host: Host, torch_vendor: Vendor | None = None) -> int:
    """Return the most GPUs that a cell can have which is this machine as it stands, with a torch for that vendor.

    A broken GPU counts, or it would go unnoticed. An integrated one counts only for a ROCm torch with no card.
    """
    own = _of_vendor(torch_vendor, host.gpus)
    if own:
        gpus = _discrete(own) or own
    elif torch_vendor and _is_broken(torch_vendor, host):
        gpus = []
    else:
        gpus = _discrete(host.gpus)

    vendors = [gpu.vendor for gpu in gpus if gpu.mig is None]
    if vendors:
        return vendors.count(vendors[0])
    return 1 if gpus or host.broken else 0


def _of_vendor(vendor: Vendor | None, gpus: Sequence[Gpu]) -> list[Gpu]:
    return [gpu for gpu in gpus if gpu.vendor == vendor]


def _discrete(gpus: Sequence[Gpu]) -> list[Gpu]:
    return [gpu for gpu in gpus if not gpu.is_integrated]


def require_system(cell: Cell, system: str, host_name: str = "this host") -> None:
    """Raise CellUnavailable unless the cell may run on this operating system."""
    demand = cell.get("os")
    if demand and demand != system:
        raise CellUnavailable(f"needs {name_of_system(demand)}, {host_name} runs {name_of_system(system)}")
    if no_build := builds.why_none_for_system(cell, system):
        raise CellUnavailable(no_build)


def driver_meets(driver: str, demand: str) -> bool:
    condition = parse_condition({"driver": demand})
    return condition.holds({"driver": driver})


def eligible_gpus(cell: Cell, host: Host, torch_vendor: Vendor | None = None) -> list[Gpu]:
    """Return the GPUs, all of one vendor, of which any `cell.gpus` will do.

    `torch_vendor` is whose GPUs the torch of the cell's own interpreter is for, if it was asked.
    Raises CellUnavailable if there are too few, and CellError if that is because a GPU is broken.
    """
    if not cell.gpus:
        return []
    vendors = _acceptable_vendors(cell, host, torch_vendor)
    refusals = []
    for vendor in vendors:
        cards = _of_vendor(vendor, host.gpus)
        if not cards:
            continue
        try:
            return _eligible_among(cards, cell, host)
        except CellUnavailable as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]

    if any(_is_broken(vendor, host) for vendor in vendors):
        if host.driver and not host.gpus:  # a cell that could not run here anyway is not spoilt by the fault
            _check_driver(cell, host, host.driver, host.broken_vendors[0])
        raise CellError(f"{host.broken}. To go on without GPUs, set CUDA_VISIBLE_DEVICES to nothing")
    demand = _describe_demand(cell, vendors)
    if len(vendors) == 1 and vendors[0] in host.unseen:
        raise CellUnavailable(f"needs {demand}; {host.unseen[vendors[0]]}")
    raise CellUnavailable(f"needs {demand}, {host.name} has {describe(host.gpus)}{_about_hidden(vendors, host)}")


def without_details(refusal: str) -> str:
    """Return a refusal without the number and model of GPUs, if the host has none at all."""
    want = _WANT_OF_ANY_GPU.fullmatch(refusal)
    if want is None:
        return refusal
    return f"needs an {want['vendor']} GPU, {want['host']} has none"


def visibility(gpus: Sequence[Gpu], *, in_container: bool) -> dict[str, str]:
    """Return variables that show a process exactly these GPUs, whatever lists it would have inherited."""
    if not gpus:
        return _no_visibility(in_container=in_container)
    if gpus[0].vendor == Vendor.NVIDIA:
        return _nvidia_visibility(gpus, in_container=in_container)
    return _amd_visibility(gpus, in_container=in_container)


def _no_visibility(*, in_container: bool) -> dict[str, str]:
    variables = {"CUDA_VISIBLE_DEVICES": layout.NO_DEVICES, "ROCR_VISIBLE_DEVICES": "", "HIP_VISIBLE_DEVICES": "-1"}
    if in_container:
        variables["NVIDIA_VISIBLE_DEVICES"] = "void"
    return variables


def _nvidia_visibility(gpus: Sequence[Gpu], *, in_container: bool) -> dict[str, str]:
    uuids = ",".join(gpu.uuid for gpu in gpus)
    variables = {"CUDA_VISIBLE_DEVICES": uuids}
    if in_container:
        variables["NVIDIA_VISIBLE_DEVICES"] = uuids
        # NVIDIA's images refuse to start on a driver older than their CUDA, though it may well run them.
        variables["NVIDIA_DISABLE_REQUIRE"] = "true"
    return variables


def _amd_visibility(gpus: Sequence[Gpu], *, in_container: bool) -> dict[str, str]:
    # HIP counts from 0 within what ROCr leaves. So does ROCr in a container, which is given no other cards.
    from_zero = ",".join(map(str, range(len(gpus))))
    on_host = ",".join(map(_rocr_name, gpus))
    for_hip = from_zero if gpus[0].has_rocr else on_host
    return {
        "ROCR_VISIBLE_DEVICES": from_zero if in_container else on_host,
        "HIP_VISIBLE_DEVICES": for_hip,
        "CUDA_VISIBLE_DEVICES": for_hip,
    }


def _rocr_name(gpu: Gpu) -> str:
    has_uuid = gpu.uuid.startswith("GPU-")
    return gpu.uuid if has_uuid else str(gpu.index)


def describe(gpus: Sequence[Gpu]) -> str:
    """Return "2 x NVIDIA A100 (sm_80) and NVIDIA A10 (sm_86)", or "none"."""
    models = []
    for model, number in Counter(gpu.model for gpu in gpus).items():
        models.append(model if number == 1 else f"{number} x {model}")
    return listed(models, limit=None) or "none"


def _describe_demand(cell: Cell, vendors: Sequence[Vendor]) -> str:
    """Return "a GPU", "an NVIDIA GPU" or "2 AMD GPUs (gfx90a)"."""
    if len(vendors) == 1:
        article = "an"
        noun = f"{vendors[0].label} GPU"
    else:
        article = "a"
        noun = "GPU"
    demand = f"{cell.gpus} {noun}s" if cell.gpus > 1 else f"{article} {noun}"
    model = cell.get("gpu")
    return f"{demand} ({model})" if model else demand


def _about_hidden(vendors: Sequence[Vendor], host: Host) -> str:
    """Return the end of a refusal, such as "; HIP_VISIBLE_DEVICES hides 2 AMD GPUs". It is usually empty."""
    remarks = []
    for vendor in vendors:
        for variable, number in host.hidden.get(vendor, {}).items():
            remarks.append(f"; {variable} hides {count(number, f'{vendor.label} GPU')}")
    return "".join(remarks)


def _acceptable_vendors(cell: Cell, host: Host, torch_vendor: Vendor | None) -> list[Vendor]:
    """Return the vendors whose cards could run the cell, in the order in which to try them."""
    model = cell.get("gpu") or ""
    named_vendor = _vendor_named_by(model)
    if cell.get("rocm"):
        return [Vendor.AMD]
    if cell.get("cuda"):
        is_zluda = named_vendor is Vendor.AMD or _names_an_amd_card(model, host)  # CUDA on AMD, asked for by name
        return [Vendor.AMD if is_zluda else Vendor.NVIDIA]
    if builds.installs_torch(cell):  # the default build of torch is for CUDA
        return [Vendor.NVIDIA]
    if named_vendor:
        return [named_vendor]
    if model:
        return list(Vendor)
    if torch_vendor:
        return [torch_vendor]
    amd_gpus = _of_vendor(Vendor.AMD, host.gpus)
    has_nvidia = _of_vendor(Vendor.NVIDIA, host.gpus) or _is_broken(Vendor.NVIDIA, host)
    if has_nvidia and amd_gpus and not _discrete(amd_gpus):
        return [Vendor.NVIDIA]  # an integrated GPU does not stand in for a card that is unfit or broken
    return list(Vendor)


def _vendor_named_by(model: str) -> Vendor | None:
    """Return the vendor, if every choice in a `gpu` such as "sm_80|sm_90" is one of its architectures."""
    choices = model.split("|")
    if all(choice.startswith("gfx") for choice in choices):
        return Vendor.AMD
    if all("sm_" in choice and not choice.startswith("gfx") for choice in choices):
        return Vendor.NVIDIA
    return None


def _names_an_amd_card(model: str, host: Host) -> bool:
    return any(gpu.vendor == Vendor.AMD and _is_model(model, gpu) for gpu in host.gpus)


def _is_model(model: str, gpu: Gpu) -> bool:
    return gpu_matches(model, gpu.name, gpu.arch)


def _is_broken(vendor: Vendor, host: Host) -> bool:
    return bool(host.broken) and vendor in host.broken_vendors


def _eligible_among(cards: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    """Narrow one vendor's cards by each demand in turn. The first demand that cannot be met is the refusal."""
    vendor = cards[0].vendor
    _check_driver(cell, host, cards[0].driver or host.driver, vendor)
    cards = _without_unnamed_integrated(cards, cell, host)
    if not cards:
        raise CellError(f"{host.broken}. To use the integrated GPU, name it under `gpu`")
    cards = _of_the_model(cards, cell, host)
    cards = _with_kernels(cards, cell, host)
    if cell.gpus > 1:
        cards = _whole_cards(cards, cell, host)
    if len(cards) >= cell.gpus:
        return cards

    if _is_broken(vendor, host):
        raise CellError(f"needs {cell.gpus} GPUs, and {host.broken}")
    refusal = f"needs {cell.gpus} GPUs, {host.name} has {len(cards)}"
    if len(cards) < len(host.gpus):
        refusal += " that it can use"
    raise CellUnavailable(refusal + _about_hidden([vendor], host))


def _without_unnamed_integrated(gpus: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    """Beside a card, an integrated GPU serves only a cell whose `gpu` has a choice that fits it and no card."""
    cards = _discrete(gpus)
    if not cards and not _is_broken(gpus[0].vendor, host):
        return gpus
    choices = (cell.get("gpu") or "").split("|")
    unmet_choices = [choice for choice in choices if not any(_is_model(choice, card) for card in cards)]
    return [gpu for gpu in gpus if gpu in cards or _is_model("|".join(unmet_choices), gpu)]


def _of_the_model(cards: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    model = cell.get("gpu")
    if not model:
        return cards
    matching = [gpu for gpu in cards if _is_model(model, gpu)]
    if not matching:
        hidden = _about_hidden([cards[0].vendor], host)
        raise CellUnavailable(f"needs GPU {model}, {host.name} has {describe(cards)}{hidden}")
    return matching


def _with_kernels(cards: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    supported = [gpu for gpu in cards if _has_kernels(cell, gpu)]
    if supported:
        return supported
    build = _describe_build(cell, cards[0].vendor)
    refusal = f"torch {cell.get('torch')} for {build} has no kernels for {describe(cards)}"
    if host.runner:
        refusal += f" ({host.runner})"
    raise CellUnavailable(refusal)


def _whole_cards(cards: list[Gpu], cell: Cell, host: Host) -> list[Gpu]:
    whole = [gpu for gpu in cards if gpu.mig is None]
    if not whole:
        raise CellUnavailable(f"needs {cell.gpus} GPUs, {host.name} has MIG instances, of which a process can use one")
    return whole


def _has_kernels(cell: Cell, gpu: Gpu) -> bool:
    if not builds.installs_torch(cell):
        return True
    if gpu.vendor == Vendor.NVIDIA:
        return builds.has_cuda_kernels(_cuda_of(cell) or "", gpu.arch)
    poses_as_another_card = cell.get("cuda") or cell.get("env.HSA_OVERRIDE_GFX_VERSION")
    if poses_as_another_card or not gpu.arch.startswith("gfx"):
        return True
    return builds.has_rocm_kernels(cell.declared["torch"], gpu.arch)


def _describe_build(cell: Cell, vendor: Vendor) -> str:
    if vendor == Vendor.NVIDIA:
        return f"CUDA {_cuda_of(cell)}"
    return f"ROCm {cell.get('rocm')}"


def _cuda_of(cell: Cell) -> str | None:
    """Return the CUDA that the cell declares, or else that of the torch that we would install."""
    if cell.get("cuda") or not builds.installs_torch(cell):
        return builds.build_version(cell, "cuda")
    return builds.default_index_cuda(cell.declared["torch"])


def _check_driver(cell: Cell, host: Host, driver: str | None, vendor: Vendor) -> None:
    demand = cell.get("driver")
    if demand and not driver:
        raise CellUnavailable(f"needs driver {demand}, {host.name} has one that gives no version")
    if not driver:
        return
    if demand and not driver_meets(driver, demand):
        as_precise_as_demand = driver if "." in demand else _major(driver)
        raise CellUnavailable(f"needs driver {demand}, {host.name} has {as_precise_as_demand}")
    if vendor == Vendor.NVIDIA and not _may_bring_libcuda(cell):
        _check_driver_floor(cell, host, driver)


def _check_driver_floor(cell: Cell, host: Host, driver: str) -> None:
    cuda = _cuda_of(cell)
    floor = builds.driver_floor(cuda) if cuda else None
    if not floor or parts(driver) >= parts(floor):
        return
    if parts(driver)[0] != parts(floor)[0]:  # the majors say enough
        driver = _major(driver)
        floor = _major(floor)
    raise CellUnavailable(f"CUDA {cuda} needs driver {floor} or newer, {host.name} has {driver}")


def _major(driver: str) -> str:
    return driver.partition(".")[0]


def _may_bring_libcuda(cell: Cell) -> bool:
    """Whether the cell may have cuda-compat, with which a newer CUDA runs below its floor. The probe decides then."""
    if cell.get("env.LD_LIBRARY_PATH") or cell.get("env.LD_PRELOAD"):
        return True
    if cell.python_source is PythonSource.IMAGE:
        return bool(cell.get("driver"))
    return cell.python_source.is_on_host
