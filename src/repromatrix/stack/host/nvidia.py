"""This host's NVIDIA GPUs, through NVML."""

from __future__ import annotations

import contextlib
import ctypes
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from repromatrix.stack.host import pci
from repromatrix.stack.host.gpus import Gpu, Sighting
from repromatrix.util.files import read_if_present

_NOT_SUPPORTED, _NO_PERMISSION, _NOT_FOUND, _DRIVER_NOT_LOADED, _NO_LIBRARY, _NO_FUNCTION = 3, 4, 6, 9, 12, 13
_GPU_IS_LOST, _VERSION_MISMATCH = 15, 18
_WSL_NVML = "usr/lib/wsl/lib/libnvidia-ml.so.1"
_CAUSES = {
    _NO_PERMISSION: "this user may not open /dev/nvidia*",
    _DRIVER_NOT_LOADED: "the nvidia kernel module is not loaded. After a kernel update, reinstall the driver",
    _NO_LIBRARY: "the driver's library libnvidia-ml.so.1 is not installed, or not on the library path",
    _GPU_IS_LOST: "it has fallen off the bus. See the kernel log; the machine needs a restart",
    _VERSION_MISMATCH: "the driver's libraries and its kernel module differ in version. Reboot after a driver upgrade",
}


def detect(root: Path, *, confined: bool) -> Sighting:
    """`confined`: in a container or a batch job, where a working GPU that we cannot reach is someone else's."""
    sighting, on_bus = Sighting(), pci.cards("nvidia", root)
    code, cause = _ask_nvml(sighting, root)
    sighting.driver = sighting.driver or _kernel_driver(root)
    undriven = [card for card in on_bus if card.kernel_module != "nvidia"]
    if sighting.gpus or sighting.broken:
        if undriven:
            sighting.broken = f"{pci.describe('NVIDIA', undriven)} without the nvidia kernel module. See the kernel log"
    elif code == _VERSION_MISMATCH:
        sighting.broken = f"the NVIDIA driver cannot be used: {cause}"
    elif on_bus and confined and not undriven and (code is None or not (root / "dev/nvidiactl").exists()):
        sighting.warnings.append(f"{pci.describe('NVIDIA', on_bus)}, but this container or job was given none")
    elif on_bus:
        if any(card.kernel_module == "nouveau" for card in on_bus):
            cause = "the nouveau driver, which has no CUDA, is in use. Install NVIDIA's driver"
        elif undriven and code == _NO_LIBRARY:
            cause = "NVIDIA's driver is not installed"
        sighting.broken = (
            f"{pci.describe('NVIDIA', on_bus)}, but {cause or 'the driver lists none. See the kernel log'}"
        )
    elif code is not None and (root / _WSL_NVML).exists():
        sighting.broken = f"WSL2 has NVIDIA's Windows driver, but {cause}. Install no Linux driver inside WSL2"
    return sighting


def _ask_nvml(sighting: Sighting, root: Path) -> tuple[int | None, str | None]:
    """Fills the sighting. Returns NVML's error code and its cause, if it does not start."""
    try:
        import pynvml as nvml
    except ImportError:
        return 0, "the Python package nvidia-ml-py, which finds GPUs, is not installed"
    try:
        _start(nvml, root)
    except nvml.NVMLError as error:
        return error.value, _cause(error)
    try:
        sighting.driver = _text(nvml.nvmlSystemGetDriverVersion())
        for index in range(nvml.nvmlDeviceGetCount()):
            _add_card(nvml, index, sighting)
    except nvml.NVMLError as error:
        return error.value, _cause(error)
    finally:
        nvml.nvmlShutdown()
    return None, None


def _start(nvml: Any, root: Path) -> None:
    if (root / _WSL_NVML).exists():  # not every distribution puts that folder on the library path
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(root / _WSL_NVML))
    nvml.nvmlInit()


def _add_card(nvml: Any, index: int, sighting: Sighting) -> None:
    try:
        handle = nvml.nvmlDeviceGetHandleByIndex(index)
        major, minor = nvml.nvmlDeviceGetCudaComputeCapability(handle)
        card = Gpu(
            "nvidia", *_identity(nvml, handle), f"sm_{major}{minor}", _memory(nvml, handle), index, sighting.driver
        )
        gpus = list(_instances(nvml, handle, card)) if _is_split(nvml, handle) else [card]
    except nvml.NVMLError as error:
        if error.value != _NO_PERMISSION:  # then it is someone else's
            sighting.broken = f"NVIDIA GPU {index} cannot be used: {_cause(error)}"
        return
    if not gpus:
        sighting.broken = f"NVIDIA GPU {index} is in MIG mode and has no instance. Create one, or turn MIG off"
    sighting.gpus += gpus


def _is_split(nvml: Any, handle: Any) -> bool:
    try:
        return bool(nvml.nvmlDeviceGetMigMode(handle)[0])
    except nvml.NVMLError as error:
        if error.value in (_NOT_SUPPORTED, _NO_FUNCTION):
            return False
        raise


def _instances(nvml: Any, handle: Any, card: Gpu) -> Iterator[Gpu]:
    for place in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, place)
        except nvml.NVMLError as error:
            if error.value in (_NOT_FOUND, _NO_PERMISSION):
                continue
            raise
        uuid, name = _identity(nvml, instance)
        yield replace(card, uuid=uuid, name=name, memory=_memory(nvml, instance), mig=place, card_uuid=card.uuid)


def _identity(nvml: Any, handle: Any) -> tuple[str, str]:
    return _text(nvml.nvmlDeviceGetUUID(handle)), _text(nvml.nvmlDeviceGetName(handle))


def _memory(nvml: Any, handle: Any) -> int:
    try:
        return int(nvml.nvmlDeviceGetMemoryInfo(handle).total)
    except nvml.NVMLError as error:
        if error.value in (_NOT_SUPPORTED, _NO_PERMISSION):  # unified memory; a card in MIG mode
            return 0
        raise


def _kernel_driver(root: Path) -> str | None:
    said = read_if_present(root / "sys/module/nvidia/version") or read_if_present(root / "proc/driver/nvidia/version")
    found = re.search(r"\b\d{3,}(\.\d+)+", said)
    return found[0] if found else None


def _cause(error: Any) -> str:
    return _CAUSES.get(error.value) or f"NVML reports: {error}"


def _text(value: str | bytes) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else value
