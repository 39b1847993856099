"""The GPUs that the caller was given: its visible-device lists, read as CUDA and ROCm read them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from repromatrix.stack.host.gpus import Sighting

_NOTHING = ("", "-1", "none", "void", "nodevfiles")  # the last is Slurm's


def narrow_nvidia(sighting: Sighting, environ: Mapping[str, str]) -> Sighting:
    narrowed = _narrow(sighting, "CUDA_VISIBLE_DEVICES", environ, {gpu.uuid: gpu.index for gpu in sighting.gpus})
    by_number = environ.get("CUDA_VISIBLE_DEVICES", "").strip()[:1].isdigit()
    is_unlike = len({gpu.name for gpu in sighting.gpus if gpu.mig is None}) > 1
    is_part = len(narrowed.gpus) < len(sighting.gpus)
    if by_number and is_unlike and is_part and environ.get("CUDA_DEVICE_ORDER") != "PCI_BUS_ID":
        narrowed.warnings.append(
            "CUDA_VISIBLE_DEVICES was read in nvidia-smi's order, which may not be CUDA's when the cards differ. "
            "Use UUIDs, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
        )
    return narrowed


def narrow_amd(sighting: Sighting, environ: Mapping[str, str], *, beside_nvidia: bool) -> Sighting:
    """HIP counts within what ROCr left, and takes CUDA's variable when its own is unset."""
    hip = "HIP_VISIBLE_DEVICES" if environ.get("HIP_VISIBLE_DEVICES") else "CUDA_VISIBLE_DEVICES"
    for variable in ("ROCR_VISIBLE_DEVICES", hip):
        before = sighting
        sighting = _narrow(before, variable, environ, {gpu.uuid: place for place, gpu in enumerate(before.gpus)})
        if variable == "CUDA_VISIBLE_DEVICES" and beside_nvidia:  # that list was not written for these cards
            sighting = replace(sighting, warnings=before.warnings)
    return sighting


def _narrow(sighting: Sighting, variable: str, environ: Mapping[str, str], numbers: dict[str, int]) -> Sighting:
    if variable not in environ:
        return sighting
    entries = [entry.strip() for entry in environ[variable].split(",")]
    if entries[0].lower() in _NOTHING:  # a caller who wants no GPU is not held up by a broken one
        return Sighting(driver=sighting.driver)
    narrowed = replace(sighting, gpus=[], warnings=list(sighting.warnings))
    for entry in entries if sighting.gpus else ():
        if entry.lower() in _NOTHING:
            break
        if entry.isdecimal():
            named = [gpu for gpu in sighting.gpus if str(numbers[gpu.uuid]) == (entry.lstrip("0") or "0")][:1]
        else:
            named = [gpu for gpu in sighting.gpus if _starts(gpu.uuid, entry)]
            named = named or [gpu for gpu in sighting.gpus if gpu.mig is not None and gpu.card_uuid == entry][:1]
        if len(named) != 1 or named[0] in narrowed.gpus:
            fault = " twice" if len(named) == 1 else f", which is not one of the {len(sighting.gpus)} here"
            narrowed.warnings.append(f"{variable} names GPU {entry!r}{fault}; the list ends there")
            break
        narrowed.gpus.append(named[0])
    return narrowed


def _starts(uuid: str, entry: str) -> bool:
    return entry.startswith(("GPU-", "MIG-")) and uuid.lower().startswith(entry.lower())
