"""Applies a block's `exclude` and `include` to the product of its axes, by GitHub Actions' rules.

A block may have 100,000 rows and thousands of rules, so neither step tries each rule on each row.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from repromatrix.matrix.axes import axis_for
from repromatrix.matrix.axes.spelling import CPU
from repromatrix.matrix.conditions.parse import Term
from repromatrix.matrix.file.blocks import Block, Row
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.normalise import with_implied
from repromatrix.util.versions import agree

_ENTANGLED = frozenset({"torch", "cuda", "rocm", "gpus", "gpu", CPU})  # a term on one of these may read the others

_Axes = tuple[str, ...]
_Values = tuple[str | None, ...]  # a row's values for some axes


class BlamedRow(NamedTuple):
    row: Row
    node: Node  # where an error in it is reported


def without_excluded(rows: list[Row], block: Block) -> list[Row]:
    if not block.exclude:
        return rows
    matcher = _TermMatcher(rows)
    excluded: set[int] = set()
    for rule in block.exclude:
        meeting_each_term = [matcher.rows_meeting(term) for term in rule.condition.terms]
        excluded |= set.intersection(*meeting_each_term)
    return [row for index, row in enumerate(rows) if index not in excluded]


class _TermMatcher:
    """Judges a term once for each group of rows that agree on the axes that it reads."""

    def __init__(self, rows: list[Row]) -> None:
        self._rows = [with_implied(row) for row in rows]
        self._groups: dict[_Axes, list[list[int]]] = {}
        self._meeting: dict[Term, set[int]] = {}

    def rows_meeting(self, term: Term) -> set[int]:
        """Return the indexes of the rows for which a term holds."""
        if term not in self._meeting:
            indexes: set[int] = set()
            for group in self._grouped_by(_axes_read_by(term)):
                if term.holds(self._rows[group[0]]):
                    indexes.update(group)
            self._meeting[term] = indexes
        return self._meeting[term]

    def _grouped_by(self, axes: _Axes) -> list[list[int]]:
        if axes not in self._groups:
            by_values = defaultdict(list)
            for index, row in enumerate(self._rows):
                values = tuple(map(row.get, axes))
                by_values[values].append(index)
            self._groups[axes] = list(by_values.values())
        return self._groups[axes]


def _axes_read_by(term: Term) -> _Axes:
    axes = {comparison.axis for comparison in term.alternatives}
    if axes & _ENTANGLED:
        axes |= _ENTANGLED
    return tuple(sorted(axes))


def with_included(rows: list[Row], block: Block) -> Iterator[BlamedRow]:
    """Yield the rows with what `include` adds to them, and then the rows of `include` that fit none.

    A row of `include` fits each original row that has the same values on the axes that they share.
    """
    includes = _Includes(rows, block)
    for row in rows:
        node = block.node
        for position, axis in includes.additions_to(row):
            include = block.include[position]
            row[axis] = include.row[axis]
            node = include.node
        yield BlamedRow(row, node)
    yield from includes.fitting_none


class _Includes:
    """The rows of `include`, indexed by the original rows that they fit."""

    def __init__(self, rows: list[Row], block: Block) -> None:
        self.fitting_none: list[BlamedRow] = []
        self._rows = rows
        self._offered = {axis: set(values) for axis, values in block.axes.items()}
        self._has_torch = "torch" in block.axis_names
        self._present: dict[_Axes, set[_Values]] = {}
        # By the shared axes and their values: each added axis, and the position of the last row that adds it.
        self._additions: dict[_Axes, dict[_Values, dict[str, int]]] = defaultdict(dict)
        for position, include in enumerate(block.include):
            if not self._index(include.row, position):
                self.fitting_none.append(BlamedRow(dict(include.row), include.node))

    def additions_to(self, row: Row) -> list[tuple[int, str]]:
        """Return the axes that a row gains, each after its position in `include`. A later one overwrites."""
        additions = []
        for shared_axes, by_values in self._additions.items():
            added = by_values.get(_values_of(row, shared_axes), {})
            for axis, position in added.items():
                additions.append((position, axis))
        return sorted(additions)

    def _index(self, row: Row, position: int) -> bool:
        """Note what a row of `include` adds. Return whether it fits any original row."""
        shared_axes = tuple(axis for axis in self._offered if axis in row)
        values = tuple(self._as_offered(axis, row[axis]) for axis in shared_axes)
        if shared_axes not in self._present:
            self._present[shared_axes] = {_values_of(original, shared_axes) for original in self._rows}
        if values not in self._present[shared_axes]:
            return False
        added = self._additions[shared_axes].setdefault(values, {})
        for axis in row:
            if axis not in shared_axes:
                added[axis] = position
        return True

    def _as_offered(self, axis: str, value: str | None) -> str | None:
        """Return the block's own spelling of a value."""
        if not value or value in self._offered[axis]:
            return value
        if axis == "cuda" and self._has_torch:
            is_same = _is_same_cuda_build
        elif axis_for(axis).ignores_case:
            is_same = _is_same_but_for_case
        else:
            return value
        spellings = [offered for offered in self._offered[axis] if offered and is_same(offered, value)]
        return min(spellings, default=value)


def _is_same_cuda_build(first: str, second: str) -> bool:
    """With torch, 11.8.0 and 11.8 are one build. A bare 11 is none."""
    return "." in first and "." in second and agree(first, second)


def _is_same_but_for_case(first: str, second: str) -> bool:
    return first.lower() == second.lower()


def _values_of(row: Row, axes: _Axes) -> _Values:
    return tuple(map(row.get, axes))
