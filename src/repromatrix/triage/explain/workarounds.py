"""From a failing cell, the nearest one that passes: the workaround."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import ne

from repromatrix.matrix.words import setting
from repromatrix.triage.explain.evidence import ON_THE_GPU, Column, Evidence
from repromatrix.util.text import listed

_EASIEST_FIRST = ("env", "packages", "torch", "cuda", "rocm", "build", "python", "gpus", "driver", "gpu")


@dataclass(frozen=True)
class Workaround:
    cell: str
    passing: str
    changes: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.cell} fails; {self.passing} passes, {listed(self.changes)}"


class Neighbours:
    """Measures on the main axes, and on any finer column that a rule needed."""

    def __init__(self, evidence: Evidence, passing: Sequence[int], decisive: Sequence[Column]) -> None:
        self._evidence = evidence
        self._passing = passing
        self._columns = list({column.axis: column for column in [*evidence.main, *decisive]}.values())
        # A build mostly follows torch or CUDA, so counting it would count one change twice.
        self._counted = [column for column in self._columns if column.axis != "build"]
        self._points = list(zip(*([one.values[row] for row in passing] for one in self._counted), strict=True))

    def nearest(self, row: int) -> int:
        """Fewest changes; then the easiest, the smallest step, and the newer version. The CPU comes last."""
        point = [column.values[row] for column in self._counted]
        on_gpu = self._evidence.on_gpu
        distances = [
            sum(map(ne, point, other)) + (len(point) if on_gpu[row] != on_gpu[passing] else 0)
            for passing, other in zip(self._passing, self._points or [()] * len(self._passing), strict=True)
        ]
        least = min(distances)
        close = (passing for passing, distance in zip(self._passing, distances, strict=True) if distance == least)
        return min(close, key=lambda passing: self._effort(row, passing))

    def workaround(self, row: int) -> Workaround | None:
        """None when nothing observed tells the passing cell from this one."""
        passing = self.nearest(row)
        on_gpu = self._evidence.on_gpu
        differing = self._differing(row, passing)
        changes = []
        if on_gpu[row] != on_gpu[passing]:
            changes.append("on a GPU" if on_gpu[passing] else "on the CPU")
            differing = [column for column in differing if column.axis not in ON_THE_GPU and column.axis != "build"]
        if any(column.axis in ("cuda", "rocm") for column in differing):
            differing = [column for column in differing if column.axis != "build"]
        changes += [f"with {setting(column.axis, column.values[passing])}" for column in differing]
        cells = self._evidence.cells
        return Workaround(cells[row].id, cells[passing].id, tuple(changes)) if changes else None

    def _differing(self, row: int, other: int) -> list[Column]:
        return [column for column in self._columns if column.values[row] != column.values[other]]

    def _effort(self, row: int, other: int) -> tuple[int, int, int]:
        differing = self._differing(row, other)
        steps = [column.rank[column.values[other]] - column.rank[column.values[row]] for column in differing]
        kinds = [column.axis.partition(".")[0] for column in differing]
        hard = sum(_EASIEST_FIRST.index(kind) if kind in _EASIEST_FIRST else len(_EASIEST_FIRST) for kind in kinds)
        return hard, sum(map(abs, steps)), -sum(steps)
