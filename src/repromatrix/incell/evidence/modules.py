"""Looking into imported modules without running any of their code."""

from __future__ import annotations

import sys
from typing import Any


def namespace_of(module_name: str) -> dict[str, Any]:
    """Return a module's variables, or none if it is not imported. `vars` and `getattr` would load a lazy module."""
    try:
        namespace: dict[str, Any] = object.__getattribute__(sys.modules[module_name], "__dict__")
    except (KeyError, AttributeError):
        return {}
    return namespace


def file_of(module_name: str) -> str | None:
    file = namespace_of(module_name).get("__file__")
    return file if isinstance(file, str) else None
