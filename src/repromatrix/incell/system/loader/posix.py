"""libcublas.so.12, by /proc. With no /proc nothing is listed, and macOS has no GPU library that we know."""

from __future__ import annotations

import ctypes
import os
import re

from ...probe.files import read_text

SUFFIX = ".so"
CUDA_DRIVER = "libcuda.so.1"
NVML = "libnvidia-ml.so.1"

_NEWEST_SONAME = 20
# libcublas.so.12, or libcudart-d0da41ae.so.11.0: wheels add a hash to what they bundle.
_FILE_NAME = re.compile(r"lib(?P<stem>\w+)(?:-[0-9a-f]{8})?\.so[.\d]*$")


class _SymbolInfo(ctypes.Structure):
    """Dl_info, from dladdr(3)."""

    _fields_ = (
        ("file", ctypes.c_char_p),
        ("base", ctypes.c_void_p),
        ("name", ctypes.c_char_p),
        ("address", ctypes.c_void_p),
    )


def is_file_of(stems: tuple[str, ...], file_name: str) -> bool:
    match = _FILE_NAME.match(file_name)
    return match is not None and match["stem"] in stems


def loaded_files() -> set[str]:
    paths = set()
    for mapping in read_text("/proc/self/maps").splitlines():
        if ".so" in mapping and "/" in mapping:
            path_start = mapping.index("/")
            paths.add(mapping[path_start:])
    return paths


def already_loaded(name: str) -> ctypes.CDLL:
    """Raise OSError if it is not."""
    return ctypes.CDLL(name, mode=os.RTLD_NOLOAD)


def file_that_defines(symbol: str) -> str | None:
    """Return the first in the process's global scope, where a preloaded library comes before torch's own."""
    process = ctypes.CDLL(None)
    function = getattr(process, symbol, None)
    if function is None:
        return None
    info = _SymbolInfo()
    if not process.dladdr(function, ctypes.byref(info)):
        return None
    return os.path.realpath(os.fsdecode(info.file))


def candidates(stem: str) -> list[str]:
    """Return the names to try: the plain one, each soname from the newest down, and then the same in ROCm's folder."""
    plain_name = f"lib{stem}.so"
    names = [plain_name]
    for major in reversed(range(_NEWEST_SONAME + 1)):
        names.append(f"{plain_name}.{major}")
    names.append(f"{plain_name}.11.0")  # CUDA 11's libcudart
    rocm = os.environ.get("ROCM_PATH") or "/opt/rocm"
    in_rocm = [os.path.join(rocm, "lib", name) for name in names]
    return names + in_rocm


def wine_version() -> str | None:
    return None
