"""Observing what is really in a cell."""

_UNKNOWN_UNTIL_SEEN = (
    *("torch", "build", "cuda", "rocm", "driver", "gpu", "arch", "unusable"),
    *("cublas", "cublaslt", "cudnn", "nccl", "rocblas", "hip", "cudart", "libcuda", "driver_cuda"),
)
