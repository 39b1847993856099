"""The cells that ran, as columns of what was observed in them. A cell is its row number."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from repromatrix.matrix.cell import GPU_AXES
from repromatrix.results.records import CellRecord
from repromatrix.stack.observed import fields
from repromatrix.util.versions import parts, sort_key

STACK_AXES = ("torch", "gpus", "cuda", "rocm", "driver", "gpu", "python", "build")
PLACES = ("image", "modules", "interpreter")  # environments that someone else put together
ON_THE_GPU = frozenset({*GPU_AXES, "arch", "cublas", "cublaslt", "cudnn", "nccl", "rocblas", "hip", "libcuda", "zluda"})
_UNORDERED = frozenset({*PLACES, "gpu", "build", "arch", "backend", "machine", "project", "zluda", "torch_archs"})
_PARTS_THAT_MATTER = {"driver": 1, "python": 2}


@dataclass(frozen=True, eq=False)
class Column:
    axis: str
    values: Sequence[str | None]
    unmeasured: frozenset[str] = frozenset()  # declared by cells that did not run: a range never spans one

    def at(self, rows: Iterable[int]) -> set[str | None]:
        return set(map(self.values.__getitem__, rows))

    @cached_property
    def ordered(self) -> bool:
        if self.axis in _UNORDERED or self.axis.startswith("env."):
            return False
        return all(value is None or parts(value) for value in set(self.values))

    @cached_property
    def rank(self) -> dict[str | None, int]:
        """Each value's place: absent first, then oldest first."""
        present = sorted({value for value in self.values if value is not None})
        if self.ordered:
            present += sorted(self.unmeasured.difference(present))
            present.sort(key=sort_key)
        return {value: place for place, value in enumerate([None, *present])}


class Evidence:
    """Only axes that vary get a column, since no other can separate anything."""

    def __init__(self, cells: Sequence[CellRecord]) -> None:
        self.cells = [cell for cell in cells if cell.status == "ran"]
        self.row = {(cell.id, cell.stack): row for row, cell in enumerate(self.cells)}
        self._absent = [cell for cell in cells if cell.status != "ran"]
        self._fields = [fields(cell.observed) for cell in self.cells]
        self.on_gpu = [seen.get("gpus", "0") != "0" for seen in self._fields]
        declared = {axis for cell in self.cells for axis in cell.declared}
        self._axes = [*STACK_AXES, *sorted(declared.difference(STACK_AXES, ["interpreter"]))]

    @cached_property
    def exact(self) -> list[Column]:
        """The axes of a matrix, to the last digit."""
        return self._columns(self._axes)

    @cached_property
    def main(self) -> list[Column]:
        """The same as people name them: a driver by its branch, a Python by its minor version."""
        return [_shortened(column) for column in self.exact]

    @cached_property
    def details(self) -> list[Column]:
        """All else that was observed. It mostly follows from the axes, so it speaks only where they cannot."""
        seen = {name for observed in self._fields for name in observed}.difference(self._axes, PLACES)
        return self._columns([*sorted(seen, key=lambda name: (name not in ON_THE_GPU, name)), "interpreter"])

    @cached_property
    def places(self) -> list[Column]:
        return self._columns(PLACES)

    @cached_property
    def twins(self) -> Column:
        """Equal for cells that nothing observed tells apart."""
        columns = [*self.exact, *self.details]
        first: dict[tuple[str | None, ...], str] = {}
        rows = range(len(self.cells))
        return Column("stack", [first.setdefault(tuple(one.values[row] for one in columns), str(row)) for row in rows])

    def _columns(self, axes: Iterable[str]) -> list[Column]:
        columns = []
        for axis in axes:
            values = [_value(axis, cell, seen) for cell, seen in zip(self.cells, self._fields, strict=True)]
            if len(set(values)) > 1:
                unmeasured = frozenset(cell.declared[axis] for cell in self._absent if axis in cell.declared)
                columns.append(Column(axis, values, unmeasured))
        return columns


def _value(axis: str, cell: CellRecord, seen: Mapping[str, str]) -> str | None:
    if axis in PLACES:
        return cell.declared.get(axis)
    if axis == "build" and "build" not in seen:
        return seen.get("torch", "").partition("+")[2] or None
    if axis in seen:
        return seen[axis].partition("+")[0] if axis == "torch" else seen[axis]
    declared = cell.declared.get(axis)
    return declared if declared is None or axis.startswith("env.") else f"{declared} (unconfirmed)"


def _shortened(column: Column) -> Column:
    keep = _PARTS_THAT_MATTER.get(column.axis)
    if keep is None:
        return column
    short = {
        value: ".".join(value.split(".")[:keep]) if value and value[-1].isdigit() else value
        for value in set(column.values)
    }
    return Column(column.axis, [short[value] for value in column.values], column.unmeasured)
