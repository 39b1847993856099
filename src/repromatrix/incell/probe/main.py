"""Fills in the observed stack. Call it in a process of its own: on a GPU cell it opens the GPUs."""

from __future__ import annotations

import os
import platform
from typing import Protocol

from ..observed import THIS_SYSTEM, Device, ObservedStack, this_machine
from ..system import loader
from . import cuda, hip, libraries, packages, pytorch, swaps, versions
from .native import Toolkit, Unusable
from .pytorch import Torch

# The first keys of every observed stack, in the order in which they are stored.
_UNKNOWN_UNTIL_SEEN: ObservedStack = {
    "torch": None,
    "build": None,
    "cuda": None,
    "rocm": None,
    "driver": None,
    "gpu": None,
    "arch": None,
    "unusable": None,
    "cublas": None,
    "cublaslt": None,
    "cudnn": None,
    "nccl": None,
    "rocblas": None,
    "hip": None,
    "cudart": None,
    "libcuda": None,
    "driver_cuda": None,
}


class Driver(Protocol):
    """The module for one toolkit's driver. The first three raise `Unusable` if the driver or a GPU does not work."""

    def start(self) -> None: ...
    def devices(self) -> list[Device]: ...
    def prove(self, index: int) -> None: ...
    def versions(self) -> ObservedStack: ...


_DRIVERS: dict[Toolkit, Driver] = {Toolkit.CUDA: cuda, Toolkit.ROCM: hip}


def observe(gpus: int, toolkit: str | None) -> ObservedStack:
    """Return what is in this cell. With no `gpus`, no driver is loaded and no GPU is touched.

    `toolkit` is "cuda", "rocm" or None for either.
    """
    stack = _empty_stack()
    if wine := loader.wine_version():
        stack["wine"] = wine
    torch = None
    try:
        torch = pytorch.load()
        if torch is not None:
            stack.update(pytorch.describe(torch))
        if gpus:
            _observe_gpus(stack, torch, Toolkit(toolkit) if toolkit else None)
    except Unusable as problem:
        stack["unusable"] = str(problem)

    installed = packages.installed()
    in_use = _observe_libraries(stack, torch, has_gpus=bool(gpus))
    _observe_origins(stack, in_use, installed)
    stack["packages"] = {name: installed[name].version for name in sorted(installed)}
    return stack


def _empty_stack() -> ObservedStack:
    return {
        **_UNKNOWN_UNTIL_SEEN,
        "python": platform.python_version(),
        "os": THIS_SYSTEM,
        "machine": this_machine(),
        "gpus": 0,
        "devices": [],
        "torch_archs": [],
        "zluda": False,
        "cublas_mixed": False,
    }


def _observe_gpus(stack: ObservedStack, torch: Torch | None, wanted: Toolkit | None) -> None:
    """Describe and prove each GPU. `stack` is filled step by step, so that a GPU which fails is still described."""
    if torch is None:
        toolkit = wanted or _toolkit_of_visible_cards()
        libraries.load_defaults(toolkit)
    else:
        runtimes = pytorch.runtimes(torch)
        stack["cuda"] = runtimes.cuda
        stack["rocm"] = runtimes.rocm
        toolkit = pytorch.require_toolkit(torch, wanted)

    driver = _DRIVERS[toolkit]
    try:
        driver.start()
        devices = driver.devices() if torch is None else pytorch.devices(torch)
        _record_devices(stack, devices, toolkit)
        for index, device in enumerate(devices):
            _prove(driver, torch, index, device)
    finally:
        _record_driver_versions(stack, driver.versions())


def _toolkit_of_visible_cards() -> Toolkit:
    return Toolkit.ROCM if hip.is_chosen() else Toolkit.CUDA


def _record_devices(stack: ObservedStack, devices: list[Device], toolkit: Toolkit) -> None:
    if not devices:
        raise Unusable("the driver started, but shows this cell no GPU")
    cuda_runs_on_hip = toolkit is Toolkit.CUDA and "hip" in libraries.mapped()
    stack["zluda"] = cuda_runs_on_hip or any(device["name"].endswith("[ZLUDA]") for device in devices)
    if stack["zluda"]:
        for index, device in enumerate(devices):
            device["arch"] = hip.arch_behind_zluda(index)
    override = os.environ.get("HSA_OVERRIDE_GFX_VERSION")
    if override and hip.is_chosen():
        stack["gfx_override"] = override
    stack["gpus"] = len(devices)
    stack["devices"] = devices
    stack["gpu"] = _distinct([device["name"] for device in devices])
    stack["arch"] = _distinct([device["arch"] for device in devices])


def _distinct(values: list[str | None]) -> str | None:
    known = {value for value in values if value}
    return ", ".join(sorted(known)) or None


def _prove(driver: Driver, torch: Torch | None, index: int, device: Device) -> None:
    try:
        if torch is None:
            driver.prove(index)
        else:
            pytorch.prove(torch, index, device)
    except Unusable as problem:
        raise Unusable(f"GPU {index} ({device['name']}) cannot be used: {problem}") from None


def _record_driver_versions(stack: ObservedStack, reported: ObservedStack) -> None:
    # The CUDA or ROCm that torch was built with comes before what the loaded runtime says.
    reported["cuda"] = stack["cuda"] or reported.get("cuda")
    reported["rocm"] = stack["rocm"] or reported.get("rocm")
    stack.update(reported)
    if stack["zluda"]:  # what it says of NVIDIA's driver is made up
        stack["driver"] = hip.kernel_driver()
        stack["libcuda"] = None


def _observe_libraries(stack: ObservedStack, torch: Torch | None, has_gpus: bool) -> dict[str, str]:
    """Record each GPU library's version and files, and return the file in use for each."""
    mapped = libraries.mapped()
    if not has_gpus:
        mapped.pop("libcuda", None)  # some builds map it on import, but it is no part of a CPU stack
    in_use = libraries.in_use(mapped)

    stack.update(versions.of_libraries(in_use))
    if torch is not None and not stack["nccl"]:
        stack["nccl"] = pytorch.built_in_nccl(torch)
    stack["libraries"] = {name: sorted({*mapped[name], path}) for name, path in in_use.items()}
    return in_use


def _observe_origins(stack: ObservedStack, in_use: dict[str, str], installed: dict[str, packages.Package]) -> None:
    """Record where each library came from: a package, or a swap of the user's."""
    stack["library_path"] = swaps.taken_from_library_path(stack["libraries"])
    preloads = swaps.preloads()
    stack["not_preloaded"] = [preload.entry for preload in preloads if not preload.file]
    stack["providers"] = packages.providers(installed, in_use)

    if versions.is_cublas_mixed(in_use, stack["providers"]):
        stack["cublas"] = versions.in_file_name(in_use["cublas"])
        stack["cublas_mixed"] = True

    accounted_for = {name for name, providers in stack["providers"].items() if providers}
    accounted_for |= packages.bundled_with_torch(installed, in_use)
    if stack["libcuda"]:  # NVIDIA makes one build of each version, while ZLUDA's has no version
        accounted_for.add("libcuda")
    preloaded_files = [preload.file for preload in preloads]
    stack["fingerprints"] = swaps.fingerprints(in_use, accounted_for, preloaded_files)
