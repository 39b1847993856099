"""The GPUs that the caller was given: its visible-device lists, read as CUDA, ROCr and HIP read them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from repromatrix.stack.host.gpus import Gpu, Inventory

CUDA_LIST = "CUDA_VISIBLE_DEVICES"
HIP_LIST = "HIP_VISIBLE_DEVICES"
ROCR_LIST = "ROCR_VISIBLE_DEVICES"
_NO_GPU = ("", "-1", "none", "void", "nodevfiles")  # the last is Slurm's


@dataclass(frozen=True)
class _Reader:
    """How one runtime reads a list. All of them end it at an entry that names no GPU."""

    gpu_named: Callable[[str, Sequence[Gpu]], Gpu | None]
    skips_repeats: bool = False  # or else a repeat ends the list


def narrow_nvidia(inventory: Inventory, environ: Mapping[str, str]) -> Inventory:
    narrowed = _narrow(inventory, CUDA_LIST, environ, _Reader(_named_to_cuda))
    leaves_some_out = len(narrowed.gpus) < len(inventory.gpus)
    if leaves_some_out and _numbers_are_ambiguous(inventory.gpus, environ):
        narrowed.warnings.append(
            "CUDA_VISIBLE_DEVICES was read in nvidia-smi's order, which may not be CUDA's when the cards differ. "
            "Use UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
        )
    return narrowed


def narrow_amd(inventory: Inventory, environ: Mapping[str, str], *, beside_nvidia: bool) -> Inventory:
    """Apply ROCr's list, then HIP's, which counts within what is left. HIP takes CUDA's list if its own is unset."""
    after_rocr = _narrow(inventory, ROCR_LIST, environ, _Reader(_named_to_rocr))
    variable = HIP_LIST if HIP_LIST in environ else CUDA_LIST
    after_hip = _narrow(after_rocr, variable, environ, _Reader(_named_to_hip, skips_repeats=True))
    if variable == CUDA_LIST and beside_nvidia:  # it was not written for these cards, so it has no faults to tell
        return replace(after_hip, warnings=after_rocr.warnings)
    return after_hip


def _numbers_are_ambiguous(gpus: Sequence[Gpu], environ: Mapping[str, str]) -> bool:
    """Whether the list has numbers that CUDA, which puts the fastest card first, may read otherwise than we do."""
    if environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        return False
    first_character = environ.get(CUDA_LIST, "").strip()[:1]
    models = {gpu.name for gpu in gpus if gpu.mig is None}
    return first_character.isdigit() and len(models) > 1


def _narrow(inventory: Inventory, variable: str, environ: Mapping[str, str], reader: _Reader) -> Inventory:
    """Keep the GPUs that the variable lists, up to its first bad entry."""
    if variable not in environ:
        return inventory
    entries = environ[variable].split(",")
    if _means_no_gpu(entries[0]):  # a caller who wants no GPU is not held up by a broken one
        is_the_advised_way = variable == CUDA_LIST and not environ[variable]  # of going on without GPUs
        hidden = inventory.hidden if is_the_advised_way else _hidden_after(inventory, variable, [])
        return Inventory(driver=inventory.driver, hidden=hidden)
    if not inventory.gpus:
        return inventory

    gpus: list[Gpu] = []
    warnings = list(inventory.warnings)
    for entry in entries:
        if _means_no_gpu(entry):
            break
        gpu = reader.gpu_named(entry, inventory.gpus)
        if gpu is None:
            fault = f"which is not one of the {len(inventory.gpus)} here"
            warnings.append(f"{variable} names GPU {entry!r}, {fault}; the list ends there")
            break
        if gpu not in gpus:
            gpus.append(gpu)
        elif not reader.skips_repeats:
            warnings.append(f"{variable} names GPU {entry!r} twice; the list ends there")
            break
    return replace(inventory, gpus=gpus, warnings=warnings, hidden=_hidden_after(inventory, variable, gpus))


def _hidden_after(inventory: Inventory, variable: str, kept: Sequence[Gpu]) -> dict[str, int]:
    left_out = len(inventory.gpus) - len(kept)
    if not left_out:
        return inventory.hidden
    return {**inventory.hidden, variable: left_out}


def _means_no_gpu(entry: str) -> bool:
    return entry.strip().lower() in _NO_GPU


def _named_to_cuda(entry: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """CUDA numbers only the cards that it can open. A card in MIG mode stands for its first instance."""
    entry = entry.strip()
    cards: dict[str, Gpu] = {}
    for gpu in gpus:
        cards.setdefault(gpu.card_uuid or gpu.uuid, gpu)
    if entry.isdecimal():
        return _at_place(_without_leading_zeros(entry), list(cards.values()))
    if entry.startswith(("GPU-", "MIG-")):
        return _with_uuid_starting(entry, gpus) or cards.get(entry)
    return None


def _named_to_rocr(entry: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """ROCr minds neither spaces nor case."""
    entry = entry.strip().upper()
    if entry.isdecimal():
        return _at_place(_without_leading_zeros(entry), gpus)
    if entry.startswith("GPU-") and entry != "GPU-":
        return _with_uuid_starting(entry, gpus)
    return None


def _named_to_hip(entry: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """HIP takes a number only with no space, sign or leading zero. Of UUIDs that start alike, it takes the first."""
    if entry.startswith("GPU-"):
        return next((gpu for gpu in gpus if gpu.uuid.startswith(entry)), None)
    return _at_place(entry, gpus)


def _without_leading_zeros(number: str) -> str:
    return number.lstrip("0") or "0"  # kept as text, because int() refuses very long numbers


def _at_place(number: str, gpus: Sequence[Gpu]) -> Gpu | None:
    by_number = {str(place): gpu for place, gpu in enumerate(gpus)}
    return by_number.get(number)


def _with_uuid_starting(start: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """Return the GPU, unless several match."""
    matching = [gpu for gpu in gpus if gpu.uuid.lower().startswith(start.lower())]
    return matching[0] if len(matching) == 1 else None
