"""Which GPU libraries this process has mapped, and which copy of each answers a call."""

from __future__ import annotations

import ctypes
import os
from typing import NamedTuple

from ..system import loader
from .native import Toolkit, open_first


class Library(NamedTuple):
    stems: tuple[str, ...]  # the X of libX.so, or of X64_12.dll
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


def library_named(file_name: str) -> str | None:
    """Return which of `LIBRARIES` a file is."""
    for name, library in LIBRARIES.items():
        if loader.is_file_of(library.stems, file_name):
            return name
    return None


def mapped() -> dict[str, list[str]]:
    """Return the files of each GPU library that this process has mapped."""
    files: dict[str, list[str]] = {}
    for path in sorted(loader.loaded_files()):
        name = library_named(os.path.basename(path))
        if name:
            files.setdefault(name, []).append(path)
    return files


def in_use(mapped_files: dict[str, list[str]]) -> dict[str, str]:
    """Return the file of each library that calls go to."""
    files = {}
    for name, paths in mapped_files.items():
        files[name] = loader.file_that_defines(LIBRARIES[name].symbol) or paths[0]
    return files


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
            open_first(loader.candidates(LIBRARIES[name].stems[0]))
