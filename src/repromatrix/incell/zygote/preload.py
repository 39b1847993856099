"""Imports made once, before the forks, and hidden until a repro asks for them.

Hiding tells us the moment at which a repro imports torch. If by then it has done anything that a real import would
have noticed, the fork is abandoned and the repro starts again in a new interpreter.
"""

from __future__ import annotations

import copy
import ctypes
import importlib
import os
import resource
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterable
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from types import ModuleType
from typing import Any, Callable, NoReturn

from .. import FOLDER
from ..processes import libc
from ..workspace import modules_in

STANDARD_LIBRARY = os.path.dirname(os.__file__)
STANDARD_EXTENSIONS = os.path.join(STANDARD_LIBRARY, "lib-dynload")
TEST_RUNNER_VARIABLES = (b"PYTEST_", b"COV_CORE_", b"LINES=", b"COLUMNS=")  # readline sets the last two


class Preloaded:
    """An import finder and loader for the hidden modules. A tier is all that one `load` brought in."""

    def __init__(self) -> None:
        self._tiers: dict[str, dict[str, ModuleType]] = {}
        self._hidden: dict[str, str] = {}  # module name: its tier
        self._native: set[str] = set()
        self._names: set[str] = set()
        self._path = set(sys.path)
        self._warned = False
        self._start_state: dict[str, Any] = {}
        self._abandon: Callable[[str], NoReturn] = sys.exit

    def has(self, tier: str) -> bool:
        return tier in self._tiers

    def load(self, tier: str, bring_in: Callable[[], object]) -> None:
        self._show(list(self._hidden))
        before = set(sys.modules)
        with warnings.catch_warnings(record=True) as raised:
            bring_in()
            filters = list(warnings.filters)
        warnings.filters[:] = filters  # type: ignore[index]
        self._warned |= tier == "torch" and bool(raised)
        added = {name: module for name, module in sys.modules.items() if name not in before}
        installed = {top for top in map(_top, added) if _is_installed(sys.modules.get(top))}
        self._tiers[tier] = {name: module for name, module in added.items() if _top(name) in installed}
        self._native |= {_top(name) for name, module in self._tiers[tier].items() if _is_extension(module)}
        self._path.update(sys.path)
        self._names = set(map(_top, sys.modules)) - {"__main__"}
        self._hide_all()

    def watch(self, abandon: Callable[[str], NoReturn]) -> None:
        """Called in the fork, before anything of the repro's runs."""
        self._abandon = abandon
        self._start_state = _process_state()
        self._reseed()
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    def _show_tier(self, tier: str) -> None:
        self._show(self._tiers.get(tier, ()))

    def show_pytest(self) -> None:
        """With the plain Python packages that it may share with torch, such as typing_extensions."""
        self._show([name for name in self._tiers.get("torch", ()) if _top(name) not in {"torch", *self._native}])
        self._show([name for name in self._tiers.get("pytest", ()) if _top(name) != "torch"])

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._hidden:
            return None
        spec = copy.copy(_spec(self._tiers[self._hidden[name]][name])) or ModuleSpec(name, None)
        spec.name, spec.loader = name, self  # type: ignore[assignment]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        name = placeholder.__name__
        sys.modules.pop(name, None)
        tier, top = self._hidden[name], _top(name)
        self.refuse_shadows()
        if name == "torch":
            self._refuse_changes()
            self._show_tier("torch")
        elif top == "torch":
            tiers = list(self._tiers)
            for needed in tiers[: tiers.index(tier) + 1]:  # each builds on those before it
                if needed == tier or needed != "pytest":
                    self._show_tier(needed)
        else:
            if top in self._native:
                self._refuse_native_code(top)
            self._show([one for one in self._tiers[tier] if _top(one) == top or _top(one) not in self._native])

    def _reseed(self) -> None:
        """Forks inherit one random state, where new interpreters would each have their own."""
        torch_generator = _attributes(self._module("torch")).get("default_generator")
        for generator in (torch_generator, self._module("numpy.random")):
            if generator is not None:
                generator.seed()

    def _hide_all(self) -> None:
        for tier, modules in self._tiers.items():
            for name, module in modules.items():
                parent, _, child = name.rpartition(".")
                # `torch.utils.checkpoint` must stay an AttributeError for a repro that never imports it.
                if parent not in modules and _attributes(self._module(parent)).get(child) is module:
                    del _attributes(self._module(parent))[child]
                sys.modules.pop(name, None)
                self._hidden[name] = tier

    def _show(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self._hidden:
                if name in sys.modules:
                    self._abandon(f"it replaces the module {name}")
                modules = self._tiers[self._hidden.pop(name)]
                sys.modules[name] = modules[name]
                parent, _, child = name.rpartition(".")
                if parent not in modules:
                    _attributes(self._module(parent)).setdefault(child, modules[name])

    def _module(self, name: str) -> ModuleType | None:
        return next((modules[name] for modules in self._tiers.values() if name in modules), None)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "ctypes.dlopen" and arguments[0]:
            self._refuse_native_code(os.path.basename(arguments[0]))
        elif event == "import" and arguments[1] and not _is_standard(arguments[1]):
            self._refuse_native_code(_top(arguments[0]))

    def _refuse_native_code(self, name: str) -> None:
        if "torch" in self._hidden and _called_by_user_code():  # not by a pytest plugin, about its own business
            self._abandon(f"it loads {name} before torch")

    def _refuse_changes(self) -> None:
        for what, value in _process_state().items():
            if value != self._start_state[what]:
                self._abandon(f"it changes {what} before importing torch")
        if self._warned and any(rule[0] == "error" for rule in warnings.filters):
            self._abandon("it turns warnings into errors, and importing torch warns")

    def refuse_shadows(self) -> None:
        for folder in sys.path:
            for name in modules_in(folder, self._names) if folder not in self._path else ():
                self._abandon(f"its own module {name} has the name of a preloaded one")


def import_all(*names: str) -> None:
    for name in names:
        importlib.import_module(name)


def _process_state() -> dict[str, Any]:
    # From libc, so that os.putenv and native code are seen too.
    table = ctypes.POINTER(ctypes.c_char_p).in_dll(libc, "environ")
    variables: set[bytes] = set()
    index = 0
    while table and table[index]:
        variables.add(table[index])
        index += 1
    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_NPROC, resource.RLIMIT_STACK)
    return {
        "the environment": {variable for variable in variables if not variable.startswith(TEST_RUNNER_VARIABLES)},
        "the dlopen flags": sys.getdlopenflags(),
        "the CPU affinity": os.sched_getaffinity(0),
        "resource limits": [resource.getrlimit(limit) for limit in limits],
    }


def is_library(path: str) -> bool:
    return path.startswith(("<frozen", STANDARD_LIBRARY, FOLDER)) or "-packages/" in path


def _called_by_user_code() -> bool:
    return not all(is_library(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe()))


def _top(name: str) -> str:
    return name.partition(".")[0]


def _attributes(module: object) -> dict[str, Any]:
    # Not getattr: torch puts objects in sys.modules that make up any attribute they are asked for.
    try:
        attributes: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return attributes


def _spec(module: object) -> ModuleSpec | None:
    return _attributes(module).get("__spec__")


def _is_standard(path: str) -> bool:
    inside = path.startswith((STANDARD_LIBRARY, sysconfig.get_config_var("DESTSHARED") or STANDARD_EXTENSIONS))
    return inside and "-packages/" not in path


def _is_installed(module: object) -> bool:
    spec = _spec(module)
    return spec is not None and spec.has_location and not _is_standard(spec.origin or "")


def _is_extension(module: object) -> bool:
    return str(_attributes(module).get("__file__")).endswith(tuple(EXTENSION_SUFFIXES))
