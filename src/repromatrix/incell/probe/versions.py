"""The versions of the GPU libraries in use. None of these calls needs a driver or a GPU."""

from __future__ import annotations

import ctypes
import filecmp
import glob
import os
import re

from ..observed import ObservedStack
from .native import SUCCESS, TEXT_BYTES, ask_int, open_first, text_of

_MAJOR_MINOR_PATCH = (0, 1, 2)  # libraryPropertyType
_ROCBLAS_VERSION = re.compile(r"\d+(\.\d+){0,2}")  # the 4.0.0 of 4.0.0.88df9726, which ends in a hash
_FILE_VERSION = re.compile(r"\.so\.(\d+\.\d+\.\d+)[.\d]*$")  # the 13.0.0 of libcublas.so.13.0.0.19


def of_libraries(in_use: dict[str, str]) -> ObservedStack:
    def opened(name: str) -> ctypes.CDLL | None:
        return open_first([in_use[name]]) if name in in_use else None

    return {
        "cublas": _by_property(opened("cublas"), "cublasGetProperty"),
        "cublaslt": _by_property(opened("cublaslt"), "cublasLtGetProperty"),
        "cudnn": _by_property(opened("cudnn"), "cudnnGetProperty"),
        "nccl": _nccl(opened("nccl")),
        "rocblas": _rocblas(opened("rocblas")),
    }


def _by_property(library: ctypes.CDLL | None, function_name: str) -> str | None:
    numbers = [ask_int(library, function_name, part) for part in _MAJOR_MINOR_PATCH]
    if None in numbers:
        return None
    return ".".join(str(number) for number in numbers)


def _nccl(library: ctypes.CDLL | None) -> str | None:
    code = ask_int(library, "ncclGetVersion")
    if not code:
        return None
    # 2804 is 2.8.4, and 22105 is 2.21.5: a digit was added in 2.9.
    major_unit = 10_000 if code >= 10_000 else 1000
    major, rest = divmod(code, major_unit)
    minor, patch = divmod(rest, 100)
    return f"{major}.{minor}.{patch}"


def _rocblas(library: ctypes.CDLL | None) -> str | None:
    get_version = getattr(library, "rocblas_get_version_string", None)
    if get_version is None:
        return None
    buffer = ctypes.create_string_buffer(TEXT_BYTES)
    if get_version(buffer, ctypes.c_size_t(len(buffer))) != SUCCESS:
        return None
    match = _ROCBLAS_VERSION.match(text_of(buffer))
    return match[0] if match else None


def in_file_name(path: str) -> str | None:
    """Return the version in a library's name. Only the CUDA toolkit's files have one."""
    match = _FILE_VERSION.search(path)
    return match[1] if match else None


def is_cublas_mixed(in_use: dict[str, str], providers: dict[str, list[str]]) -> bool:
    """Whether the libcublas in use did not come with the libcublasLt in use.

    Asked for its version, libcublas passes on libcublasLt's answer, so the two never seem to differ. Its own version
    is only in its file's name.
    """
    if "cublas" not in in_use or "cublaslt" not in in_use:
        return False
    cublas = in_use["cublas"]
    cublaslt = in_use["cublaslt"]

    cublas_version = in_file_name(cublas)
    cublaslt_version = in_file_name(cublaslt)
    if cublas_version and cublaslt_version:
        return cublas_version != cublaslt_version
    if os.path.dirname(cublas) == os.path.dirname(cublaslt):
        return providers["cublas"] != providers["cublaslt"]
    return not _has_copy_of_cublas(os.path.dirname(cublaslt), cublas)


def _has_copy_of_cublas(folder: str, cublas: str) -> bool:
    pattern = os.path.join(glob.escape(folder), "libcublas.so*")
    candidates = [path for path in glob.glob(pattern) if os.path.exists(path)]  # a link may dangle
    return any(filecmp.cmp(path, cublas, shallow=False) for path in candidates)
