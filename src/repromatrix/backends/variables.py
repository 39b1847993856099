"""The environment variables that a cell starts with."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

MINIMAL = {
    "LANG": "C.UTF-8",
    "USER": "repro",
    "LOGNAME": "repro",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}

# It is matched at the start of a name.
_SHAPES_THE_STACK = re.compile(
    r"""
    # Where programs, libraries and modules are found
      (PATH|PYTHONPATH|PYTHONHOME|PYTHONNOUSERSITE)$ | (DY)?LD_
    # torch and its compilers
    | (PY)?TORCH(INDUCTOR|DYNAMO)?_ | TRITON_ | DISABLE_ADDMM_\w+$
    # NVIDIA
    | (CUDA|CUBLAS|CUBLASLT|CUDNN|NCCL|NVTE)_ | NVIDIA_(?!REQUIRE)
    # AMD
    | (RCCL|HSA|AMD|MIOPEN|TENSILE|ZLUDA)_ | GPU_\w+$ | USE_ROCM\w*$
    | HIP(BLAS|BLASLT|CC)?_ | ROC(M|R|BLAS|SOLVER|SPARSE|FFT|RAND|PROFILER)?_
    # The CPU's maths libraries
    | (OMP|MKL|KMP)_
    """,
    re.VERBOSE,
)
_SECRET_WORDS = ("TOKEN", "SECRET", "PASSW", "CREDENTIAL", "_KEY", "AUTH")
_FOLDER_LISTS = ("PYTHONPATH", "LD_LIBRARY_PATH")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def looks_secret(name: str) -> bool:
    return any(word in name for word in _SECRET_WORDS)


def passed(passenv: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that `passenv` names, of those that are set."""
    return {name: environ[name] for name in passenv if name in environ}


def of_the_stack(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that shape the user's stack. One such as NVIDIA_API_KEY does not."""
    kept = {}
    for name, value in environ.items():
        if _SHAPES_THE_STACK.match(name) and not looks_secret(name):
            kept[name] = value
    for name in _FOLDER_LISTS:
        if name in kept:
            kept[name] = _made_absolute(kept[name])  # a cell has another working folder
    return kept


def _made_absolute(folder_list: str) -> str:
    folders = [folder for folder in folder_list.split(os.pathsep) if folder]
    return os.pathsep.join(map(os.path.abspath, folders))


def thread_limits(threads: int, given: Mapping[str, str]) -> dict[str, str]:
    """Return the variable that holds a cell to its share of the cores, unless the user has chosen a number."""
    if any(name in given for name in _THREAD_COUNTS):
        return {}
    return {"OMP_NUM_THREADS": str(threads)}
