"""What is really in this cell. Call it in a process of its own: on a GPU cell it opens the GPUs."""

from __future__ import annotations

import platform
from typing import Any

from . import _UNKNOWN_UNTIL_SEEN
from . import cuda as probe_cuda
from . import hip as probe_hip
from . import libraries as probe_libraries
from . import packages as probe_packages
from . import pytorch as probe_torch
from .fingerprints import fingerprints
from .native import Unusable


def observe(gpus: int, vendor: str | None) -> dict[str, Any]:
    """`vendor` is "cuda", "rocm" or None for either. With no `gpus`, no driver is loaded and no GPU is touched."""
    observed: dict[str, Any] = dict.fromkeys(_UNKNOWN_UNTIL_SEEN)
    observed.update(python=platform.python_version(), machine=platform.machine())
    observed.update(gpus=0, devices=[], torch_archs=[], zluda=False, cublas_mixed=False)
    torch = None
    try:
        torch = probe_torch.load()
        if torch is not None:
            observed.update(probe_torch.describe(torch))
        if gpus:
            _observe_gpus(observed, torch, vendor)
    except Unusable as problem:
        observed["unusable"] = str(problem)

    packages = probe_packages.installed()
    loaded = probe_libraries.mapped()
    if not gpus:
        loaded.pop("libcuda", None)  # some builds map it on import, but it is no part of a CPU stack
    in_use = probe_libraries.in_use(loaded)
    observed.update(probe_libraries.versions(in_use))
    if torch is not None and not observed["nccl"]:
        observed["nccl"] = probe_torch.built_in_nccl(torch)
    observed["libraries"] = {name: sorted({*loaded.get(name, ()), path}) for name, path in in_use.items()}
    observed["library_path"] = probe_libraries.offered_by_library_path(observed["libraries"])
    preloaded = probe_libraries.preloaded()
    observed["not_preloaded"] = [entry for entry, file in preloaded if not file]
    observed["providers"] = probe_packages.providers(packages, in_use)
    observed.update(probe_libraries.stray_cublas(in_use, observed["providers"]))
    accounted_for = {name for name, providers in observed["providers"].items() if providers}
    accounted_for |= probe_packages.bundled_with_torch(packages, in_use)
    if observed["libcuda"]:  # NVIDIA makes one build of each version; ZLUDA's has no version
        accounted_for.add("libcuda")
    observed["fingerprints"] = fingerprints(in_use, accounted_for, [file for _, file in preloaded])
    observed["packages"] = {name: package.version for name, package in sorted(packages.items())}
    return observed


def _observe_gpus(observed: dict[str, Any], torch: Any, vendor: str | None) -> None:
    """Fills `observed` as it goes, so that a GPU which fails its proof is still described."""
    if torch is not None:
        runtimes = probe_torch.runtimes(torch)
        observed.update(runtimes)
        vendor = probe_torch.require_vendor(observed["torch"], runtimes, vendor)
    elif vendor is None:
        vendor = "rocm" if probe_hip.is_chosen() else "cuda"

    driver = probe_cuda if vendor == "cuda" else probe_hip
    if torch is None:
        probe_libraries.load_defaults(vendor)
    try:
        driver.start()
        devices = driver.devices() if torch is None else probe_torch.devices(torch)
        _record_devices(observed, devices)
        for index, device in enumerate(devices):
            try:
                if torch is None:
                    driver.prove(index)
                else:
                    probe_torch.prove(torch, index, device)
            except Unusable as problem:
                raise Unusable(f"GPU {index} ({device['name']}) cannot be used: {problem}") from None
    finally:
        observed.update({name: value for name, value in driver.versions().items() if not observed.get(name)})
        if observed["zluda"]:  # what it says of NVIDIA's driver is made up
            observed.update(driver=probe_hip.kernel_driver(), libcuda=None)


def _record_devices(observed: dict[str, Any], devices: list[dict[str, Any]]) -> None:
    if not devices:
        raise Unusable("the driver started, but shows this cell no GPU")
    observed["zluda"] = any(device["name"].endswith("[ZLUDA]") for device in devices)
    if observed["zluda"]:
        for index, device in enumerate(devices):
            device["arch"] = probe_hip.arch_behind_zluda(index)
    observed.update(gpus=len(devices), devices=devices)
    for field, key in (("gpu", "name"), ("arch", "arch")):
        observed[field] = ", ".join(sorted({device[key] for device in devices if device[key]})) or None
