"""What the earlier runs of a results folder say about each result of this one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from repromatrix.errors import InputError
from repromatrix.report.grid import Column, Grid
from repromatrix.report.marks import SEVERITY, Mark, mark_of, state_of
from repromatrix.results.records import MEASURED, Result, Run
from repromatrix.results.store import read_run, run_folders
from repromatrix.triage.diff import Diff, diff_runs
from repromatrix.util.text import count, moment


@dataclass(frozen=True, eq=False)
class Strip:
    stretches: list[tuple[Mark, int, str]]  # oldest first: a mark, for how many runs, and when
    sentence: str


class History:
    """Reads one run at a time, and keeps a byte for each of its results."""

    def __init__(self, grid: Grid) -> None:
        self.times: list[str] = []  # newest first; none if there is no earlier run
        self.diff: Diff | None = None
        self.compared_with: str | None = None
        self._verdicts: dict[tuple[str, Mark], int] = {("not-run", mark_of(None)): 0}
        self._codes = {column: {repro: bytearray() for repro in column.results} for column in grid.columns}
        self._strips: dict[bytes, Strip] = {}
        for earlier in _earlier_runs(grid.run):
            if not self.times:
                self._add(grid.run)
            self._add(earlier)
            # Against a rerun of one cell, all the rest would look new.
            narrower = earlier.header.kind == "run" and earlier.header.partial and not grid.run.header.partial
            if self.diff is None and not narrower:
                self.diff, self.compared_with = diff_runs(earlier, grid.run), earlier.header.started

    def strip(self, column: Column, repro: str) -> Strip:
        codes = bytes(self._codes[column][repro])
        if codes not in self._strips:
            self._strips[codes] = self._draw(codes)
        return self._strips[codes]

    def _add(self, run: Run) -> None:
        self.times.append(run.header.started)
        cells: dict[str, dict[str | None, dict[str, Result]]] = defaultdict(lambda: defaultdict(dict))
        for result in run.results:
            cells[result.cell][result.stack][result.repro] = result
        for column, repros in self._codes.items():
            # A cell is followed as its stack changes. Of several other stacks, the worst speaks.
            stacks = cells[column.cell.id]
            then = stacks.get(column.cell.stack) or _worst(stacks)
            for repro, codes in repros.items():
                found = then.get(repro)
                verdict = (found.outcome if found else "not-run", mark_of(found))
                codes.append(self._verdicts.setdefault(verdict, len(self._verdicts)))

    def _draw(self, codes: bytes) -> Strip:
        verdicts = list(self._verdicts)
        runs = [(*verdicts[code], time) for code, time in zip(codes, self.times, strict=True)][::-1]
        stretches = []
        for mark, alike in groupby(runs, key=lambda run: run[1]):
            days = [time[:10] for *_, time in alike]
            stretches.append((mark, len(days), days[0] if days[0] == days[-1] else f"{days[0]} to {days[-1]}"))
        measured = [(outcome, time) for outcome, _, time in runs if outcome in MEASURED]
        changes = [(before[0], *after) for before, after in pairwise(measured) if before[0] != after[0]]
        if changes:
            before, after, time = changes[-1]
            return Strip(stretches, f"Changed from {before} to {after} on {moment(time)}.")
        if len(measured) > 1:
            return Strip(stretches, f"The same in {count(len(measured), 'run')} since {measured[0][1][:10]}.")
        return Strip(stretches, f"Measured once, on {measured[0][1][:10]}." if measured else "Never measured.")


def _earlier_runs(run: Run) -> Iterator[Run]:
    """Newest first, leaving out those that are simulated or cannot be read."""
    if run.folder is None or run.folder.parent.name != "runs":
        return
    for folder in reversed(run_folders(run.folder.parent.parent)):
        if folder.name < run.folder.name:
            try:
                earlier = read_run(folder)
            except InputError:
                continue
            if not earlier.header.simulated:
                yield earlier


def _worst(stacks: dict[str | None, dict[str, Result]]) -> dict[str, Result]:
    results = [result for repros in stacks.values() for result in repros.values()]
    return {result.repro: result for result in sorted(results, key=lambda result: SEVERITY[state_of(result)])}
