"""Compares what each test recorded in two runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from repromatrix.incell.wire import By, Outcome
from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.results.samples import has_samples
from repromatrix.triage.compare.comparison import Judgement, Likeness
from repromatrix.triage.compare.sides import Side
from repromatrix.triage.diff.changes import ValueChange

OnStack = tuple[Run, CellRecord, Mapping[str, Result]]  # the results are by repro


def value_changes(before: OnStack, after: OnStack) -> Iterator[ValueChange]:
    """Yield the tests that passed in both, with values that do not agree. A value that is new is no change."""
    old_run, old_cell, old_results = before
    new_run, new_cell, new_results = after
    if not has_samples(old_run):
        return
    for repro, old_result in old_results.items():
        new_result = new_results.get(repro)
        if new_result is None or new_result.outcome is not Outcome.PASS:
            continue
        old = Side(old_run, old_cell, old_result, By.VALUES)
        if not old.samples or not old.values.names:
            continue
        judgement = Side(new_run, new_cell, new_result, By.VALUES).values_against(old, old.values.names)
        if judgement.verdict is Likeness.UNCLEAR and old.values_against(old).agrees:
            judgement = Judgement(Likeness.DIFFERS, f"it could be compared before, but {judgement.detail}")
        if not judgement.agrees:
            edited = "; the repro was edited" if old_result.source != new_result.source else ""
            yield ValueChange(new_cell.id, repro, judgement.verdict, judgement.detail + edited)
