"""A cell's id: short, readable, safe in a shell or a file name, and never shared with another cell.

Each axis gives one word. A word is exact when its shape tells which axis and value it came from. One inexact word, or
too long an id, adds a digest of the whole cell.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from functools import lru_cache

from repromatrix.errors import InputError
from repromatrix.matrix.cell import GPU_AXES

MAX_LENGTH = 80
DIGEST_LENGTH = 8  # 40 bits

_DOTTED = r"[0-9]+(?:\.[0-9]+)*"
_BOUNDS = {"": "", ">=": "up", "<=": "down", ">": "above", "<": "below"}
_PREFIXES = {"torch": "torch", "python": "py", "cuda": "cuda", "rocm": "rocm"}


def cell_id(declared: Mapping[str, str]) -> str:
    """`declared` holds normal forms, in the order of `make_cell`."""
    on_gpu = [axis for axis in GPU_AXES if axis in declared]
    words = [_word(axis, value) for axis, value in declared.items() if (axis, value) != ("gpus", "1")]
    if not on_gpu or (on_gpu == ["gpus"] and declared["gpus"] == "1"):
        words.insert(("torch" in declared) + ("python" in declared), ("1gpu" if on_gpu else "cpu", True))
    readable = "-".join(word for word, _ in words)
    if len(readable) <= MAX_LENGTH and all(exact for _, exact in words):
        return readable
    digest = hashlib.sha256(json.dumps(identity(declared)).encode()).digest()
    tail = base64.b32encode(digest).decode().lower()[:DIGEST_LENGTH]
    return f"{readable[: MAX_LENGTH - DIGEST_LENGTH - 1].rstrip('-._')}-{tail}"


def identity(declared: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Equal for equal cells. A GPU's name keeps the case it was written in, which means nothing."""
    return tuple((axis, value.lower() if axis == "gpu" else value) for axis, value in declared.items())


def checked_name(name: str) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9][A-Za-z0-9._-]{{0,{MAX_LENGTH - 1}}}", name):
        example = re.sub(r"[^A-Za-z0-9._]+", "-", name).strip("-._")[:MAX_LENGTH] or "my-cell"
        raise InputError(
            f"The name {name!r} becomes an id, so it takes up to {MAX_LENGTH} letters, digits, '.', '_' and '-'. "
            f"Did you mean '{example}'?"
        )
    return name


@lru_cache(maxsize=65536)
def _word(axis: str, value: str) -> tuple[str, bool]:
    """The word, and whether it is exact."""
    family, _, member = axis.partition(".")
    if axis == "cuda" and re.fullmatch(r"([7-9]|1[0-9])\.[0-9]", value):
        return f"cu{value.replace('.', '')}", True
    if axis == "torch" and value in ("latest", "nightly"):
        return f"torch-{value}", True
    if axis in _PREFIXES:
        return _PREFIXES[axis] + _slug(value), bool(re.fullmatch(_DOTTED, value))
    if axis == "driver":
        bound = re.fullmatch(rf"([<>]=?)?({_DOTTED})", value)
        return (f"drv{bound[2]}{_BOUNDS[bound[1] or '']}", True) if bound else (f"drv{_slug(value)}", False)
    if axis == "gpus":
        return f"{value}gpu", True
    if axis == "gpu":
        exact = re.fullmatch(r"sm_[0-9]+|(?!py|cu|drv|sm)[a-z]{1,3}[0-9]+[a-z]?", value.lower())
        return re.sub(r"[^a-z0-9]", "", value.lower())[:16], bool(exact)
    if family == "packages":
        exact = re.fullmatch(r"(?!(torch|cuda|rocm)$)[a-z]{4}[a-z0-9-]*", member) and re.fullmatch(_DOTTED, value)
        name = member.replace("-", "_") + ("_" if member[-1].isdigit() else "")
        return name + _slug(value), bool(exact)
    if family == "env":  # a longer value may be a path or a secret
        if re.fullmatch(r"[A-Z][A-Z0-9_]*", member) and re.fullmatch(r"[a-z0-9]{1,8}", value):
            return f"{member}_{value}", True
        return member, False
    if axis == "modules" and not re.search(r"(^| )[/~.]|\$", value):
        return _slug(value.split()[-1].replace("/", "")) or axis, False
    return axis, False


def _slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9.]+", "_", text).strip("._")[:24]


def could_be_generated(stored_id: str, declared: Mapping[str, str]) -> bool:
    """Whether `cell_id` gives this id. Digests are not compared, since the paths in a stored cell are masked."""
    digest = re.compile(rf"-[a-z2-7]{{{DIGEST_LENGTH}}}$")
    return digest.sub("-", stored_id) == digest.sub("-", cell_id(declared))
