"""Judges the GPU libraries that a cell had loaded."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from repromatrix.matrix.cell import Cell
from repromatrix.util.text import listed
from repromatrix.util.versions import parts

NAMES = {
    **{"cublas": "cuBLAS", "cublaslt": "cuBLASLt", "cudnn": "cuDNN", "nccl": "NCCL", "cudart": "libcudart"},
    **{"cufft": "cuFFT", "curand": "cuRAND", "cusolver": "cuSOLVER", "cusparse": "cuSPARSE", "nvrtc": "NVRTC"},
    **{"cusparselt": "cuSPARSELt", "nvjitlink": "nvJitLink", "hip": "HIP", "rocblas": "rocBLAS"},
    **{"hipblaslt": "hipBLASLt", "libcuda": "libcuda"},
}
_SHIPPED_BY = {
    "nvidia-cublas": ("cublas", "cublaslt"),
    "nvidia-cuda-runtime": ("cudart",),
    "nvidia-cuda-nvrtc": ("nvrtc",),
    "rocm-sdk-core": ("hip",),
    "rocm-sdk-libraries": ("rocblas", "hipblaslt"),
}
_AS_A_PAIR = "Many such pairs fail or crash: take both from one release"
_NUMBERED_AS_ITS_PACKAGE = ("cublas", "cublaslt", "cudnn", "nccl")


def warnings(cell: Cell, observed: Mapping[str, Any]) -> list[str]:
    found = []
    cublas, cublaslt = observed.get("cublas"), observed.get("cublaslt")
    if cublas and cublaslt and cublas != cublaslt:
        found.append(f"cuBLAS {cublas} and cuBLASLt {cublaslt} differ. {_AS_A_PAIR}")
    elif observed.get("cublas_mixed"):
        found.append(f"cuBLAS and cuBLASLt differ: that libcublas did not come with cuBLASLt {cublaslt}. {_AS_A_PAIR}")
    for name, paths in (observed.get("libraries") or {}).items():
        if len(paths) > 1:
            found.append(f"{len(paths)} copies of {_name(name)} are loaded: {listed(paths, limit=None)}")
    libcuda, driver = observed.get("libcuda"), observed.get("driver")
    if libcuda and driver and libcuda != driver and not observed.get("unusable"):
        found.append(f"libcuda {libcuda} is not kernel driver {driver}'s own, so cuda-compat may hide a driver's fault")
    if not cell.get("env.LD_PRELOAD"):
        found += _not_preloaded(observed)
    if cell.get("env.LD_LIBRARY_PATH") and any((observed.get("library_path") or {}).values()):
        found += _passed_over(observed)
    return found


def swaps_that_failed(cell: Cell, observed: Mapping[str, Any]) -> list[str]:
    """A cell that is named for another library must have loaded that one."""
    errors = []
    for package in cell.packages:
        installed = (observed.get("packages") or {}).get(package)
        others = [name for name in _libraries_of(package) if installed and _is_another(name, package, observed)]
        if others:
            copies = (observed.get("libraries") or {}).get(others[0])
            version = f" {observed[others[0]]}" if observed.get(others[0]) else ""
            place = listed(copies, limit=None) if copies else "built into torch"
            errors.append(
                f"{package} {installed} is installed, but another {_name(others[0])}{version} is in use ({place})"
            )
    if cell.get("env.LD_PRELOAD"):
        errors += _not_preloaded(observed)
    if cell.get("env.LD_LIBRARY_PATH") and not any((observed.get("library_path") or {}).values()):
        errors += _passed_over(observed)
    return errors


def is_unseen(package: str, observed: Mapping[str, Any]) -> bool:
    """Whether it ships GPU libraries, and none had been loaded when the probe looked."""
    names = _libraries_of(package)
    return bool(names) and not any(name in (observed.get("providers") or {}) or observed.get(name) for name in names)


def _libraries_of(package: str) -> tuple[str, ...]:
    family = re.sub(r"-(cu\d+|gfx.*)$", "", package)
    name = family.removeprefix("nvidia-")
    return _SHIPPED_BY.get(family) or ((name,) if name != family and name in NAMES else ())


def _is_another(name: str, package: str, observed: Mapping[str, Any]) -> bool:
    providers, version = observed.get("providers") or {}, observed.get(name)
    if name in _NUMBERED_AS_ITS_PACKAGE and version and parts(version) != parts(observed["packages"][package])[:3]:
        return True
    return package not in providers[name] if name in providers else bool(version)


def _not_preloaded(observed: Mapping[str, Any]) -> list[str]:
    return [f"LD_PRELOAD names {file}, which could not be loaded" for file in observed.get("not_preloaded") or ()]


def _passed_over(observed: Mapping[str, Any]) -> list[str]:
    names = [_name(name) for name, is_used in (observed.get("library_path") or {}).items() if not is_used]
    advice = "A wheel finds its own copy first: swap it under 'packages', or with LD_PRELOAD"
    return (
        [f"the {listed(names, limit=None)} at the head of LD_LIBRARY_PATH did not get loaded. {advice}"]
        if names
        else []
    )


def _name(library: str) -> str:
    return NAMES.get(library, library)
