"""The files of a folder that only serve the others. They are repros only if pytest finds tests in them."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from repromatrix.repros.repro import Repro

_LIBRARIES = sys.stdlib_module_names | {"numpy", "pytest", "torch", "triton"}


def helpers_among(files: Sequence[Repro], suite: Sequence[Repro]) -> set[str]:
    """Return the ids of helpers and launchers. `suite` is the conftests, and the files that pytest takes by name."""
    imported = _imported_by(files)
    imported_by_suite = _imported_by(suite) - _LIBRARIES  # a repro named random.py is not what `import random` asks for
    helpers = set()
    for file in files:
        is_launcher = bool(suite) and file.shape.launches_pytest and file.path.stem.startswith("run")
        # One script may well import another, which is a repro too.
        importers_names = imported_by_suite if file.shape.has_statements else imported
        is_imported = not _module_names(file).isdisjoint(importers_names)
        if is_launcher or (is_imported and not file.shape.has_main):
            helpers.add(file.id)
    return helpers


def _imported_by(files: Iterable[Repro]) -> set[str]:
    names: set[str] = set()
    for file in files:
        names |= file.shape.imports
    return names


def _module_names(file: Repro) -> set[str]:
    """Return "c", "b.c" and "a.b.c" for /a/b/c.py."""
    parts = file.path.with_suffix("").parts
    return {".".join(parts[start:]) for start in range(1, len(parts))}
