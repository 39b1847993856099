"""Tells apart libraries that no package accounts for: a name and a version do not say which build one is."""

from __future__ import annotations

import contextlib
import hashlib
import os
from typing import Iterable

from .native import file_identity, loader_list

END_BYTES = 2 << 20


def fingerprints(in_use: dict[str, str], accounted_for: set[str], preloaded: Iterable[str] = ()) -> dict[str, str]:
    """A GPU library goes by its own name, and anything else that was preloaded by its file's."""
    found = {name: _digest([path]) for name, path in in_use.items() if name not in accounted_for}
    gpu_libraries = set(map(file_identity, in_use.values()))
    others: dict[str, list[str]] = {}
    for path in [*preloaded, *loader_list("LD_AUDIT")]:
        if os.path.isfile(path) and file_identity(path) not in gpu_libraries:
            others.setdefault(os.path.basename(path), []).append(path)
    return {**found, **{name: _digest(paths) for name, paths in others.items()}}


def _digest(paths: list[str]) -> str:
    """A GPU library can be a gigabyte. Its two ends hold the linker's build id, the symbols and the section sizes."""
    digest = hashlib.sha256()
    for path in paths:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            digest.update(file.read(END_BYTES))
            file.seek(max(file.tell(), os.path.getsize(path) - END_BYTES))
            digest.update(file.read())
    return digest.hexdigest()[:12]
