"""From a failing cell, the nearest one that passes: the workaround."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import ne

from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.triage.explain.evidence import Evidence, Factor, Value
from repromatrix.util.text import listed


@dataclass(frozen=True)
class Workaround:
    cell: str
    passing: str
    changes: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.cell} fails; {self.passing} passes, {listed(self.changes)}"

    def as_json(self) -> dict[str, object]:
        return {"cell": self.cell, "passing": self.passing, "changes": list(self.changes)}


class Neighbours:
    """The passing rows, compared with a failing one on the main axes and on any finer factor that a rule needed."""

    def __init__(self, evidence: Evidence, passing: Sequence[int], rule_factors: Sequence[Factor]) -> None:
        self._evidence = evidence
        self._passing = passing
        finest_by_axis = {factor.axis: factor for factor in [*evidence.main, *rule_factors]}
        self._factors = list(finest_by_axis.values())
        # A build mostly follows torch or CUDA, so counting it would count one change twice.
        self._counted = _without_build(self._factors)
        self._passing_points = self._points(passing)

    def workarounds(self, failing: Iterable[int]) -> list[Workaround]:
        """Return one for each failing row, unless nothing observed tells it from the nearest passing one."""
        cells = self._evidence.cells
        workarounds = []
        for row in failing:
            nearest = self._nearest(row)
            changes = self._describe_changes(row, nearest)
            if changes:
                workarounds.append(Workaround(cells[row].id, cells[nearest].id, tuple(changes)))
        return workarounds

    def _points(self, rows: Sequence[int]) -> list[tuple[Value, ...]]:
        """Return each row's values of the counted factors."""
        if not self._counted:
            return [() for _ in rows]
        values_by_factor = [factor.each_value_in(rows) for factor in self._counted]
        return list(zip(*values_by_factor, strict=True))

    def _nearest(self, row: int) -> int:
        """Return the passing row with the fewest changes, and of those the easiest to reach."""
        on_gpu = self._evidence.on_gpu
        (point,) = self._points([row])
        by_distance: dict[int, list[int]] = {}
        for passing_row, passing_point in zip(self._passing, self._passing_points, strict=True):
            distance = sum(map(ne, point, passing_point))
            if on_gpu[row] != on_gpu[passing_row]:
                distance += len(point)  # a move between the CPU and a GPU comes last
            by_distance.setdefault(distance, []).append(passing_row)
        closest = by_distance[min(by_distance)]
        return min(closest, key=lambda passing_row: self._effort(row, passing_row))

    def _effort(self, row: int, passing_row: int) -> tuple[int, int, int]:
        """Return a sort key that prefers the easiest axes, then the smallest steps, then newer versions."""
        difficulty = 0
        steps = []
        for factor in self._differing(row, passing_row):
            difficulty += factor.field.effort
            from_rank = factor.rank[factor.values[row]]
            to_rank = factor.rank[factor.values[passing_row]]
            steps.append(to_rank - from_rank)
        return difficulty, sum(map(abs, steps)), -sum(steps)

    def _describe_changes(self, row: int, passing_row: int) -> list[str]:
        on_gpu = self._evidence.on_gpu
        differing = self._differing(row, passing_row)
        changes = []
        if on_gpu[row] != on_gpu[passing_row]:
            changes.append("on a GPU" if on_gpu[passing_row] else "on the CPU")
            differing = [factor for factor in _without_build(differing) if not factor.field.on_gpu]
        brings_its_build = TOOLKITS if on_gpu[row] else ("torch",)  # a CPU cell cannot ask for one
        if any(factor.axis in brings_its_build for factor in differing):
            differing = _without_build(differing)
        for factor in differing:
            setting = factor.field.setting(factor.values[passing_row])
            changes.append(f"with {setting}")
        return changes

    def _differing(self, row: int, passing_row: int) -> list[Factor]:
        return [factor for factor in self._factors if factor.values[row] != factor.values[passing_row]]


def _without_build(factors: Sequence[Factor]) -> list[Factor]:
    return [factor for factor in factors if factor.axis != "build"]
