"""The names of axes and observed fields, and the other ways people spell them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache

from repromatrix.errors import InputError, did_you_mean

AXES = ("torch", "python", "cuda", "rocm", "driver", "gpus", "gpu", "image", "interpreter", "modules")
FAMILIES = ("packages", "env")  # each key under one of these is an axis
OBSERVED = (
    *("build", "arch", "cublas", "cublaslt", "cudnn", "nccl", "rocblas", "hip", "libcuda", "zluda"),
    *("cudart", "driver_cuda", "torch_archs", "machine", "backend", "project"),
)

_ALIASES = {
    "pytorch": "torch",
    "py": "python",
    "pyver": "python",
    "cudatoolkit": "cuda",
    "suffix": "cuda",  # holds cu118, rocm6.1 or cpu, and the value says which
    "toolkit_short": "cuda",
    "num_gpus": "gpus",
    "gpu_count": "gpus",
    "module": "modules",
    "package": "packages",
}
_ADVICE = {
    "Cells run on Linux: delete it, with the rows for other systems. To vary the distribution, use 'image'.": (
        "os",
        "platform",
        "system",
    ),
    "Delete it: describe machines under the 'runners' setting, and demand one with 'gpu' or 'driver'.": (
        "runs_on",
        "runner",
    ),
    "Write 'image' for a tag or a Dockerfile.": ("container", "docker", "dockerfile", "docker_image"),
    "To swap a GPU library, name its wheel: packages: {nvidia-cudnn-cu12: [...]}. Otherwise delete it.": (
        "cudnn",
        "cublas",
        "nccl",
    ),
}
_COMPANIONS = ("torchvision", "torchaudio", "torchtext", "numpy", "triton", "transformers", "xformers", "deepspeed")
_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_PACKAGE = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """One spelling for `Torch-Version`, `torch_version` and `torch version`."""
    return re.sub(r"[-_\s]+", "_", key.strip().lower())


@lru_cache(maxsize=4096)
def _stem(key: str) -> str:
    stem = re.sub(r"_?versions?$|_ver$", "", fold(key))
    return _ALIASES.get(stem, stem)


def family(key: str) -> str | None:
    """Which of `packages` and `env` this key is, if either."""
    return _stem(key) if _stem(key) in FAMILIES else None


def is_axis(key: str) -> bool:
    return _stem(key) in AXES or family(key.partition(".")[0]) is not None


@lru_cache(maxsize=4096)
def axis_name(key: str, *, any_field: bool = False) -> str:
    """The normal name of an axis, or with `any_field` of anything observed."""
    prefix, dot, member = key.strip().partition(".")
    if dot and family(prefix) == "env":
        return f"env.{variable_name(member)}"
    if dot and family(prefix) == "packages":
        return f"packages.{_package_name(member)}"
    if _stem(key) in AXES or (any_field and _stem(key) in OBSERVED):
        return _stem(key)
    raise unknown_field(key) if any_field else unknown_axis(key)


def variable_name(name: str) -> str:
    if not _VARIABLE.fullmatch(name):
        raise InputError(f"{name!r} is not the name of an environment variable. Use letters, digits and '_'.")
    return name


def _package_name(name: str) -> str:
    if not _PACKAGE.fullmatch(name):
        raise InputError(f"{name!r} is not the name of a package. Write packages: {{numpy: [1.26.4, 2.1.3]}}.")
    return re.sub(r"[-_.]+", "-", name).lower()


def unknown_axis(key: str, other_keys: Iterable[str] = ()) -> InputError:
    stem = _stem(key)
    advice = next((f" {text}" for text, keys in _ADVICE.items() if stem in keys), "")
    if stem in FAMILIES:
        advice = f" Name one of them: {stem}.NAME."
    elif stem in _COMPANIONS:
        advice = f" To vary that package, write packages: {{{stem}: [...]}}, or packages.{stem} in a condition."
    elif stem in OBSERVED and not advice:
        advice = " It is observed when a cell runs, so only needs and known issues can use it."
    advice = advice or _suggest(key, (*AXES, *FAMILIES, *other_keys))
    advice = advice or f" Delete it, or make it a variable under 'env'. The axes are {', '.join(AXES + FAMILIES)}."
    return InputError(f"{key!r} is not an axis.{advice}")


def unknown_field(key: str) -> InputError:
    fields = AXES + OBSERVED
    advice = _suggest(key, fields) or f" For a package, write packages.NAME. The fields are {', '.join(fields)}."
    return InputError(f"{key!r} is not a field of the observed stack.{advice}")


def _suggest(key: str, choices: tuple[str, ...]) -> str:
    prefix, dot, member = key.partition(".")
    if dot and _PACKAGE.fullmatch(member):
        return did_you_mean(f"{fold(prefix)}.{member}", [f"{name}.{member}" for name in FAMILIES])
    return did_you_mean(_stem(key), choices) or did_you_mean(fold(key).partition("_")[0], choices)
