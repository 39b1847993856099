"""Says what an existing environment holds, without importing any of it."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import json
import platform


def main() -> None:
    packages: dict[str, str] = {}
    for found in importlib.metadata.distributions():
        metadata = found.metadata
        if metadata and "Name" in metadata and "Version" in metadata:
            packages.setdefault(metadata["Name"], metadata["Version"])
    importable = [name for name in ("torch", "pytest", "xdist") if importlib.util.find_spec(name)]
    print("\n" + json.dumps({"python": platform.python_version(), "packages": packages, "importable": importable}))
