"""AMD's HIP runtime through ctypes: whether it starts, why not, and a proof of each GPU without torch."""

from __future__ import annotations

import ctypes
import os
import re
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint32, c_void_p

from ..observed import Device, ObservedStack
from . import libraries
from .files import read_text
from .native import SUCCESS, TEXT_BYTES, WRONG_VALUES, Unusable, ask_int, text_of

# By hipError_t.
_NO_DEVICE = 100
_CAUSES = {
    2: "its memory is full",
    35: "the amdgpu driver is too old for this ROCm",
    _NO_DEVICE: (
        "ROCm shows this cell no GPU. Check that this user may open /dev/kfd and /dev/dri/renderD* "
        "(groups render and video), and that this ROCm supports the card"
    ),
    209: "this ROCm has no kernels for this card",
}
_MEMCPY_DEVICE_TO_HOST = 2
_PROPERTIES_BYTES = 16 * 1024
_UUID_BYTES = 16
_FILL_COUNT = 64
_FILL_VALUE = 0x12345678

_ARCH = re.compile(rb"gfx[0-9a-f]{3,4}")
_RELEASE = re.compile(r"\d+(\.\d+)+")  # the 6.0.2 of 6.0.2-115


def is_chosen() -> bool:
    """Whether the cell was given AMD cards. Only those are shown through this variable."""
    return bool(os.environ.get("ROCR_VISIBLE_DEVICES"))


def start() -> None:
    _call("hipGetDeviceCount", byref(c_int()))


def devices() -> list[Device]:
    count = ask_int(_runtime(), "hipGetDeviceCount") or 0
    return [_describe(index) for index in range(count)]


def _describe(index: int) -> Device:
    name = ctypes.create_string_buffer(TEXT_BYTES)
    _call("hipDeviceGetName", name, len(name), index)
    memory = c_size_t()
    _call("hipDeviceTotalMem", byref(memory), index)
    return {"name": text_of(name), "arch": _arch(_runtime(), index), "memory": memory.value, "uuid": _uuid(index)}


def _uuid(index: int) -> str | None:
    """Return the name that ROCR_VISIBLE_DEVICES knows the card by. HIP gives its digits as text, or "XX" for none."""
    get_uuid = getattr(_runtime(), "hipDeviceGetUuid", None)  # old releases lack it
    digits = ctypes.create_string_buffer(_UUID_BYTES)
    if get_uuid is None or get_uuid(digits, index) != SUCCESS:
        return None
    text = text_of(digits)
    return f"GPU-{text}" if len(text) == _UUID_BYTES else None


def _arch(runtime: ctypes.CDLL, index: int) -> str | None:
    # The layout of hipDeviceProp_t changes between releases, so look for the name anywhere in a roomy buffer.
    properties = ctypes.create_string_buffer(_PROPERTIES_BYTES)
    if runtime.hipGetDeviceProperties(properties, index) != SUCCESS:
        return None
    match = _ARCH.search(properties.raw)
    return match[0].decode() if match else None


def arch_behind_zluda(index: int) -> str | None:
    runtime = libraries.handle("hip")
    if runtime is None:
        return None
    return _arch(runtime, index)


def prove(index: int) -> None:
    """Have the GPU fill some memory, and check it.

    HIP has no portable code to load, and a runtime image has no compiler. Its fill is a kernel of its own.
    """
    values = (c_uint32 * _FILL_COUNT)()
    size = c_size_t(ctypes.sizeof(values))
    memory = c_void_p()
    _call("hipSetDevice", index)
    _call("hipMalloc", byref(memory), size)
    _call("hipMemsetD32", memory, _FILL_VALUE, c_size_t(_FILL_COUNT))
    _call("hipDeviceSynchronize")
    _call("hipMemcpy", values, memory, size, _MEMCPY_DEVICE_TO_HOST)
    _call("hipFree", memory)
    if list(values) != [_FILL_VALUE] * _FILL_COUNT:
        raise Unusable(WRONG_VALUES)


def versions() -> ObservedStack:
    code = ask_int(libraries.handle("hip"), "hipRuntimeGetVersion")
    if not code:
        return {"driver": kernel_driver()}
    # 60032831 is 6.0.32831.
    major, rest = divmod(code, 10_000_000)
    minor, build = divmod(rest, 100_000)
    return {
        "driver": kernel_driver(),
        "hip": f"{major}.{minor}.{build}",
        "rocm": _installed_release() or f"{major}.{minor}",
    }


def kernel_driver() -> str | None:
    """Return amdgpu's version. The driver that comes with the kernel has none of its own."""
    return read_text("/sys/module/amdgpu/version").strip() or None


def _installed_release() -> str | None:
    """Return the release of the ROCm whose runtime is loaded. Its patch level is only in a file."""
    runtime_file = libraries.file_in_use("hip")
    if runtime_file is None:
        return None
    installation = os.path.dirname(os.path.dirname(runtime_file))
    match = _RELEASE.match(read_text(os.path.join(installation, ".info", "version")))
    return match[0] if match else None


def _runtime() -> ctypes.CDLL:
    library = libraries.handle("hip")
    if library is None:
        raise Unusable("libamdhip64, ROCm's runtime, cannot be loaded. Install ROCm, or set ROCM_PATH")
    return library


def _call(function_name: str, *arguments: object) -> None:
    function = getattr(_runtime(), function_name)
    status = function(*arguments)
    if status == SUCCESS:
        return
    if status in _CAUSES:
        raise Unusable(f"HIP error {status}: {_known_cause(status)}")
    raise Unusable(f"HIP error {status} from {function_name}: {_error_string(status)}")


def _known_cause(status: int) -> str:
    if status == _NO_DEVICE and _own_list_names_no_card():
        return (
            "the cell's own list of visible devices names none of its GPUs. "
            "Count from 0, among as many as `gpus` gives it"
        )
    # ROCm drops every card if this is empty, malformed, or an architecture that it does not know.
    override = os.environ.get("HSA_OVERRIDE_GFX_VERSION")
    if status == _NO_DEVICE and override is not None:
        return (
            f"ROCm shows this cell no GPU with HSA_OVERRIDE_GFX_VERSION={override!r}. "
            "Unset it, or name an architecture that this ROCm knows, such as 10.3.0 for gfx1030"
        )
    return _CAUSES[status]


def _own_list_names_no_card() -> bool:
    """ROCr's list holds the cell's cards, and HIP's counts among them. The cell's `env` may have narrowed either."""
    cards = os.environ.get("ROCR_VISIBLE_DEVICES")
    if not cards:
        return cards == ""
    places = [str(place) for place in range(len(cards.split(",")))]
    first_entry, _, _ = os.environ.get("HIP_VISIBLE_DEVICES", "0").partition(",")
    return first_entry not in places


def _error_string(status: int) -> str:
    get_error_string = _runtime().hipGetErrorString
    get_error_string.restype = c_char_p
    text: bytes = get_error_string(status)
    return text.decode(errors="replace")
