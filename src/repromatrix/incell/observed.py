"""The observed stack: what was really in a cell. It is stored and published with these keys."""

from __future__ import annotations

import sys
from typing import TypedDict

LINUX = "linux"
WINDOWS = "windows"
MACOS = "macos"
THIS_SYSTEM = {"win32": WINDOWS, "darwin": MACOS}.get(sys.platform, sys.platform)


def this_machine() -> str:
    """Return the processor by Linux's name for it, so that one processor does not look like two."""
    import platform

    machine = platform.machine()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine.lower(), machine)


class Device(TypedDict):
    name: str
    arch: str | None  # sm_90 or gfx90a
    memory: int  # bytes
    uuid: str | None


class ObservedStack(TypedDict, total=False):
    """None means absent or not seen. A stored run may lack any key, and a cell that did not run has none."""

    # Seen by the probe, inside the cell.
    python: str
    os: str  # linux, windows or macos. A stored stack that lacks it is Linux's.
    wine: str  # its version, if that stands in for Windows
    machine: str
    torch: str | None  # with its build tag: 2.5.1+cu124
    build: str | None  # cpu, cu124 or rocm6.2
    torch_archs: list[str]  # the GPU architectures that torch has kernels for
    packages: dict[str, str]
    unusable: str | None  # why torch or a GPU cannot be used

    gpus: int
    devices: list[Device]
    gpu: str | None  # the devices' distinct names
    arch: str | None  # the devices' distinct architectures
    cuda: str | None
    rocm: str | None
    driver: str | None  # the kernel's driver
    driver_cuda: str | None  # the newest CUDA that libcuda supports
    zluda: bool
    gfx_override: str  # HSA_OVERRIDE_GFX_VERSION, which makes `arch` another card's

    libcuda: str | None
    cudart: str | None
    cublas: str | None
    cublaslt: str | None
    cublas_mixed: bool  # libcublas did not come with the libcublasLt in use
    cudnn: str | None
    nccl: str | None
    hip: str | None
    rocblas: str | None

    libraries: dict[str, list[str]]  # each GPU library's loaded files
    providers: dict[str, list[str]]  # the packages that installed the file in use
    fingerprints: dict[str, str]  # digests of loaded files that no package accounts for
    library_path: dict[str, bool]  # whether each copy at the head of LD_LIBRARY_PATH was the one loaded
    not_preloaded: list[str]  # entries of LD_PRELOAD that the loader dropped

    # Added by the host.
    backend: str
    card: str  # what the kernel calls the AMD cards, with their own architectures
    image: str | None  # its digest
    modules: str  # the environment modules that were loaded
    env: dict[str, str]  # the variables that are part of the stack
    project: str | None  # a digest of the installed project's files
    resolution: str  # only if the versions that it chose were seen in the cell
