"""`--cells`: ids and conditions, which add up."""

from __future__ import annotations

import re
from collections.abc import Sequence

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix import names
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.parse import Condition, parse_condition
from repromatrix.matrix.values import CPU
from repromatrix.util import versions

_SHOWN = 12  # values of one axis in a message
_PLAN = " 'repromatrix plan' lists the cells."


def select_cells(cells: Sequence[Cell], selectors: Sequence[str]) -> list[Cell]:
    """The cells that any selector picks, in the matrix's order; all of them when there is none."""
    if not selectors:
        return list(cells)
    ids = {cell.id for cell in cells}
    chosen: set[str] = set()
    for selector in selectors:
        listed = {part.strip() for part in selector.split(",")}
        try:
            chosen |= listed if listed <= ids else _meeting(selector, cells)
        except InputError as error:
            raise InputError(f"--cells {selector!r}: {error.cause}") from None
    return [cell for cell in cells if cell.id in chosen]


def _meeting(selector: str, cells: Sequence[Cell]) -> set[str]:
    if re.fullmatch(r"[\w.,\s-]+", selector):
        _refuse_unknown_ids(selector, cells)
    words = {word.strip() for word in selector.split(",")} - {CPU}
    if any(cell.id in words and not names.is_axis(cell.id) for cell in cells):
        raise InputError("An id cannot be a term of a condition. Give it its own --cells.")
    condition = parse_condition(selector)
    used = {axis for cell in cells for axis in cell.declared}
    for axis in condition.axes:
        if "." in axis and axis not in used:  # with != a misspelt name would pick every cell
            raise InputError(f"No cell has {axis}.{did_you_mean(axis, used) or _PLAN}")
    chosen = {cell.id for cell in cells if condition.holds(cell.declared)}
    if not chosen:
        raise InputError(f"No cell matches it.{_what_there_is(condition, cells)}{_PLAN}")
    return chosen


def _refuse_unknown_ids(selector: str, cells: Sequence[Cell]) -> None:
    """With no operator, each word is an id or the bare name of an axis."""
    ids = {cell.id: None for cell in cells}
    for word in map(str.strip, selector.split(",")):
        if word and word not in ids and word.lower() != CPU and not names.is_axis(word):
            advice = f" Did you mean 'torch={word}'?" if re.fullmatch(r"[0-9]+\.[0-9.]+", word) else ""
            advice = advice or did_you_mean(word, [*ids, *names.AXES]) or _PLAN
            raise InputError(f"No cell has the id {word!r}.{advice}")


def _what_there_is(condition: Condition, cells: Sequence[Cell]) -> str:
    for term in condition.terms:
        if not any(term.holds(cell.declared) for cell in cells):
            axis = term.alternatives[0].axis
            values = sorted({cell.declared[axis] for cell in cells if axis in cell.declared}, key=versions.sort_key)
            if not values:
                return " Every cell has a GPU." if axis == CPU else f" No cell declares {axis}."
            return f" The matrix has {axis} {', '.join(values[:_SHOWN])}{', ...' if values[_SHOWN:] else ''}."
    return " A comma means 'and'; repeat --cells to add cells."
