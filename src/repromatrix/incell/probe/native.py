"""Calling the GPU vendors' C libraries."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable

from ..wire import TextEnum

SUCCESS = 0
TEXT_BYTES = 256  # room for a name or a version
WRONG_VALUES = "a small kernel ran and gave wrong values"


class Toolkit(TextEnum):
    CUDA = "cuda"
    ROCM = "rocm"


class Unusable(Exception):
    """Why torch or a GPU cannot be used, in plain words."""


def open_first(names: Iterable[str]) -> ctypes.CDLL | None:
    """Return the first of the libraries that loads."""
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def ask_int(library: ctypes.CDLL | None, function_name: str, *arguments: int) -> int | None:
    """Call a function that returns a status and writes an int to its last argument. Return that int, if it worked."""
    function = getattr(library, function_name, None)
    if function is None:
        return None
    answer = ctypes.c_int()
    status = function(*arguments, ctypes.byref(answer))
    return answer.value if status == SUCCESS else None


def text_of(buffer: ctypes.Array[ctypes.c_char]) -> str:
    return buffer.value.decode(errors="replace").strip()
