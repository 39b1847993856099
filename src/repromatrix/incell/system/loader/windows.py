"""cublas64_12.dll, by the process's list of modules."""

from __future__ import annotations

import ctypes
import glob
import os
import re
from ctypes import byref, sizeof, wintypes

from ..win32 import Handle, checked, kernel32

SUFFIX = ".dll"
CUDA_DRIVER = "nvcuda.dll"
NVML = "nvml.dll"

_MOST_MODULES = 4096
_LONGEST_PATH = 32768
_TOOLKIT_VARIABLES = ("CUDA_PATH", "HIP_PATH")


def is_file_of(stems: tuple[str, ...], file_name: str) -> bool:
    """Such as nvcuda.dll, cublasLt64_11.dll, nvrtc64_112_0.dll or amdhip64_6.dll."""
    return bool(re.fullmatch(rf"(lib)?({'|'.join(stems)})((64)?(_\d+)+)?\.dll", file_name, re.IGNORECASE))


def loaded_files() -> set[str]:
    modules = (Handle * _MOST_MODULES)()
    size = wintypes.DWORD()
    checked(kernel32.K32EnumProcessModules(kernel32.GetCurrentProcess(), modules, sizeof(modules), byref(size)))
    path = ctypes.create_unicode_buffer(_LONGEST_PATH)
    loaded = modules[: size.value // sizeof(Handle)]
    return {path.value for module in loaded if kernel32.GetModuleFileNameW(module, path, len(path))}


def already_loaded(name: str) -> ctypes.CDLL:
    """Raise OSError if it is not."""
    return ctypes.CDLL(name, handle=checked(kernel32.GetModuleHandleW(name)).value)


def file_that_defines(symbol: str) -> str | None:
    """There is no global scope: each library names the ones that it calls."""
    return None


def candidates(stem: str) -> list[str]:
    """Return the files in the toolkits' folders and on PATH, where the loader would find them."""
    toolkits = [os.path.join(os.environ[name], "bin") for name in _TOOLKIT_VARIABLES if name in os.environ]
    files = []
    for folder in filter(None, [*toolkits, *os.get_exec_path()]):
        files += sorted(glob.glob(os.path.join(glob.escape(folder), f"*{stem}*.dll")), reverse=True)
    return [file for file in files if is_file_of((stem,), os.path.basename(file))]


def wine_version() -> str | None:
    get_version = getattr(ctypes.CDLL("ntdll"), "wine_get_version", None)
    if get_version is None:
        return None
    get_version.restype = ctypes.c_char_p
    return str(get_version().decode())
