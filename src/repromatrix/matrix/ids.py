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
from repromatrix.matrix.axes import axis_for
from repromatrix.matrix.axes.base import Word

MAX_LENGTH = 80
DIGEST_LENGTH = 8  # 40 bits

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9._]+")
_DIGEST_ENDING = re.compile(rf"-[a-z2-7]{{{DIGEST_LENGTH}}}$")
_PUNCTUATION = "-._"
_CPU = Word("cpu", is_exact=True)


def cell_id(declared: Mapping[str, str]) -> str:
    """Return the id of a cell. `declared` holds normal forms, in the order of `make_cell`."""
    words = _words(declared)
    readable = "-".join([word.text for word in words])
    if len(readable) <= MAX_LENGTH and all(word.is_exact for word in words):
        return readable
    room = MAX_LENGTH - DIGEST_LENGTH - len("-")
    return f"{readable[:room].rstrip(_PUNCTUATION)}-{_digest(declared)}"


def identity(declared: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    """Return a key that is equal for equal cells."""
    pairs = []
    for axis, value in declared.items():
        if axis_for(axis).ignores_case:
            value = value.lower()
        pairs.append((axis, value))
    return tuple(pairs)


def checked_name(name: str) -> str:
    """Return a `name` that the user chose, or raise InputError if it cannot be an id."""
    if len(name) <= MAX_LENGTH and _NAME.fullmatch(name):
        return name
    example = _NOT_IN_A_NAME.sub("-", name).strip(_PUNCTUATION)
    raise InputError(
        f"The name {name!r} becomes an id, so it takes up to {MAX_LENGTH} letters, digits, '.', '_' and '-'. "
        f"Did you mean '{example[:MAX_LENGTH] or 'my-cell'}'?"
    )


def could_be_generated(stored_id: str, declared: Mapping[str, str]) -> bool:
    """Whether `cell_id` gives this id. Digests are not compared, since the paths in a stored cell are masked."""
    return _DIGEST_ENDING.sub("-", stored_id) == _DIGEST_ENDING.sub("-", cell_id(declared))


def _words(declared: Mapping[str, str]) -> list[Word]:
    """Return a word for each axis. Where none of them tells a GPU cell from a CPU cell, add "1gpu" or "cpu"."""
    words = []
    tells_of_a_gpu = False
    for axis, value in declared.items():
        if axis == "gpus" and value == "1":  # the default
            continue
        words.append(_word(axis, value))
        tells_of_a_gpu = tells_of_a_gpu or axis_for(axis).on_gpu
    if not tells_of_a_gpu:
        after_the_versions = len(declared.keys() & {"torch", "python"})
        words.insert(after_the_versions, _word("gpus", "1") if "gpus" in declared else _CPU)
    return words


@lru_cache(maxsize=65536)  # a large matrix repeats a few values in many cells
def _word(axis: str, value: str) -> Word:
    return axis_for(axis).id_word(value)


def _digest(declared: Mapping[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(identity(declared)).encode()).digest()
    return base64.b32encode(digest).decode().lower()[:DIGEST_LENGTH]
