"""What the earlier runs of a results folder say about each result of this one."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from repromatrix.errors import InputError
from repromatrix.incell.wire import Outcome
from repromatrix.report.grid import Column, Grid
from repromatrix.report.marks import NOT_RUN, Mark, mark_of, severity_of
from repromatrix.results.records import MEASURED, Result, Run, RunKind
from repromatrix.results.store import read_run, run_folders
from repromatrix.triage.diff import diff_runs
from repromatrix.triage.diff.changes import Diff
from repromatrix.util.text import count, moment

log = logging.getLogger(__name__)

ResultsByRepro = dict[str, Result]
ResultsByStack = dict[str | None, ResultsByRepro]


class Stretch(NamedTuple):
    """Consecutive runs in which a result had the same mark."""

    mark: Mark
    runs: int
    days: str


@dataclass(frozen=True, eq=False)
class Strip:
    """The history of one repro on one cell."""

    stretches: list[Stretch]  # oldest first
    sentence: str


class _Entry(NamedTuple):
    """What one run said about one repro on one cell."""

    mark: Mark
    outcome: Outcome
    started: str

    @property
    def day(self) -> str:
        return self.started[: len("2026-03-01")]


class History:
    """To keep memory small, it reads one run at a time and keeps one byte for each result: a code for its mark."""

    def __init__(self, grid: Grid) -> None:
        self.times: list[str] = []  # when each run started, newest first; empty if there is no earlier run
        self.diff: Diff | None = None
        self.compared_with: str | None = None  # when the run that `diff` is against started

        self._code_of = {NOT_RUN: 0}
        self._outcome_of = {NOT_RUN: Outcome.NOT_RUN}
        self._codes: dict[Column, dict[str, bytearray]] = {}
        for column in grid.columns:
            self._codes[column] = {repro: bytearray() for repro in column.results}
        self._strips: dict[bytes, Strip] = {}  # most results share their history with many others

        for earlier in _earlier_runs(grid.run):
            if not self.times:
                self._add(grid.run)
            self._add(earlier)
            if self.diff is None and _is_comparable(earlier, grid.run):
                log.debug("the site's changes are since run %s", earlier.header.run)
                self.diff = diff_runs(earlier, grid.run)
                self.compared_with = earlier.header.started

    def strip(self, column: Column, repro: str) -> Strip:
        codes = bytes(self._codes[column][repro])
        if codes not in self._strips:
            entries = self._decode(codes)
            self._strips[codes] = Strip(_stretches(entries), _sentence(entries))
        return self._strips[codes]

    def _add(self, run: Run) -> None:
        self.times.append(run.header.started)
        by_cell = _results_by_cell(run)
        for column, codes_by_repro in self._codes.items():
            # A cell is followed as its stack changes. If it had several other stacks, the worst result counts.
            by_stack = by_cell.get(column.cell.id, {})
            results = by_stack.get(column.cell.stack) or _worst_results(by_stack)
            for repro, codes in codes_by_repro.items():
                codes.append(self._encode(results.get(repro)))

    def _encode(self, result: Result | None) -> int:
        mark = mark_of(result)
        if result is not None and mark not in self._code_of:
            self._code_of[mark] = len(self._code_of)
            self._outcome_of[mark] = result.outcome
        return self._code_of[mark]

    def _decode(self, codes: bytes) -> list[_Entry]:
        """Return an entry for each run, oldest first."""
        marks = list(self._code_of)
        entries = []
        for code, started in zip(codes, self.times, strict=True):
            mark = marks[code]
            entries.append(_Entry(mark, self._outcome_of[mark], started))
        entries.reverse()
        return entries


def _earlier_runs(run: Run) -> Iterator[Run]:
    """Yield the runs before this one, newest first, except those that are simulated or cannot be read."""
    if run.folder is None or run.folder.parent.name != "runs":
        return
    results = run.folder.parent.parent
    for folder in reversed(run_folders(results)):
        if folder.name >= run.folder.name:
            continue
        try:
            earlier = read_run(folder)
        except InputError as error:
            log.debug("left out of the history: %s", error)
            continue
        if not earlier.header.simulated:
            yield earlier


def _is_comparable(earlier: Run, run: Run) -> bool:
    """Whether a diff against `earlier` is useful. Against a rerun of one cell, all the rest would look new."""
    was_narrowed = earlier.header.kind == RunKind.RUN and earlier.header.partial
    return run.header.partial or not was_narrowed


def _results_by_cell(run: Run) -> dict[str, ResultsByStack]:
    by_cell: dict[str, ResultsByStack] = defaultdict(lambda: defaultdict(dict))
    for result in run.results:
        by_cell[result.cell][result.stack][result.repro] = result
    return by_cell


def _worst_results(by_stack: ResultsByStack) -> ResultsByRepro:
    results: list[Result] = []
    for by_repro in by_stack.values():
        results += by_repro.values()
    worst_last = sorted(results, key=severity_of)
    return {result.repro: result for result in worst_last}


def _stretches(entries: list[_Entry]) -> list[Stretch]:
    stretches = []
    for mark, alike in groupby(entries, key=lambda entry: entry.mark):
        days = [entry.day for entry in alike]
        span = days[0]
        if days[-1] != days[0]:
            span += f" to {days[-1]}"
        stretches.append(Stretch(mark, len(days), span))
    return stretches


def _sentence(entries: list[_Entry]) -> str:
    """Return when the outcome last changed, or for how long it has not."""
    measured = [entry for entry in entries if entry.outcome in MEASURED]
    if not measured:
        return "Never measured."
    first_day = measured[0].day
    if len(measured) == 1:
        return f"Measured once, on {first_day}."
    for after, before in pairwise(reversed(measured)):
        if before.outcome != after.outcome:
            return f"Changed from {before.outcome} to {after.outcome} on {moment(after.started)}."
    return f"The same in {count(len(measured), 'run')} since {first_day}."
