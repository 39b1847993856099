"""What changed between two runs. Cells are followed by id, so `latest` and `nightly` are followed across versions."""

from __future__ import annotations

from repromatrix.results.records import CellRecord, Result, Run
from repromatrix.triage.diff.changes import Diff
from repromatrix.triage.diff.outcomes import REPRO_REMOVED, outcome_changes, why_stack_is_missing
from repromatrix.triage.diff.stacks import pair_stacks, stack_changes
from repromatrix.triage.diff.values import value_changes


def diff_runs(before: Run, after: Run) -> Diff:
    old_run = _IndexedRun(before)
    new_run = _IndexedRun(after)
    diff = Diff()
    changes_by_kind = diff.by_kind()
    for cell_id in new_run.records | old_run.records:
        old_records = old_run.records.get(cell_id, [])
        new_records = new_run.records.get(cell_id, [])
        for old, new in pair_stacks(old_records, new_records):
            if old and new and old.stack != new.stack:
                diff.stack.extend(stack_changes(old, new))
            missing = REPRO_REMOVED if new else why_stack_is_missing(new_records)
            old_results = old_run.results_on(old)
            new_results = new_run.results_on(new)
            for kind, change in outcome_changes(cell_id, old_results, new_results, missing):
                changes_by_kind[kind].append(change)
            if old and new:
                diff.values.extend(value_changes((before, old, old_results), (after, new, new_results)))
    return diff


class _IndexedRun:
    """A run's records by cell id, and its results by stack."""

    def __init__(self, run: Run) -> None:
        self.records: dict[str, list[CellRecord]] = {}
        for record in run.cells:
            self.records.setdefault(record.id, []).append(record)

        self._results: dict[tuple[str, str | None], dict[str, Result]] = {}
        for result in run.results:
            by_repro = self._results.setdefault((result.cell, result.stack), {})
            by_repro[result.repro] = result

    def results_on(self, record: CellRecord | None) -> dict[str, Result]:
        """Return the result of each repro on one stack of a cell."""
        if record is None:
            return {}
        return self._results.get((record.id, record.stack), {})
