"""A repro's own modules that have the name of one that is already imported."""

from __future__ import annotations

import os
import sys
from collections.abc import Container


def top_level(module_name: str) -> str:
    """Return "torch" for "torch.nn.functional"."""
    return module_name.partition(".")[0]


def modules_in(folder: str, among: Container[str]) -> list[str]:
    """Return those of the names that an import would find in an entry of sys.path."""
    folder = folder or os.curdir
    if not os.path.isdir(folder):
        return []
    names = []
    for entry in os.listdir(folder):
        name = top_level(entry)
        if name in among and _is_importable(os.path.join(folder, entry)):
            names.append(name)
    return names


def _is_importable(path: str) -> bool:
    return path.endswith((".py", ".so", ".pyd")) or os.path.isfile(os.path.join(path, "__init__.py"))


def forget_modules_shadowed_by(folder: str) -> None:
    """Let a json.py beside a script win, as it would under plain `python`, which has not imported json by then."""
    shadowed = set(modules_in(folder, among=sys.modules))
    shadowed -= {"__main__", *sys.builtin_module_names}
    for name in list(sys.modules):
        if top_level(name) in shadowed:
            del sys.modules[name]
