"""What is said under the table, in the terminal and in Markdown alike."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from typing import TypeVar

from repromatrix.report.grid import Grid
from repromatrix.report.headings import declared_in_words
from repromatrix.report.marks import mark_of
from repromatrix.results.records import CellRecord, Result
from repromatrix.results.store import read_log
from repromatrix.triage.explain import explain, roll_up
from repromatrix.util.text import count, shorten, some, tail

MOST_NOTES = 40  # in one section
MOST_EXCERPTS = 8
EXCERPT_LINES = 12
MESSAGE_LENGTH = 400

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


@dataclass
class Note:
    title: str
    lines: list[str] = field(default_factory=list)
    link: str | None = None
    excerpt: str | None = None
    log: str | None = None  # relative to the results folder
    command: str | None = None


@dataclass
class Section:
    title: str
    notes: list[Note]
    loud: bool = False
    brief: bool = False  # each note reads on from its title
    left_out: int = 0

    def __post_init__(self) -> None:
        self.left_out += max(len(self.notes) - MOST_NOTES, 0)
        self.notes = self.notes[:MOST_NOTES]

    @property
    def ending(self) -> str:
        return f"And {self.left_out:,} more: `repromatrix report --format html -o site` shows every one."


def sections(grid: Grid) -> list[Section]:
    """Quiet ones first, so that in a terminal what needs attention ends up beside the prompt."""
    every = [_unmeasured(grid, "not-run", "Repros not run"), _unmeasured(grid, "skip", "Skipped")]
    every += [_warnings(grid), _rules(grid), _known(grid), _cell_errors(grid), _new_failures(grid)]
    return [section for section in every if section.notes]


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def cell_warnings(cell: CellRecord) -> list[str]:
    unconfirmed = [f"{axis} {cell.declared.get(axis, '')} is declared, but unconfirmed" for axis in cell.unconfirmed]
    return [*cell.warnings, *unconfirmed]


def _unmeasured(grid: Grid, outcome: str, title: str) -> Section:
    reasons = group((result for result in grid.results if result.outcome == outcome), lambda result: result.message)
    notes = [
        Note(shorten(reason, MESSAGE_LENGTH) or "no reason given", [_where(grid, results)])
        for reason, results in sorted(reasons.items())
    ]
    return Section(title, notes, brief=True)


def _warnings(grid: Grid) -> Section:
    cells = group(((text, cell.id) for cell in grid.run.cells for text in cell_warnings(cell)), lambda pair: pair[0])
    notes = [Note(text, [some(list(dict.fromkeys(id for _, id in pairs)), 6)]) for text, pairs in cells.items()]
    return Section("Warnings", notes)


def _rules(grid: Grid) -> Section:
    new = {result.repro for result in grid.results if result.is_new}
    # A known issue comes with its own workaround, so its rule is enough.
    explanations = [
        one if one.repro in new else replace(one, workarounds=(), next_cell=None)
        for one in (explain(grid.run) if len(grid.columns) > 1 else ())
    ]
    notes = [
        Note(one.repro, [sentence for sentence in (one.rule, one.workaround, one.next_cell) if sentence])
        for one in sorted(roll_up(explanations), key=lambda one: one.workaround is None)
    ]
    return Section("Where it fails", notes)


def _known(grid: Grid) -> Section:
    concerned = (result for result in grid.results if (result.failed and result.known) or result.not_reproduced)
    notes = []
    for issue, results in sorted(group(concerned, lambda result: result.known or result.not_reproduced or "").items()):
        entry = grid.run.header.known_issues.get(issue, {})
        lines = []
        if failures := [result for result in results if result.failed]:
            lines += [_where(grid, failures)]
            lines += [shorten(min(failure.message for failure in failures), 150)] * (issue != "xfail")
        if passes := [result for result in results if not result.failed]:
            lines += [f"Did not reproduce: {_where(grid, passes)}"]
        if entry.get("workaround"):
            lines += [f"Workaround: {entry['workaround']}"]
        notes.append(Note(issue, lines, link=entry.get("link")))
    return Section("Known issues", notes)


def _cell_errors(grid: Grid) -> Section:
    notes = [
        Note(f"ERROR {cell.id}", [f"declared: {declared_in_words(cell) or 'nothing'}", cell.reason or ""], log=cell.log)
        for cell in grid.errors
    ]
    for note, cell in zip(notes[:MOST_NOTES], grid.errors, strict=False):
        note.command = grid.rerun(cell.id)
    _add_excerpts(grid, notes)
    return Section("Cell errors", notes, loud=True)


def _new_failures(grid: Grid) -> Section:
    place = {column: number for number, column in enumerate(grid.columns)}
    failures = sorted(
        (one for one in grid.results if one.is_new), key=lambda one: (one.repro, place[grid.column_of(one)])
    )
    # When there are too many to print, one of each kind comes before a second of any.
    seen: Counter[tuple[str, str]] = Counter()
    turns = []
    for number, failure in enumerate(failures):
        turns.append((seen[failure.file, failure.message], number))
        seen[failure.file, failure.message] += 1
    shown = sorted((number, turn) for turn, number in sorted(turns)[:MOST_NOTES])
    notes = [_failure(grid, failures[number]) for number, _ in shown]
    _add_excerpts(grid, [note for note, (_, turn) in zip(notes, shown, strict=True) if turn == 0])
    kinds = ["new failures"] * bool(grid.states["new"]) + ["errors"] * bool(grid.states["error"])
    return Section(" and ".join(kinds).capitalize(), notes, loud=True, left_out=len(failures) - len(notes))


def _failure(grid: Grid, result: Result) -> Note:
    lines = [f"on {grid.column_of(result).heading}", shorten(result.message, MESSAGE_LENGTH)]
    if result.outcome == "flaky":
        lines.append(f"It passed {result.passes} of {result.runs} runs.")
    link = None
    if result.looks_like:
        entry = grid.run.header.known_issues.get(result.looks_like, {})
        lines.append(f"Looks like {result.looks_like}, which is not known on this stack.")
        lines += [f"Its workaround: {entry['workaround']}"] if entry.get("workaround") else []
        link = entry.get("link")
    title = f"{mark_of(result).word} {result.repro}"
    return Note(title, lines, link, log=result.log, command=grid.rerun(result.cell, result.repro))


def _add_excerpts(grid: Grid, notes: list[Note]) -> None:
    for note in notes[:MOST_EXCERPTS]:
        note.excerpt = tail(read_log(grid.run, note.log) or "", EXCERPT_LINES)


def _where(grid: Grid, results: list[Result]) -> str:
    files = group({result.repro: result.file for result in results}.items(), lambda pair: pair[1])
    names = [
        file if len(cases) == len(grid.files[file]) else f"{file} ({count(len(cases), 'case')})"
        for file, cases in sorted(files.items())
    ]
    columns = {grid.column_of(result) for result in results}
    if len(columns) == len(grid.columns):
        return some(names, 4)
    share = f"{len(columns):,} of {len(grid.columns):,} stacks"
    return f"{some(names, 4)} on {grid.short_heading(columns.pop()) if len(columns) == 1 else share}"
