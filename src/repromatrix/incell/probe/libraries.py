"""Which GPU libraries this process has mapped, and which copy of each answers a call."""

from __future__ import annotations

import ctypes
import os
import re
from typing import NamedTuple

from .files import read_text
from .native import Toolkit, open_first


class Library(NamedTuple):
    stems: tuple[str, ...]  # the X of libX.so
    symbol: str  # a function that only this library has


LIBRARIES = {
    "libcuda": Library(("cuda", "nvcuda"), "cuDriverGetVersion"),
    "cudart": Library(("cudart",), "cudaRuntimeGetVersion"),
    "cublas": Library(("cublas",), "cublasGetProperty"),
    "cublaslt": Library(("cublasLt",), "cublasLtGetProperty"),
    "cudnn": Library(("cudnn",), "cudnnGetVersion"),
    "nccl": Library(("nccl", "rccl"), "ncclGetVersion"),
    "cufft": Library(("cufft",), "cufftGetVersion"),
    "curand": Library(("curand",), "curandGetVersion"),
    "cusolver": Library(("cusolver",), "cusolverGetVersion"),
    "cusparse": Library(("cusparse",), "cusparseGetVersion"),
    "cusparselt": Library(("cusparseLt",), "cusparseLtInit"),
    "nvjitlink": Library(("nvJitLink",), "nvJitLinkVersion"),
    "nvrtc": Library(("nvrtc",), "nvrtcVersion"),
    "hip": Library(("amdhip64",), "hipRuntimeGetVersion"),
    "rocblas": Library(("rocblas",), "rocblas_get_version_string"),
    "hipblaslt": Library(("hipblaslt",), "hipblasLtCreate"),
}
_LOADED_WITHOUT_TORCH = {
    Toolkit.CUDA: ("cudart", "cublas", "cublaslt", "cudnn", "nccl"),
    Toolkit.ROCM: ("rocblas", "hip"),
}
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


def library_named(file_name: str) -> str | None:
    """Return which of `LIBRARIES` a file is."""
    match = _FILE_NAME.match(file_name)
    if not match:
        return None
    for name, library in LIBRARIES.items():
        if match["stem"] in library.stems:
            return name
    return None


def mapped() -> dict[str, list[str]]:
    """Return the files of each GPU library that this process has mapped."""
    files: dict[str, list[str]] = {}
    for path in sorted(_mapped_shared_objects()):
        name = library_named(os.path.basename(path))
        if name:
            files.setdefault(name, []).append(path)
    return files


def _mapped_shared_objects() -> set[str]:
    paths = set()
    for mapping in read_text("/proc/self/maps").splitlines():
        if ".so" in mapping and "/" in mapping:
            path_start = mapping.index("/")
            paths.add(mapping[path_start:])
    return paths


def in_use(mapped_files: dict[str, list[str]]) -> dict[str, str]:
    """Return the file of each library that calls go to."""
    # That is the first copy in the process's global scope, where a preloaded one comes before torch's own.
    files = {}
    for name, paths in mapped_files.items():
        files[name] = _file_that_defines(LIBRARIES[name].symbol) or paths[0]
    return files


def _file_that_defines(symbol: str) -> str | None:
    process = ctypes.CDLL(None)
    function = getattr(process, symbol, None)
    if function is None:
        return None
    info = _SymbolInfo()
    if not process.dladdr(function, ctypes.byref(info)):
        return None
    return os.path.realpath(os.fsdecode(info.file))


def file_in_use(name: str) -> str | None:
    return in_use(mapped()).get(name)


def handle(name: str) -> ctypes.CDLL | None:
    """Open the copy in use, if the library is mapped already."""
    path = file_in_use(name)
    return open_first([path]) if path else None


def load_defaults(toolkit: Toolkit) -> None:
    """Load the libraries that the loader finds by name. With no torch to load its own, those are under test."""
    for name in _LOADED_WITHOUT_TORCH[toolkit]:
        if name not in mapped():
            open_first(_candidates(LIBRARIES[name]))


def _candidates(library: Library) -> list[str]:
    """Return the names to try: the plain one, each soname from the newest down, and then the same in ROCm's folder."""
    plain_name = f"lib{library.stems[0]}.so"
    names = [plain_name]
    for major in reversed(range(_NEWEST_SONAME + 1)):
        names.append(f"{plain_name}.{major}")
    names.append(f"{plain_name}.11.0")  # CUDA 11's libcudart
    rocm = os.environ.get("ROCM_PATH") or "/opt/rocm"
    in_rocm = [os.path.join(rocm, "lib", name) for name in names]
    return names + in_rocm
