"""How the zygote imports pytest."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Iterator

from .. import PACKAGE


def import_pytest() -> None:
    """Import pytest and its built-in plugins. Any other plugin is left to pytest, which rewrites its assertions."""
    from _pytest.config import default_plugins

    importlib.import_module(f"{PACKAGE}.job.tests.main")
    importlib.import_module(f"{PACKAGE}.zygote.process_state")
    for plugin in default_plugins:
        importlib.import_module(f"_pytest.{plugin}")
    with contextlib.suppress(ImportError):  # pytest reads pyproject.toml with it
        importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")


@contextlib.contextmanager
def on_path(folders: list[str]) -> Iterator[None]:
    """Put folders at the end of sys.path for a while."""
    sys.path.extend(folders)
    yield
    for folder in folders:
        sys.path.remove(folder)
