"""The notes under the table, which the terminal and Markdown formats both print."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace

from repromatrix.incell.wire import Outcome
from repromatrix.report.failures import like_failures
from repromatrix.report.grid import Grid
from repromatrix.report.grouping import group
from repromatrix.report.headings import declared_in_words
from repromatrix.report.marks import State, mark_of
from repromatrix.results.records import XFAIL, CellRecord, Result, Run
from repromatrix.results.store import read_log
from repromatrix.triage.explain import explain, roll_up
from repromatrix.util.text import count, shorten, some, tail

MOST_NOTES = 40  # in one section
MOST_EXCERPTS = 8  # in one section
MOST_CELLS_NAMED = 6
MOST_FILES_NAMED = 4
MOST_CASES_NAMED = 3
EXCERPT_LINES = 12
MESSAGE_LENGTH = 400
KNOWN_MESSAGE_LENGTH = 150
NO_REASON = "no reason given"
_PYTEST_SUMMARY = re.compile(r"^=+ short test summary info =+$", re.MULTILINE)


@dataclass
class Note:
    title: str
    lines: list[str] = field(default_factory=list)
    link: str | None = None
    excerpt: str | None = None  # the log's last lines
    log: str | None = None  # relative to the results folder
    command: str | None = None
    gist: str | None = None  # stands for it in a report that would be too long; an empty one leaves it out


@dataclass
class Section:
    """A titled list of notes. It keeps the first MOST_NOTES, and counts the rest."""

    title: str
    notes: list[Note]
    loud: bool = False  # its notes are about what fails the run
    brief: bool = False  # each note's text follows its title on the same line
    left_out: int = 0

    def __post_init__(self) -> None:
        self.left_out += len(self.notes[MOST_NOTES:])
        self.notes = self.notes[:MOST_NOTES]

    @property
    def ending(self) -> str:
        """The sentence that stands for the notes left out."""
        return f"And {self.left_out:,} more: `repromatrix report --format html -o site` shows every one."


def sections(grid: Grid) -> list[Section]:
    """Return the sections that have notes. Loud ones are last, so that in a terminal they end up by the prompt."""
    every_section = [
        _unmeasured(grid, Outcome.NOT_RUN, "Repros not run"),
        _unmeasured(grid, Outcome.SKIP, "Skipped"),
        _warnings(grid),
        _rules(grid),
        _known_issues(grid),
        _cell_errors(grid),
        _new_failures(grid),
    ]
    return [section for section in every_section if section.notes]


def cell_warnings(cell: CellRecord) -> list[str]:
    """Return a cell's warnings, with one more for each unconfirmed axis."""
    warnings = list(cell.warnings)
    for axis in cell.unconfirmed:
        declared = cell.declared.get(axis, "")
        warnings.append(f"{axis} {declared} is declared, but unconfirmed")
    return warnings


def log_excerpt(run: Run, log: str | None, lines: int = EXCERPT_LINES) -> str:
    """Return the last lines of a stored log, or nothing if there is none."""
    return tail(read_log(run, log) or "", lines)


def _unmeasured(grid: Grid, outcome: Outcome, title: str) -> Section:
    results = [result for result in grid.results if result.outcome == outcome]
    by_reason = group(results, lambda result: result.message)
    notes = []
    for reason in sorted(by_reason, key=lambda reason: (-len(by_reason[reason]), reason)):
        note_title = shorten(reason, MESSAGE_LENGTH) or NO_REASON
        alike = by_reason[reason]
        gist = f"{note_title}: {_extent(grid, alike)}"
        notes.append(Note(note_title, [_where(grid, alike)], gist=gist))
    return Section(title, notes, brief=True)


def _warnings(grid: Grid) -> Section:
    cell_ids = defaultdict(list)
    for cell in grid.run.cells:
        for warning in cell_warnings(cell):
            cell_ids[warning].append(cell.id)
    notes = []
    for warning, ids in cell_ids.items():
        distinct_ids = list(dict.fromkeys(ids))
        notes.append(Note(warning, [some(distinct_ids, MOST_CELLS_NAMED)]))
    return Section("Warnings", notes)


def _rules(grid: Grid) -> Section:
    title = "Where it fails"
    if len(grid.columns) <= 1:
        return Section(title, [])

    newly_failing = {result.repro for result in grid.results if result.is_new}
    files_with_new_failures = {result.file for result in grid.results if result.is_new}
    explanations = []
    for explanation in explain(grid.run):
        if explanation.repro not in newly_failing:
            # A known issue comes with its own workaround, so its rule is enough.
            explanation = replace(explanation, workarounds=(), next_cell=None)
        explanations.append(explanation)

    workarounds_first = sorted(roll_up(explanations), key=lambda explanation: explanation.workaround is None)
    notes = []
    for explanation in workarounds_first:
        sentences = [explanation.rule, explanation.workaround, explanation.next_cell]
        is_all_known = explanation.file not in files_with_new_failures
        notes.append(Note(explanation.title, list(filter(None, sentences)), gist="" if is_all_known else None))
    return Section(title, notes)


def _known_issues(grid: Grid) -> Section:
    by_issue = defaultdict(list)
    for result in grid.results:
        if result.known and result.failed:
            by_issue[result.known].append(result)
        elif result.not_reproduced:
            by_issue[result.not_reproduced].append(result)
    notes = [_known_issue(grid, issue, by_issue[issue]) for issue in sorted(by_issue)]
    return Section("Known issues", notes)


def _known_issue(grid: Grid, issue: str, results: list[Result]) -> Note:
    entry = grid.run.header.known_issues.get(issue, {})
    failures = [result for result in results if result.failed]
    passes = [result for result in results if not result.failed]

    lines = []
    if failures:
        lines.append(_where(grid, failures))
    if failures and issue != XFAIL:  # xfails have nothing in common, so no one message stands for them
        message = min(failure.message for failure in failures)
        lines.append(shorten(message, KNOWN_MESSAGE_LENGTH))
    if passes:
        lines.append(f"Did not reproduce: {_where(grid, passes)}")
    if workaround := entry.get("workaround"):
        lines.append(f"Workaround: {workaround}")

    gist = workaround or _extent(grid, failures)
    if not failures:
        gist = "did not reproduce"
    return Note(issue, lines, link=entry.get("link"), gist=f"{issue}: {gist}")


def _cell_errors(grid: Grid) -> Section:
    notes = []
    for cell, *others in group(grid.errors, lambda cell: cell.reason).values():
        declared = declared_in_words(cell) or "nothing"
        lines = [f"declared: {declared}", cell.reason or ""]
        if others:
            lines.append(f"The same on {some([other.id for other in others], MOST_CELLS_NAMED)}")
        notes.append(Note(f"ERROR {cell.id}", lines, log=cell.log, command=grid.rerun(cell.id)))
    _add_excerpts(grid, notes)
    return Section("Cell errors", notes, loud=True)


def _new_failures(grid: Grid) -> Section:
    kinds = like_failures(grid)
    notes = [_failure(grid, alike) for alike in kinds[:MOST_NOTES]]
    _add_excerpts(grid, notes)
    return Section(_failures_title(grid), notes, loud=True, left_out=len(kinds) - len(notes))


def _failures_title(grid: Grid) -> str:
    if not grid.states[State.ERROR]:
        return "New failures"
    if not grid.states[State.NEW]:
        return "Errors"
    return "New failures and errors"


def _failure(grid: Grid, alike: list[Result]) -> Note:
    """Return a note that tells of the first of some like failures, and counts the others."""
    result, *others = alike
    note = Note(
        title=f"{mark_of(result).word} {result.repro}",
        lines=[f"on {grid.column_of(result).heading}", shorten(result.message, MESSAGE_LENGTH)],
        log=result.log,
        command=grid.rerun(result.cell, result.repro),
    )
    if others:
        note.title += f", and {len(others):,} more like it"
        note.lines.append(_all_of(grid, alike))
    if result.outcome == Outcome.FLAKY:
        note.lines.append(f"It passed {result.passes} of {result.runs} runs.")
    if result.looks_like:
        entry = grid.run.header.known_issues.get(result.looks_like, {})
        note.link = entry.get("link")
        note.lines.append(f"Looks like {result.looks_like}, which is not known on this stack.")
        if workaround := entry.get("workaround"):
            note.lines.append(f"Its workaround: {workaround}")
    return note


def _add_excerpts(grid: Grid, notes: list[Note]) -> None:
    for note in notes[:MOST_EXCERPTS]:
        log = read_log(grid.run, note.log) or ""
        before_summary, *_ = _PYTEST_SUMMARY.split(log)  # which only repeats the note
        note.excerpt = tail(before_summary, EXCERPT_LINES)


def _extent(grid: Grid, results: list[Result]) -> str:
    """Return how many repros the results are of, and on how many stacks if that is not all."""
    repros = count(len({result.repro for result in results}), "repro")
    stacks = len({grid.column_of(result) for result in results})
    if stacks == len(grid.columns):
        return repros
    return f"{repros} on {stacks:,} of {len(grid.columns):,} stacks"


def _where(grid: Grid, results: list[Result]) -> str:
    """Return the results' files and stacks, such as "a.py, test_b.py (3 cases) on 2 of 5 stacks"."""
    files = _name_files(grid, results)
    columns = {grid.column_of(result) for result in results}
    if len(columns) == len(grid.columns):
        return files
    if len(columns) == 1:
        return f"{files} on {grid.short_heading(columns.pop())}"
    return f"{files} on {len(columns):,} of {len(grid.columns):,} stacks"


def _all_of(grid: Grid, failures: list[Result]) -> str:
    """Return a sentence on where like failures are. The first one's stack has been named already."""
    repros = list(dict.fromkeys(result.repro for result in failures))
    names = ", ".join(repros) if len(repros) <= MOST_CASES_NAMED else _name_files(grid, failures)
    stacks = len({grid.column_of(result) for result in failures})
    if stacks == 1:
        return f"All {len(failures):,}: {names}"
    return f"All {len(failures):,}: {names}, on {stacks:,} of {len(grid.columns):,} stacks"


def _name_files(grid: Grid, results: list[Result]) -> str:
    repros = defaultdict(set)
    for result in results:
        repros[result.file].add(result.repro)
    names = []
    for file in sorted(repros):
        cases = len(repros[file])
        is_whole_file = cases == len(grid.files[file])
        names.append(file if is_whole_file else f"{file} ({count(cases, 'case')})")
    return some(names, MOST_FILES_NAMED)
