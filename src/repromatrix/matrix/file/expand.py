"""From blocks to cells: the product of the axes, less `exclude`, plus `include` by GitHub Actions' rules."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from repromatrix.errors import did_you_mean
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.parse import Term
from repromatrix.matrix.file.blocks import NAME, Block, Row
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.ids import identity
from repromatrix.matrix.normalise import make_cell, with_implied
from repromatrix.matrix.values import CPU
from repromatrix.util.versions import agree

MAX_CELLS = 100_000

_ENTANGLED = ("torch", "cuda", "rocm", "gpus", "gpu", CPU)  # a term on one of these may look at the others


def expand(blocks: Iterable[Block]) -> list[Cell]:
    counted = list(_within_limit(blocks))
    _refuse_misspelt_excludes(counted)
    return _distinct(made for block in counted for made in _cells(block))


def _within_limit(blocks: Iterable[Block]) -> Iterator[Block]:
    total = 0
    for block in blocks:
        total += block.most_cells
        if total > MAX_CELLS:
            raise block.node.error(
                f"With this block the matrix has {total:,} cells before 'exclude', and the limit is {MAX_CELLS:,}. "
                "A block is the product of its axes: vary fewer at once."
            )
        yield block


def _refuse_misspelt_excludes(blocks: list[Block]) -> None:
    """Any name under `env` or `packages` is well formed, so a misspelt one shows only by being used nowhere."""
    used = {axis for block in blocks for axis in block.axis_names}
    for condition, node in (rule for block in blocks for rule in block.exclude):
        for axis in condition.axes:
            if "." in axis and axis not in used:
                advice = did_you_mean(axis, used) or " Add the axis, or delete the rule."
                raise node.error(f"'exclude' names {axis}, which no block has.{advice}")


def _cells(block: Block) -> Iterator[tuple[Cell, bool, Node]]:
    """Each cell, whether it is named, and the node to blame for it."""
    product = itertools.product(*block.axes.values()) if block.axes else ()
    rows = _without_excluded([dict(zip(block.axes, values, strict=True)) for values in product], block)
    for row, node in _with_included(rows, block):
        name = row.pop(NAME, None)
        with node:
            cell = make_cell(row, name)
        yield cell, name is not None, node


def _without_excluded(rows: list[Row], block: Block) -> list[Row]:
    if not block.exclude:
        return rows
    fields = [with_implied(row) for row in rows]
    groups: dict[tuple[str, ...], list[list[int]]] = {}
    meeting: dict[Term, set[int]] = {}

    def rows_meeting(term: Term) -> set[int]:
        """A term is judged once for each group of rows that look alike to it, so many rules stay cheap."""
        if term not in meeting:
            axes = tuple(choice.axis for choice in term.alternatives)
            axes = tuple(sorted({*axes, *(_ENTANGLED if set(axes) & set(_ENTANGLED) else ())}))
            if axes not in groups:
                alike = defaultdict(list)
                for index, row in enumerate(fields):
                    alike[tuple(map(row.get, axes))].append(index)
                groups[axes] = list(alike.values())
            meeting[term] = {index for group in groups[axes] if term.holds(fields[group[0]]) for index in group}
        return meeting[term]

    excluded: set[int] = set()
    for condition, _ in block.exclude:
        excluded |= set.intersection(*map(rows_meeting, condition.terms))
    return [row for index, row in enumerate(rows) if index not in excluded]


def _with_included(rows: list[Row], block: Block) -> Iterator[tuple[Row, Node]]:
    """An `include` row joins every original row whose own values it leaves alone, or else is a cell of its own."""
    offered = {axis: set(values) for axis, values in block.axes.items()}
    has_torch = "torch" in block.axis_names
    present: dict[tuple[str, ...], set[tuple[str | None, ...]]] = {}
    additions: dict[tuple[str, ...], dict[tuple[str | None, ...], dict[str, int]]] = defaultdict(dict)
    own_cells = []
    for order, (row, node) in enumerate(block.include):
        keys = tuple(axis for axis in block.axes if axis in row)
        values = tuple(_as_offered(axis, row[axis], offered[axis], has_torch) for axis in keys)
        if keys not in present:
            present[keys] = {tuple(original[axis] for axis in keys) for original in rows}
        if values in present[keys]:
            additions[keys].setdefault(values, {}).update({axis: order for axis in row if axis not in keys})
        else:
            own_cells.append((dict(row), node))
    for original in rows:
        found = (by_values.get(tuple(original[axis] for axis in keys), {}) for keys, by_values in additions.items())
        node = block.node
        for order, axis in sorted((order, axis) for added in found for axis, order in added.items()):
            row, node = block.include[order]
            original[axis] = row[axis]
        yield original, node
    yield from own_cells


def _as_offered(axis: str, value: str | None, offered: set[str | None], has_torch: bool) -> str | None:
    """The block's own spelling of a value: with torch, 11.8.0 and cu118 are one build."""
    if axis == "cuda" and has_torch and value and "." in value and value not in offered:
        return min((other for other in offered if other and "." in other and agree(other, value)), default=value)
    if axis == "gpu" and value and value not in offered:
        return min((other for other in offered if other and other.lower() == value.lower()), default=value)
    return value


def _distinct(made: Iterable[tuple[Cell, bool, Node]]) -> list[Cell]:
    """Equal cells are one, and it keeps its name if it has one."""
    cells: dict[str, tuple[Cell, bool, Node]] = {}
    for cell, is_named, node in made:
        first, _, first_node = cells.setdefault(cell.id, (cell, is_named, node))
        if first is not cell and identity(first.declared) != identity(cell.declared):
            where = "" if first_node.line == node.line else f" The other is on line {first_node.line}."
            raise node.error(
                f"Two different cells are called {cell.id!r}.{where} A name is for a single cell: give each its own."
            )
        if not cell.unset <= first.unset:
            cells[cell.id] = (replace(first, unset=first.unset | cell.unset), *cells[cell.id][1:])
    named = {identity(cell.declared): cell.id for cell, is_named, _ in cells.values() if is_named}
    return [
        cell
        for cell, is_named, _ in cells.values()
        if is_named or named.get(identity(cell.declared), cell.id) == cell.id
    ]
