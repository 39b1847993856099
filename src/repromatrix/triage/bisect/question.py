"""From bisect's flags to the axis that varies, its values, and the cell that is held."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.cell import Cell
from repromatrix.matrix.conditions.compare import NULL
from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.conditions.select import select_cells
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.values import expand_range, normal_value, split_build
from repromatrix.matrix.words import axis_name
from repromatrix.stack import builds
from repromatrix.triage.explain.evidence import PLACES
from repromatrix.util.text import listed
from repromatrix.util.versions import MOVING, minor_of, parts, sort_key, starts_with

MOST_VALUES = 10_000

Held = Mapping[str, str | None]


@dataclass(frozen=True)
class Question:
    """A missing end is open. `values` replaces the range with a list in the user's order."""

    axis: str
    first: str | None = None
    last: str | None = None
    values: tuple[str, ...] = ()
    bad: str | None = None
    held: Mapping[str, str] = field(default_factory=dict)

    @property
    def asks_the_index(self) -> bool:
        return not self.values and (self.axis == "torch" or self.axis.startswith("packages."))


def read_question(torch: str | None, axis: str | None, bad: str | None) -> Question:
    name, _, span = axis.partition("=") if axis else ("torch", "", torch or "")
    name = _axis(name.strip())
    if axis and torch and (name == "torch" or re.search(r"\.\.|,", torch)):
        raise InputError("A bisect varies one axis. Beside --axis, --torch takes the one version to hold.")
    if name == "driver":
        raise InputError("A host has one driver, so it cannot be bisected. Run on each host, then merge and explain.")
    held = {"torch": torch} if axis and torch else {}

    def value(text: str) -> str | None:
        normal = normal_value(name, text.strip() or None)
        if normal and name == "torch":
            normal, tag = split_build(normal)
            if tag and held.setdefault("cuda", tag) != tag:
                raise InputError(f"A bisect keeps one build, and these name two: {held['cuda']} and {tag}.")
        return normal

    first = last = None
    values: tuple[str, ...] = ()
    if "," in span:
        values = tuple(dict.fromkeys(filter(None, map(value, span.split(",")))))
    elif len(ends := re.split(r"\.{2,3}", span)) == 2:
        first, last = map(value, ends)
        if first and last and sort_key(first) > sort_key(last) and not starts_with(first, last):
            first, last = last, first
    elif span or not bad:
        flag = f"--axis {name}=" if axis else "--torch "
        raise InputError(f"Give two ends, as in {flag}A..B, or a version that fails, as in --bad VERSION.")
    return Question(name, first, last, values, value(bad or ""), held)


def held_axes(question: Question, cells: Sequence[Cell], selectors: Sequence[str]) -> Held:
    """`--cells` picks cells of the matrix that differ in the bisected axis alone, or spells one out."""
    replaced = {question.axis, *question.held, *(["rocm"] if "cuda" in question.held else [])}
    spelt = _spelt_out(selectors)
    try:
        chosen = select_cells(cells, selectors)
    except InputError:
        if spelt is None:
            raise
        chosen = []
    if not selectors and question.axis not in PLACES:
        chosen = [cell for cell in chosen if not any(cell.get(place) for place in PLACES)]
    choices: dict[tuple[tuple[str, str | None], ...], Cell] = {}
    for cell in chosen:
        axes = {**cell.declared, **dict.fromkeys(f"env.{name}" for name in sorted(cell.unset))}
        choices.setdefault(tuple(item for item in axes.items() if item[0] not in replaced), cell)
    on_cpu = [axes for axes, cell in choices.items() if not cell.gpus]
    held: Held
    if len(choices) == 1:
        held = dict(*choices)
    elif spelt is not None:
        held = {name: value for name, value in spelt.items() if name not in replaced}
    elif not choices or (not selectors and () in choices):
        held = {}
    elif not selectors and len(on_cpu) == 1:
        held = dict(on_cpu[0])
    else:
        ids = listed([cell.id for cell in choices.values()], "or", limit=12)
        raise InputError(f"These cells differ in more than {question.axis}. Say which to hold with --cells: {ids}.")
    if "interpreter" in held and question.axis in ("torch", "python", "cuda", "rocm"):
        raise InputError(f"An interpreter is never modified, so its {question.axis} cannot vary. Hold another cell.")
    return {**held, **question.held}


def values_to_search(question: Question, held: Held, offered: Sequence[str]) -> tuple[list[str], str | None]:
    """The values, oldest first, and `--bad` among them. `offered` comes from the index, or else from the matrix."""
    values = list(question.values) or _between(question, _ladder(question, held, offered))
    if len(values) < 2:
        raise InputError(f"There is nothing to search: the range holds {listed(values) or 'no version'} only.")
    if question.bad is None:
        return values, None
    return values, question.bad if question.bad in values else _meeting(question, question.bad, values)[-1]


def cell_at(question: Question, held: Held, value: str) -> Cell:
    return make_cell({**held, question.axis: None if value == NULL else value})


def _axis(name: str) -> str:
    """A name that is no axis is a package: `--axis numpy=1.26..2.2`."""
    return names.axis_name(name if names.is_axis(name) else f"packages.{name}")


def _spelt_out(selectors: Sequence[str]) -> dict[str, str] | None:
    if len(selectors) != 1 or "=" not in selectors[0]:
        return None
    terms = [term.alternatives for term in parse_condition(selectors[0]).terms]
    if any(len(choices) > 1 or choices[0].op != "=" for choices in terms):
        return None
    return dict(make_cell({choices[0].axis: choices[0].value for choices in terms}).declared)


def _ladder(question: Question, held: Held, offered: Sequence[str]) -> list[str]:
    axis, first, last = question.axis, question.first, question.last
    named = [value for value in (first, last, question.bad) if value]
    torch = held.get("torch") or ""
    if question.asks_the_index:
        # A release that lacks this build is missing from its index, and still lies between its neighbours.
        lacking = builds.releases() if axis == "torch" and held.keys() & builds.VENDOR_NAMES.keys() else []
        values = [*offered, *lacking, *(["nightly"] if "nightly" in named else [])]
    elif axis == "python":
        span = f"{minor_of(first or '3.8')}..{minor_of(last or '3.15')}"
        values = [minor for minor in expand_range("python", span) if minor]
    elif first and last and re.fullmatch(r"[0-9]{1,9} [0-9]{1,9}", f"{first} {last}") and axis not in ("cuda", "rocm"):
        if int(last) - int(first) > MOST_VALUES:
            raise InputError(f"That range has over {MOST_VALUES:,} values. List some: --axis {axis}=A,B,C.")
        values = [str(number) for number in range(int(first), int(last) + 1)]
    else:
        values = (builds.builds_of(torch, axis) if axis in builds.VENDOR_NAMES else None) or [*offered, *named]
        if not all(map(parts, values)):
            raise InputError(f"The values of {axis} have no order. List them in yours: --axis {axis}=A,B,C.")
    return sorted(set(values), key=sort_key)


def _between(question: Question, values: list[str]) -> list[str]:
    start = values.index(_meeting(question, question.first, values)[0]) if question.first else 0
    end = values.index(_meeting(question, question.last, values)[-1]) if question.last else len(values)
    return values[start : end + 1]


def _meeting(question: Question, wanted: str, values: Sequence[str]) -> list[str]:
    """`2.3` is each of its patches."""
    if wanted == "latest":
        found = [value for value in values if value not in MOVING][-1:]
    else:
        short = minor_of(wanted) if question.axis == "python" else wanted
        found = [value for value in values if starts_with(value, short) or f"{value}.0" == short]
    if found:
        return found
    below = [value for value in values if sort_key(value) < sort_key(wanted)]
    near = [*below[-1:], *values[len(below) : len(below) + 1]]
    advice = f"The nearest: {listed(near)}." if near else "The index offers none at all: check the name."
    raise InputError(f"There is no {axis_name(question.axis)} {wanted} among the versions to search. {advice}")
