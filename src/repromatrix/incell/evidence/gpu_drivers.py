"""Waiting for GPUs through a libcuda or HIP that is loaded already, whichever library opened them."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_uint, c_void_p

from ..probe import libraries
from ..probe.native import SUCCESS
from ..system import loader
from ..system.inspection import uses_gpu

# CUresult and hipError_t agree on these.
_NOT_FAULTS = (
    SUCCESS,
    3,  # not initialised, as in a fork
    4,  # shutting down
    201,  # no valid context
    709,  # the context was destroyed
    900,  # a stream is capturing, so waiting is not allowed
)


def driver_fault() -> str | None:
    mapped = libraries.mapped()
    # A library may have been deleted since it was loaded, or be a stub that lacks a function.
    for path in mapped.get("libcuda", []):
        with contextlib.suppress(OSError, AttributeError):
            if fault := _cuda_fault(loader.already_loaded(path)):
                return fault
    # Any call starts HIP and opens the GPUs, so it is asked only if the kernel shows a queue.
    if "hip" in mapped and uses_gpu(os.getpid()):
        with contextlib.suppress(OSError, AttributeError):
            return _hip_fault(loader.already_loaded(libraries.in_use(mapped)["hip"]))
    return None


def _cuda_fault(driver: ctypes.CDLL) -> str | None:
    for status in _cuda_statuses(driver):
        if status not in _NOT_FAULTS:
            text = c_char_p()
            driver.cuGetErrorString(status, byref(text))
            return _describe("CUDA", status, text.value)
    return None


def _cuda_statuses(driver: ctypes.CDLL) -> Iterator[int]:
    """Wait for the current context, which need not be a primary one, and then for each active primary context."""
    current = c_void_p()
    if driver.cuCtxGetCurrent(byref(current)) == SUCCESS and current:
        yield driver.cuCtxSynchronize()

    count = c_int()
    driver.cuDeviceGetCount(byref(count))  # it stays 0 if nothing has called cuInit
    for index in range(count.value):
        device = c_int()
        if driver.cuDeviceGet(byref(device), index) != SUCCESS:
            continue
        active = c_int()
        driver.cuDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active))
        if active:
            yield _wait_for_primary_context(driver, device)


def _wait_for_primary_context(driver: ctypes.CDLL, device: c_int) -> int:
    context = c_void_p()
    status: int = driver.cuDevicePrimaryCtxRetain(byref(context), device)
    if status != SUCCESS:
        return status
    status = int(driver.cuCtxPushCurrent_v2(context))
    if status == SUCCESS:
        status = int(driver.cuCtxSynchronize())
        driver.cuCtxPopCurrent_v2(byref(c_void_p()))
    driver.cuDevicePrimaryCtxRelease(device)
    return status


def _hip_fault(runtime: ctypes.CDLL) -> str | None:
    for status in _hip_statuses(runtime):
        if status not in _NOT_FAULTS:
            runtime.hipGetErrorString.restype = c_char_p
            return _describe("HIP", status, runtime.hipGetErrorString(status))
    return None


def _hip_statuses(runtime: ctypes.CDLL) -> Iterator[int]:
    """Wait for each active device. Every status counts: once a fault has come, HIP 7 answers any call with it."""
    count = c_int()
    yield runtime.hipGetDeviceCount(byref(count))
    for device in range(count.value):
        active = c_int()
        yield runtime.hipDevicePrimaryCtxGetState(device, byref(c_uint()), byref(active))
        if active:
            yield _wait_for_hip_device(runtime, device)


def _wait_for_hip_device(runtime: ctypes.CDLL, device: int) -> int:
    current = c_int()
    runtime.hipGetDevice(byref(current))
    status: int = runtime.hipSetDevice(device) or runtime.hipDeviceSynchronize()
    runtime.hipSetDevice(current)
    return status


def _describe(api: str, status: int, text: bytes | None) -> str:
    cause = text.decode(errors="replace") if text else f"code {status}"
    return f"{api} error: {cause}"
