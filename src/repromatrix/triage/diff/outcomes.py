"""Compares the results of one cell in two runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from repromatrix.incell.wire import Outcome
from repromatrix.results.records import XFAIL, CellRecord, Result, Status, folders_of
from repromatrix.results.signature import signature
from repromatrix.triage.diff.changes import Change, ChangeKind


class Missing(NamedTuple):
    """What a diff shows in place of a result that the later run lacks."""

    outcome: Outcome
    note: str


REPRO_REMOVED = Missing(Outcome.NOT_RUN, "no longer in the run")


def why_stack_is_missing(records: Sequence[CellRecord]) -> Missing:
    """Return why a stack is not among these records of its cell in the later run."""
    if not records:
        return Missing(Outcome.NOT_RUN, "the cell is no longer in the matrix")
    for record in records:
        if record.status != Status.RAN:
            return Missing(Outcome(record.status), record.reason or "")
    return Missing(Outcome.NOT_RUN, "this stack is no longer in the run")


def outcome_changes(
    cell_id: str,
    old_results: Mapping[str, Result],
    new_results: Mapping[str, Result],
    missing: Missing,
) -> Iterator[tuple[ChangeKind, Change]]:
    """Yield what changed between two stacks' results, which are keyed by repro."""
    old_cases = _spread_import_failures(old_results, new_results)
    new_cases = _spread_import_failures(new_results, old_results)
    for repro in sorted(old_cases.keys() | new_cases.keys()):
        old = old_cases.get(repro)
        new = new_cases.get(repro)
        kind = _kind_of_change(old, new)
        if kind is None:
            continue
        before = old.outcome if old else Outcome.NOT_RUN
        if new is None:
            yield kind, Change(cell_id, repro, before, missing.outcome, missing.note)
        else:
            yield kind, Change(cell_id, repro, before, new.outcome, _note(kind, old, new), new.known == XFAIL)


def _spread_import_failures(results: Mapping[str, Result], other_run: Mapping[str, Result]) -> dict[str, Result]:
    """Return the results, with each file that failed to import replaced by the tests that the other run has of it.

    Such a file has a single result, which stands for all of its tests.
    """
    files_with_tests = {result.file for result in results.values() if result.repro != result.file}
    stand_ins = {}
    for repro, test in other_run.items():
        file = test.file
        if file in files_with_tests or file in other_run:
            continue
        for holder in (file, *folders_of(file)):
            if holder in results and _stands_for_its_tests(results[holder], file):
                stand_ins[repro] = results[holder]
                break

    replaced_files = {result.file for result in stand_ins.values()}
    kept = {repro: result for repro, result in results.items() if repro not in replaced_files}
    return kept | stand_ins


def _stands_for_its_tests(result: Result, file: str) -> bool:
    """A folder's failure may be its session's, after its tests. Only its error says why they are missing."""
    return result.outcome is Outcome.ERROR or (result.failed and result.repro == file)


def _kind_of_change(old: Result | None, new: Result | None) -> ChangeKind | None:
    if old is None or not old.measured:
        return ChangeKind.NEW if new and new.measured else None
    if new is None or not new.measured:
        return ChangeKind.LOST
    if new.failed:
        if not old.failed:
            return ChangeKind.BROKE
        if old.outcome != new.outcome or signature(old) != signature(new):
            return ChangeKind.CHANGED
        return None
    if old.used_gpu and new.used_gpu is False:
        return ChangeKind.LOST
    return ChangeKind.FIXED if old.failed else None


def _note(kind: ChangeKind, old: Result | None, new: Result) -> str:
    notes: list[str] = []
    if new.message and new.outcome != Outcome.PASS:
        notes.append(new.message)
    if kind is ChangeKind.LOST and new.measured:
        notes.append("it no longer opens the GPU")
    if new.failed and new.known:
        notes.append(f"known: {new.known}")
    if old and old.measured and new.measured and old.source != new.source:
        notes.append("the repro was edited")
    return "; ".join(notes)
