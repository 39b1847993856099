"""A run arranged as repros against stacks. Every format is drawn from it."""

from __future__ import annotations

import posixpath
import shlex
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from repromatrix.errors import ExitCode
from repromatrix.report.grouping import group
from repromatrix.report.headings import ON_THE_CPU, UNCONFIRMED, Axes, in_words, observed_axes
from repromatrix.report.marks import NOT_RUN, Mark, State, Total, mark_of, roll_up, state_of, tally
from repromatrix.results.join import unnumbered
from repromatrix.results.merge import rerun_arguments
from repromatrix.results.records import CellRecord, Result, Run, Status, folders_of
from repromatrix.util.text import count, listed, natural

SIMULATED = "SIMULATED: this run stages a fault. It says nothing about any real stack."
UNFINISHED = "This run is unfinished: it is still going, or was stopped."
UNCONFIRMED_KEY = f"{UNCONFIRMED} marks what was declared, but could not be confirmed."


@dataclass(eq=False)
class Column:
    """A cell on one observed stack."""

    cell: CellRecord
    axes: Axes
    ran_whole: bool
    results: dict[str, Result] = field(default_factory=dict)  # by repro

    @cached_property
    def heading(self) -> str:
        return in_words(self.axes)

    def mark(self, file: str) -> Mark:
        """Return the mark for all of a file's cases."""
        if file not in self.by_file and file in self._by_folder:
            return roll_up(self._by_folder[file])
        return self._file_marks.get(file, NOT_RUN)

    def mark_of_case(self, repro: str) -> Mark:
        if repro not in self.results and repro in self._by_folder:
            return self.mark(repro)
        return mark_of(self.results.get(repro))

    def lacks(self, file: str) -> bool:
        """Whether it did not run. A suite's folder has a result of its own only where its session ended badly."""
        return file not in self.by_file and file not in self._by_folder

    @cached_property
    def _by_folder(self) -> dict[str, list[Result]]:
        """The results below each folder. Unless all of it ran, they do not show that its session ends well."""
        by_folder: dict[str, list[Result]] = {}
        if self.ran_whole:
            for file, cases in self.by_file.items():
                for folder in folders_of(file):
                    by_folder.setdefault(folder, []).extend(cases)
        return by_folder

    @cached_property
    def by_file(self) -> dict[str, list[Result]]:
        return group(self.results.values(), lambda result: result.file)

    @cached_property
    def _file_marks(self) -> dict[str, Mark]:
        return {file: roll_up(cases) for file, cases in self.by_file.items()}


class Grid:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.columns = _empty_columns(run)
        self._by_stack = {(column.cell.id, column.cell.stack): column for column in self.columns}

        self.results: list[Result] = []  # those that have a column
        for result in run.results:
            column = self._by_stack.get((result.cell, result.stack))
            if column is not None:
                column.results[result.repro] = result
                self.results.append(result)
        self.files = _repros_by_file(self.results)
        self.states = Counter(map(state_of, run.results))
        self.states += Counter({State.NOT_RUN: self._count_empty_places()})

        self.not_run = [cell for cell in run.cells if cell.selected and cell.status == Status.NOT_RUN]
        self.not_selected = [cell for cell in run.cells if not cell.selected]
        self.errors = [cell for cell in run.cells if cell.status == Status.ERROR]
        self.planned = len({cell.id for cell in run.cells})
        self.measured = len({result.cell for result in run.results if result.measured})

    def _count_empty_places(self) -> int:
        """Count where the table reads "not run" for a file that has no record, as in what older releases merged."""
        empty = 0
        for column in self.columns:
            if not column.cell.is_further_column:
                empty += sum(map(column.lacks, self.files))
        return empty

    @property
    def is_complete(self) -> bool:
        """Whether the run is over, and nothing in its table was left unrun. Only then may anything be green."""
        if self.run.finished is None or self.not_run or self.states[State.NOT_RUN]:
            return False
        return 0 < self.measured == self.planned

    @property
    def has_new_failures(self) -> bool:
        """Whether there is a new failure or an error, even one that is allowed."""
        return bool(self.errors or self.states[State.NEW] or self.states[State.ERROR])

    def column_of(self, result: Result) -> Column:
        return self._by_stack[result.cell, result.stack]

    def first_column_of(self, column: Column) -> Column:
        """Return the column to which a merge added this one, for the answers on which hosts differ."""
        return self._by_stack.get((column.cell.id, unnumbered(column.cell.stack)), column)

    @cached_property
    def shared(self) -> Axes:
        """The axes on which all columns agree. They are printed once, rather than in every heading."""
        if not self.columns:
            return {}
        first = self.columns[0].axes
        main_label = "torch" if "torch" in first else "runtime"
        shared = {}
        for label, value in first.items():
            all_agree = all(column.axes[label] == value for column in self.columns)
            is_always_in_heading = label == main_label or (label, value) == ("runtime", ON_THE_CPU)
            if all_agree and not is_always_in_heading:
                shared[label] = value
        return shared

    @cached_property
    def labels(self) -> list[str]:
        """The axes that the table's headings show."""
        if not self.columns:
            return []
        return [label for label in self.columns[0].axes if label not in self.shared]

    def short_heading(self, column: Column) -> str:
        """Return a column's heading without the shared axes."""
        return in_words({label: column.axes[label] for label in self.labels})

    @cached_property
    def folder(self) -> str:
        """What every file's path starts with, such as "repro/"."""
        if not self.files:
            return ""
        # commonpath refuses a mixture of absolute and relative paths.
        folders = [posixpath.dirname(file).lstrip("/") for file in self.files]
        folder = posixpath.commonpath(folders) + "/"
        if all(file.startswith(folder) for file in self.files):
            return folder
        return ""

    @property
    def has_unconfirmed_axes(self) -> bool:
        return any(column.cell.unconfirmed for column in self.columns)

    def rerun(self, cell_id: str, repro: str | None = None) -> str:
        """Return the command that runs a cell again, or one repro on it."""
        if repro:
            return f"repromatrix run {_as_argument(repro)} {self._rerun_options[cell_id]}"
        return f"repromatrix run {self._rerun_options[cell_id]}"

    @cached_property
    def _rerun_options(self) -> dict[str, str]:
        """The end of each cell's command. It is made once, since the site has a command for every result."""
        arguments_of_cell = rerun_arguments(self.run)
        options = {}
        for cell in self.run.cells:
            arguments = arguments_of_cell.get(cell.id, self.run.header.rerun)
            options[cell.id] = shlex.join(["--cells", cell.id, *arguments])
        return options

    @cached_property
    def title(self) -> str:
        return self.run.header.title or listed(self._projects) or "Compatibility"

    @property
    def subject(self) -> list[str]:
        """Phrases that say what was tested, such as "kornia 0.8.1" and "commit 1a2b3c4"."""
        return [*self._projects, *(f"commit {commit}" for commit in self.run.header.commits)]

    @property
    def subtitle(self) -> list[str]:
        """Those phrases that the title does not hold."""
        return [phrase for phrase in self.subject if self.run.header.title or phrase not in self._projects]

    @cached_property
    def _projects(self) -> list[str]:
        projects = []
        for cell in self.run.cells:
            projects += cell.projects
        return list(dict.fromkeys(projects))

    @property
    def notices(self) -> list[str]:
        """What a reader must know before believing anything else."""
        notices = []
        if self.run.header.simulated:
            notices.append(SIMULATED)
        if self.run.finished is None:
            notices.append(UNFINISHED)
        return notices

    @property
    def coverage(self) -> str:
        return f"{self.measured:,} of {count(self.planned, 'cell')} measured"

    @property
    def tally(self) -> list[Total]:
        return tally(self.states, cell_errors=len(self.errors))

    @property
    def closing_line(self) -> str:
        """Such as "2 of 3 cells measured (unfinished): 1 known failure, 7 passed."."""
        coverage = self.coverage
        if self.run.header.simulated:
            coverage += " (SIMULATED)"
        if self.run.finished is None:
            coverage += " (unfinished)"
        elif self.run.lacks_tests:
            coverage += " (partial)"
        phrases = [total.phrase for total in self.tally]
        if not self.measured:
            phrases.append("nothing was measured")
        line = f"{coverage}: {', '.join(phrases)}."
        if self.has_new_failures and self.run.exit_code() != ExitCode.FAILED:
            line += " The failing cells have allow-failure."
        return line


@lru_cache(maxsize=1)  # the site asks for one repro on every stack in turn
def _as_argument(repro: str) -> str:
    looks_like_a_flag = repro.startswith("-")
    return shlex.quote(f"./{repro}" if looks_like_a_flag else repro)


def _empty_columns(run: Run) -> list[Column]:
    """Return a column for each cell that ran, or that gave some results before its error."""
    with_results = {(result.cell, result.stack) for result in run.results}
    cells = []
    for cell in run.cells:
        if cell.status == Status.RAN or (cell.id, cell.stack) in with_results:
            cells.append(cell)
    headings = observed_axes(cells)
    whole_stacks = run.whole_stacks
    return [
        Column(cell, axes, ran_whole=(cell.id, cell.stack) in whole_stacks)
        for cell, axes in zip(cells, headings, strict=True)
    ]


def _repros_by_file(results: list[Result]) -> dict[str, list[str]]:
    """Return each file's repros. Both are sorted, because results are stored in the order in which they ended."""
    one_for_each_repro = {result.repro: result for result in results}
    repros = defaultdict(list)
    for result in one_for_each_repro.values():
        repros[result.file].append(result.repro)
    files = sorted(repros, key=natural)
    return {file: sorted(repros[file], key=natural) for file in files}
