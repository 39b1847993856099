"""NVIDIA's driver through libcuda alone: whether it starts, why not, and a proof of each GPU without torch."""

from __future__ import annotations

import ctypes
import os
import re
import uuid
from ctypes import byref, c_int, c_size_t, c_uint32, c_uint64, c_void_p

from ..observed import Device, ObservedStack
from ..system import loader
from . import libraries
from .files import read_text
from .native import SUCCESS, TEXT_BYTES, WRONG_VALUES, Unusable, ask_int, open_first, text_of

# By CUresult.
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

# From cuda.h.
_ERROR_JIT_COMPILER_NOT_FOUND = 221
_ERROR_JIT_COMPILATION_DISABLED = 223
_ATTRIBUTE_CAPABILITY_MAJOR = 75
_ATTRIBUTE_CAPABILITY_MINOR = 76
_UUID_BYTES = 16
_NVML_VERSION_BYTES = 80

_DRIVER_VERSION = re.compile(r"\b\d{3,}(\.\d+)+")  # 580.95.05
_LIBCUDA_VERSION = re.compile(r"\.so\.(\d{3,}(\.\d+)+)$")  # libcuda.so.580.95.05

_THREADS = 64
_FILL_VALUE = 7
# out[thread] = thread * 3 + 1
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


def devices() -> list[Device]:
    count = ask_int(_libcuda(), "cuDeviceGetCount") or 0
    return [_describe(_device_handle(index)) for index in range(count)]


def _device_handle(index: int) -> c_int:
    handle = c_int()
    _call("cuDeviceGet", byref(handle), index)
    return handle


def _describe(handle: c_int) -> Device:
    name = ctypes.create_string_buffer(TEXT_BYTES)
    _call("cuDeviceGetName", name, len(name), handle)
    memory = c_size_t()
    _call("cuDeviceTotalMem_v2", byref(memory), handle)
    major = _attribute(handle, _ATTRIBUTE_CAPABILITY_MAJOR)
    minor = _attribute(handle, _ATTRIBUTE_CAPABILITY_MINOR)
    return {"name": text_of(name), "arch": f"sm_{major}{minor}", "memory": memory.value, "uuid": _uuid(handle)}


def _attribute(handle: c_int, attribute: int) -> int:
    value = c_int()
    _call("cuDeviceGetAttribute", byref(value), attribute, handle)
    return value.value


def _uuid(handle: c_int) -> str | None:
    buffer = ctypes.create_string_buffer(_UUID_BYTES)
    if _libcuda().cuDeviceGetUuid(buffer, handle) != SUCCESS:
        return None
    return f"GPU-{uuid.UUID(bytes=buffer.raw)}"


def prove(index: int) -> None:
    """Have the GPU write some values, and check them."""
    context = c_void_p()
    _call("cuDevicePrimaryCtxRetain", byref(context), _device_handle(index))
    _call("cuCtxSetCurrent", context)

    values = (c_uint32 * _THREADS)()
    size = c_size_t(ctypes.sizeof(values))
    memory = c_uint64()
    _call("cuMemAlloc_v2", byref(memory), size)

    expected = _write_values(memory)
    _call("cuCtxSynchronize")
    _call("cuMemcpyDtoH_v2", values, memory, size)
    if list(values) != expected:
        raise Unusable(WRONG_VALUES)


def _write_values(memory: c_uint64) -> list[int]:
    """Start our kernel or, where the driver cannot compile it, a plain fill. Return what the memory should hold."""
    module = c_void_p()
    status = _libcuda().cuModuleLoadData(byref(module), _KERNEL)
    if status in (_ERROR_JIT_COMPILER_NOT_FOUND, _ERROR_JIT_COMPILATION_DISABLED):
        _call("cuMemsetD32_v2", memory, _FILL_VALUE, c_size_t(_THREADS))
        return [_FILL_VALUE] * _THREADS
    _check("cuModuleLoadData", status)

    kernel = c_void_p()
    _call("cuModuleGetFunction", byref(kernel), module, b"prove")
    _launch(kernel, memory)
    return [thread * 3 + 1 for thread in range(_THREADS)]


def _launch(kernel: c_void_p, memory: c_uint64) -> None:
    grid = (1, 1, 1)
    block = (_THREADS, 1, 1)
    shared_bytes = 0
    stream = None
    parameters = (c_void_p * 1)(ctypes.addressof(memory))
    extra_options = None
    _call("cuLaunchKernel", kernel, *grid, *block, shared_bytes, stream, parameters, extra_options)


def versions() -> ObservedStack:
    runtime = _major_minor(ask_int(libraries.handle("cudart"), "cudaRuntimeGetVersion"))
    return {
        "cuda": runtime,
        "cudart": runtime,
        "driver": _kernel_driver(),
        "libcuda": _libcuda_version(),
        "driver_cuda": _major_minor(ask_int(libraries.handle("libcuda"), "cuDriverGetVersion")),
    }


def _major_minor(code: int | None) -> str | None:
    """Return "12.4" for 12040."""
    if not code:
        return None
    major, rest = divmod(code, 1000)
    return f"{major}.{rest // 10}"


def _kernel_driver() -> str | None:
    # Ask the kernel first, because NVML refuses to start when the two differ. WSL2 and Windows have only NVML.
    text = read_text("/sys/module/nvidia/version") or read_text("/proc/driver/nvidia/version")
    match = _DRIVER_VERSION.search(text)
    return match[0] if match else _driver_by_nvml()


def _driver_by_nvml() -> str | None:
    nvml = open_first([loader.NVML])
    if nvml is None or nvml.nvmlInit_v2() != SUCCESS:
        return None
    version = ctypes.create_string_buffer(_NVML_VERSION_BYTES)
    if nvml.nvmlSystemGetDriverVersion(version, len(version)) != SUCCESS:
        return None
    return text_of(version)


def _libcuda_version() -> str | None:
    """Return the version in the name of the mapped file. No function gives it."""
    path = libraries.file_in_use("libcuda")
    if path is None:
        return None
    match = _LIBCUDA_VERSION.search(os.path.basename(path))
    return match[1] if match else None


def _libcuda() -> ctypes.CDLL:
    library = open_first([loader.CUDA_DRIVER])
    if library is None:
        raise Unusable(
            f"{loader.CUDA_DRIVER}, the NVIDIA driver's library, cannot be loaded. Install the driver; "
            "on an AMD card, use a ROCm build, or ZLUDA"
        )
    return library


def _call(function_name: str, *arguments: object) -> None:
    function = getattr(_libcuda(), function_name)
    _check(function_name, function(*arguments))


def _check(function_name: str, status: int) -> None:
    if status == SUCCESS:
        return
    if status in _CAUSES:
        raise Unusable(f"CUDA error {status}: {_known_cause(status)}")
    raise Unusable(f"CUDA error {status} from {function_name}: {_error_string(status)}")


def _known_cause(status: int) -> str:
    libcuda = _libcuda_version()
    driver = _kernel_driver()
    return _CAUSES[status].format(
        libcuda=f"libcuda {libcuda}" if libcuda else "the libcuda that was loaded",
        driver=f"kernel driver {driver}" if driver else "the kernel driver",
    )


def _error_string(status: int) -> str:
    text = ctypes.c_char_p()
    _libcuda().cuGetErrorString(status, byref(text))
    if not text.value:
        return "unknown"
    return text.value.decode(errors="replace")
