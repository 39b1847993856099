"""Judges the GPU libraries that a cell had loaded."""

from __future__ import annotations

import re

from repromatrix.incell.observed import ObservedStack
from repromatrix.matrix.cell import Cell
from repromatrix.util.text import listed
from repromatrix.util.versions import parts

NAMES = {
    "cublas": "cuBLAS",
    "cublaslt": "cuBLASLt",
    "cudnn": "cuDNN",
    "nccl": "NCCL",
    "cudart": "libcudart",
    "cufft": "cuFFT",
    "curand": "cuRAND",
    "cusolver": "cuSOLVER",
    "cusparse": "cuSPARSE",
    "nvrtc": "NVRTC",
    "cusparselt": "cuSPARSELt",
    "nvjitlink": "nvJitLink",
    "hip": "HIP",
    "rocblas": "rocBLAS",
    "hipblaslt": "hipBLASLt",
    "libcuda": "libcuda",
}
# Any other package named nvidia-NAME ships the library NAME.
_SHIPPED_BY = {
    "nvidia-cublas": ("cublas", "cublaslt"),
    "nvidia-cuda-runtime": ("cudart",),
    "nvidia-cuda-nvrtc": ("nvrtc",),
    "rocm-sdk-core": ("hip",),
    "rocm-sdk-libraries": ("rocblas", "hipblaslt"),
}
_VARIANT = re.compile(r"-(cu\d+|gfx.*)$")  # the end of nvidia-cublas-cu12
_NUMBERED_AS_ITS_PACKAGE = ("cublas", "cublaslt", "cudnn", "nccl")
_PARTS_OF_A_LIBRARY_VERSION = 3  # its package may have a fourth


def warnings(cell: Cell, observed: ObservedStack) -> list[str]:
    """Return what is doubtful about the libraries, though the cell may run."""
    messages = [
        *_mixed_cublas(observed),
        *_loaded_twice(observed),
        *_foreign_libcuda(observed),
    ]
    if not cell.get("env.LD_PRELOAD"):  # if the cell declares it, this is an error
        messages += _not_preloaded(observed)
    if cell.get("env.LD_LIBRARY_PATH") and _library_path_had_effect(observed):
        messages += _passed_over(observed)
    return messages


def swaps_that_failed(cell: Cell, observed: ObservedStack) -> list[str]:
    """Return an error for each library that the cell declares in place of torch's own, and did not load."""
    errors = []
    for package in cell.packages:
        errors += _package_not_in_use(package, observed)
    if cell.get("env.LD_PRELOAD"):
        errors += _not_preloaded(observed)
    if cell.get("env.LD_LIBRARY_PATH") and not _library_path_had_effect(observed):
        errors += _passed_over(observed)
    return errors


def is_unseen(package: str, observed: ObservedStack) -> bool:
    """Whether the package ships GPU libraries, and none had been loaded when the probe looked."""
    shipped = _libraries_of(package)
    if not shipped:
        return False
    providers = observed.get("providers") or {}
    return not any(library in providers or _version(library, observed) for library in shipped)


def _mixed_cublas(observed: ObservedStack) -> list[str]:
    cublas = observed.get("cublas")
    cublaslt = observed.get("cublaslt")
    advice = "Many such pairs fail or crash: take both from one release"
    if cublas and cublaslt and cublas != cublaslt:
        return [f"cuBLAS {cublas} and cuBLASLt {cublaslt} differ. {advice}"]
    if observed.get("cublas_mixed"):
        return [f"cuBLAS and cuBLASLt differ: that libcublas did not come with cuBLASLt {cublaslt}. {advice}"]
    return []


def _loaded_twice(observed: ObservedStack) -> list[str]:
    loaded = observed.get("libraries") or {}
    messages = []
    for library, paths in loaded.items():
        if len(paths) > 1:
            messages.append(f"{len(paths)} copies of {_name(library)} are loaded: {listed(paths, limit=None)}")
    return messages


def _foreign_libcuda(observed: ObservedStack) -> list[str]:
    libcuda = observed.get("libcuda")
    driver = observed.get("driver")
    if not libcuda or not driver or libcuda == driver or observed.get("unusable"):
        return []
    return [f"libcuda {libcuda} is not kernel driver {driver}'s own, so cuda-compat may hide a driver's fault"]


def _not_preloaded(observed: ObservedStack) -> list[str]:
    files = observed.get("not_preloaded") or []
    return [f"LD_PRELOAD names {file}, which could not be loaded" for file in files]


def _library_path_had_effect(observed: ObservedStack) -> bool:
    was_loaded = observed.get("library_path") or {}
    return any(was_loaded.values())


def _passed_over(observed: ObservedStack) -> list[str]:
    was_loaded = observed.get("library_path") or {}
    names = [_name(library) for library in was_loaded if not was_loaded[library]]
    if not names:
        return []
    advice = "A wheel finds its own copy first: swap it under 'packages', or with LD_PRELOAD"
    return [f"the {listed(names, limit=None)} at the head of LD_LIBRARY_PATH did not get loaded. {advice}"]


def _package_not_in_use(package: str, observed: ObservedStack) -> list[str]:
    """Return an error if a library that the package ships was loaded from somewhere else."""
    packages = observed.get("packages") or {}
    installed = packages.get(package)
    if not installed:
        return []
    for library in _libraries_of(package):
        if _has_another_version(library, installed, observed) or _has_another_provider(library, package, observed):
            return [f"{package} {installed} is installed, but {_what_is_in_use(library, observed)}"]
    return []


def _has_another_version(library: str, package_version: str, observed: ObservedStack) -> bool:
    version = _version(library, observed)
    if not version or library not in _NUMBERED_AS_ITS_PACKAGE:
        return False
    return parts(version) != parts(package_version)[:_PARTS_OF_A_LIBRARY_VERSION]


def _has_another_provider(library: str, package: str, observed: ObservedStack) -> bool:
    providers = observed.get("providers") or {}
    if library in providers:
        return package not in providers[library]
    return bool(_version(library, observed))  # with a version and no file, it is built into torch


def _what_is_in_use(library: str, observed: ObservedStack) -> str:
    name = _name(library)
    if version := _version(library, observed):
        name += f" {version}"
    loaded = observed.get("libraries") or {}
    paths = loaded.get(library)
    place = listed(paths, limit=None) if paths else "built into torch"
    return f"another {name} is in use ({place})"


def _libraries_of(package: str) -> tuple[str, ...]:
    generic_name = _VARIANT.sub("", package)
    if generic_name in _SHIPPED_BY:
        return _SHIPPED_BY[generic_name]
    vendor, _, library = generic_name.partition("-")
    if vendor == "nvidia" and library in NAMES:
        return (library,)
    return ()


def _version(library: str, observed: ObservedStack) -> str:
    return str(observed.get(library) or "")


def _name(library: str) -> str:
    return NAMES.get(library, library)
