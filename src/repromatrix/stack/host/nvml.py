"""Asks NVIDIA's management library for the GPUs. Importing this needs pynvml, which a host may lack."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import pynvml

from repromatrix.stack.host.gpus import Gpu, Inventory, NvmlFailure, Vendor

_CAUSES = {
    pynvml.NVML_ERROR_NO_PERMISSION: "this user may not open /dev/nvidia*",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: (
        "the nvidia kernel module is not loaded. After a kernel update, reinstall the driver"
    ),
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: (
        "the driver's library libnvidia-ml.so.1 is not installed, or not on the library path"
    ),
    pynvml.NVML_ERROR_GPU_IS_LOST: "it has fallen off the bus. See the kernel log; the machine needs a restart",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: (
        "the driver's libraries and its kernel module differ in version. Reboot after a driver upgrade"
    ),
}


def fill(inventory: Inventory) -> NvmlFailure | None:
    """Add the driver's version and its GPUs to `inventory`. Return why not, if NVML fails as a whole."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        return _failure(error)
    try:
        inventory.driver = _text(pynvml.nvmlSystemGetDriverVersion())
        for index in range(pynvml.nvmlDeviceGetCount()):
            _add_card(index, inventory)
    except pynvml.NVMLError as error:
        return _failure(error)
    finally:
        pynvml.nvmlShutdown()
    return None


def _add_card(index: int, inventory: Inventory) -> None:
    try:
        gpus = _gpus_of_card(index, inventory.driver)
    except pynvml.NVMLError as error:
        is_someone_elses = error.value == pynvml.NVML_ERROR_NO_PERMISSION
        if not is_someone_elses:
            inventory.broken = f"NVIDIA GPU {index} cannot be used: {_cause(error)}"
        return
    if not gpus:
        inventory.broken = f"NVIDIA GPU {index} is in MIG mode and has no instance. Create one, or turn MIG off"
    inventory.gpus += gpus


def _gpus_of_card(index: int, driver: str | None) -> list[Gpu]:
    """Return the card itself, or its MIG instances."""
    handle = pynvml.nvmlDeviceGetHandleByIndex(index)
    major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
    card = Gpu(
        vendor=Vendor.NVIDIA,
        uuid=_uuid_of_card(handle),
        name=_text(pynvml.nvmlDeviceGetName(handle)),
        arch=f"sm_{major}{minor}",
        memory=_memory(handle),
        index=index,
        driver=driver,
    )
    if _is_in_mig_mode(handle):
        return list(_mig_instances(handle, card))
    return [card]


def _uuid_of_card(handle: object) -> str:
    """Return the form that CUDA_VISIBLE_DEVICES takes. On a Jetson, NVML leaves out the "GPU-"."""
    return "GPU-" + _text(pynvml.nvmlDeviceGetUUID(handle)).removeprefix("GPU-")


def _is_in_mig_mode(handle: object) -> bool:
    try:
        current_mode, _pending_mode = pynvml.nvmlDeviceGetMigMode(handle)
    except pynvml.NVMLError as error:
        if error.value in (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND):
            return False
        raise
    return bool(current_mode)


def _mig_instances(handle: object, card: Gpu) -> Iterator[Gpu]:
    for place in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            instance = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, place)
        except pynvml.NVMLError as error:
            if error.value in (pynvml.NVML_ERROR_NOT_FOUND, pynvml.NVML_ERROR_NO_PERMISSION):
                continue
            raise
        yield replace(
            card,
            uuid=_text(pynvml.nvmlDeviceGetUUID(instance)),
            name=_text(pynvml.nvmlDeviceGetName(instance)),
            memory=_memory(instance),
            mig=place,
            card_uuid=card.uuid,
        )


def _memory(handle: object) -> int:
    try:
        return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total)
    except pynvml.NVMLError as error:
        # The first is a GPU with unified memory, and the second a card in MIG mode.
        if error.value in (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_NO_PERMISSION):
            return 0
        raise


def _failure(error: pynvml.NVMLError) -> NvmlFailure:
    return NvmlFailure(
        cause=_cause(error),
        library_is_missing=error.value == pynvml.NVML_ERROR_LIBRARY_NOT_FOUND,
        versions_differ=error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH,
    )


def _cause(error: pynvml.NVMLError) -> str:
    return _CAUSES.get(error.value) or f"NVML reports: {error}"


def _text(value: str | bytes) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value
