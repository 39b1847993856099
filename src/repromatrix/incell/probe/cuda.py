"""NVIDIA's driver through libcuda alone: whether it starts, why not, and a proof of each GPU without torch."""

from __future__ import annotations

import ctypes
import os
import re
import uuid
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from . import libraries as probe_libraries
from .native import Unusable, ask_int, open_first, read_text, text_of

_CAUSES = {
    2: "its memory is full",
    34: "the libcuda that was loaded is a stub for linking, not a driver. Take the stubs folder off LD_LIBRARY_PATH",
    35: "the NVIDIA driver is too old for this CUDA. Upgrade the driver, or use a build for an older CUDA",
    46: "it is busy: another process holds it in exclusive mode",
    100: "the driver shows this cell no GPU. Check nvidia-smi, CUDA_VISIBLE_DEVICES and access to /dev/nvidia*",
    101: "the list of visible devices is not valid. Check CUDA_VISIBLE_DEVICES",
    214: "its memory has an uncorrectable ECC error. It needs a reset",
    802: "the system is not ready. A machine with NVSwitch needs the fabric manager running, at the driver's version",
    803: (
        "{libcuda} does not match {driver}. Take any cuda-compat folder off LD_LIBRARY_PATH, "
        "or reboot if the driver was just upgraded"
    ),
    804: (
        "{libcuda} comes from cuda-compat, which does not support this GPU with {driver}. "
        "Take its folder off LD_LIBRARY_PATH"
    ),
    999: "the driver failed without a reason. See the kernel log; after a suspend, reload the nvidia_uvm module",
}
_NO_JIT = (221, 223)  # the compiler is absent, or switched off
_CAPABILITY_ATTRIBUTES = (75, 76)
_THREADS = 64
_KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry prove(.param .u64 out) {
  .reg .b32 %r<2>;
  .reg .b64 %a<3>;
  ld.param.u64 %a0, [out];
  cvta.to.global.u64 %a1, %a0;
  mov.u32 %r0, %tid.x;
  mad.lo.u32 %r1, %r0, 3, 1;
  mad.wide.u32 %a2, %r0, 4, %a1;
  st.global.u32 [%a2], %r1;
  ret;
}
"""


def start() -> None:
    _call("cuInit", 0)


def devices() -> list[dict[str, Any]]:
    return [_describe(index) for index in range(ask_int(_driver(), "cuDeviceGetCount") or 0)]


def prove(index: int) -> None:
    context, module, kernel, memory = c_void_p(), c_void_p(), c_void_p(), c_uint64()
    values = (c_uint32 * _THREADS)()
    size = c_size_t(ctypes.sizeof(values))
    _call("cuDevicePrimaryCtxRetain", byref(context), _device(index))
    _call("cuCtxSetCurrent", context)
    _call("cuMemAlloc_v2", byref(memory), size)
    if _call("cuModuleLoadData", byref(module), _KERNEL, allow=_NO_JIT):
        _call("cuMemsetD32_v2", memory, 7, c_size_t(_THREADS))
        expected = [7] * _THREADS
    else:
        _call("cuModuleGetFunction", byref(kernel), module, b"prove")
        parameters = (c_void_p * 1)(ctypes.addressof(memory))
        _call("cuLaunchKernel", kernel, 1, 1, 1, _THREADS, 1, 1, 0, None, parameters, None)
        expected = [number * 3 + 1 for number in range(_THREADS)]
    _call("cuCtxSynchronize")
    _call("cuMemcpyDtoH_v2", values, memory, size)
    if list(values) != expected:
        raise Unusable("a small kernel ran and gave wrong values")


def versions() -> dict[str, str | None]:
    runtime = _major_minor(ask_int(probe_libraries.handle("cudart"), "cudaRuntimeGetVersion"))
    return {
        "cuda": runtime,
        "cudart": runtime,
        "driver": kernel_driver(),
        "libcuda": _libcuda_version(),
        "driver_cuda": _major_minor(ask_int(probe_libraries.handle("libcuda"), "cuDriverGetVersion")),
    }


def kernel_driver() -> str | None:
    """The kernel's word comes first: NVML refuses to start when the two differ. WSL2 has only NVML."""
    said = read_text("/sys/module/nvidia/version") or read_text("/proc/driver/nvidia/version")
    match = re.search(r"\b\d{3,}(\.\d+)+", said)
    if match:
        return match[0]
    nvml, text = open_first(["libnvidia-ml.so.1"]), ctypes.create_string_buffer(80)
    if nvml is None or nvml.nvmlInit_v2() != 0 or nvml.nvmlSystemGetDriverVersion(text, len(text)) != 0:
        return None
    return text_of(text)


def _driver() -> ctypes.CDLL:
    library = open_first(["libcuda.so.1"])
    if library is None:
        raise Unusable(
            "libcuda.so.1, the NVIDIA driver's library, cannot be loaded. Install the driver; "
            "on an AMD card, use a ROCm build, or ZLUDA"
        )
    return library


def _call(function: str, *arguments: Any, allow: tuple[int, ...] = ()) -> int:
    status: int = getattr(_driver(), function)(*arguments)
    if status == 0 or status in allow:
        return status
    if status not in _CAUSES:
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(status, byref(text))
        raise Unusable(f"CUDA error {status} from {function}: {(text.value or b'unknown').decode(errors='replace')}")
    libcuda, driver = _libcuda_version(), kernel_driver()
    cause = _CAUSES[status].format(
        libcuda=f"libcuda {libcuda}" if libcuda else "the libcuda that was loaded",
        driver=f"kernel driver {driver}" if driver else "the kernel driver",
    )
    raise Unusable(f"CUDA error {status}: {cause}")


def _device(index: int) -> c_int:
    device = c_int()
    _call("cuDeviceGet", byref(device), index)
    return device


def _describe(index: int) -> dict[str, Any]:
    device, memory, major, minor = _device(index), c_size_t(), c_int(), c_int()
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    _call("cuDeviceGetName", name, len(name), device)
    _call("cuDeviceTotalMem_v2", byref(memory), device)
    for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES):
        _call("cuDeviceGetAttribute", byref(value), attribute, device)
    has_uuid = _driver().cuDeviceGetUuid(identity, device) == 0
    return {
        "name": text_of(name),
        "arch": f"sm_{major.value}{minor.value}",
        "memory": memory.value,
        "uuid": f"GPU-{uuid.UUID(bytes=identity.raw)}" if has_uuid else None,
    }


def _libcuda_version() -> str | None:
    """No call returns it. The file that is mapped is named for it: libcuda.so.580.95.05."""
    path = probe_libraries.in_use(probe_libraries.mapped()).get("libcuda", "")
    match = re.search(r"\.so\.(\d{3,}(\.\d+)+)$", os.path.basename(path))
    return match[1] if match else None


def _major_minor(code: int | None) -> str | None:
    return f"{code // 1000}.{code % 1000 // 10}" if code else None
