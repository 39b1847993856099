"""What torch says of itself, and a proof of each GPU through it."""

from __future__ import annotations

import re
import warnings
from typing import Any

from .native import Unusable

_VENDOR_NAMES = {"cuda": "CUDA", "rocm": "ROCm"}


def load() -> Any:
    """None when torch is not installed."""
    try:
        import torch
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            return None
        raise Unusable(f"torch cannot be imported: {type(error).__name__}: {_first_line(error)}") from None
    return torch if hasattr(torch, "__version__") else None  # a bare folder of that name imports too


def describe(torch: Any) -> dict[str, Any]:
    version, built_for = str(torch.__version__), runtimes(torch)
    if built_for["rocm"]:
        build = f"rocm{built_for['rocm']}"
    elif built_for["cuda"]:
        build = "cu" + "".join(built_for["cuda"].split(".")[:2])
    else:
        build = "cpu"
    flags = getattr(getattr(torch, "_C", None), "_cuda_getArchFlags", None)  # unlike get_arch_list, it opens no GPU
    return {
        "torch": version if "+" in version else f"{version}+{build}",
        "build": build,
        "torch_archs": (flags() or "").split() if flags else [],
    }


def runtimes(torch: Any) -> dict[str, str | None]:
    """The CUDA or ROCm that it was built with."""
    about = getattr(torch, "version", None)
    hip = getattr(about, "hip", None)
    if not hip:
        return {"cuda": getattr(about, "cuda", None), "rocm": None}
    tag = re.search(r"\+rocm(\d+(?:\.\d+)+)", str(torch.__version__))
    # HIP's third number counts builds: it is not ROCm's patch level.
    return {"cuda": None, "rocm": tag[1] if tag else getattr(about, "rocm", None) or ".".join(hip.split(".")[:2])}


def built_in_nccl(torch: Any) -> str | None:
    """Older builds link NCCL statically, so that no file of it is mapped."""
    if not hasattr(getattr(torch, "_C", None), "_nccl_version"):
        return None
    version = torch.cuda.nccl.version()
    return ".".join(map(str, version[:3])) if isinstance(version, tuple) else None


def require_vendor(version: str, built_for: dict[str, str | None], wanted: str | None) -> str:
    vendor = next((name for name in _VENDOR_NAMES if built_for[name]), None)
    if vendor is None:
        raise Unusable(
            f"torch {version} is a CPU build, which cannot use a GPU. "
            "Install a CUDA or ROCm build, or hide the GPUs by setting CUDA_VISIBLE_DEVICES to nothing"
        )
    if wanted not in (None, vendor):
        raise Unusable(f"torch {version} is a {_VENDOR_NAMES[vendor]} build, not a {_VENDOR_NAMES[str(wanted)]} one")
    return vendor


def devices(torch: Any) -> list[dict[str, Any]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            torch.cuda.init()
            # torch.cuda.device_count() may answer from NVML, which counts GPUs that the runtime cannot open.
            found = [torch.cuda.get_device_properties(index) for index in range(torch._C._cuda_getDeviceCount())]
        except Exception as error:
            raise Unusable(_explain(torch, error, None)) from None
    return [_device(torch, properties) for properties in found]


def prove(torch: Any, index: int, device: dict[str, Any]) -> None:
    """torch's own kernels and no BLAS call: a fault in cuBLAS is for the repros to find."""
    try:
        got = (torch.arange(64, device=f"cuda:{index}") * 3 + 1).tolist()
    except Exception as error:
        raise Unusable(_explain(torch, error, device["arch"])) from None
    if got != [number * 3 + 1 for number in range(64)]:
        raise Unusable("a small kernel ran and gave wrong values")


def _device(torch: Any, properties: Any) -> dict[str, Any]:
    if getattr(torch.version, "hip", None):
        arch = getattr(properties, "gcnArchName", "").partition(":")[0] or None
    else:
        arch = f"sm_{properties.major}{properties.minor}"
    uuid = getattr(properties, "uuid", None)
    return {"name": properties.name, "arch": arch, "memory": properties.total_memory, "uuid": uuid and f"GPU-{uuid}"}


def _explain(torch: Any, error: Exception, arch: str | None) -> str:
    said, about = _first_line(error), describe(torch)
    if re.search("no kernel image|invalid device function|NoBinaryForGpu", said):
        return (
            f"torch {about['torch']} has no kernels for this card ({arch}); it has {' '.join(about['torch_archs'])}. "
            "Install a build that covers it"
        )
    if re.search("driver on your system is too old|driver version is insufficient", said):
        return (
            f"the NVIDIA driver is too old for torch {about['torch']} (CUDA error 35). "
            "Upgrade the driver, or install a build for an older CUDA"
        )
    if re.search("out of memory|busy or unavailable", said):
        return f"it is full, or another process holds it alone ({said})"
    return f"torch says: {said}"


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
