"""A diff as text: each cell's changes beside what changed in its stack."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import Run
from repromatrix.triage.compare.comparison import Likeness
from repromatrix.triage.diff.changes import Change, ChangeKind, Diff, StackChange
from repromatrix.util.text import count, listed, plain

_LABELS = {
    ChangeKind.BROKE: "broke",
    ChangeKind.FIXED: "fixed",
    ChangeKind.NEW: "new",
    ChangeKind.LOST: "lost",
    ChangeKind.CHANGED: "fails differently",
}
_SUMMARY_LABELS = _LABELS | {ChangeKind.LOST: "no longer measured"}
_MOST_REPROS_NAMED = 2  # on one line; more are counted
_NOTE_WIDTH = 200


class _SharedLine(NamedTuple):
    """What changes must have in common to be shown on one line."""

    file: str  # empty where the line covers the whole cell
    before: Outcome
    after: Outcome
    note: str


def diff_lines(diff: Diff, before: Run, after: Run) -> Iterator[str]:
    yield title(before, after)
    for cell_id, lines in lines_by_cell(diff).items():
        yield ""
        yield plain(cell_id)
        for line in lines:
            yield f"  {line}"
    yield ""
    yield summary(diff, after)


def lines_by_cell(diff: Diff) -> dict[str, list[str]]:
    changes_by_cell: dict[str, dict[ChangeKind, list[Change]]] = {}
    for kind, change in diff.changes():
        by_kind = changes_by_cell.setdefault(change.cell, {})
        by_kind.setdefault(kind, []).append(change)

    stack_changes_by_cell: dict[str, list[StackChange]] = {}
    for stack_change in diff.stack:
        stack_changes_by_cell.setdefault(stack_change.cell, []).append(stack_change)

    value_lines_by_cell: dict[str, list[str]] = {}
    for value in diff.values:
        label = "values differ" if value.verdict is Likeness.DIFFERS else "values unclear"
        value_lines_by_cell.setdefault(value.cell, []).append(f"{label}: {value.repro}: {value.detail}")

    by_cell = {}
    for cell_id in dict.fromkeys([*changes_by_cell, *value_lines_by_cell, *stack_changes_by_cell]):
        lines = list(_stack_lines(stack_changes_by_cell.get(cell_id, [])))
        for kind, changes in changes_by_cell.get(cell_id, {}).items():
            lines += [f"{_LABELS[kind]}: {line}" for line in _change_lines(kind, changes)]
        lines += value_lines_by_cell.get(cell_id, [])
        by_cell[cell_id] = [plain(line) for line in lines]
    return by_cell


def title(before: Run, after: Run) -> str:
    return plain(f"From {_run_title(before)} to {_run_title(after)}")


def _run_title(run: Run) -> str:
    marks = []
    if run.header.simulated:
        marks.append("SIMULATED")
    if run.finished is None:
        marks.append("unfinished")
    if not marks:
        return run.header.run
    return f"{run.header.run} ({', '.join(marks)})"


def _stack_lines(changes: Sequence[StackChange]) -> Iterator[str]:
    packages = []
    other_fields = []
    for change in changes:
        name = change.field.removeprefix("packages.")
        text = f"{name} {change.before or 'none'} -> {change.after or 'none'}"
        if change.field.startswith("packages."):
            packages.append(text)
        else:
            other_fields.append(text)

    if other_fields:
        yield f"stack: {', '.join(other_fields)}"
    if packages:
        yield f"packages: {listed(packages, limit=8)}"


def _change_lines(kind: ChangeKind, changes: Sequence[Change]) -> Iterator[str]:
    repros_by_line: dict[_SharedLine, list[str]] = {}
    for change in changes:
        repros_by_line.setdefault(_line_for(kind, change), []).append(change.repro)

    for line, repros in repros_by_line.items():
        text = f"{_repros_title(repros, line.file)}: {line.before} -> {line.after}"
        if line.note:
            text += f" ({plain(line.note, _NOTE_WIDTH)})"
        yield text


def _line_for(kind: ChangeKind, change: Change) -> _SharedLine:
    """Put a file's cases that changed alike on one line. Lost results and new passes share one across files."""
    is_new_pass = kind is ChangeKind.NEW and change.after == Outcome.PASS
    if kind is ChangeKind.LOST or is_new_pass:
        file = ""
    else:
        file, _, _ = change.repro.partition("::")
    return _SharedLine(file, change.before, change.after, change.note)


def _repros_title(repros: Sequence[str], file: str) -> str:
    if len(repros) <= _MOST_REPROS_NAMED:
        return listed(repros)
    if file:
        return f"{file} ({len(repros)} cases)"
    return count(len(repros), "repro")


def summary(diff: Diff, after: Run) -> str:
    totals = []
    for kind, changes in diff.by_kind().items():
        if changes:
            totals.append(f"{len(changes)} {_SUMMARY_LABELS[kind]}")
        if kind is ChangeKind.NEW and diff.new_failures:
            totals[-1] += f" ({len(diff.new_failures)} failing)"
    if differing := sum(value.verdict is Likeness.DIFFERS for value in diff.values):
        totals.append(f"{differing} with other values")
    if totals:
        return f"{', '.join(totals)}."

    measured = sum(result.measured for result in after.results)
    if not measured:
        return "Nothing was measured."
    return f"No outcome changed among {count(measured, 'measured result')}."
