"""A run arranged as repros against stacks: what every format is drawn from."""

from __future__ import annotations

import posixpath
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from repromatrix.report.headings import Axes, in_words, observed_axes
from repromatrix.report.marks import Mark, roll_up, state_of, tally
from repromatrix.results.merge import rerun_arguments
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.util.text import count, natural

SIMULATED = "SIMULATED: this run stages a fault. It says nothing about any real stack."
UNFINISHED = "This run is unfinished: it is still going, or was stopped."
_quoted = lru_cache(maxsize=16384)(shlex.quote)


@dataclass(eq=False)
class Column:
    """A cell on one observed stack."""

    cell: CellRecord
    axes: Axes
    results: dict[str, Result] = field(default_factory=dict)

    @cached_property
    def heading(self) -> str:
        return in_words(self.axes)

    @cached_property
    def file_marks(self) -> dict[str, Mark]:
        files = defaultdict(list)
        for result in self.results.values():
            files[result.file].append(result)
        return {file: roll_up(cases) for file, cases in files.items()}

    def mark(self, file: str) -> Mark:
        return self.file_marks.get(file) or roll_up([])


class Grid:
    def __init__(self, run: Run) -> None:
        self.run = run
        with_results = {(result.cell, result.stack) for result in run.results}
        ran = [cell for cell in run.cells if cell.status == "ran" or (cell.id, cell.stack) in with_results]
        self.columns = [Column(cell, axes) for cell, axes in zip(ran, observed_axes(ran), strict=True)]
        self._by_stack = {(column.cell.id, column.cell.stack): column for column in self.columns}
        self.results = [result for result in run.results if (result.cell, result.stack) in self._by_stack]
        cases: dict[str, dict[str, None]] = defaultdict(dict)
        for result in self.results:
            self.column_of(result).results[result.repro] = result
            cases[result.file][result.repro] = None
        # Sorted, because results are stored in the order in which they happened to land.
        self.files = {file: sorted(cases[file], key=natural) for file in sorted(cases, key=natural)}
        self.not_run = [cell for cell in run.cells if cell.status == "not-run" and cell.selected]
        self.not_selected = [cell for cell in run.cells if not cell.selected]
        self.errors = [cell for cell in run.cells if cell.status == "error"]
        self.states = Counter(map(state_of, run.results))
        self.planned = len({cell.id for cell in run.cells})
        self.measured = len({result.cell for result in run.results if result.measured})
        self._arguments = rerun_arguments(run)

    def column_of(self, result: Result) -> Column:
        return self._by_stack[result.cell, result.stack]

    @cached_property
    def shared(self) -> Axes:
        """The rows that every heading has alike, said once instead. Torch, or else the runtime, always stays."""
        first = self.columns[0].axes if self.columns else {}
        alike = [label for label in first if all(column.axes[label] == first[label] for column in self.columns)]
        kept = "torch" if "torch" in first else "runtime"
        return {label: first[label] for label in alike if label != kept}

    @cached_property
    def labels(self) -> list[str]:
        return [label for label in (self.columns[0].axes if self.columns else ()) if label not in self.shared]

    @cached_property
    def folder(self) -> str:
        """What every file's path starts with, such as "repro/"."""
        folder = posixpath.commonpath([posixpath.dirname(file).lstrip("/") for file in self.files] or [""]) + "/"
        return folder if all(file.startswith(folder) for file in self.files) else ""

    def short_heading(self, column: Column) -> str:
        return in_words({label: column.axes[label] for label in self.labels})

    def rerun(self, cell: str, repro: str | None = None) -> str:
        repros = [f"./{repro}" if repro.startswith("-") else repro] if repro else []
        arguments = self._arguments.get(cell, self.run.header.rerun)
        return " ".join(map(_quoted, ["repromatrix", "run", *repros, "--cells", cell, *arguments]))

    @property
    def notices(self) -> list[str]:
        """What a reader must know before believing anything else."""
        return [SIMULATED] * self.run.header.simulated + [UNFINISHED] * (self.run.finished is None)

    @property
    def coverage(self) -> str:
        return f"{self.measured:,} of {count(self.planned, 'cell')} measured"

    @property
    def tally(self) -> list[tuple[str, str]]:
        return tally(self.states, len(self.errors))

    @property
    def closing_line(self) -> str:
        caveats = ["SIMULATED"] * self.run.header.simulated + ["unfinished"] * (self.run.finished is None)
        phrases = [phrase for _, phrase in self.tally] + ["nothing was measured"] * (not self.measured)
        return f"{self.coverage}{''.join(f' ({caveat})' for caveat in caveats)}: {', '.join(phrases)}."
