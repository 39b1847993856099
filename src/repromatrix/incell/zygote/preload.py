"""Imports made once, before the forks, and hidden until a repro asks for them.

Hiding tells us the moment at which a repro imports torch. If by then it has done anything that a real import would
have noticed, the fork is abandoned and the repro starts again in a new interpreter.
"""

from __future__ import annotations

import copy
import os
import sys
import warnings
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Callable, NoReturn

from ..job.shadows import modules_in, top_level
from . import origins
from .process_state import process_state
from .tiers import Tier, Tiers


class Preloaded:
    """An import finder and loader for the hidden modules."""

    def __init__(self) -> None:
        self._tiers = Tiers()
        self._native_packages: set[str] = set()  # the preloaded ones that have extension modules
        self._imported_packages: set[str] = set()  # all that the zygote has, the standard library's too
        self._zygote_path = set(sys.path)
        self._torch_warns = False
        self._state_at_fork: dict[str, object] = {}
        self._abandon: Callable[[str], NoReturn] = sys.exit

    # In the zygote.

    def has(self, tier: Tier) -> bool:
        return tier in self._tiers.modules

    def load(self, tier: Tier, do_imports: Callable[[], object]) -> None:
        """Call `do_imports`, and hide the modules of installed packages that it adds."""
        self._show(list(self._tiers.hidden))
        names_before = set(sys.modules)
        has_warned = _call_recording_warnings(do_imports)
        if tier == Tier.TORCH:
            self._torch_warns = has_warned

        modules = _installed_modules_since(names_before)
        self._tiers.modules[tier] = modules
        for name, module in modules.items():
            if origins.is_extension(module):
                self._native_packages.add(top_level(name))
        self._zygote_path.update(sys.path)
        self._imported_packages = {top_level(name) for name in sys.modules} - {"__main__"}
        self._tiers.hide_all()

    # In a fork.

    def watch(self, abandon: Callable[[str], NoReturn]) -> None:
        """Start serving and checking the repro's imports. Call it before anything of the repro's runs."""
        self._abandon = abandon
        self._state_at_fork = process_state()
        self._reseed()
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._audit)

    @property
    def packages(self) -> set[str]:
        """The top-level names of all that the zygote has imported."""
        return self._imported_packages

    def module(self, name: str) -> ModuleType | None:
        """Return a preloaded module, without showing it."""
        return self._tiers.find(name)

    def _reseed(self) -> None:
        """Give this fork a random state of its own, as a new interpreter would have."""
        torch_generator = origins.attributes(self._tiers.find("torch")).get("default_generator")
        numpy_generator = self._tiers.find("numpy.random")
        for generator in (torch_generator, numpy_generator):
            if generator is not None:
                generator.seed()

    def show_pytest(self) -> None:
        """Show pytest, with the plain Python packages that it may share with torch, such as typing_extensions."""
        stay_hidden = {"torch", *self._native_packages}
        self._show_tier(Tier.TORCH, except_for=stay_hidden)
        self._show_tier(Tier.PYTEST, except_for={"torch"})

    # The import system calls these three.

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        tier = self._tiers.hidden.get(name)
        if tier is None:
            return None
        own_spec = origins.spec_of(self._tiers.modules[tier][name])
        spec = copy.copy(own_spec) or ModuleSpec(name, None)
        spec.name = name
        spec.loader = self  # type: ignore[assignment]  # importlib.abc, which has Loader, is slow to import
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        """Replace the placeholder with the preloaded module, and show what a real import would bring with it."""
        name = placeholder.__name__
        sys.modules.pop(name, None)
        tier = self._tiers.hidden[name]
        package = top_level(name)
        self.refuse_shadows()
        if name == "torch":
            self._refuse_changes()
            self._show_tier(Tier.TORCH)
        elif package == "torch":
            self._show_part_of_torch(tier)
        else:
            if package in self._native_packages:
                self._refuse_native_code(package)
            self._show_tier(tier, except_for=self._native_packages - {package})

    # Showing hidden modules.

    def _show_part_of_torch(self, tier: Tier) -> None:
        """Show a tier, and the earlier parts of torch that it builds on."""
        for earlier_tier in self._tiers.modules:
            if earlier_tier == tier:
                break
            if earlier_tier != Tier.PYTEST:
                self._show_tier(earlier_tier)
        self._show_tier(tier)

    def _show_tier(self, tier: Tier, except_for: set[str] | None = None) -> None:
        names = self._tiers.names_in(tier)
        if except_for:
            names = [name for name in names if top_level(name) not in except_for]
        self._show(names)

    def _show(self, names: list[str]) -> None:
        for name in names:
            if name not in self._tiers.hidden:
                continue
            if name in sys.modules:
                self._abandon(f"it replaces the module {name}")
            self._tiers.show(name)

    # Reasons to abandon the fork.

    def refuse_shadows(self) -> None:
        for folder in sys.path:
            if folder in self._zygote_path:
                continue
            for name in modules_in(folder, among=self._imported_packages):
                self._abandon(f"its own module {name} has the name of a preloaded one")

    def _refuse_changes(self) -> None:
        for part, value in process_state().items():
            if value != self._state_at_fork[part]:
                self._abandon(f"it changes {part} before importing torch")
        if self._torch_warns and _some_warnings_are_errors():
            self._abandon("it turns warnings into errors, and importing torch warns")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notice native code as it is loaded. Python calls this for every audit event, so it must stay cheap."""
        if event == "ctypes.dlopen":
            library = arguments[0]
            if library:
                self._refuse_native_code(os.path.basename(library))
        elif event == "import":
            name, extension_file, *_ = arguments  # the file is given only for an extension module
            if extension_file and not origins.is_standard(extension_file):
                self._refuse_native_code(top_level(name))

    def _refuse_native_code(self, name: str) -> None:
        # What a pytest plugin loads for its own purposes does not count.
        if "torch" in self._tiers.hidden and origins.called_by_user_code():
            self._abandon(f"it loads {name} before torch")


def _call_recording_warnings(function: Callable[[], object]) -> bool:
    """Call a function, and return whether it warned. The warning filters that it sets stay in force."""
    with warnings.catch_warnings(record=True) as raised:
        function()
        filters = list(warnings.filters)
    warnings.filters[:] = filters  # type: ignore[index]
    return bool(raised)


def _some_warnings_are_errors() -> bool:
    return any(action == "error" for action, *_ in warnings.filters)


def _installed_modules_since(names_before: set[str]) -> dict[str, ModuleType]:
    added = {name: module for name, module in sys.modules.items() if name not in names_before}
    packages = {top_level(name) for name in added}
    installed = {package for package in packages if origins.is_installed(sys.modules.get(package))}
    return {name: module for name, module in added.items() if top_level(name) in installed}
