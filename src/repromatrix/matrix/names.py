"""From the ways people spell a key to the name of an axis or an observed field."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.axes import AXES, families, single_axes
from repromatrix.matrix.axes.base import Family
from repromatrix.matrix.axes.observed import OBSERVED
from repromatrix.matrix.axes.packages import PACKAGE_NAME

_SEPARATORS = re.compile(r"[-_\s]+")
_VERSION_ENDING = re.compile(r"_?versions?$|_ver$")

# Keys that pasted matrices often have, and that are not axes.
_ADVICE = {
    ("runs_on", "runner"): (
        "Delete it: describe machines under the 'runners' setting, and demand one with 'os', 'gpu' or 'driver'."
    ),
    ("container", "docker", "dockerfile", "docker_image"): "Write 'image' for a tag or a Dockerfile.",
    ("cudnn", "cublas", "nccl"): (
        "To swap a GPU library, name its wheel: packages: {nvidia-cudnn-cu12: [...]}. Otherwise delete it."
    ),
}
_PACKAGES = ("torchvision", "torchaudio", "torchtext", "numpy", "triton", "transformers", "xformers", "deepspeed")


# The caches are for large matrices, which repeat a few keys in many cells.
@lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """Return one spelling for `Torch-Version`, `torch_version` and `torch version`."""
    return _SEPARATORS.sub("_", key.strip().lower())


@lru_cache(maxsize=4096)
def _stem(key: str) -> str:
    """Return the key without "_version", and with an alias replaced: "torch" for `PyTorch-Version`."""
    stem = _VERSION_ENDING.sub("", fold(key))
    for axis in AXES.values():
        if stem in axis.aliases:
            return axis.name
    return stem


def family(key: str) -> str | None:
    """Return the family, such as `packages` or `env`, that this key names, if any."""
    stem = _stem(key)
    if isinstance(AXES.get(stem), Family):
        return stem
    return None


def is_axis(key: str) -> bool:
    """Whether the key names an axis, a family, or something under a family."""
    prefix, _, _ = key.partition(".")
    return _stem(key) in AXES or family(prefix) is not None


@lru_cache(maxsize=4096)
def axis_name(key: str, *, any_field: bool = False) -> str:
    """Return the normal name of an axis, or with `any_field` of anything observed. Raise InputError if it has none."""
    prefix, dot, member = key.strip().partition(".")
    parent = AXES.get(_stem(prefix))
    if dot and isinstance(parent, Family):
        return f"{parent.name}.{parent.normalise_member(member)}"

    stem = _stem(key)
    if stem in single_axes():
        return stem
    if not any_field:
        raise unknown_axis(key)
    if stem not in OBSERVED:
        raise _unknown_field(key)
    return stem


def unknown_axis(key: str, other_keys: Iterable[str] = ()) -> InputError:
    """Return the error for a key that is not an axis. `other_keys` are also allowed there, and may be suggested."""
    axes = [*single_axes(), *families()]
    advice = (
        _advice_for(_stem(key))
        or _suggest(key, [*axes, *other_keys])
        or f" Delete it, or make it a variable under 'env'. The axes are {', '.join(axes)}."
    )
    return InputError(f"{key!r} is not an axis.{advice}")


def _advice_for(stem: str) -> str:
    if stem in families():
        return f" Name one of them: {stem}.NAME."
    if stem in _PACKAGES:
        return f" To vary that package, write packages: {{{stem}: [...]}}, or packages.{stem} in a condition."
    for keys, advice in _ADVICE.items():
        if stem in keys:
            return f" {advice}"
    if stem in OBSERVED:
        return " It is observed when a cell runs, so only needs and known issues can use it."
    return ""


def _unknown_field(key: str) -> InputError:
    fields = list(dict.fromkeys([*single_axes(), *OBSERVED]))
    advice = _suggest(key, fields) or f" For a package, write packages.NAME. The fields are {', '.join(fields)}."
    return InputError(f"{key!r} is not a field of the observed stack.{advice}")


def _suggest(key: str, choices: Sequence[str]) -> str:
    prefix, dot, member = key.partition(".")
    if dot and PACKAGE_NAME.fullmatch(member):
        members = [f"{name}.{member}" for name in families()]
        return did_you_mean(f"{fold(prefix)}.{member}", members)
    first_word, _, _ = fold(key).partition("_")
    return did_you_mean(_stem(key), choices) or did_you_mean(first_word, choices)
