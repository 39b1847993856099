"""The preloaded modules, which can be taken out of sys.modules and put back."""

from __future__ import annotations

import sys
from types import ModuleType

from ..wire import TextEnum
from .origins import attributes


class Tier(TextEnum):
    """The modules that one step of the zygote brought in."""

    TORCH = "torch"
    PYTEST = "pytest"


class Tiers:
    def __init__(self) -> None:
        self.modules: dict[Tier, dict[str, ModuleType]] = {}  # in the order of loading
        self.hidden: dict[str, Tier] = {}  # by the module's name

    def names_in(self, tier: Tier) -> list[str]:
        return list(self.modules.get(tier, {}))

    def find(self, name: str) -> ModuleType | None:
        """Return a preloaded module, whether it is hidden or not."""
        for modules in self.modules.values():
            if name in modules:
                return modules[name]
        return None

    def hide_all(self) -> None:
        for tier, modules in self.modules.items():
            for name, module in modules.items():
                parent, _, child = name.rpartition(".")
                # `torch.utils.checkpoint` must stay an AttributeError for a repro that never imports it.
                if parent not in modules:
                    namespace = attributes(self.find(parent))
                    if namespace.get(child) is module:
                        del namespace[child]
                sys.modules.pop(name, None)
                self.hidden[name] = tier

    def show(self, name: str) -> None:
        """Put a hidden module back in sys.modules, and in its parent if that is of another tier."""
        tier = self.hidden.pop(name)
        modules = self.modules[tier]
        sys.modules[name] = modules[name]
        parent, _, child = name.rpartition(".")
        if parent not in modules:
            attributes(self.find(parent)).setdefault(child, modules[name])
