"""What torch says of itself, and a proof of each GPU through it."""

from __future__ import annotations

import re
import warnings
from typing import Any, NamedTuple

from ..observed import Device, ObservedStack
from .native import WRONG_VALUES, Toolkit, Unusable

Torch = Any  # the module, of any release

_TOOLKIT_NAMES = {Toolkit.CUDA: "CUDA", Toolkit.ROCM: "ROCm"}
_ROCM_TAG = re.compile(r"\+rocm(\d+(?:\.\d+)+)")  # 2.5.1+rocm6.2.4
_PROOF_VALUES = 64

# What torch's errors say, by cause.
_NO_KERNELS = ("no kernel image", "invalid device function", "NoBinaryForGpu")
_OLD_DRIVER = ("driver on your system is too old", "driver version is insufficient")
_TAKEN = ("out of memory", "busy or unavailable")


class Runtimes(NamedTuple):
    """The CUDA or the ROCm that torch was built with. A CPU build has neither."""

    cuda: str | None = None
    rocm: str | None = None


def load() -> Torch | None:
    """Import torch. Return None if it is not installed."""
    try:
        import torch
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            return None
        raise Unusable(f"torch cannot be imported: {type(error).__name__}: {_first_line(error)}") from None
    if not hasattr(torch, "__version__"):  # a bare folder of that name imports too
        return None
    return torch


def describe(torch: Torch) -> ObservedStack:
    return {"torch": _tagged_version(torch), "build": _build(torch), "torch_archs": _archs(torch)}


def _tagged_version(torch: Torch) -> str:
    version = str(torch.__version__)
    if "+" in version:
        return version
    return f"{version}+{_build(torch)}"


def _build(torch: Torch) -> str:
    built_with = runtimes(torch)
    if built_with.rocm:
        return f"rocm{built_with.rocm}"
    if built_with.cuda:
        return "cu" + _major_minor(built_with.cuda).replace(".", "")
    return "cpu"


def _archs(torch: Torch) -> list[str]:
    get_flags = _native_function(torch, "_cuda_getArchFlags")  # unlike get_arch_list, it opens no GPU
    if not get_flags:
        return []
    flags: str = get_flags() or ""
    return flags.split()


def runtimes(torch: Torch) -> Runtimes:
    version_module = getattr(torch, "version", None)
    hip = getattr(version_module, "hip", None)
    if not hip:
        return Runtimes(cuda=getattr(version_module, "cuda", None))
    tag = _ROCM_TAG.search(str(torch.__version__))
    if tag:
        return Runtimes(rocm=tag[1])
    # HIP's third number counts builds: it is not ROCm's patch level.
    return Runtimes(rocm=getattr(version_module, "rocm", None) or _major_minor(hip))


def built_in_nccl(torch: Torch) -> str | None:
    """Return the version of an NCCL that is linked statically, as in older builds, so that no file of it is mapped."""
    if _native_function(torch, "_nccl_version") is None:
        return None
    version = torch.cuda.nccl.version()
    if not isinstance(version, tuple):
        return None
    return ".".join(str(number) for number in version[:3])


def require_toolkit(torch: Torch, wanted: Toolkit | None) -> Toolkit:
    """Return whose GPUs torch was built for. Raise `Unusable` if those are not the cell's."""
    version = _tagged_version(torch)
    built_with = runtimes(torch)
    if not built_with.cuda and not built_with.rocm:
        raise Unusable(
            f"torch {version} is a CPU build, which cannot use a GPU. "
            "Install a CUDA or ROCm build, or hide the GPUs by setting CUDA_VISIBLE_DEVICES to nothing"
        )
    toolkit = Toolkit.CUDA if built_with.cuda else Toolkit.ROCM
    if wanted is not None and wanted != toolkit:
        raise Unusable(f"torch {version} is a {_TOOLKIT_NAMES[toolkit]} build, not a {_TOOLKIT_NAMES[wanted]} one")
    return toolkit


def devices(torch: Torch) -> list[Device]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            torch.cuda.init()
            # torch.cuda.device_count() may answer from NVML, which counts GPUs that the runtime cannot open.
            count = torch._C._cuda_getDeviceCount()
            all_properties = [torch.cuda.get_device_properties(index) for index in range(count)]
        except Exception as error:
            raise Unusable(_explain(torch, error, arch=None)) from None
    return [_device(torch, properties) for properties in all_properties]


def _device(torch: Torch, properties: Any) -> Device:
    uuid = getattr(properties, "uuid", None)
    return {
        "name": properties.name,
        "arch": _arch(torch, properties),
        "memory": properties.total_memory,
        "uuid": uuid and f"GPU-{uuid}",
    }


def _arch(torch: Torch, properties: Any) -> str | None:
    if not getattr(torch.version, "hip", None):
        return f"sm_{properties.major}{properties.minor}"
    full_name: str = getattr(properties, "gcnArchName", "")  # gfx90a:sramecc+:xnack-
    arch, _, _ = full_name.partition(":")
    return arch or None


def prove(torch: Torch, index: int, device: Device) -> None:
    """Run a few of torch's own kernels. None calls BLAS: a fault in cuBLAS is for the repros to find."""
    try:
        numbers = torch.arange(_PROOF_VALUES, device=f"cuda:{index}")
        computed = (numbers * 3 + 1).tolist()
    except Exception as error:
        raise Unusable(_explain(torch, error, device["arch"])) from None
    expected = [number * 3 + 1 for number in range(_PROOF_VALUES)]
    if computed != expected:
        raise Unusable(WRONG_VALUES)


def _explain(torch: Torch, error: Exception, arch: str | None) -> str:
    complaint = _first_line(error)
    version = _tagged_version(torch)
    if any(phrase in complaint for phrase in _NO_KERNELS):
        archs = " ".join(_archs(torch))
        return f"torch {version} has no kernels for this card ({arch}); it has {archs}. Install a build that covers it"
    if any(phrase in complaint for phrase in _OLD_DRIVER):
        return (
            f"the NVIDIA driver is too old for torch {version} (CUDA error 35). "
            "Upgrade the driver, or install a build for an older CUDA"
        )
    if any(phrase in complaint for phrase in _TAKEN):
        return f"it is full, or another process holds it alone ({complaint})"
    return f"torch says: {complaint}"


def _native_function(torch: Torch, name: str) -> Any:
    """Return a function of `torch._C`, or None if this build lacks it."""
    native_module = getattr(torch, "_C", None)
    return getattr(native_module, name, None)


def _major_minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
