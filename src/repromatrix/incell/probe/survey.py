"""Says what an existing environment holds, without importing any of it."""

from __future__ import annotations

import importlib.util
import json
import platform
from typing import TYPE_CHECKING

from .packages import installed

if TYPE_CHECKING:
    from ..wire import Survey


def main() -> None:
    survey: Survey = {
        "python": platform.python_version(),
        "packages": {name: package.version for name, package in installed().items()},
        "importable": [name for name in ("torch", "pytest", "xdist") if importlib.util.find_spec(name)],
    }
    print("\n" + json.dumps(survey))  # on a line of its own, whatever a site's start-up files printed
