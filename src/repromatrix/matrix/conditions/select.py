"""`--cells`: ids and conditions, which add up."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix import names
from repromatrix.matrix.axes import single_axes
from repromatrix.matrix.axes.spelling import CPU
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.parse import Condition, parse_condition
from repromatrix.util import versions
from repromatrix.util.text import listed

log = logging.getLogger(__name__)

_VALUES_SHOWN = 12  # of one axis, in a message
_SEE_THE_PLAN = " 'repromatrix plan' lists the cells."
_ONLY_WORDS = re.compile(r"[\w.,\s-]+")
_BARE_VERSION = re.compile(r"[0-9]+\.[0-9.]+")


def select_cells(cells: Sequence[Cell], selectors: Sequence[str]) -> list[Cell]:
    """Return the cells that any selector picks, in the matrix's order. With no selector, return them all."""
    if not selectors:
        return list(cells)
    ids = {cell.id for cell in cells}
    chosen: set[str] = set()
    for selector in selectors:
        words = set(_words(selector))
        if words <= ids:
            log.debug("--cells names %d of %d cells by id", len(words), len(cells))
            chosen |= words
            continue
        try:
            chosen |= _ids_meeting(selector, cells)
        except InputError as error:
            raise InputError(f"--cells {selector!r}: {error.cause}") from None
    return [cell for cell in cells if cell.id in chosen]


def one_cell(cells: Sequence[Cell], wanted: str, flag: str) -> Cell:
    """Return the cell that a flag names by its id, its torch version or a condition."""
    is_an_id = any(cell.id == wanted for cell in cells)
    selector = f"torch={wanted}" if _BARE_VERSION.fullmatch(wanted) and not is_an_id else wanted
    try:
        chosen = select_cells(cells, [selector])
    except InputError as error:
        raise InputError(error.cause.replace(f"--cells {selector!r}", f"{flag} {wanted!r}", 1)) from None
    if len(chosen) > 1:
        raise InputError(f"{flag} {wanted!r} fits {listed([cell.id for cell in chosen])}. Give one of these ids.")
    return chosen[0]


def _words(selector: str) -> list[str]:
    return [word.strip() for word in selector.split(",")]


def _ids_meeting(selector: str, cells: Sequence[Cell]) -> set[str]:
    if _ONLY_WORDS.fullmatch(selector):
        _refuse_unknown_ids(selector, cells)
    _refuse_ids_among_terms(selector, cells)
    condition = parse_condition(selector)
    _refuse_undeclared_members(condition, cells)
    chosen = {cell.id for cell in cells if condition.holds(cell.declared)}
    log.debug("--cells: a condition on %s picks %d of %d cells", ", ".join(condition.axes), len(chosen), len(cells))
    if not chosen:
        raise InputError(f"No cell matches it.{_why_none_match(condition, cells)}{_SEE_THE_PLAN}")
    return chosen


def _refuse_unknown_ids(selector: str, cells: Sequence[Cell]) -> None:
    """With no operator, each word must be an id or the bare name of an axis."""
    ids = {cell.id for cell in cells}
    for word in _words(selector):
        if not word or word in ids or word.lower() == CPU or names.is_axis(word):
            continue
        if _BARE_VERSION.fullmatch(word):
            advice = f" Did you mean 'torch={word}'?"
        else:
            advice = did_you_mean(word, [*ids, *single_axes()]) or _SEE_THE_PLAN
        raise InputError(f"No cell has the id {word!r}.{advice}")


def _refuse_ids_among_terms(selector: str, cells: Sequence[Cell]) -> None:
    words = set(_words(selector)) - {CPU}
    for cell in cells:
        if cell.id in words and not names.is_axis(cell.id):
            raise InputError("An id cannot be a term of a condition. Give it its own --cells.")


def _refuse_undeclared_members(condition: Condition, cells: Sequence[Cell]) -> None:
    """Refuse a package or a variable that no cell has. With `!=`, a misspelt name would pick every cell."""
    declared: set[str] = set()
    for cell in cells:
        declared.update(cell.declared)
    for axis in condition.axes:
        if "." in axis and axis not in declared:
            raise InputError(f"No cell has {axis}.{did_you_mean(axis, declared) or _SEE_THE_PLAN}")


def _why_none_match(condition: Condition, cells: Sequence[Cell]) -> str:
    for term in condition.terms:
        if not any(term.holds(cell.declared) for cell in cells):
            return _what_the_matrix_has(term.alternatives[0].axis, cells)
    return " A comma means 'and'; repeat --cells to add cells."


def _what_the_matrix_has(axis: str, cells: Sequence[Cell]) -> str:
    if axis == CPU:
        return " Every cell has a GPU."
    values = {cell.declared[axis] for cell in cells if axis in cell.declared}
    if not values:
        return f" No cell declares {axis}."
    shown = sorted(values, key=versions.sort_key)[:_VALUES_SHOWN]
    if len(values) > _VALUES_SHOWN:
        shown.append("...")
    return f" The matrix has {axis} {', '.join(shown)}."
