"""The grid as the site's templates want it: stacks in groups, rows with their links, and addresses that last."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from repromatrix.report.grid import Column, Grid
from repromatrix.report.marks import SEVERITY, Mark, mark_of, state_of, tally
from repromatrix.report.notes import group
from repromatrix.report.site.history import History
from repromatrix.results.records import Result
from repromatrix.triage.diff import KINDS, Change
from repromatrix.triage.explain import Explanation, explain
from repromatrix.util.text import natural, one_line

PICKED = {"torch": "torch", "runtime": "CUDA or ROCm", "driver": "Driver", "GPUs": "GPU count"}


@dataclass(frozen=True, eq=False)
class Stack:
    column: Column
    slug: str
    short: str

    def facts(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        """All that was observed, under titles: the single values, then each map, such as the packages."""
        observed = {name: value for name, value in self.column.cell.observed.items() if value not in (None, [], {})}
        maps = {name: value for name, value in observed.items() if isinstance(value, dict)}
        for title, facts in {
            "observed": {name: observed[name] for name in observed if name not in maps},
            **maps,
        }.items():
            yield title, [(name, _spelt(value)) for name, value in facts.items()]

    @property
    def tally(self) -> list[tuple[str, str]]:
        return tally(Counter(map(state_of, self.column.results.values())))


@dataclass(frozen=True)
class Case:
    repro: str
    page: str
    explanation: Explanation | None

    @property
    def name(self) -> str:
        return self.repro.partition("::")[2] or self.repro


@dataclass(frozen=True)
class File:
    path: str
    cases: list[Case] = field(default_factory=list)

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(case.explanation.rule for case in self.cases if case.explanation))


class View:
    ROOMY_COLUMNS = 10  # past this, the table shows symbols without their words

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.history = History(grid)
        self.labels = sorted(grid.labels, key=lambda label: label == "name")
        stacks_of = Counter(column.cell.id for column in grid.columns)
        ordered = sorted(grid.columns, key=lambda column: [natural(column.axes[label]) for label in self.labels])
        self.stacks = [
            # A link to a cell still works tomorrow, when its stack has changed, unless it has several.
            Stack(
                column,
                slug(column.cell.id + f"@{column.cell.stack}" * (stacks_of[column.cell.id] > 1)),
                grid.short_heading(column),
            )
            for column in ordered
        ]
        self.dense = len(self.stacks) > self.ROOMY_COLUMNS
        explanations = {one.repro: one for one in explain(grid.run)}
        self.files = [
            File(path, [Case(repro, page_of(repro), explanations.get(repro)) for repro in repros])
            for path, repros in grid.files.items()
        ]
        self.cases = [case for file in self.files for case in file.cases]
        diff = self.history.diff
        self.changed = {(one.cell, one.repro) for kind in KINDS for one in getattr(diff, kind, ())}
        self._changed_files = {(cell, repro.partition("::")[0]) for cell, repro in self.changed}
        self._stacks_of = group(self.stacks, lambda stack: stack.column.cell.id)

    def header_rows(self) -> Iterator[tuple[str, list[tuple[str, int]]]]:
        """For each axis, its values and how many stacks each spans. A span never crosses one above it."""
        for depth, label in enumerate(self.labels, 1):
            paths = ([stack.column.axes[above] for above in self.labels[:depth]] for stack in self.stacks)
            yield label, [(path[-1], len(list(span))) for path, span in groupby(paths)]

    def case_cells(self, case: Case) -> Iterator[tuple[Mark, str, bool]]:
        """For each stack: the mark, the address that it opens (if any), and whether it changed."""
        for stack in self.stacks:
            result = stack.column.results.get(case.repro)
            address = f"{case.page}#{stack.slug}" if result else ""
            yield mark_of(result), address, (stack.column.cell.id, case.repro) in self.changed

    def file_cells(self, file: File) -> Iterator[tuple[Mark, str, bool]]:
        """The same for a roll-up, which opens its worst case."""
        for stack in self.stacks:
            results = stack.column.results
            cases = [case for case in file.cases if case.repro in results]
            worst = max(cases, key=lambda case: SEVERITY[state_of(results[case.repro])], default=None)
            address = f"{worst.page}#{stack.slug}" if worst else ""
            yield stack.column.mark(file.path), address, (stack.column.cell.id, file.path) in self._changed_files

    def failing_stacks(self, file: File) -> list[tuple[str, int]]:
        """In a table wider than the screen, this stays in view beside the name."""
        states = Counter(stack.column.mark(file.path).state for stack in self.stacks)
        return [(state, states[state]) for state in ("new", "error", "known") if states[state]]

    def failures_on(self, stack: Stack) -> list[tuple[Result, Mark, str]]:
        failures = [result for result in stack.column.results.values() if result.failed or result.is_new]
        return [(one, mark_of(one), page_of(one.repro)) for one in sorted(failures, key=lambda one: one.repro)]

    def address_of(self, change: Change) -> str | None:
        stacks = [stack for stack in self._stacks_of.get(change.cell, ()) if change.repro in stack.column.results]
        stacks.sort(key=lambda stack: stack.column.results[change.repro].outcome != change.after)
        return f"{page_of(change.repro)}#{stacks[0].slug}" if stacks else None

    def picker(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each axis that a reader can pick: its key, its label and the values that were observed."""
        for key, label in PICKED.items():
            yield key, label, sorted({stack.column.axes.get(key, "") for stack in self.stacks} - {""}, key=natural)

    def script_data(self) -> list[dict[str, Any]]:
        return [{"heading": one_line(stack.short), "axes": stack.column.axes} for stack in self.stacks]


def page_of(repro: str) -> str:
    return f"repros/{slug(repro)}.html"


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Safe in an address and as a file's name, and distinct even where the file system ignores case."""
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', name)[-60:].strip('-')}-{digest}".lstrip("-")


def _spelt(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_spelt, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spelt(inner)}" for name, inner in value.items())
    return str(value).lower() if isinstance(value, bool) else str(value)
