"""Says what an existing environment holds, without importing any of it."""

from __future__ import annotations

import importlib.util
import json
import platform

from .packages import installed


def main() -> None:
    packages = {name: package.version for name, package in installed().items()}
    importable = [name for name in ("torch", "pytest", "xdist") if importlib.util.find_spec(name)]
    print("\n" + json.dumps({"python": platform.python_version(), "packages": packages, "importable": importable}))
