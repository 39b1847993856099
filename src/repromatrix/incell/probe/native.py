"""Small helpers for calling C libraries and reading the kernel's files."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Any, Iterable


class Unusable(Exception):
    """Why torch or a GPU cannot be used, in plain words."""


def open_first(names: Iterable[str]) -> ctypes.CDLL | None:
    for name in names:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    return None


def loader_list(variable: str) -> list[str]:
    """The files that LD_PRELOAD or LD_AUDIT names."""
    return re.findall(r"[^: ]+", os.environ.get(variable, ""))


def ask_int(library: ctypes.CDLL | None, function: str, *before: Any) -> int | None:
    """For the many functions that return a status and write an int to their last argument."""
    call = getattr(library, function, None)
    value = ctypes.c_int()
    return value.value if call is not None and call(*before, ctypes.byref(value)) == 0 else None


def text_of(buffer: ctypes.Array[ctypes.c_char]) -> str:
    return buffer.value.decode(errors="replace").strip()


def read_text(path: str) -> str:
    """Empty when the file cannot be read."""
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def file_identity(path: str) -> tuple[int, int] | None:
    """Installers link files, so one file has many paths."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
