"""The GPUs that the caller was given: its visible-device lists, read as CUDA and ROCm read them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from repromatrix.stack.host.gpus import Gpu, Inventory

_CUDA_LIST = "CUDA_VISIBLE_DEVICES"
_HIP_LIST = "HIP_VISIBLE_DEVICES"
_ROCR_LIST = "ROCR_VISIBLE_DEVICES"
_NO_GPU = ("", "-1", "none", "void", "nodevfiles")  # the last is Slurm's


def narrow_nvidia(inventory: Inventory, environ: Mapping[str, str]) -> Inventory:
    numbers = {gpu.uuid: gpu.index for gpu in inventory.gpus}
    narrowed = _narrow(inventory, _CUDA_LIST, environ, numbers)
    leaves_some_out = len(narrowed.gpus) < len(inventory.gpus)
    if leaves_some_out and _numbers_are_ambiguous(inventory.gpus, environ):
        narrowed.warnings.append(
            "CUDA_VISIBLE_DEVICES was read in nvidia-smi's order, which may not be CUDA's when the cards differ. "
            "Use UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
        )
    return narrowed


def narrow_amd(inventory: Inventory, environ: Mapping[str, str], *, beside_nvidia: bool) -> Inventory:
    """Apply ROCr's list, then HIP's, which counts within what is left. HIP takes CUDA's list if it has none."""
    after_rocr = _narrow_by_place(inventory, _ROCR_LIST, environ)
    if environ.get(_HIP_LIST):
        return _narrow_by_place(after_rocr, _HIP_LIST, environ)
    after_cuda = _narrow_by_place(after_rocr, _CUDA_LIST, environ)
    if beside_nvidia:  # that list was not written for these cards, so its faults are not worth a warning
        return replace(after_cuda, warnings=after_rocr.warnings)
    return after_cuda


def _numbers_are_ambiguous(gpus: Sequence[Gpu], environ: Mapping[str, str]) -> bool:
    """Whether the list has numbers that CUDA, which puts the fastest card first, may read otherwise than we do."""
    if environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        return False
    first_character = environ.get(_CUDA_LIST, "").strip()[:1]
    models = {gpu.name for gpu in gpus if gpu.mig is None}
    return first_character.isdigit() and len(models) > 1


def _narrow_by_place(inventory: Inventory, variable: str, environ: Mapping[str, str]) -> Inventory:
    numbers = {gpu.uuid: place for place, gpu in enumerate(inventory.gpus)}
    return _narrow(inventory, variable, environ, numbers)


def _narrow(inventory: Inventory, variable: str, environ: Mapping[str, str], numbers: Mapping[str, int]) -> Inventory:
    """Keep the GPUs that the variable lists, up to its first bad entry. `numbers` gives each UUID its number."""
    if variable not in environ:
        return inventory
    entries = [entry.strip() for entry in environ[variable].split(",")]
    if entries[0].lower() in _NO_GPU:  # a caller who wants no GPU is not held up by a broken one
        return Inventory(driver=inventory.driver)
    if not inventory.gpus:
        return inventory

    gpus: list[Gpu] = []
    warnings = list(inventory.warnings)
    for entry in entries:
        if entry.lower() in _NO_GPU:
            break
        gpu = _gpu_named(entry, inventory.gpus, numbers)
        if gpu is None:
            fault = f"which is not one of the {len(inventory.gpus)} here"
            warnings.append(f"{variable} names GPU {entry!r}, {fault}; the list ends there")
            break
        if gpu in gpus:
            warnings.append(f"{variable} names GPU {entry!r} twice; the list ends there")
            break
        gpus.append(gpu)
    return replace(inventory, gpus=gpus, warnings=warnings)


def _gpu_named(entry: str, gpus: Sequence[Gpu], numbers: Mapping[str, int]) -> Gpu | None:
    """Return the GPU that an entry names. A card in MIG mode stands for its first instance."""
    if entry.isdecimal():
        number = entry.lstrip("0") or "0"  # kept as text, because int() refuses very long numbers
        for gpu in gpus:
            if str(numbers[gpu.uuid]) == number:
                return gpu
        return None

    by_uuid = [gpu for gpu in gpus if _is_start_of_uuid(entry, gpu)]
    if by_uuid:
        return by_uuid[0] if len(by_uuid) == 1 else None

    for gpu in gpus:
        if gpu.mig is not None and gpu.card_uuid == entry:
            return gpu
    return None


def _is_start_of_uuid(entry: str, gpu: Gpu) -> bool:
    if not entry.startswith(("GPU-", "MIG-")):
        return False
    return gpu.uuid.lower().startswith(entry.lower())
