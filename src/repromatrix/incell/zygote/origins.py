"""Where a module comes from: the standard library, an installed package or the user."""

from __future__ import annotations

import os
import sysconfig
from importlib.machinery import ModuleSpec
from typing import Any

from .. import FOLDER

STANDARD_LIBRARY = os.path.dirname(os.__file__)
STANDARD_EXTENSIONS = os.path.join(STANDARD_LIBRARY, "lib-dynload")
_IN_SITE_FOLDER = "-packages" + os.sep  # site-packages, or Debian's dist-packages


def attributes(module: object) -> dict[str, Any]:
    """Return a module's namespace, or an empty one if it has none."""
    # Not getattr: torch puts objects in sys.modules that make up any attribute they are asked for.
    try:
        namespace: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return namespace


def spec_of(module: object) -> ModuleSpec | None:
    return attributes(module).get("__spec__")


def is_installed(module: object) -> bool:
    """Whether the module was loaded from a file outside the standard library."""
    spec = spec_of(module)
    if spec is None or not spec.has_location:
        return False
    return not is_standard(spec.origin or "")


def is_standard(path: str) -> bool:
    """Whether the file is part of the standard library."""
    extensions = sysconfig.get_config_var("DESTSHARED") or STANDARD_EXTENSIONS
    return path.startswith((STANDARD_LIBRARY, extensions)) and _IN_SITE_FOLDER not in path


def is_library(path: str) -> bool:
    """Whether the file is Python's, an installed package's or ours, and so not the user's."""
    return path.startswith(("<frozen", STANDARD_LIBRARY, FOLDER)) or _IN_SITE_FOLDER in path
