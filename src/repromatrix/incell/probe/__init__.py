"""Observing what is really in a cell. Every job imports `gpu_use`, so this file must import nothing that is slow."""

from ..observed import ObservedStack

# The first keys of every observed stack, in the order in which they are stored.
_UNKNOWN_UNTIL_SEEN: ObservedStack = {
    "torch": None,
    "build": None,
    "cuda": None,
    "rocm": None,
    "driver": None,
    "gpu": None,
    "arch": None,
    "unusable": None,
    "cublas": None,
    "cublaslt": None,
    "cudnn": None,
    "nccl": None,
    "rocblas": None,
    "hip": None,
    "cudart": None,
    "libcuda": None,
    "driver_cuda": None,
}
