"""Chooses the values of the axes that a bisect holds while one axis varies."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.matrix.axes import place_axes
from repromatrix.matrix.axes.runtimes import TOOLKITS
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.compare import NULL
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.normalise import make_cell
from repromatrix.triage.bisect.question import Question
from repromatrix.util.text import listed

log = logging.getLogger(__name__)

HeldAxes = Mapping[str, str | None]  # None is a variable that stays unset


class _Choice(NamedTuple):
    """Axes that could be held, and the first cell of the matrix that has them."""

    axes: HeldAxes
    cell: Cell


def choose_held_axes(question: Question, cells: Sequence[Cell], selectors: Sequence[str]) -> HeldAxes:
    """Return what to hold. `--cells` picks cells that differ in the bisected axis alone, or spells one out."""
    axes = _from_matrix_or_selector(question, cells, selectors)
    if "interpreter" in axes and question.axis in ("torch", "python", *TOOLKITS):
        raise InputError(f"An interpreter is never modified, so its {question.axis} cannot vary. Hold another cell.")
    return {**axes, **question.held_axes}


def cell_at(question: Question, held_axes: HeldAxes, value: str) -> Cell:
    """Return the cell that tries one value of the bisected axis."""
    axes = dict(held_axes)
    axes[question.axis] = None if value == NULL else value
    return make_cell(axes)


def _from_matrix_or_selector(question: Question, cells: Sequence[Cell], selectors: Sequence[str]) -> HeldAxes:
    replaced = _axes_set_by_flags(question)
    spelt_out = _spelt_out_axes(selectors)
    try:
        candidates = _candidate_cells(question, cells, selectors)
    except InputError:
        if spelt_out is None:
            raise
        candidates = []
    choices = _distinct_choices(candidates, replaced)

    if len(choices) == 1:
        log.debug("holding the other axes of %s, the only choice in the matrix", choices[0].cell.id)
        return choices[0].axes
    if spelt_out is not None:
        log.debug("holding the axes that --cells spells out, since it does not pick one choice in the matrix")
        return _without(spelt_out, replaced)
    if not choices:
        log.debug("holding only what the flags name, since the matrix offers no cell")
        return {}
    default = None if selectors else _default_choice(choices)
    if default is not None:
        log.debug("holding the other axes of %s, the plainest of %d choices", default.cell.id, len(choices))
        return default.axes
    ids = listed([choice.cell.id for choice in choices], "or", limit=12)
    raise InputError(f"These cells differ in more than {question.axis}. Say which to hold with --cells: {ids}.")


def _axes_set_by_flags(question: Question) -> set[str]:
    axes = {question.axis, *question.held_axes}
    if "cuda" in question.held_axes:
        axes.add("rocm")  # a build tag is held under `cuda`, whichever toolkit it names
    return axes


def _spelt_out_axes(selectors: Sequence[str]) -> HeldAxes | None:
    """Return the axes of the cell that a single selector such as `cuda=12.4,python=3.12` spells out."""
    if len(selectors) != 1 or "=" not in selectors[0]:
        return None
    axes = {}
    for term in parse_condition(selectors[0]).terms:
        comparison, *alternatives = term.alternatives
        if alternatives or comparison.op != "=":
            return None
        axes[comparison.axis] = comparison.value
    return make_cell(axes).declared


def _candidate_cells(question: Question, cells: Sequence[Cell], selectors: Sequence[str]) -> list[Cell]:
    """Return the selected cells. Environments that someone else built are left out, unless they were asked for."""
    selected = select_cells(cells, selectors)
    places = place_axes()
    if selectors or question.axis in places:
        return selected
    return [cell for cell in selected if not any(map(cell.get, places))]


def _distinct_choices(cells: Sequence[Cell], replaced: Collection[str]) -> list[_Choice]:
    choices: dict[tuple[tuple[str, str | None], ...], _Choice] = {}
    for cell in cells:
        axes = _without(_axes_of(cell), replaced)
        choices.setdefault(tuple(axes.items()), _Choice(axes, cell))
    return list(choices.values())


def _axes_of(cell: Cell) -> HeldAxes:
    axes: dict[str, str | None] = dict(cell.declared)
    for variable in sorted(cell.unset):
        axes[f"env.{variable}"] = None
    return axes


def _without(axes: HeldAxes, replaced: Collection[str]) -> HeldAxes:
    return {name: value for name, value in axes.items() if name not in replaced}


def _default_choice(choices: Sequence[_Choice]) -> _Choice | None:
    """Return the choice that holds nothing, or else the only one on the CPU."""
    for choice in choices:
        if not choice.axes:
            return choice
    on_cpu = [choice for choice in choices if not choice.cell.gpus]
    return on_cpu[0] if len(on_cpu) == 1 else None
