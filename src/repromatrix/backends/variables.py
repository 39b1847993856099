"""The environment variables that a cell starts with."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MINIMAL = {
    "LANG": "C.UTF-8",
    "USER": "repro",
    "LOGNAME": "repro",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
THE_STACKS_OWN = re.compile(
    r"(PATH|PYTHONPATH|PYTHONHOME|PYTHONNOUSERSITE|DISABLE_ADDMM_\w+|GPU_\w+|USE_ROCM\w*)$"
    r"|(LD|CUDA|CUBLAS|CUBLASLT|CUDNN|NCCL|RCCL|NVIDIA(?!_REQUIRE)|NVTE|HSA|AMD|MIOPEN|TENSILE|ZLUDA|TRITON|OMP|MKL|KMP)_"
    r"|HIP(BLAS|BLASLT|CC)?_|ROC(M|R|BLAS|SOLVER|SPARSE|FFT|RAND|PROFILER)?_|(PY)?TORCH(INDUCTOR|DYNAMO)?_"
)
LOOKS_SECRET = re.compile(r"TOKEN|SECRET|PASSW|CREDENTIAL|_KEY|AUTH")
THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def passed(passenv: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in passenv if name in environ}


def of_the_stack(environ: Mapping[str, str]) -> dict[str, str]:
    """What shapes the stack that a user really has. `NVIDIA_API_KEY` does not."""
    kept = {
        name: value for name, value in environ.items() if THE_STACKS_OWN.match(name) and not LOOKS_SECRET.search(name)
    }
    for name in ("PYTHONPATH", "LD_LIBRARY_PATH"):  # a cell has another working folder
        if kept.get(name):
            kept[name] = ":".join(os.path.abspath(folder) for folder in kept[name].split(":") if folder)  # noqa: PTH100
    return kept


def thread_limits(threads: int, given: Mapping[str, str]) -> dict[str, str]:
    """A share of the cores, unless the user has chosen a number."""
    return {} if any(name in given for name in THREAD_COUNTS) else {"OMP_NUM_THREADS": str(threads)}
