"""AMD's HIP runtime through ctypes: whether it starts, why not, and a proof of each GPU without torch."""

from __future__ import annotations

import ctypes
import os
import re
from ctypes import byref, c_int, c_size_t, c_uint32, c_void_p
from typing import Any

from . import libraries as probe_libraries
from .native import Unusable, ask_int, read_text, text_of

_CAUSES = {
    2: "its memory is full",
    35: "the amdgpu driver is too old for this ROCm",
    100: (
        "ROCm shows this cell no GPU. Check that this user may open /dev/kfd and /dev/dri/renderD* "
        "(groups render and video), and that this ROCm supports the card"
    ),
    209: "this ROCm has no kernels for this card",
}
_DEVICE_TO_HOST = 2
_COUNT, _PATTERN = 64, 0x12345678


def is_chosen() -> bool:
    """For a cell that names no vendor and has no torch: only AMD cards are shown through this variable."""
    return bool(os.environ.get("ROCR_VISIBLE_DEVICES"))


def start() -> None:
    _call("hipGetDeviceCount", byref(c_int()))


def devices() -> list[dict[str, Any]]:
    return [_describe(index) for index in range(ask_int(_runtime(), "hipGetDeviceCount") or 0)]


def prove(index: int) -> None:
    """HIP has no portable code to load, and a runtime image has no compiler. Its fill is a kernel of its own."""
    memory, values = c_void_p(), (c_uint32 * _COUNT)()
    size = c_size_t(ctypes.sizeof(values))
    _call("hipSetDevice", index)
    _call("hipMalloc", byref(memory), size)
    _call("hipMemsetD32", memory, _PATTERN, c_size_t(_COUNT))
    _call("hipDeviceSynchronize")
    _call("hipMemcpy", values, memory, size, _DEVICE_TO_HOST)
    _call("hipFree", memory)
    if list(values) != [_PATTERN] * _COUNT:
        raise Unusable("a small kernel ran and gave wrong values")


def versions() -> dict[str, str | None]:
    code = ask_int(probe_libraries.handle("hip"), "hipRuntimeGetVersion")
    if not code:
        return {"driver": kernel_driver()}
    release = f"{code // 10**7}.{code // 10**5 % 100}"
    return {"driver": kernel_driver(), "hip": f"{release}.{code % 10**5}", "rocm": _installed_release() or release}


def kernel_driver() -> str | None:
    """The driver that comes with the kernel has no version of its own."""
    return read_text("/sys/module/amdgpu/version").strip() or None


def arch_behind_zluda(index: int) -> str | None:
    runtime = probe_libraries.handle("hip")
    return None if runtime is None else _arch(runtime, index)


def _runtime() -> ctypes.CDLL:
    library = probe_libraries.handle("hip")
    if library is None:
        raise Unusable("libamdhip64, ROCm's runtime, cannot be loaded. Install ROCm, or set ROCM_PATH")
    return library


def _call(function: str, *arguments: Any) -> None:
    status = getattr(_runtime(), function)(*arguments)
    if status != 0:
        raise Unusable(f"HIP error {status}: {_CAUSES.get(status, function + ' failed')}")


def _describe(index: int) -> dict[str, Any]:
    name, memory = ctypes.create_string_buffer(256), c_size_t()
    _call("hipDeviceGetName", name, len(name), index)
    _call("hipDeviceTotalMem", byref(memory), index)
    return {"name": text_of(name), "arch": _arch(_runtime(), index), "memory": memory.value, "uuid": None}


def _arch(runtime: ctypes.CDLL, index: int) -> str | None:
    """The layout of hipDeviceProp_t changes between releases, so look for the name anywhere in a roomy buffer."""
    properties = ctypes.create_string_buffer(16384)
    if runtime.hipGetDeviceProperties(properties, index) != 0:
        return None
    match = re.search(rb"gfx[0-9a-f]{3,4}", properties.raw)
    return match[0].decode() if match else None


def _installed_release() -> str | None:
    """ROCm's patch level is only in a file, taken from the installation whose runtime is loaded."""
    runtime = probe_libraries.in_use(probe_libraries.mapped())["hip"]
    installation = os.path.dirname(os.path.dirname(runtime))
    match = re.match(r"\d+(\.\d+)+", read_text(os.path.join(installation, ".info", "version")))
    return match[0] if match else None
