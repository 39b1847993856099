"""Modules that are kept out of sys.modules until they are imported."""

from __future__ import annotations

import copy
import sys
from collections.abc import Container, Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Callable

from ..job.shadows import top_level
from . import origins


class HiddenModules:
    """An import finder and loader. `on_import` gets the name of a hidden module, and must show it."""

    def __init__(self, on_import: Callable[[str], None]) -> None:
        self.on_import = on_import
        self.modules: dict[str, ModuleType] = {}
        self.searched: set[str] = set()  # every name that reached this finder, whether or not it exists

    def hide(self, names: Iterable[str]) -> None:
        for name in names:
            self.modules[name] = sys.modules.pop(name)

    def show(self, packages: Container[str] | None = None) -> list[str]:
        """Put back the modules of these packages, or of all, and return their names."""
        names = [name for name in self.modules if packages is None or top_level(name) in packages]
        for name in names:
            sys.modules[name] = self.modules.pop(name)
        return names

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        self.searched.add(name)
        if name not in self.modules:
            return None
        spec = copy.copy(origins.spec_of(self.modules[name])) or ModuleSpec(name, None)
        spec.name = name
        spec.loader = self  # type: ignore[assignment]  # importlib.abc, which has Loader, is slow to import
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        sys.modules.pop(placeholder.__name__, None)
        self.on_import(placeholder.__name__)
