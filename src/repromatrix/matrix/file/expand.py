"""From blocks to cells: the product of the axes, less `exclude`, plus `include`."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix.axes import axis_for
from repromatrix.matrix.axes.base import Family
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.file.blocks import NAME, Block, Exclude, Row
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.file.rules import with_included, without_excluded
from repromatrix.matrix.ids import identity
from repromatrix.matrix.normalise import make_cell

log = logging.getLogger(__name__)

MAX_CELLS = 100_000


class _BlamedCell(NamedTuple):
    cell: Cell
    node: Node  # where an error in it is reported


def expand(blocks: Iterable[Block]) -> list[Cell]:
    all_blocks = _within_limit(blocks)
    _refuse_misspelt_excludes(all_blocks)
    cells = _one_for_each_id(_cells(all_blocks))
    return _without_unnamed_twins(cells)


def _within_limit(blocks: Iterable[Block]) -> list[Block]:
    """Count the cells before making any, and read no block past the limit."""
    counted = []
    total = 0
    for block in blocks:
        total += block.most_cells
        if total > MAX_CELLS:
            raise block.node.error(
                f"With this block the matrix has {total:,} cells before 'exclude', and the limit is {MAX_CELLS:,}. "
                "A block is the product of its axes: vary fewer at once."
            )
        counted.append(block)
    return counted


def _refuse_misspelt_excludes(blocks: list[Block]) -> None:
    """Any name under `env` or `packages` is well formed, so a misspelt one shows only by being used nowhere."""
    used: set[str] = set()
    rules: list[Exclude] = []
    for block in blocks:
        used |= block.axis_names
        rules += block.exclude
    for rule in rules:
        for axis in rule.condition.axes:
            if axis not in used and isinstance(axis_for(axis), Family):
                advice = did_you_mean(axis, used) or " Add the axis, or delete the rule."
                raise rule.node.error(f"'exclude' names {axis}, which no block has.{advice}")


def _cells(blocks: list[Block]) -> Iterator[_BlamedCell]:
    for block in blocks:
        combinations = _product(block)
        rows = without_excluded(combinations, block)
        if block.exclude:
            log.debug("line %s: 'exclude' keeps %d of %d cells", block.node.line, len(rows), len(combinations))
        for row, node in with_included(rows, block):
            name = row.pop(NAME, None)
            with node:
                cell = make_cell(row, name)
            if block.settings != cell.block:
                cell = replace(cell, block=block.settings)
            yield _BlamedCell(cell, node)


def _product(block: Block) -> list[Row]:
    if not block.axes:
        return []
    combinations = itertools.product(*block.axes.values())
    return [dict(zip(block.axes, values, strict=True)) for values in combinations]


def _one_for_each_id(cells: Iterable[_BlamedCell]) -> list[Cell]:
    """Join equal cells. The result unsets every variable that any of them does."""
    by_id: dict[str, _BlamedCell] = {}
    for blamed in cells:
        cell = blamed.cell
        first = by_id.setdefault(cell.id, blamed)
        if first is blamed:
            continue
        if identity(first.cell.declared) != identity(cell.declared):
            raise _name_clash(first, blamed)
        if first.cell.block != cell.block:
            raise blamed.node.error(
                f"The cell {cell.id} is also on line {first.node.line}, with another install, pytest-args or "
                "allow-failure. To run both, give one a 'name'."
            )
        if not cell.unset <= first.cell.unset:
            joined = replace(first.cell, unset=first.cell.unset | cell.unset)
            by_id[cell.id] = _BlamedCell(joined, first.node)
    return [blamed.cell for blamed in by_id.values()]


def _name_clash(first: _BlamedCell, second: _BlamedCell) -> InputError:
    where = ""
    if first.node.line != second.node.line:
        where = f" The other is on line {first.node.line}."
    return second.node.error(
        f"Two different cells are called {second.cell.id!r}.{where} A name is for a single cell: give each its own."
    )


def _without_unnamed_twins(cells: list[Cell]) -> list[Cell]:
    """Drop each cell that the matrix also has under a name."""
    named = {(identity(cell.declared), cell.block) for cell in cells if cell.named}
    if not named:
        return cells
    return [cell for cell in cells if cell.named or (identity(cell.declared), cell.block) not in named]
