"""The grid as the site's templates want it: stacks in order, and rows with their links."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from repromatrix.report.grid import Column, Grid
from repromatrix.report.grouping import group
from repromatrix.report.marks import Mark, State, Total, severity_of, state_of, tally
from repromatrix.report.notes import cell_warnings
from repromatrix.report.site.addresses import file_page, repro_page, slug
from repromatrix.report.site.history import History
from repromatrix.report.site.listing import Alike, Case, Pattern, shorten
from repromatrix.results.records import Result
from repromatrix.triage.diff.changes import Change, Diff
from repromatrix.triage.explain import explain
from repromatrix.util.text import natural, one_line

# The axes by which a reader can pick a stack: each one's label in the headings, and its title in the form.
PICKER_TITLES = {"torch": "torch", "runtime": "CUDA or ROCm", "driver": "Driver", "GPUs": "GPU count"}

# A place in the table: its mark, the address that it opens (if any), and whether it changed since the last run.
# There is one for each result, and a plain tuple is several times quicker to make than a named one.
Place = tuple[Mark, str, bool]


class Span(NamedTuple):
    """A value in the table's heading, and how many stacks it stands over."""

    value: str
    stacks: int


class Picker(NamedTuple):
    label: str
    title: str
    values: list[str]


@dataclass(frozen=True, eq=False)
class Stack:
    column: Column
    slug: str
    short_heading: str

    @property
    def warnings(self) -> list[str]:
        return cell_warnings(self.column.cell)

    @property
    def tally(self) -> list[Total]:
        states = Counter(map(state_of, self.column.results.values()))
        return tally(states)

    @property
    def failures(self) -> list[Result]:
        failures = [result for result in self.column.results.values() if result.failed or result.is_new]
        return sorted(failures, key=lambda result: result.repro)

    @property
    def facts(self) -> dict[str, Mapping[str, str]]:
        """All that was observed, under titles: first the single values, then each mapping, such as the packages."""
        single_values: dict[str, str] = {}
        facts: dict[str, Mapping[str, str]] = {"observed": single_values}
        for name, value in self.column.cell.observed.items():
            if value in (None, [], {}):
                continue
            if isinstance(value, dict):
                facts[name] = {key: _in_words(inner) for key, inner in value.items()}
            else:
                single_values[name] = _in_words(value)
        return facts


@dataclass(frozen=True)
class File:
    path: str
    cases: list[Case]
    listed: list[Case]  # those that have a row of their own in the index
    groups: list[Alike] = field(default_factory=list)  # the others, which have one on the file's page
    worst: Pattern | None = None  # only in a large suite

    @property
    def page(self) -> str:
        return file_page(self.path)

    @property
    def test_count(self) -> int:
        """A result for the file as a whole, such as a skip, is not one more test."""
        return sum(case.repro != self.path for case in self.cases)

    @property
    def rules(self) -> list[str]:
        """The distinct rules that say where its cases fail."""
        rules = [case.explanation.rule for case in self.cases if case.explanation]
        return list(dict.fromkeys(rules))


class View:
    ROOMY_COLUMNS = 10  # past this, the table shows symbols without their words
    MOST_REPROS = 500  # past this, or past MOST_FILES, a suite is large
    MOST_FILES = 50
    MOST_OPEN = 10  # files of a large suite that show their failing cases without a click

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.history = History(grid)
        # A cell's name comes last, so that stacks are grouped by their versions.
        self.labels = sorted(grid.labels, key=lambda label: label == "name")
        self.stacks = _stacks(grid, self.labels)
        self.dense = len(self.stacks) > self.ROOMY_COLUMNS
        self.files = _files(grid)
        self.changes = _changes_by_title(self.history.diff or Diff())

        self._stacks_of_cell = group(self.stacks, lambda stack: stack.column.cell.id)
        self._changed_repros = set()
        self._changed_files = set()
        for changes in self.changes.values():
            for change in changes:
                file = change.repro.partition("::")[0]
                self._changed_repros.add((change.cell, change.repro))
                self._changed_files.add((change.cell, file))

        repros = sum(len(file.cases) for file in self.files)
        is_large = repros > self.MOST_REPROS or len(self.files) > self.MOST_FILES
        if is_large:
            self.files = [self._shortened(file) for file in self.files]
            self.files.sort(key=_urgency, reverse=True)

    def _shortened(self, file: File) -> File:
        patterns = {case.repro: self._pattern_of(case) for case in file.cases}
        listed, groups = shorten(patterns, file.cases)
        worst = max(set(patterns.values()), key=lambda pattern: pattern.urgency)
        return File(file.path, file.cases, listed, groups, worst)

    def _pattern_of(self, case: Case) -> Pattern:
        marks = [stack.column.mark_of_case(case.repro) for stack in self.stacks]
        changed = [(stack.column.cell.id, case.repro) in self._changed_repros for stack in self.stacks]
        return Pattern(tuple(marks), tuple(changed))

    @property
    def notable_files(self) -> int:
        return sum(file.worst.is_notable for file in self.files if file.worst)

    def starts_open(self, file: File, place: int) -> bool:
        return place < self.MOST_OPEN and file.worst is not None and file.worst.fails_the_run

    @property
    def has_changes(self) -> bool:
        return any(self.changes.values())

    def header_rows(self) -> dict[str, list[Span]]:
        """Return the spans of each axis. A span never crosses the edge of one above it."""
        rows = {}
        for depth, label in enumerate(self.labels, start=1):
            paths = [_values(stack.column, self.labels[:depth]) for stack in self.stacks]
            rows[label] = [Span(path[-1], len(list(alike))) for path, alike in groupby(paths)]
        return rows

    def case_row(self, case: Case) -> Iterator[Place]:
        for stack in self.stacks:
            result = stack.column.results.get(case.repro)
            address = f"{case.page}#{stack.slug}" if result else ""
            changed = (stack.column.cell.id, case.repro) in self._changed_repros
            yield stack.column.mark_of_case(case.repro), address, changed

    def group_row(self, file: File, alike: Alike) -> Iterator[Place]:
        for mark, changed in zip(alike.pattern.marks, alike.pattern.changed, strict=True):
            yield mark, file.page, changed

    def file_row(self, file: File) -> Iterator[Place]:
        """Yield the file's roll-ups, each of which opens its worst case."""
        for stack in self.stacks:
            by_repro = stack.column.results
            results = [by_repro[case.repro] for case in file.cases if case.repro in by_repro]
            address = ""
            if results:
                address = _address(max(results, key=severity_of).repro, stack)
            changed = (stack.column.cell.id, file.path) in self._changed_files
            yield stack.column.mark(file.path), address, changed

    def failing_stacks(self, file: File) -> dict[State, int]:
        """Return on how many stacks a file fails. In a table wider than the screen, this stays beside its name."""
        states = Counter(stack.column.mark(file.path).state for stack in self.stacks)
        failing = (State.NEW, State.ERROR, State.KNOWN)
        return {state: states[state] for state in failing if states[state]}

    def results_of(self, case: Case) -> Iterator[tuple[Stack, Result]]:
        for stack in self.stacks:
            result = stack.column.results.get(case.repro)
            if result:
                yield stack, result

    def address_of(self, change: Change) -> str | None:
        """Return the address of the result that a change is about. Its cell may have run on several stacks."""
        cell_stacks = self._stacks_of_cell.get(change.cell, [])
        stacks = [stack for stack in cell_stacks if change.repro in stack.column.results]
        if not stacks:
            return None
        for stack in stacks:
            if stack.column.results[change.repro].outcome == change.after:
                return _address(change.repro, stack)
        return _address(change.repro, stacks[0])

    def pickers(self) -> Iterator[Picker]:
        for label, title in PICKER_TITLES.items():
            values = {stack.column.axes.get(label, "") for stack in self.stacks}
            values.discard("")
            yield Picker(label, title, sorted(values, key=natural))

    def script_data(self) -> list[dict[str, object]]:
        """Return what repromatrix.js needs to know about each stack."""
        return [{"heading": one_line(stack.short_heading), "axes": stack.column.axes} for stack in self.stacks]


def _stacks(grid: Grid, labels: list[str]) -> list[Stack]:
    def by_versions(column: Column) -> list[list[tuple[int, str]]]:
        return [natural(value) for value in _values(column, labels)]

    stack_counts = Counter(column.cell.id for column in grid.columns)
    stacks = []
    for column in sorted(grid.columns, key=by_versions):
        # The digest is left out where it can be, so that a link to a cell still works when its stack has changed.
        name = column.cell.id
        if stack_counts[name] > 1:
            name += f"@{column.cell.stack}"
        stacks.append(Stack(column, slug(name), grid.short_heading(column)))
    return stacks


def _files(grid: Grid) -> list[File]:
    explanations = {explanation.repro: explanation for explanation in explain(grid.run)}
    files = []
    for path, repros in grid.files.items():
        cases = [Case(repro, repro_page(repro), explanations.get(repro)) for repro in repros]
        files.append(File(path, cases, listed=cases))
    return files


def _urgency(file: File) -> tuple[int, ...]:
    return file.worst.urgency if file.worst else ()


def _changes_by_title(diff: Diff) -> dict[str, list[Change]]:
    return {
        "broke": diff.broke,
        "fixed": diff.fixed,
        "failing in another way": diff.changed,
        "no longer measured": diff.lost,
        "newly measured": diff.new,
    }


def _values(column: Column, labels: list[str]) -> list[str]:
    return [column.axes[label] for label in labels]


def _address(repro: str, stack: Stack) -> str:
    return f"{repro_page(repro)}#{stack.slug}"


def _in_words(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(_in_words, value))
    if isinstance(value, dict):
        return ", ".join(f"{name} {_in_words(inner)}" for name, inner in value.items())
    if isinstance(value, bool):
        return str(value).lower()
    return str(value)
