"""A cell: one value for each axis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto


class PythonSource(Enum):
    """Where a cell's Python comes from."""

    MANAGED = auto()  # an environment that repromatrix builds
    INTERPRETER = auto()  # the `interpreter` axis, with or without `modules`
    MODULES = auto()  # the python3 that the `modules` axis puts on PATH
    IMAGE = auto()  # the `image` axis

    @property
    def is_on_host(self) -> bool:
        """Whether it is one of the host's own Pythons, which no container has."""
        return self in (PythonSource.INTERPRETER, PythonSource.MODULES)


@dataclass(frozen=True)
class BlockSettings:
    """What a block sets for its own cells. The two lists follow those of the whole file."""

    install: tuple[str, ...] = ()
    pytest_args: tuple[str, ...] = ()
    allow_failure: bool = False


@dataclass(frozen=True)
class Cell:
    """One stack to run on. `declared` holds normal forms, omits null axes, and always has `gpus` on a GPU cell."""

    id: str
    declared: Mapping[str, str] = field(hash=False)
    unset: frozenset[str] = field(default=frozenset(), compare=False)  # variables declared null: never inherited
    named: bool = field(default=False, compare=False)  # its id is a `name` that the user chose
    block: BlockSettings = field(default=BlockSettings(), compare=False)
    admitted_pythons: tuple[str, ...] = field(default=(), compare=False)  # to choose from; empty if any will do

    def get(self, axis: str) -> str | None:
        return self.declared.get(axis)

    @property
    def python_source(self) -> PythonSource:
        if self.get("interpreter"):
            return PythonSource.INTERPRETER
        if self.modules:
            return PythonSource.MODULES
        if self.get("image"):
            return PythonSource.IMAGE
        return PythonSource.MANAGED

    @property
    def gpus(self) -> int:
        return int(self.declared.get("gpus", 0))

    @property
    def packages(self) -> dict[str, str]:
        return self._under("packages.")

    @property
    def env(self) -> dict[str, str]:
        return self._under("env.")

    @property
    def modules(self) -> list[str]:
        return self.declared.get("modules", "").split()

    def _under(self, prefix: str) -> dict[str, str]:
        members = {}
        for axis, value in self.declared.items():
            if axis.startswith(prefix):
                members[axis.removeprefix(prefix)] = value
        return members
