"""The cells that ran, as a table of what was observed: a row for each cell's stack, and a factor for each axis."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from repromatrix.matrix.axes import field_for, place_axes, stack_fields
from repromatrix.matrix.axes.field import Field
from repromatrix.matrix.axes.system import system_in_words
from repromatrix.results.records import CellRecord, Status
from repromatrix.stack.observed import fields
from repromatrix.util.versions import parts, sort_key

Value = str | None  # None where the cell has no such thing


@dataclass(frozen=True, eq=False)
class Factor:
    """One axis or observed field, with its value in each row."""

    axis: str
    values: Sequence[Value]
    unmeasured: frozenset[str] = frozenset()  # declared by cells that did not run: a range never spans one

    @cached_property
    def field(self) -> Field:
        return field_for(self.axis)

    @cached_property
    def is_ordered(self) -> bool:
        """Whether its values are versions, which have an order."""
        return self.field.is_ordered and all(map(parts, self._present))

    @cached_property
    def rank(self) -> dict[Value, int]:
        """Each value's place: absent first, then oldest first."""
        return {value: place for place, value in enumerate([None, *self._ascending()])}

    def _ascending(self) -> list[str]:
        if self.is_ordered:
            return sorted(self._present | self.unmeasured, key=sort_key)
        return sorted(self._present)

    @cached_property
    def _present(self) -> set[str]:
        return {value for value in self.values if value is not None}

    def each_value_in(self, rows: Iterable[int]) -> Iterator[Value]:
        return map(self.values.__getitem__, rows)  # the search spends its time here, and this loops in C

    def values_in(self, rows: Iterable[int]) -> set[Value]:
        return set(self.each_value_in(rows))

    def in_order(self, values: Iterable[Value]) -> list[Value]:
        return sorted(values, key=lambda value: self.rank[value])


class Evidence:
    """What a run observed. Only axes that vary become factors, since no other can separate anything."""

    def __init__(self, records: Sequence[CellRecord]) -> None:
        self.cells = [record for record in records if record.status == Status.RAN]
        self._cells_not_run = [record for record in records if record.status != Status.RAN]
        self._observed = [fields(cell.observed) for cell in self.cells]
        self.row_of = {(cell.id, cell.stack): row for row, cell in enumerate(self.cells)}
        self.on_gpu = [observed.get("gpus", "0") != "0" for observed in self._observed]

    @cached_property
    def exact(self) -> list[Factor]:
        """The axes of a matrix, to the last digit."""
        return self._factors(self._matrix_axes)

    @cached_property
    def main(self) -> list[Factor]:
        """The same axes as people name them: a driver by its branch, a Python by its minor version."""
        return [_as_people_name_it(factor) for factor in self.exact]

    @cached_property
    def details(self) -> list[Factor]:
        """All else that was observed. It mostly follows from the axes, so it is used only where they do not fit."""
        names: set[str] = set()
        for observed in self._observed:
            names.update(observed)
        names.difference_update(self._matrix_axes, place_axes())
        gpu_first = sorted(names, key=lambda name: (not field_for(name).on_gpu, name))
        return self._factors([*gpu_first, "interpreter"])

    @cached_property
    def places(self) -> list[Factor]:
        """The axes that name an environment built by someone else."""
        return self._factors(place_axes())

    def any_on_cpu(self, rows: Iterable[int]) -> bool:
        return not all(self.on_gpu[row] for row in rows)

    def share_a_stack(self, rows: Iterable[int], other_rows: Iterable[int]) -> bool:
        """Whether nothing observed tells one of `rows` from one of `other_rows`."""
        stacks = {self._stack_numbers[row] for row in rows}
        return any(self._stack_numbers[row] in stacks for row in other_rows)

    @cached_property
    def _stack_numbers(self) -> list[int]:
        """For each row, the first row that equals it in every factor."""
        factors = [*self.exact, *self.details]
        first_rows: dict[tuple[Value, ...], int] = {}
        numbers = []
        for row in range(len(self.cells)):
            stack = tuple(factor.values[row] for factor in factors)
            numbers.append(first_rows.setdefault(stack, row))
        return numbers

    @cached_property
    def _matrix_axes(self) -> list[str]:
        """The axes that every run is compared on, then the others that this run declares."""
        usual = stack_fields()
        declared: set[str] = set()
        for cell in self.cells:
            declared.update(cell.declared)
        declared.difference_update(usual)
        declared.discard("interpreter")  # a path explains less than what was found there, so it is the last detail
        return usual + sorted(declared)

    def _factors(self, axes: Iterable[str]) -> list[Factor]:
        factors = []
        for axis in axes:
            values = self._values(axis)
            if len(set(values)) > 1:
                factors.append(Factor(axis, values, self._unmeasured(axis)))
        return factors

    def _values(self, axis: str) -> list[Value]:
        if field_for(axis).is_place:
            return [cell.declared.get(axis) for cell in self.cells]
        rows = zip(self.cells, self._observed, strict=True)
        return [_observed_value(axis, cell, observed) for cell, observed in rows]

    def _unmeasured(self, axis: str) -> frozenset[str]:
        return frozenset(cell.declared[axis] for cell in self._cells_not_run if axis in cell.declared)


def _observed_value(axis: str, cell: CellRecord, observed: Mapping[str, str]) -> Value:
    """Return what was observed, or else what was declared, marked as such."""
    if axis == "torch" and "torch" in observed:
        version, _, _ = observed["torch"].partition("+")
        return version
    if axis == "build" and "build" not in observed:
        _, _, tag = observed.get("torch", "").partition("+")
        return tag or None
    if axis == "os" and "wine" in observed:  # which is no proof of Windows
        return system_in_words(cell.observed)
    if axis == "gpu" and "card" in observed:  # ROCm may give unlike cards one name
        return observed["card"]
    if axis in observed:
        return observed[axis]

    declared = cell.declared.get(axis)
    if declared is None or axis.startswith("env."):
        return declared
    return f"{declared} (unconfirmed)"


def _as_people_name_it(factor: Factor) -> Factor:
    length = factor.field.parts_that_matter
    if length is None:
        return factor
    shortened = {value: _first_parts(value, length) for value in set(factor.values)}
    return Factor(factor.axis, [shortened[value] for value in factor.values], factor.unmeasured)


def _first_parts(version: Value, length: int) -> Value:
    if not version or not version[-1].isdigit():  # such as "535.54 (unconfirmed)"
        return version
    return ".".join(version.split(".")[:length])
