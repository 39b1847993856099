"""A cell: one value for each axis."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

GPU_AXES = ("cuda", "rocm", "driver", "gpus", "gpu")


@dataclass(frozen=True)
class Cell:
    """`declared` holds normal forms. It omits null axes, and always has `gpus` on a GPU cell."""

    id: str
    declared: Mapping[str, str] = field(hash=False)
    unset: frozenset[str] = field(default=frozenset(), compare=False)  # variables declared null: never inherited

    def get(self, axis: str) -> str | None:
        return self.declared.get(axis)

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
        return {axis[len(prefix) :]: value for axis, value in self.declared.items() if axis.startswith(prefix)}
